"""`test-setting`: the usual other ways to run a model, where nothing tells its training's."""

from __future__ import annotations

from typing import Any, Iterator

from ....explain.hypothesis import ANY_TOOL, Kind
from ....explain.rerun import Changes, Setting
from ....structures.skeleton import Skeleton
from .config import USUAL_PADDING, Setup
from .reading import wrongly_paired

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
# What a setting must win to be a fault: one that has a right value, and one that may be tuned.
_IF_WRONG, _BEYOND_TUNING = 0.02, 0.06


def alternatives(setup: Setup, skeleton: Skeleton) -> list[Setting]:
    kinds = (_preprocessing(setup), _flipping(setup, skeleton), _cropping(setup), _decoding(setup))
    settings = [each for kind in kinds for each in kind if each.changes]
    # These two come from one place, and so are often wrong together. Each then hides the other.
    channels = [each for each in settings if each.name == 'channel order']
    means = [each for each in settings if each.name == 'mean and deviation']
    return settings + [first.joined(second) for first in channels for second in means]


def _setting(
    name: str,
    seen: str,
    changes: Changes,
    least_fault: float = _IF_WRONG,
    kind: Kind = 'fault',
    **evidence: Any,
) -> Setting:
    return Setting(
        'test-setting',
        kind,
        seen,
        {ANY_TOOL: 'Set {options}.'},
        evidence,
        remedy='that',
        least_fault=least_fault,
        cfg_options=changes,
        name=name,
        changes=changes,
    )


def _preprocessing(setup: Setup) -> Iterator[Setting]:
    if not (own := setup.preprocessor):
        return
    order = 'BGR' if setup.reverses_channels else 'RGB'
    changes = setup.with_channels(not setup.reverses_channels)
    yield _setting('channel order', f'The model does better on {order} images.', changes)
    for mean, std in _NORMALISATIONS:
        seen = 'The model does better with another `mean` and `std`.'
        yield _setting('mean and deviation', seen, own.set(mean=mean, std=std))


def _flipping(setup: Setup, skeleton: Skeleton) -> Iterator[Setting]:
    test_cfg, codec = setup.test_cfg, setup.codec
    if setup.flips:
        yield _setting('flip testing', 'Flip testing does harm.', test_cfg.set(flip_test=False))
        key = 'shift_coords' if 'Regression' in codec.type else 'shift_heatmap'
        if codec.get('heatmap_size') or key == 'shift_coords':
            shift = not test_cfg.get(key, key == 'shift_coords')
            yield _setting(
                'the flip shift', 'The flipped poses are shifted.', test_cfg.set(**{key: shift})
            )
    elif not wrongly_paired(skeleton):
        changes = test_cfg.set(flip_test=True)
        if codec.type in ('MSRAHeatmap', 'UDPHeatmap'):
            changes.update(test_cfg.set(False, shift_heatmap=codec.type == 'MSRAHeatmap'))
        seen = 'Flip testing helps, for twice the time.'
        yield _setting('flip testing', seen, changes, kind='gain')


def _cropping(setup: Setup) -> Iterator[Setting]:
    for padding in _PADDINGS if setup.box else ():
        least = _BEYOND_TUNING if setup.padding == USUAL_PADDING else _IF_WRONG
        seen = 'The model does better with a `padding` of {padding}.'
        changes = setup.box.set(USUAL_PADDING, padding=padding)
        yield _setting('padding', seen, changes, least, padding=padding)
    if own := setup.input_size:
        sizes = (own[::-1], *_CROP_SIZES) if setup.crop else _IMAGE_SIZES
        for size in dict.fromkeys(sizes):
            seen = 'The model does better at an `input_size` of {size}.'
            yield _setting(
                'input size', seen, setup.with_input_size(size), _BEYOND_TUNING, size=size
            )


def _decoding(setup: Setup) -> Iterator[Setting]:
    codec = setup.codec
    if not (setup.crop and codec):
        return
    for kind in ('MSRAHeatmap', 'UDPHeatmap'):
        yield _setting(
            'codec', 'The model does better with {codec}.', setup.with_codec(kind), codec=kind
        )
    if codec.type not in ('MSRAHeatmap', 'UDPHeatmap'):
        seen = 'The model does better with the other `use_udp`.'
        yield _setting('use_udp', seen, setup.crop.set(False, use_udp=not setup.uses_udp))
    for stride in _STRIDES if setup.stride not in (None, _STRIDES[0]) else ():
        seen = "The decoder's `heatmap_size` is not that of the model's heatmaps."
        yield _setting('heatmap size', seen, setup.with_input_size(setup.input_size, stride))
