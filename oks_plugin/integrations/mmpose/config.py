"""Where an MMPose config keeps the settings that decide how a model is run."""

from __future__ import annotations

import ast
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Mapping, Sequence

from mmengine.config import Config

from ...explain.rerun import Changes

USUAL_PADDING = 1.25
# With no other keys, one of the two usual heatmap codecs can stand in for the other.
_COMMON_TO_HEATMAPS = {'type', 'input_size', 'heatmap_size', 'sigma', 'blur_kernel_size'}
_LONGEST_CONFIG = 2_000_000


@dataclass(frozen=True)
class ConfigNode:
    """A dict in a config, and its dotted key. It is false if the config lacks it."""

    key: str
    values: Any

    def __bool__(self) -> bool:
        return isinstance(self.values, Mapping)

    def __getitem__(self, name: str | int) -> ConfigNode:
        is_there = name in self.values if self else name in range(len(self.as_list))
        return ConfigNode(f'{self.key}.{name}'.lstrip('.'), self.values[name] if is_there else None)

    @property
    def as_list(self) -> Sequence[Any]:
        return self.values if isinstance(self.values, (list, tuple)) else ()

    @property
    def entries(self) -> list[ConfigNode]:
        """The entries of a list are its items. Any other node is its own only entry."""
        return [self[i] for i in range(len(self.as_list))] or [self]

    @property
    def type(self) -> str:
        """The type's name comes without its scope or package."""
        kind = self.get('type', '')
        return str(getattr(kind, '__name__', kind)).rpartition('.')[2]

    def get(self, name: str, default: Any = None) -> Any:
        """Lists come as tuples, so that both spellings are equal."""
        value = self.values.get(name, default) if self else default
        return tuple(value) if isinstance(value, list) else value

    def set(self, default: Any = None, **values: Any) -> dict[str, Any]:
        """The changes that give it these values."""
        return {f'{self.key}.{k}': v for k, v in values.items() if self.get(k, default) != v}


@dataclass(frozen=True)
class LoopConfig:
    """A config, as one of its loops sees it: 'train', 'val' or 'test'."""

    config: Mapping[str, Any]
    loop: str

    def after(self, changes: Changes) -> LoopConfig:
        """Changes without a dot are not the config's."""
        own = {key: value for key, value in changes.items() if '.' in key}
        if not own:
            return self
        config = Config(deepcopy(dict(self.config)))
        config.merge_from_dict(own)
        return LoopConfig(config.to_dict(), self.loop)

    def of(self, loop: str) -> LoopConfig:
        return LoopConfig(self.config, loop)

    def __getitem__(self, name: str) -> ConfigNode:
        return ConfigNode('', self.config)[name]

    @cached_property
    def dataset(self) -> ConfigNode:
        """The dataset that holds the pipeline. The first stands for all of a ConcatDataset."""
        return _with_pipelines(self._loader['dataset'])[0]

    @property
    def plain_datasets(self) -> list[ConfigNode]:
        """The datasets that read annotations, within any wrappers."""
        return _plain(self._loader['dataset'])

    @property
    def pipeline(self) -> list[Any]:
        """The steps that every sample of the loop goes through."""
        datasets = _with_pipelines(self._loader['dataset'])
        if any(each.get('pipeline') != self.dataset.get('pipeline') for each in datasets):
            raise ValueError('the datasets of this loop have different pipelines')
        return list(self.dataset.get('pipeline'))

    def with_twins(self, changes: Changes) -> dict[str, Any]:
        """Add the keys that hold the same settings in the loop's other datasets.

        A validation's changes get the test's keys too, since both loops share the model.
        """
        loops = [self, self.of('test')] if self.loop == 'val' else [self]
        datasets = [d for each in loops for d in _with_pipelines(each._loader['dataset'])]
        evaluators = [each[f'{each.loop}_evaluator'] for each in loops]
        twins = dict(changes)
        for first, *others in (datasets, evaluators):
            for key, value in changes.items():
                if key.startswith(f'{first.key}.'):
                    path = key[len(first.key) + 1 :].split('.')
                    found = (_twin_key(first, other, path) for other in others)
                    twins.update(dict.fromkeys(filter(None, found), value))
        return twins

    @property
    def _loader(self) -> ConfigNode:
        return self[f'{self.loop}_dataloader']

    def step(self, *types: str) -> ConfigNode:
        """The first of the pipeline that is of one of these types."""
        steps = self.dataset['pipeline'].entries
        return next((each for each in steps if each.type in types), ConfigNode('', None))

    @property
    def crop(self) -> ConfigNode:
        return self.step('TopdownAffine')

    @property
    def box(self) -> ConfigNode:
        return self.step('GetBBoxCenterScale')

    @property
    def head(self) -> ConfigNode:
        head = self['model']['head']
        return head['pose_cfg'] or head

    @property
    def codec(self) -> ConfigNode:
        """The one that makes the targets in training, and else the head's decoder."""
        if self.loop == 'train':
            encoders = self.step('GenerateTarget')['encoder'].entries
            return encoders[0] if len(encoders) == 1 else ConfigNode('', None)
        return self.head['decoder']

    @property
    def preprocessor(self) -> ConfigNode:
        return self['model']['data_preprocessor']

    @property
    def test_cfg(self) -> ConfigNode:
        return self['model']['test_cfg']

    @property
    def flips(self) -> bool:
        if self.loop != 'train':
            return bool(self.test_cfg.get('flip_test'))
        steps = [self.dataset, *self.plain_datasets]
        return any('flip' in str(each['pipeline'].values).lower() for each in steps)

    @property
    def reverses_channels(self) -> bool:
        return bool(self.preprocessor.get('bgr_to_rgb') or self.preprocessor.get('rgb_to_bgr'))

    @property
    def input_size(self) -> Any:
        return self.step('TopdownAffine', 'BottomupResize').get('input_size')

    @property
    def padding(self) -> Any:
        return self.box.get('padding', USUAL_PADDING) if self.box else None

    @property
    def uses_udp(self) -> bool | None:
        return bool(self.crop.get('use_udp')) if self.crop else None

    @property
    def stride(self) -> float | None:
        """The pixels of the input in one cell of the codec's heatmap."""
        input_size, cells = self.codec.get('input_size'), self.codec.get('heatmap_size')
        return input_size[0] / cells[0] if input_size and cells else None

    def with_channels(self, reverses: bool) -> Changes:
        name = 'rgb_to_bgr' if self.preprocessor.get('rgb_to_bgr') else 'bgr_to_rgb'
        return self.preprocessor.set(False, **{name: reverses})

    def with_input_size(self, size: tuple[int, int], stride: float | None = None) -> Changes:
        changes = self.step('TopdownAffine', 'BottomupResize').set(input_size=size)
        # A bottom-up codec goes by its stride alone.
        if self.crop and self.codec.get('input_size'):
            changes.update(self.codec.set(input_size=size))
            if stride := stride or self.stride:
                changes.update(self.codec.set(heatmap_size=tuple(round(n / stride) for n in size)))
        return changes

    def with_codec(self, kind: str) -> Changes:
        """MSRAHeatmap or UDPHeatmap, with the crop and the flip shift that go with it."""
        kinds = {self.codec.type, kind}
        if not kinds <= {'MSRAHeatmap', 'UDPHeatmap'} or not self.crop:
            return {}
        if len(kinds) > 1 and not set(self.codec.values) <= _COMMON_TO_HEATMAPS:
            return {}
        changes = self.crop.set(False, use_udp=kind == 'UDPHeatmap')
        if len(kinds) > 1:
            changes.update(self.codec.set(type=kind))
            changes.update(
                self.test_cfg.set(False, shift_heatmap=kind != 'UDPHeatmap') if self.flips else {}
            )
        return changes

    def evaluator_key(self, metric: str) -> str:
        """The key is that of the first metric of this type."""
        evaluator = self[f'{self.loop}_evaluator']
        entries = evaluator['metrics'].entries if evaluator.get('metrics') else evaluator.entries
        return next((each.key for each in entries if each.type == metric), evaluator.key)


