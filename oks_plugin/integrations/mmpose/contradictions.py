"""`config-mismatch`: a config contradicts itself, its training, or the checkpoint's own config."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator, Sequence

import numpy as np

from ...explain.hypothesis import ANY_TOOL, Detector
from ...explain.rerun import Changes, Variant
from ...structures.skeleton import Skeleton, infer_mirror
from .config import LoopConfig

CONFIG_MISMATCH = Detector('config-mismatch')

_UDP_BY_CODEC = dict(UDPHeatmap=True, MSRAHeatmap=False)
# A difference that costs less is harmless.
_LEAST_FAULT = 0.008


def contradictions(
    config: LoopConfig, skeleton: Skeleton, stored: LoopConfig | None = None
) -> list[Variant]:
    """A contradiction comes once for each resolution. `stored` is the checkpoint's training."""
    training = stored or config.of('train')
    found = [*_flipping(config, skeleton, training)]
    if stored:
        found += _of_preprocessor(config, stored)
    source = "the checkpoint's training had" if stored else 'training has'
    found += [replace(each, is_known=bool(stored)) for each in _against(config, training, source)]
    found += _within(config, training)
    certain = [each.changes for each in found if each.is_certain]
    return [
        replace(each, is_certain=True, least_fault=0) if each.changes in certain else each
        for each in found
        if each.changes
    ]


def mismatch(
    name: str, seen: str, changes: Changes, is_certain: bool = False, **fields: Any
) -> Variant:
    keypoints, fix = fields.pop('keypoints', ()), fields.pop('fix', 'Set {options}.')
    return Variant(
        'fault',
        seen,
        {ANY_TOOL: fix},
        fields,
        keypoints,
        remedy='the fix',
        least_fault=0 if is_certain else _LEAST_FAULT,
        cfg_options=changes,
        name=name,
        changes=changes,
        is_certain=is_certain,
        detector=CONFIG_MISMATCH,
    )


def wrongly_paired(skeleton: Skeleton) -> Sequence[str]:
    """The keypoints whose names tell another mirror image than the metainfo does."""
    by_name = infer_mirror(skeleton.names)
    is_wrong = (by_name != np.arange(len(skeleton))) & (by_name != skeleton.mirror)
    return [skeleton.names[k] for k in np.flatnonzero(is_wrong)]


def _flipping(config: LoopConfig, skeleton: Skeleton, training: LoopConfig) -> Iterator[Variant]:
    if not config.flips:
        return
    if config.codec.type == 'UDPHeatmap' and config.test_cfg.get('shift_heatmap'):
        seen = 'Flip testing has `shift_heatmap=True`, but UDPHeatmap needs no shift.'
        yield mismatch('the flip shift', seen, config.test_cfg.set(shift_heatmap=False), True)
    turned_off = config.test_cfg.set(flip_test=False)
    if keypoints := wrongly_paired(skeleton):
        seen = "`flip_test` is on, but the metainfo's `swap` fields do not pair {keypoints}."
        fix = 'Pair them, or set {options}.'
        yield mismatch('flip testing', seen, turned_off, True, keypoints=keypoints, fix=fix)
    elif training.dataset.get('pipeline') and not training.flips:
        seen = '`flip_test` is on, but the training has no RandomFlip.'
        yield mismatch('flip testing', seen, turned_off)


def _of_preprocessor(config: LoopConfig, stored: LoopConfig) -> Iterator[Variant]:
    own, other = config.preprocessor, stored.preprocessor
    if not (own and other):
        return
    # Nobody feeds a model other numbers on purpose, so these are faults whatever they cost.
    seen = "`{key}` is {own}, but the checkpoint's training had {other}."
    reverses = stored.reverses_channels
    changes = config.with_channels(reverses)
    yield mismatch(
        'channel order', seen, changes, True, key='bgr_to_rgb', own=not reverses, other=reverses
    )
    if other.get('mean') and other.get('std'):
        values, others = ((each.get('mean'), each.get('std')) for each in (own, other))
        changes = own.set(mean=others[0], std=others[1])
        seen = seen.replace('`{key}` is', '`mean` and `std` are')
        yield mismatch('mean and deviation', seen, changes, True, own=values, other=others)


def _against(config: LoopConfig, training: LoopConfig, source: str) -> Iterator[Variant]:
    if not (config.crop and training.crop):
        return  # Bottom-up models are often tested at another size, on purpose.
    seen = f'`{{key}}` is {{own}}, but {source} {{other}}.'

    def differing(name: str, key: str, own: Any, other: Any, changes: Changes) -> Iterator[Variant]:
        if own != other and None not in (own, other):
            yield mismatch(name, seen, changes, key=key, own=own, other=other)

    codec, size = training.codec, training.input_size
    yield from differing(
        'codec', 'decoder', config.codec.type, codec.type or None, config.with_codec(codec.type)
    )
    yield from differing(
        'input size', 'input_size', config.input_size, size, config.with_input_size(size)
    )
    if config.codec.type == codec.type and training.stride != config.stride:
        cells = config.codec.get('heatmap_size'), codec.get('heatmap_size')
        yield from differing(
            'heatmap size', 'heatmap_size', *cells, config.with_input_size(size, training.stride)
        )
    udp = training.uses_udp
    yield from differing(
        'use_udp', 'use_udp', config.uses_udp, udp, config.crop.set(False, use_udp=udp)
    )
    padding = training.padding
    yield from differing(
        'padding', 'padding', config.padding, padding, config.box.set(padding=padding)
    )


def _within(config: LoopConfig, training: LoopConfig) -> Iterator[Variant]:
    crop, codec = config.crop, config.codec
    if not (crop and codec):
        return
    sizes = crop.get('input_size'), codec.get('input_size')
    if sizes[1] and sizes[0] != sizes[1]:
        seen = "TopdownAffine's `input_size` is {own}, but the decoder's is {other}."
        # The first is advised if neither can be proven.
        for size in sizes if sizes[0] == training.crop.get('input_size') else reversed(sizes):
            yield mismatch(
                'input size', seen, config.with_input_size(size), True, own=sizes[0], other=sizes[1]
            )
    # A model that was trained with the odd pair has learnt most of the difference.
    is_as_trained = (training.codec.type, training.uses_udp) == (codec.type, config.uses_udp)
    if _UDP_BY_CODEC.get(codec.type, config.uses_udp) != config.uses_udp and not is_as_trained:
        seen = 'TopdownAffine has `use_udp={own}`, but the decoder is {other}.'
        for kind in sorted(_UDP_BY_CODEC, key=lambda each: each != codec.type):
            yield mismatch(
                'codec', seen, config.with_codec(kind), True, own=config.uses_udp, other=codec.type
            )
    ratios = config.head.get('simcc_split_ratio'), codec.get('simcc_split_ratio', 2.0)
    if codec.type == 'SimCCLabel' and ratios[0] not in (None, ratios[1]):
        seen = "The head's `simcc_split_ratio` is {own}, but the decoder's is {other}."
        changes = codec.set(2.0, simcc_split_ratio=ratios[0])
        yield mismatch('codec', seen, changes, True, own=ratios[0], other=ratios[1])
