"""DeepLabCut's tables of labels and predictions, as `.h5` or `.csv`."""

from pathlib import Path

from .project import read_annotations, read_predictions

__all__ = ['read_annotations', 'read_predictions', 'recognises']


def recognises(path: Path) -> bool:
    return path.suffix.lower() in ('.h5', '.hdf5', '.csv')