def _inner(dataset: ConfigNode) -> list[ConfigNode]:
    """Return the datasets that a wrapper such as RepeatDataset or ConcatDataset holds."""
    return [each for each in (dataset['dataset'], *dataset['datasets'].entries) if each]


def _plain(dataset: ConfigNode) -> list[ConfigNode]:
    return [plain for each in _inner(dataset) for plain in _plain(each)] or [dataset]


def _with_pipelines(dataset: ConfigNode) -> list[ConfigNode]:
    inner = [] if dataset.get('pipeline') else _inner(dataset)
    return [found for each in inner for found in _with_pipelines(each)] or [dataset]


def _twin_key(first: ConfigNode, other: ConfigNode, path: Sequence[str]) -> str | None:
    """Return the key in `other` for `path` in `first`, if both have the same value there."""
    *parents, name = path
    for step in parents:
        first = first[int(step) if step.isdecimal() else step]
        # A step of a pipeline, or a metric, may stand at another place in the other list.
        alike = (each for each in other.entries if each.type == first.type)
        other = next(alike, ConfigNode('', None)) if step.isdecimal() else other[step]
    agree = other and other.type == first.type and other.get(name) == first.get(name)
    return f'{other.key}.{name}' if agree else None


def parse_config(text: str) -> dict[str, Any]:
    """The values of a config as MMEngine prints it. Nothing is executed: all else is None."""

    def value(node: ast.AST) -> Any:
        if isinstance(node, ast.Call) and getattr(node.func, 'id', None) == 'dict':
            return {each.arg: value(each.value) for each in node.keywords}
        if isinstance(node, (ast.List, ast.Tuple)):
            return list(map(value, node.elts))
        try:
            return ast.literal_eval(node)
        except ValueError:
            return None

    if len(text) > _LONGEST_CONFIG:
        raise ValueError(f'the config has more than {_LONGEST_CONFIG:,} characters')
    assignments = (each for each in ast.parse(text).body if isinstance(each, ast.Assign))
    return {getattr(each.targets[0], 'id', ''): value(each.value) for each in assignments}
