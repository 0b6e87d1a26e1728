"""Which of a project's images a model was trained on."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Dict, List, Sequence, Tuple, Union

import msgspec
import numpy as np

from ...structures.file_names import find_images, split_path
from ...structures.findings import InputError, option, quote_first
from ...structures.sources import TEST, TRAIN
from ..files import decode, reading_as
from ..pickles import read_pickle
from .project import Project

_PICKLES = 'Documentation_data-*.pickle'


class _Example(msgspec.Struct):
    image: Union[str, List[str]]


# The training examples, the rows for training and for testing, and the training fraction.
_Documentation = Tuple[List[_Example], Any, Any, Any]


def read_split(path: Path, rows: Sequence[str], is_labelled: np.ndarray) -> np.ndarray:
    """(rows,), the name of the part that each of the labels' rows is in, or None."""
    split = np.full(len(rows), None, object)
    if path.suffix.lower() == '.json':
        for name, images in decode(path, Dict[str, List[str]], str(path), "a split's").items():
            found = find_images(images, rows)
            split[found[found >= 0]] = name
    else:
        split[is_labelled] = np.where(_trained_on(path, rows), TRAIN, TEST)[is_labelled]
    if not any(split):
        raise InputError(
            f'{path} names none of the labelled images. Give the split of these labels.'
        )
    return split


def split_files(labels: Path) -> list[Path]:
    """The files that may tell the labels' split lie beside the labels, or in their project."""
    beside = [*labels.parent.glob(_PICKLES), *labels.parent.glob('split.json')]
    if beside or (project := Project.around(labels)) is None:
        return beside
    return list(project.root.glob(f'training-datasets/*/*/{_PICKLES}'))


def find_split(labels: Path, predictions: Path) -> Path | None:
    """The file for the predictions' shuffle.

    Raises:
        InputError: If several fit, as for two fractions or iterations with the same shuffle.
    """
    files, place = sorted(split_files(labels)), predictions.absolute().as_posix()
    found = [file for file in files if file.suffix == '.pickle']
    # DeepLabCut evaluates into `iteration-0/<task>-trainset95shuffle1/<scorer>shuffle1_500.h5`.
    for told, in_split_file in (
        (re.findall(r'shuffle(\d+)', predictions.name), 'shuffle{}.pickle'),
        (re.findall(r'trainset(\d+)shuffle', place), '_{}shuffle'),
    ):
        found = [f for f in found if not told or in_split_file.format(told[-1]) in f.name]
    if len(found) > 1 and (iteration := re.findall(r'/iteration-\d+/', place)):
        found = [f for f in found if iteration[-1] in f.absolute().as_posix()] or found
    if len(found) > 1:
        raise InputError(f'Several files may be its split ({quote_first(f.name for f in found)}).')
    return next(iter(found or [file for file in files if file.suffix == '.json']), None)


def _trained_on(path: Path, rows: Sequence[str]) -> np.ndarray:
    """(rows,). The pickle's indices are of the rows as they then stood, so its names come first."""
    content = read_pickle(path)
    with reading_as("DeepLabCut's Documentation_data", path):
        examples, *indices = msgspec.convert(content, _Documentation)[:3]
        train, test = (np.array(each, np.intp).ravel().tolist() for each in indices)
    # DeepLabCut pads these with -1 to keep the training fraction.
    train, test = ([i for i in each if i >= 0] for each in (train, test))
    names = {_video_and_frame(example.image) for example in examples}
    is_trained_on = np.array([_video_and_frame(row) in names for row in rows])
    if is_trained_on.any():
        return is_trained_on
    if names or sorted(train + test) != list(range(len(rows))):
        raise InputError(
            f"{path.name} does not split the labels' {len(rows):,} rows. Use the CollectedData "
            f'file that lies beside it in training-datasets, or another {option("split")}.'
        )
    return np.isin(np.arange(len(rows)), train)


def _video_and_frame(image: Any) -> tuple[str, ...]:
    """The source is a path, or the tuple of its parts that newer releases write."""
    return tuple(split_path(image if isinstance(image, str) else '/'.join(image))[-2:])
