"""Ultralytics YOLO: a `data.yaml` with its labels, and `predictions.json` or `.txt` files."""

from pathlib import Path

from .dataset import descriptions_in
from .labels import NAME, read_annotations
from .predictions import read_predictions, text_files

__all__ = ['NAME', 'read_annotations', 'read_predictions', 'recognises', 'text_files']


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(descriptions_in(path) or text_files(path))
    return path.suffix.lower() in ('.yaml', '.yml', '.txt')
