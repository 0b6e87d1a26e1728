"""Labels and poses for PCK as NumPy's or MATLAB's arrays: a row for each sample."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..structures.findings import InputError
from .expansion import refuse_expansion
from .files import is_path, reading_as, require_within_limit

# MPII's PCKh: half of 0.6 times the diagonal of the head's box, without pelvis and thorax.
_MPII_THRESHOLD, _HEAD_PER_DIAGONAL, _MPII_LEFT_OUT = 0.5, 0.6, [6, 7]
_MPII_FIELDS = ('pos_gt_src', 'jnt_missing', 'headboxes_src', 'dataset_joints')


class Labels(NamedTuple):
    """`points` are (N, K, 2). MPII's file tells the rest too."""

    points: Any
    scale: np.ndarray | None = None
    threshold: float | None = None
    names: list[str] | None = None


def is_matrix(source: Any) -> bool:
    if is_path(source):
        return Path(source).suffix.lower() in ('.npy', '.mat')
    return hasattr(source, 'shape')


def read_labels(source: Any) -> Labels:
    if not _is_mat(source):
        return Labels(read_array(source))
    stored = _read_mat(Path(source), _MPII_FIELDS)
    with reading_as("MPII's labels", source):
        is_missing = stored['jnt_missing'].T.astype(bool)
        is_missing[:, _MPII_LEFT_OUT] = True
        points = np.where(is_missing[..., None], np.nan, stored['pos_gt_src'].transpose(2, 0, 1))
        diagonal = np.linalg.norm(np.diff(stored['headboxes_src'], axis=0)[0], axis=0)
        names = [str(each.item()) for each in stored['dataset_joints'].ravel()]
    return Labels(points, _HEAD_PER_DIAGONAL * diagonal, _MPII_THRESHOLD, names)


def read_array(source: Any) -> Any:
    """What a `.npy` holds, or `preds` of a `.mat`. Anything but a path is itself."""
    if _is_mat(source):
        return _read_mat(Path(source), ('preds',))['preds']
    if not is_path(source):
        return source
    with reading_as('NumPy data', source):
        require_within_limit(source, 'binary')
        # Mapped, so that a header cannot ask for more memory than the file has.
        return np.array(np.load(source, mmap_mode='r', allow_pickle=False))


def _is_mat(source: Any) -> bool:
    return is_path(source) and Path(source).suffix.lower() == '.mat'


def _read_mat(path: Path, fields: tuple[str, ...]) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat  # SciPy is slow to import.

    with reading_as('MATLAB data', path):
        require_within_limit(path, 'binary')
        shapes = {name: shape for name, shape, _ in whosmat(str(path))}
        if absent := [name for name in fields if name not in shapes]:
            raise InputError(
                f"{path} has no `{absent[0]}`. Of MATLAB's files, only MPII's labels and `preds` "
                'are read, in that order. Save other arrays as .npy.'
            )
        size = 8 * sum(int(np.prod(shapes[name], dtype=float)) for name in fields)
        refuse_expansion(path, path.stat().st_size, size, 'Save it again without compression.')
        return loadmat(str(path), variable_names=fields)
