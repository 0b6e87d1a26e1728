"""A `report_dir`: the files of an evaluation, and in training a folder for each validation."""

from __future__ import annotations

import csv
import re
from itertools import count
from pathlib import Path
from typing import Any, Dict, NamedTuple, Optional, Sequence

import msgspec

from ..structures.findings import InputError
from .files import decode, read_text, reading_as
from .writing import write_file

REPORT_FILES = ('diagnosis.json', 'instances.csv', 'predictions.json', 'report.html')
# A report has one of these, as the score that it diagnoses.
SCORE_KEYS = ('AP', 'PCK', 'PCKh', 'tPCK')
_Stored = msgspec.defstruct('_Stored', [('metrics', Dict[str, float])])
_OfRun = msgspec.defstruct(
    '_OfRun',
    [
        ('metrics', Dict[str, Optional[float]]),
        ('settings', Dict[str, Any], {}),
        ('resampling', Dict[str, Any], {}),
    ],
)


class StoredRun(NamedTuple):
    """A report's JSON, and the columns of its CSV."""

    metrics: dict[str, float]
    settings: dict[str, Any]
    resampling: dict[str, Any]
    instances: dict[str, list[str]]


def latest_report(root: Path) -> Path | None:
    """The folder of a test's report, or else of a training's last validation."""
    if (root / 'diagnosis.json').is_file():
        return root
    found = diagnosis_files(root)
    return found[max(found)].parent if found else None


def read_run(folder: Path) -> StoredRun:
    path, table = folder / 'diagnosis.json', folder / 'instances.csv'
    stored = decode(path, _OfRun, str(path), "a diagnosis'")
    if 'AP' in stored.metrics:
        raise InputError(
            f'{folder} holds a report on AP, and no labels. Give the annotations first, and then '
            'these folders.'
        )
    text = read_text(table, 'csv')
    with reading_as("a report's CSV", table):
        rows = list(csv.DictReader(text.splitlines(), strict=True, restval=''))
        names = ('image_id', 'file_name', 'annotation_id', 'classes')
        instances = {name: [row[name] for row in rows] for name in names}
    metrics = {key: value for key, value in stored.metrics.items() if value is not None}
    return StoredRun(metrics, stored.settings, stored.resampling, instances)


def is_report_dir(path: Path) -> bool:
    return bool(diagnosis_files(path))


def read_validations(path: Path) -> tuple[str, dict[int, dict[str, float]]]:
    """The unit of training, and the metrics after each count of it, in order."""
    found = diagnosis_files(path)
    if len(units := {unit for unit, _ in found}) > 1:
        raise InputError(
            f'{path} has folders of epochs and of iterations. Keep one run in a folder.'
        )
    stored = {
        step: decode(file, _Stored, str(file), "a diagnosis'")
        for (_, step), file in sorted(found.items())
    }
    return units.pop(), {step: each.metrics for step, each in stored.items()}


def diagnosis_files(root: Path) -> dict[tuple[str, int], Path]:
    """The JSON of each validation, by its unit and step."""
    files = {key: folder / 'diagnosis.json' for key, folder in validation_folders(root).items()}
    return {key: file for key, file in files.items() if file.is_file()}


def validation_folders(root: Path) -> dict[tuple[str, int], Path]:
    """A training run's folders are keyed by unit and step, such as ('epoch', 3)."""
    names = {path: re.fullmatch(r'(epoch|iter)_(\d+)', path.name) for path in root.glob('*_*')}
    return {(name[1], int(name[2])): path for path, name in names.items() if name and _files(path)}


def reports_outside_training(root: Path) -> list[Path]:
    """The files and folders of evaluations outside training."""
    return [*_files(root), *(folder for folder in root.glob('evaluation_*') if _files(folder))]


def move_aside(root: Path, paths: Sequence[Path]) -> Path:
    """Move these entries of `root` into a new folder `earlier_N` in it, and return that."""
    folder = next(path for n in count(1) if not (path := root / f'earlier_{n}').exists())
    folder.mkdir()
    for path in paths:
        path.rename(folder / path.name)
    for page in folder.rglob('report.html'):
        # A page links its photos by a relative path, and is now one folder deeper.
        write_file(page, page.read_bytes().replace(b'"folder":"./', b'"folder":"./../'))
    return folder


def _files(folder: Path) -> list[Path]:
    return [folder / name for name in REPORT_FILES if (folder / name).is_file()]
