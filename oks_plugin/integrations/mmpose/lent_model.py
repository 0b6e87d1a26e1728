"""Lends a runner's model to the search for wrong settings, and leaves the run as it was."""

from __future__ import annotations

import copy
import os
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.runner.amp import autocast
from mmpose.registry import DATASETS, KEYPOINT_CODECS, MODELS

from ...explain.case import Case
from ...explain.hypothesis import ANY_TOOL
from ...explain.rerun import (
    LABELS_BOXES,
    QUARTER_TURNS,
    Changes,
    Clock,
    LentModel,
    OutOfTime,
    PhotoCache,
    SampledImage,
    Variant,
)
from ...explain.turning import TURNED, turned_boxes, turned_points
from ...formats.metainfo import skeleton_of_dataset
from ...formats.samples import Sample, slim
from . import datasets
from .alternatives import alternatives
from .boxes import BOX_LAYOUT, BoxFile
from .checkpoint import Checkpoint
from .config import LoopConfig
from .contradictions import contradictions
from .datasets import Image, Item
from .feed import Feed
from .runtime import never_fatal, training_progress
from .state import keeping_buffers, unwrapped

# All of a validation set is skimmed, to have its images whole. A training set need not be.
_MOST_SKIMMED, _MOST_SKIMMED_IN_TRAINING = 1_000_000, 2_000
# MMPose decodes an annotation file at least this fast, and cannot be stopped meanwhile.
_BYTES_A_SECOND = 10e6
# Among the changes of a re-run, the places of the steps to leave out of the pipeline.
_SKIPPED_STEPS = 'skipped_steps'


class RunnerModel(LentModel):
    """The model of one loop. It runs batches as the loop does, in its size and precision.

    Args:
        runner: A runner whose model and loop are built.
        loop: 'val' or 'test'.
        feed: Judges the loop's samples. Without it, the settings can only be read.
        checkpoint: The checkpoint that is evaluated.
    """

    def __init__(
        self, runner: Any, loop: str, feed: Feed | None, checkpoint: Checkpoint | None
    ) -> None:
        self._runner, self._feed, self._loop = runner, feed, getattr(runner, f'{loop}_loop')
        self._config, self._model = LoopConfig(runner.cfg.to_dict(), loop), unwrapped(runner.model)
        self.dataset = self._loop.dataloader.dataset
        self._skeleton = skeleton_of_dataset(self.dataset.metainfo, ())
        self._labels = labels = feed.labels if feed else None
        paths = {getattr(each, 'bbox_file', None) for each in datasets.plain_datasets(self.dataset)}
        files = sorted(filter(None, paths))
        self._box_file = BoxFile(files, labels) if files and labels is not None else None
        self._of_weights = list(checkpoint.weights_missing(self._model)) if checkpoint else []
        self._stored = None
        with never_fatal("read the checkpoint's config"):
            self._stored = checkpoint.training() if checkpoint else None
        self._photos = PhotoCache()

    def suspects(self, changes: Changes) -> list[Variant]:
        config = self._config.after(changes)
        of_boxes = self._box_file.faults(config, changes) if self._box_file else ()
        return [*self._of_weights, *of_boxes, *contradictions(config, self._skeleton, self._stored)]

    def alternatives(self, changes: Changes) -> list[Variant]:
        config, photos = self._config.after(changes), list(self._photos.photos.values())
        usual = alternatives(config, self._skeleton, self._stored or config.of('train'), photos)
        return usual + TURNED * bool(photos)

    def without_chance(self, images: Sequence[SampledImage]) -> Variant:
        pipeline = Compose(self._config.pipeline)
        items = [item for each in images for item in self._items(each.content[0], False, {})]
        steps = sorted(
            {i for each in items for i in _random_steps(pipeline, self._loaded(each, pipeline))}
        )
        if not steps:
            return super().without_chance(images)
        return Variant(
            'fault',
            '{steps} in `{pipeline}` is random.',
            {ANY_TOOL: 'Take it out.'},
            dict(
                steps=' and '.join(type(pipeline.transforms[i]).__name__ for i in steps),
                pipeline=self._config.dataset['pipeline'].key,
            ),
            remedy='a run without it',
            changes={_SKIPPED_STEPS: steps},
        )

    def images(self, is_training: bool, clock: Clock) -> Iterator[SampledImage]:
        dataset = self._training_set(clock) if is_training else self.dataset
        most = _MOST_SKIMMED_IN_TRAINING if is_training else _MOST_SKIMMED
        for image in () if dataset is None else datasets.sample_images(dataset, most):
            content = image, is_training
            yield SampledImage(datasets.count_objects(self._items(image, is_training, {})), content)

    def run(self, changes: Changes, images: Sequence[SampledImage], clock: Clock) -> list[Sample]:
        config = self._config.after(changes)
        skipped, turns = changes.get(_SKIPPED_STEPS, ()), changes.get(QUARTER_TURNS, 0)
        pipeline = Compose([step for i, step in enumerate(config.pipeline) if i not in skipped])
        model = _with_settings(self._model, config)
        items = [
            item
            for each in images
            for item in self._items(each.content[0], each.content[1], changes)
        ]
        size = self._loop.dataloader.batch_size or 1
        samples: list[Sample] = []
        for batch in (items[start : start + size] for start in range(0, len(items), size)):
            clock.check()
            loaded = [_turned(self._loaded(item, pipeline), turns) for item in batch]
            photos = [item.get('img') for item in loaded]
            inputs = pseudo_collate(list(map(pipeline, loaded)))
            precision = autocast(enabled=getattr(self._loop, 'fp16', False))
            with torch.no_grad(), precision, keeping_buffers(model):
                outputs = model.test_step(inputs)
            for item, photo, output in zip(batch, photos, outputs):
                labels = {key: item[key] for key in ('raw_ann_info',) if key in item}
                samples.append({**_turned_back(slim(output, False), photo, turns), **labels})
        return samples

    def case_of(self, outputs: Sequence[Sample], is_training: bool) -> Case:
        assert self._feed is not None
        return self._feed.case_of(outputs, is_training)

    def _items(self, image: Image, is_training: bool, changes: Changes) -> Image:
        """Give each object of an image one box, to save time."""
        if is_training or self._box_file is None or self._labels is None:
            return datasets.with_labelled_boxes(image)
        if changes.get(LABELS_BOXES):
            return datasets.with_boxes_of(self._labels, image)
        return datasets.with_best_boxes(image, self._labels, changes.get(BOX_LAYOUT))

    def _loaded(self, item: Item, pipeline: Compose) -> Item:
        """Return a copy, with its photo if LoadImage would read that again for each box."""
        item, load = copy.deepcopy(item), pipeline.transforms[0]
        if type(load).__name__ == 'LoadImage':
            item['img'] = self._photos.get(
                item['img_path'], lambda p: load(dict(img_path=p))['img']
            )
        return item

    def _training_set(self, clock: Clock) -> Any:
        """Find the part of the training set that has the skeleton of this loop's dataset."""
        if training_progress():
            candidates = datasets.plain_datasets(self._runner.train_dataloader.dataset)
        else:
            candidates = self._built_training_sets(clock)
        name = self.dataset.metainfo['dataset_name']
        return next((each for each in candidates if each.metainfo['dataset_name'] == name), None)

    def _built_training_sets(self, clock: Clock) -> Iterator[Any]:
        for each in self._config.of('train').plain_datasets:
            path = os.path.join(each.get('data_root') or '', each.get('ann_file') or '')
            if each.type == self._config.plain_datasets[0].type and os.path.isfile(path):
                if os.path.getsize(path) / _BYTES_A_SECOND > clock.seconds_left:
                    raise OutOfTime
                yield _built_in_time(each.values, clock)
                return


