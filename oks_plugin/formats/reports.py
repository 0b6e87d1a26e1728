"""The `report_dir` of a training run: a folder for each validation."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict

import msgspec

from ..model.findings import InputError
from .files import decode

_Stored = msgspec.defstruct('_Stored', [('metrics', Dict[str, float])])


def is_report_dir(path: Path) -> bool:
    return bool(_validations(path))


def read_validations(path: Path) -> tuple[str, dict[int, dict[str, float]]]:
    """The unit of training, and the metrics after each count of it, in order."""
    found = _validations(path)
    if len(units := {unit for unit, _ in found}) > 1:
        raise InputError(
            f'{path} has folders of epochs and of iterations. Keep one run in a folder.'
        )
    stored = {
        step: decode(file, _Stored, str(file), "a diagnosis'")
        for (_, step), file in sorted(found.items())
    }
    return units.pop(), {step: each.metrics for step, each in stored.items()}


def _validations(path: Path) -> dict[tuple[str, int], Path]:
    names = (
        (re.fullmatch(r'(epoch|iter)_(\d+)', file.parent.name), file)
        for file in path.glob('*/diagnosis.json')
    )
    return {(name[1], int(name[2])): file for name, file in names if name}
