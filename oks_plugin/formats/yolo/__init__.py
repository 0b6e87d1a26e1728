"""Ultralytics YOLO: a `data.yaml` with its labels, and `predictions.json` or `.txt` files."""

from pathlib import Path

from .labels import NAME, read_annotations
from .predictions import read_predictions

__all__ = ['NAME', 'read_annotations', 'read_predictions', 'recognises']


def recognises(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in ('.yaml', '.yml', '.txt')
