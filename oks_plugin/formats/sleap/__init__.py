"""SLEAP's `.slp` files and model folders, through sleap-io."""

from pathlib import Path

from .poses import read_annotations, read_predictions

__all__ = ['read_annotations', 'read_predictions', 'recognises']


def recognises(path: Path) -> bool:
    return path.suffix.lower() == '.slp' or any(path.glob('labels_[gp][tr].*.slp'))
