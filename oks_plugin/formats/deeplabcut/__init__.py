"""DeepLabCut's projects, and its tables as `.h5` or `.csv`, which Lightning Pose uses too."""

from pathlib import Path

from .poses import read_annotations, read_predictions
from .project import Project

__all__ = ['read_annotations', 'read_predictions', 'recognises']


def recognises(path: Path) -> bool:
    return path.suffix.lower() in ('.h5', '.hdf5', '.csv') or Project.at(path) is not None
