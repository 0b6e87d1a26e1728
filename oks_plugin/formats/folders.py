"""Finds the file that a folder is given for."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from ..structures.findings import InputError
from .reports import latest_report

_LISTED = 12
# What Ultralytics, this plugin, AlphaPose and Lightning Pose call the result of a run.
_OF_A_RUN = ('predictions.json', 'predictions.json.gz', 'alphapose-results.json', 'predictions.csv')
_PREDICTIONS = (
    *('*.json', '*.json.gz', '*.pkl', '*.slp', '*.h5'),
    *(f'*/{name}' for name in (*_OF_A_RUN, 'labels', 'labels_pr.val*.slp')),
)
_LABELS = ('*.json', '*.json.gz', '*.slp', 'annotations/*.json', '*/labels_gt.val*.slp')


def one_of(files: Sequence[Path], folder: Path, what: str) -> Path:
    if len(files) > 1:
        more = [f'and {len(files) - _LISTED:,} more'] * (len(files) > _LISTED)
        listed = '\n  '.join([*map(os.fspath, files[:_LISTED]), *more])
        raise InputError(f'{folder} has several files of {what}. Give one of them:\n  {listed}')
    return files[0]


def result_of_run(folder: Path) -> Path | None:
    places = (each / name for each in (folder, latest_report(folder)) if each for name in _OF_A_RUN)
    return next(filter(Path.is_file, places), None)


def likely_predictions(folder: Path) -> list[Path]:
    found = _matching(folder, _PREDICTIONS)
    # A run's text files hold less than its JSON.
    return [each for each in found if not (each.is_dir() and result_of_run(each.parent))]


def likely_labels(folder: Path) -> list[Path]:
    return _matching(folder, _LABELS)


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    return sorted(file for file in found if not file.name.startswith('.'))
