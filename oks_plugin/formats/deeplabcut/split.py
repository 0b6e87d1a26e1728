"""Which of a project's images a model was trained on."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, List, Sequence

import numpy as np

from ...model.file_names import find_images
from ...model.findings import InputError
from ..files import decode, reading_as, within_limit
from ..pickles import load_pickle


def read_split(path: Path, rows: Sequence[str]) -> np.ndarray:
    """'train', 'test' or None for each of the labels' rows."""
    split = np.full(len(rows), None, object)
    if path.suffix.lower() == '.json':
        listed = decode(path, Dict[str, List[str]], str(path), "a split's")
        members = {name: find_images(images, rows) for name, images in listed.items()}
        members = {name: found[found >= 0] for name, found in members.items()}
    else:
        members = _members_in_pickle(path, rows)
    for name, found in members.items():
        split[found] = name
    if not any(split):
        raise InputError(
            f'{path} names none of the labelled images. Give the split of these labels.'
        )
    return split


def split_files(labels: Path) -> list[Path]:
    """Those that may tell the split of these labels."""
    return [*labels.parent.glob('Documentation_data-*.pickle'), *labels.parent.glob('split.json')]


def find_split(labels: Path, predictions: Path) -> Path | None:
    """The one file that DeepLabCut wrote beside the labels for the predictions' shuffle."""
    shuffle = re.search(r'shuffle\d+', predictions.name)
    found = list(labels.parent.glob(f'Documentation_data-*{shuffle[0] if shuffle else ""}.pickle'))
    if not found and (labels.parent / 'split.json').is_file():
        return labels.parent / 'split.json'
    return found[0] if len(found) == 1 else None


def _members_in_pickle(path: Path, rows: Sequence[str]) -> dict[str, np.ndarray]:
    with reading_as("DeepLabCut's Documentation_data", path), within_limit(path, 'binary').open(
        'rb'
    ) as file:
        _, train, test, _ = load_pickle(file, path)
        members = dict(train=np.array(train, np.intp), test=np.array(test, np.intp))
    # DeepLabCut pads these with -1 to keep the training fraction.
    members = {name: found[found >= 0] for name, found in members.items()}
    if sorted(np.concatenate(list(members.values()))) != list(range(len(rows))):
        raise InputError(
            f"{path} does not split the labels' {len(rows):,} rows. Use the CollectedData file "
            'that lies beside it in training-datasets, or another --split.'
        )
    return members
