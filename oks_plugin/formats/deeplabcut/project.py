"""Where a project keeps its settings, its labels and its evaluations."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Iterable

import msgspec

from ...structures.findings import InputError
from ..files import read_head, read_yaml
from ..recognition import one_of
from .lightning import is_model_folder

LABELS = 'CollectedData'
_PCUTOFF = 0.6
_PARTS = ('labeled-data', 'training-datasets', 'evaluation-results', 'evaluation-results-pytorch')


@dataclass(frozen=True)
class Project:
    """A folder as DeepLabCut lays it out, or with its few files copied side by side."""

    root: Path

    @classmethod
    def at(cls, path: Path) -> Project | None:
        """The one that a config or a folder stands for: its own, or one of its parts."""
        if not path.is_dir():
            return cls(path.parent) if _is_config(path) else None
        if any(path.glob(f'{LABELS}*')) and (is_model_folder(path) or not cls.around(path)):
            return cls(path)
        project = cls.around(path / 'any')
        if project is None:
            return None
        inside = path.absolute().relative_to(project.root.absolute()).parts
        return project if not inside or inside[0] in _PARTS else None

    @classmethod
    def around(cls, file: Path) -> Project | None:
        folders = (*file.parents, *file.absolute().parents)
        is_root = (f for f in folders if (f / _PARTS[0]).is_dir() or _is_config(f / 'config.yaml'))
        return next(map(cls, is_root), None)

    @cached_property
    def config(self) -> dict[str, Any]:
        path = self.root / 'config.yaml'
        # On Windows its paths may be in a code page, and only its numbers are needed.
        content = read_yaml(path, errors='replace') if _is_config(path) else None
        return content if isinstance(content, dict) else {}

    @property
    def pcutoff(self) -> float | None:
        return self._setting('pcutoff', float)

    @property
    def merged_labels(self) -> list[Path]:
        """The labels are those of the present iteration, or else of the latest that has any."""
        return self._of_iteration(_tables(self.root.glob(f'training-datasets/*/*/{LABELS}*')))

    @property
    def files(self) -> list[Path]:
        """These are all the files that may be read."""
        patterns = [
            f'{LABELS}*',
            '*DLC*.h5',
            'config.yaml',
            'split.json',
            'Documentation_data-*',
            f'labeled-data/*/{LABELS}*',
        ]
        patterns += ['training-datasets/*/*/*', f'{_PARTS[2]}*/*/*/*.h5']
        return [file for pattern in patterns for file in self.root.glob(pattern)]

    def labels(self, pointed_at: Path) -> list[Path]:
        """The labels are one file, or one for each video if they were never merged."""
        is_in_dataset = _PARTS[1] in pointed_at.absolute().parts
        within = _tables(pointed_at.rglob(f'{LABELS}*')) if is_in_dataset else []
        # Lightning Pose keeps further labels beside its own, under names such as `_test`.
        beside = _tables(self.root.glob(f'{LABELS}.*')) or _tables(self.root.glob(f'{LABELS}*'))
        if found := self._of_iteration(within) or self.merged_labels or beside:
            return [one_of(self._by_scorer(found), pointed_at, 'labels')]
        if by_video := _tables(self.root.glob(f'labeled-data/*/{LABELS}*')):
            return self._by_scorer(by_video)
        raise InputError(f'{pointed_at} has no {LABELS} file. Label some frames, and save them.')

    def predictions(self, pointed_at: Path) -> Path:
        folder = pointed_at if pointed_at.is_dir() else self.root
        is_in_results = any(part.startswith(_PARTS[2]) for part in folder.absolute().parts)
        evaluated = folder.rglob('*.h5') if is_in_results else folder.glob(f'{_PARTS[2]}*/*/*/*.h5')
        beside = (p for p in folder.glob('*DLC*') if not p.name.endswith('results.csv'))
        if found := self._of_iteration(_tables(evaluated)) or _tables(beside):
            return one_of(found, pointed_at, 'predictions')
        raise InputError(
            f'{pointed_at} has no predictions in `evaluation-results`. Run `evaluate_network`, or '
            "give the model's own file, such as the .h5 of an analysed video."
        )

    def _setting(self, name: str, kind: type) -> Any:
        """Read a number from the config, where it may stand in quotes."""
        value = self.config.get(name)
        try:
            return None if value is None else msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            path = self.root / 'config.yaml'
            raise InputError(f'`{name}` in {path} must be one number, not {value!r}.') from error

    def _of_iteration(self, files: list[Path]) -> list[Path]:
        def iteration(file: Path) -> int:
            return int(next(reversed(re.findall(r'iteration-(\d+)', file.as_posix())), -1))

        known = set(map(iteration, files))
        present = self._setting('iteration', int)
        wanted = present if present in known else max(known, default=0)
        return [file for file in files if iteration(file) == wanted]

    def _by_scorer(self, files: list[Path]) -> list[Path]:
        return [f for f in files if f.stem == f'{LABELS}_{self.config.get("scorer")}'] or files


def usual_cutoff(project: Project | None) -> float:
    return _PCUTOFF if project is None or project.pcutoff is None else project.pcutoff


def _is_config(path: Path) -> bool:
    is_yaml = path.suffix.lower() in ('.yaml', '.yml')
    return is_yaml and bool(re.search(r'^(Task|bodyparts):', read_head(path), re.MULTILINE))


def _tables(files: Iterable[Path]) -> list[Path]:
    """DeepLabCut saves each table twice, and reads the `.h5`."""
    tables = {f for f in files if f.suffix in ('.h5', '.csv') and not f.name.startswith('.')}
    return sorted(f for f in tables if f.suffix == '.h5' or f.with_suffix('.h5') not in tables)
