"""SLEAP's `.slp` files and model folders, through sleap-io."""

from pathlib import Path

from .poses import read_annotations, read_predictions

__all__ = ['read_annotations', 'read_predictions', 'recognises']


def recognises(path: Path) -> bool:
    patterns = 'labels_[gp][tr].*.slp', 'labels_*_gt_*.slp', 'pred_val*.slp'
    return path.suffix.lower() == '.slp' or any(any(path.glob(each)) for each in patterns)
