"""Skeletons from MMPose's dataset metainfo, and metainfo files from skeletons."""

from __future__ import annotations

import importlib.util
import os
import runpy
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from ..structures.file_names import base_name
from ..structures.findings import InputError, quote_first
from ..structures.protocol import WHOLEBODY_PARTS
from ..structures.skeleton import COCO_PERSON, Skeleton, as_sigmas, infer_mirror
from ..structures.wholebody import COCO_WHOLEBODY
from .files import FilePath
from .writing import is_open_file, write_file

_BUILT_IN = dict(coco=COCO_PERSON, coco_wholebody=COCO_WHOLEBODY)
_ARMS, _LEGS, _EYES, _EARS = (
    [f'{side}_{part}' for side in ('right', 'left') for part in parts]
    for parts in (('shoulder', 'elbow', 'wrist'), ('hip', 'knee', 'ankle'), ('eye',), ('ear',))
)
_FOOT = ('big_toe', 'small_toe', 'heel')
_HALPE = (
    *(*COCO_PERSON.names, 'head', 'neck', 'hip'),
    *(f'{side}_{part}' for part in _FOOT for side in ('left', 'right')),
)
_FACE_AND_HANDS = COCO_WHOLEBODY.names[WHOLEBODY_PARTS['face'][0] :]
OUTPUT_NAMES = {
    'coco_18': ('nose', 'neck', *_ARMS, *_LEGS, *_EYES, *_EARS),
    'body_25': (
        *('nose', 'neck', *_ARMS, 'mid_hip', *_LEGS, *_EYES, *_EARS),
        *(f'{side}_{part}' for side in ('left', 'right') for part in _FOOT),
    ),
    'halpe26': _HALPE,
    'halpe136': (*_HALPE, *_FACE_AND_HANDS),
}
# No other models in wide use have these numbers of keypoints.
NAMES_BY_COUNT = {len(each): each for each in (COCO_WHOLEBODY.names, OUTPUT_NAMES['halpe136'])}


def read_metainfo(file_or_name: FilePath) -> tuple[Skeleton, str | None]:
    """The skeleton and dataset name in a metainfo file, which is executed, as MMPose does."""
    name = os.fspath(file_or_name)
    path = Path(name)
    if not os.path.isfile(path):
        if name in _BUILT_IN:
            return _BUILT_IN[name], name
        shipped = _files_of_mmpose()
        if path.stem not in shipped or path.parent.as_posix() not in (
            '.',
            'configs/_base_/datasets',
        ):
            known = (
                quote_first(sorted(shipped), 100)
                or f'only {quote_first(_BUILT_IN)}, as MMPose is absent'
            )
            raise InputError(
                f'Metainfo {name!r} is neither a file nor a known name. Known: {known}.'
            )
        path = shipped[path.stem]
    try:
        info = runpy.run_path(str(path))['dataset_info']
        return _from_dataset_info(info, f'metainfo {base_name(name)!r}'), info.get('dataset_name')
    except Exception as error:
        raise InputError(
            f'Cannot use {name} as metainfo ({type(error).__name__}: {error}). It must be a Python '
            'file that sets `dataset_info`, with `keypoint_info` and `sigmas`, as in MMPose.'
        ) from error


@lru_cache(maxsize=None)
def shipped_skeleton(dataset_name: str | None) -> Skeleton | None:
    """The skeleton is that of one of MMPose's own datasets. No other file is run."""
    if dataset_name and dataset_name in _BUILT_IN:
        return _BUILT_IN[dataset_name]
    path = _files_of_mmpose().get(dataset_name or '')
    return None if path is None else read_metainfo(path)[0]


def keypoint_names_in(file_or_name: str) -> Sequence[str]:
    """The names in a metainfo, or of a well-known model's output."""
    return OUTPUT_NAMES.get(file_or_name.lower()) or read_metainfo(file_or_name)[0].names


def skeleton_of_dataset(meta: Mapping[str, Any], fallback_names: Sequence[str]) -> Skeleton:
    """The skeleton in the `dataset_meta` that MMPose hands to a metric."""
    sigmas = np.asarray(meta.get('sigmas', ()))
    by_index = meta.get('keypoint_id2name', {})
    names = [by_index[index] for index in sorted(by_index)]
    if not names:
        count = meta.get('num_keypoints', len(sigmas))
        names = list(fallback_names if len(fallback_names) == count else map(str, range(count)))
    mirror = meta.get('flip_indices')
    return Skeleton(
        tuple(names),
        sigmas,
        np.array(mirror, np.intp) if mirror is not None and len(mirror) else infer_mirror(names),
        tuple((a, b) for a, b in meta.get('skeleton_links', ())),
        f'metainfo {meta.get("dataset_name", "of the dataset")!r}',
    )


def write_metainfo(path: FilePath, skeleton: Skeleton, comment: str) -> None:
    """Write a file that MMPose loads with `metainfo=dict(from_file=path)`."""
    refuse_existing_metainfo(path)
    names, colour = skeleton.names, 'color=[51, 153, 255]'
    swaps = ['' if i == j else names[j] for i, j in enumerate(skeleton.mirror)]
    lines = [
        f'# {comment}',
        'dataset_info = dict(',
        f'    dataset_name={Path(path).stem!r},',
        '    paper_info=dict(),',
        '    keypoint_info={',
        *(
            f"        {i}: dict(name={name!a}, id={i}, {colour}, type='', swap={swap!a}),"
            for i, (name, swap) in enumerate(zip(names, swaps))
        ),
        '    },',
        '    skeleton_info={',
        *(
            f'        {i}: dict(link={(names[a], names[b])!a}, id={i}, {colour}),'
            for i, (a, b) in enumerate(skeleton.limbs)
        ),
        '    },',
        f'    joint_weights=[1.0] * {len(names)},',
        '    sigmas=[',
        *(f'        {sigma:.4g},  # {name!a}' for name, sigma in zip(names, skeleton.sigmas)),
        '    ],',
        ')\n',
    ]
    write_file(path, '\n'.join(lines))


def refuse_existing_metainfo(path: FilePath) -> None:
    if os.path.isfile(path) and os.path.getsize(path) and not is_open_file(path):
        raise InputError(
            f'{path} exists, and a metainfo file may hold edits made by hand. Write to another '
            'path and copy the sigmas over, or delete it first.'
        )


def _files_of_mmpose() -> dict[str, Path]:
    # Finding the package takes no time; importing it takes seconds.
    spec = importlib.util.find_spec('mmpose')
    if spec is None or spec.origin is None:
        return {}
    package = Path(spec.origin).parent
    roots = (package.parent, package / '.mim')
    return {p.stem: p for root in roots for p in root.glob('configs/_base_/datasets/*.py')}


def _from_dataset_info(info: Mapping[str, Any], source: str) -> Skeleton:
    keypoints = [info['keypoint_info'][index] for index in sorted(info['keypoint_info'])]
    names = tuple(keypoint['name'] for keypoint in keypoints)
    index = {name: i for i, name in enumerate(names)}
    mirror = [index[keypoint.get('swap') or keypoint['name']] for keypoint in keypoints]
    links = [limb['link'] for limb in info.get('skeleton_info', {}).values()]
    sigmas = (
        as_sigmas(info['sigmas'], len(names)) if np.size(info.get('sigmas', ())) else np.empty(0)
    )
    limbs = tuple((index[a], index[b]) for a, b in links)
    return Skeleton(names, sigmas, np.array(mirror), limbs, source)
