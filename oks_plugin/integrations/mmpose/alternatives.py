"""`test-setting`: the usual other ways to run a model, where nothing tells its training's."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from ...explain.hypothesis import ANY_TOOL, Kind
from ...explain.rerun import BEYOND_TUNING, IF_WRONG, TEST_SETTING, Changes, Variant
from ...structures.skeleton import Skeleton
from .config import USUAL_PADDING, ConfigNode, LoopConfig
from .contradictions import wrongly_paired

_NORMALISATIONS = (
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    ((127.5,) * 3, (127.5,) * 3),
    ((0,) * 3, (255,) * 3),
    ((0,) * 3, (1,) * 3),
    ((103.53, 116.28, 123.675), (1,) * 3),
)
_CROP_SIZES = ((192, 256), (256, 256), (288, 384), (192, 192), (224, 224), (96, 128), (128, 128))
_IMAGE_SIZES = ((512, 512), (640, 640), (416, 416))
_PADDINGS = (USUAL_PADDING, 1.0, 1.1, 1.5)
_STRIDES = (4, 8, 2)
# Of the pixels of ordinary photos. ImageNet's is 58.
_USUAL_DEVIATIONS = 35, 100


def alternatives(
    config: LoopConfig, skeleton: Skeleton, training: LoopConfig, photos: Sequence[np.ndarray]
) -> list[Variant]:
    """`photos` are some of those that the model is given."""
    kinds = (
        _preprocessing(config, photos),
        _flipping(config, skeleton),
        _cropping(config, training),
        _decoding(config),
    )
    variants = [each for kind in kinds for each in kind if each.changes]
    # These two come from one place, and so are often wrong together. Each then hides the other.
    channels = [each for each in variants if each.name == 'channel order']
    means = [each for each in variants if each.name == 'mean and deviation']
    return variants + [first.joined(second) for first in channels for second in means]


def _variant(
    name: str,
    seen: str,
    changes: Changes,
    least_fault: float = IF_WRONG,
    kind: Kind = 'fault',
    **evidence: Any,
) -> Variant:
    return Variant(
        kind,
        seen,
        {ANY_TOOL: 'Set {options}.'},
        evidence,
        remedy='that',
        least_fault=least_fault,
        cfg_options=changes,
        name=name,
        changes=changes,
        detector=TEST_SETTING,
    )


def _preprocessing(config: LoopConfig, photos: Sequence[np.ndarray]) -> Iterator[Variant]:
    if not (own := config.preprocessor):
        return
    order = 'BGR' if config.reverses_channels else 'RGB'
    changes = config.with_channels(not config.reverses_channels)
    yield _variant('channel order', f'The model does better on {order} images.', changes)
    for mean, std in (*_for_these(photos, own), *_NORMALISATIONS):
        seen = 'The model does better with another `mean` and `std`.'
        yield _variant('mean and deviation', seen, own.set(mean=mean, std=std))


def _for_these(photos: Sequence[np.ndarray], preprocessor: ConfigNode) -> Iterator[Any]:
    """Give a mean and a deviation for photos that do not fill the range of a byte as others do."""
    if not photos:
        return
    pixels = np.concatenate([each[::8, ::8].ravel() for each in photos]).astype(float)
    if not _USUAL_DEVIATIONS[0] < pixels.std() < _USUAL_DEVIATIONS[1] and pixels.std() > 0:
        own = pixels.mean(), pixels.std()
        yield tuple((float(f'{each:.3g}'),) * 3 for each in own)
        mean, std, factor = (
            preprocessor.get('mean'),
            preprocessor.get('std'),
            (pixels.max() + 1) / 256,
        )
        if mean and std:
            yield tuple(tuple(float(f'{v * factor:.3g}') for v in each) for each in (mean, std))


def _flipping(config: LoopConfig, skeleton: Skeleton) -> Iterator[Variant]:
    test_cfg, codec = config.test_cfg, config.codec
    if config.flips:
        yield _variant('flip testing', 'Flip testing does harm.', test_cfg.set(flip_test=False))
        key = 'shift_coords' if 'Regression' in codec.type else 'shift_heatmap'
        if codec.get('heatmap_size') or key == 'shift_coords':
            shift = not test_cfg.get(key, key == 'shift_coords')
            yield _variant(
                'the flip shift', 'The flipped poses are shifted.', test_cfg.set(**{key: shift})
            )
    elif not wrongly_paired(skeleton):
        changes = test_cfg.set(flip_test=True)
        if codec.type in ('MSRAHeatmap', 'UDPHeatmap'):
            changes.update(test_cfg.set(False, shift_heatmap=codec.type == 'MSRAHeatmap'))
        seen = 'Flip testing helps, for twice the time.'
        yield _variant('flip testing', seen, changes, kind='gain')


def _cropping(config: LoopConfig, training: LoopConfig) -> Iterator[Variant]:
    for padding in _PADDINGS if config.box else ():
        least = BEYOND_TUNING if config.padding in (USUAL_PADDING, training.padding) else IF_WRONG
        seen = 'The model does better with a `padding` of {padding}.'
        changes = config.box.set(USUAL_PADDING, padding=padding)
        yield _variant('padding', seen, changes, least, padding=padding)
    if own := config.input_size:
        sizes = (own[::-1], *_CROP_SIZES) if config.crop else _IMAGE_SIZES
        for size in dict.fromkeys(sizes):
            seen = 'The model does better at an `input_size` of {size}.'
            yield _variant(
                'input size', seen, config.with_input_size(size), BEYOND_TUNING, size=size
            )


def _decoding(config: LoopConfig) -> Iterator[Variant]:
    codec = config.codec
    if not (config.crop and codec):
        return
    for kind in ('MSRAHeatmap', 'UDPHeatmap'):
        yield _variant(
            'codec', 'The model does better with {codec}.', config.with_codec(kind), codec=kind
        )
    if codec.type == 'MSRAHeatmap':
        seen = "The decoder does better within the heatmap's cells."
        yield _variant('decoding', seen, codec.set(False, unbiased=True), kind='gain')
    if codec.type not in ('MSRAHeatmap', 'UDPHeatmap'):
        seen = 'The model does better with the other `use_udp`.'
        yield _variant('use_udp', seen, config.crop.set(False, use_udp=not config.uses_udp))
    for stride in _STRIDES if config.stride not in (None, _STRIDES[0]) else ():
        seen = "The decoder's `heatmap_size` is not that of the model's heatmaps."
        yield _variant('heatmap size', seen, config.with_input_size(config.input_size, stride))
