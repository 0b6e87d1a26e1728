"""The mirror pairs that `flip_idx` and the keypoints' names tell, and where they disagree."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Sequence

import numpy as np

from ...structures.findings import Finding, quote_first
from ...structures.skeleton import COCO_PERSON, Skeleton, infer_mirror

_EFFECT = 'Flipping in training then teaches the model to mix these keypoints up.'


def with_flips(skeleton: Skeleton, flips: Sequence[int]) -> tuple[Skeleton, list[Finding]]:
    """Names that tell their side come before `flip_idx`, of which Ultralytics checks nothing."""
    count, given = len(skeleton), np.array(flips, object)
    if len(given) != count or not all(0 <= k < count for k in flips):
        fault = f'`flip_idx` must have {count} numbers from 0 to {count - 1}, and is not used.'
        return skeleton, [_warning(f'{fault} Correct it before training.')]

    given, own, names = given.astype(np.intp), np.arange(count), skeleton.names
    is_mutual = given[given] == own
    by_name = infer_mirror(names)
    is_named = by_name != own
    mirror = np.where(is_named, by_name, np.where(is_mutual & ~is_named[given], given, own))
    if np.array_equal(given, own):
        return _pairing_nothing(skeleton, by_name)
    paired = replace(skeleton, mirror=mirror, mirror_is_inferred=False)
    if (wrong := mirror != given).any():
        moves = quote_first((f'{names[k]} to {names[given[k]]}' for k in own[wrong]), 4)
        fault = f'`flip_idx` does not exchange each keypoint with its other side: it maps {moves}.'
        return paired, [_warning(f'{fault} {_EFFECT} Write {mirror.tolist()}, and train again.')]

    unnumbered = [re.sub(r'\d+', '', name) for name in names]
    odd = [k for k in own if k < given[k] and not is_named[k]]
    if pairs := [
        f'{names[k]}/{names[given[k]]}' for k in odd if unnumbered[k] != unnumbered[given[k]]
    ]:
        message = (
            f"`flip_idx` pairs {quote_first(pairs, 4)}, which by their names are not each other's "
            'left and right. If they are not, flipping teaches the model to mix them up: give each '
            'its own index there, and train again.'
        )
        return paired, [_warning(message)]
    return paired, []


def _pairing_nothing(skeleton: Skeleton, by_name: np.ndarray) -> tuple[Skeleton, list[Finding]]:
    if skeleton.mirror_pairs:
        source, mirror = 'the pairs are taken from the names', by_name
    elif not skeleton.has_names and len(skeleton) == len(COCO_PERSON):
        source, mirror = "the pairs of COCO's 17 keypoints are assumed", COCO_PERSON.mirror
    elif skeleton.has_names:
        return skeleton, []
    else:
        message = '`flip_idx` pairs nothing. That is right only if no keypoint has a side.'
        return skeleton, [Finding('note', 'flip-pairs', message)]
    message = (
        f'`flip_idx` pairs nothing, so {source} here. Flipping in training teaches the model to '
        f'mix up left and right unless they are paired. Write {mirror.tolist()}, and train again.'
    )
    return replace(skeleton, mirror=mirror), [_warning(message)]


def _warning(message: str) -> Finding:
    return Finding('warning', 'flip-pairs', message)