def _random_steps(pipeline: Compose, item: Item) -> Iterator[int]:
    """Give the place of each step that makes two different things of the same item."""
    for place, step in enumerate(pipeline.transforms):
        item, again = step(copy.deepcopy(item)), step(item)
        arrays = [name for name, value in item.items() if isinstance(value, np.ndarray)]
        if any(item[name].tobytes() != np.asarray(again.get(name)).tobytes() for name in arrays):
            yield place


def _turned(item: Item, turns: int) -> Item:
    """Turn the photo and the box of an item, and leave its labels as they are."""
    if not turns:
        return item
    photo = item['img']
    turned = dict(img=np.ascontiguousarray(np.rot90(photo, turns)))
    if 'bbox' in item:
        turned['bbox'] = turned_boxes(item['bbox'], photo.shape, turns)
    if 'bbox_center' in item:
        turned['bbox_center'] = turned_points(item['bbox_center'], photo.shape, turns)
        turned['bbox_scale'] = np.roll(item['bbox_scale'], turns, axis=-1)
    return {**item, **turned}


def _turned_back(sample: Sample, turned_photo: Any, turns: int) -> Sample:
    if turns:
        predicted = sample['pred_instances']
        predicted['keypoints'] = turned_points(predicted['keypoints'], turned_photo.shape, -turns)
        for part in (predicted, sample['gt_instances']):
            if 'bboxes' in part:
                part['bboxes'] = turned_boxes(part['bboxes'][:, :4], turned_photo.shape, -turns)
    return sample


def _built_in_time(config: Mapping[str, Any], clock: Clock) -> Any:
    """Build a dataset, and look at the clock before each annotation that it parses."""
    dataset = DATASETS.build({**config, 'pipeline': [], 'lazy_init': True})
    parse = dataset.parse_data_info

    def parse_in_time(raw: Any) -> Any:
        clock.check()
        return parse(raw)

    dataset.parse_data_info, dataset.serialize_data = parse_in_time, False
    dataset.full_init()
    return dataset


def _with_settings(model: Any, config: LoopConfig) -> Any:
    """A model that shares the weights, but has its own preprocessor, decoder and `test_cfg`."""
    changed = _shallow_copy(model)
    if config.preprocessor:
        device = next(model.parameters()).device
        changed.data_preprocessor = MODELS.build(config.preprocessor.values).to(device).eval()
    if config.test_cfg:
        changed.test_cfg = dict(config.test_cfg.values)
    if config.codec:
        owner = changed
        for name in ('head', 'pose_head') if config.head.key.endswith('pose_cfg') else ('head',):
            setattr(owner, name, _shallow_copy(getattr(owner, name)))
            owner = getattr(owner, name)
        owner.decoder = KEYPOINT_CODECS.build(config.codec.values)
    return changed


def _shallow_copy(module: torch.nn.Module) -> Any:
    clone = copy.copy(module)
    clone._modules = module._modules.copy()
    return clone
