"""Runs a runner's model again with other settings, and leaves the run as it was."""

from __future__ import annotations

import copy
import time
from typing import Any, Sequence

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import print_log
from mmengine.runner.amp import autocast
from mmpose.registry import KEYPOINT_CODECS, MODELS

from ....explain.rerun import OutOfTime
from ....formats.samples import Sample, slim
from .config import Setup
from .datasets import Item
from .state import keeping_buffers

_SECONDS_BETWEEN_NEWS = 15
# Decoded photos are kept up to this size. That is some 250 of COCO, or three of 24 megapixels.
_PHOTO_BYTES_KEPT = 250_000_000


class Rerunner:
    """Runs batches as the loop does, for `seconds` from now.

    Args:
        model: Without a distributed wrapper, so that one process can run it alone.
        loop: The runner's, for its batch size and precision.
    """

    def __init__(self, model: Any, loop: Any, seconds: float) -> None:
        self._model, self._seconds = model, seconds
        self._batch_size = loop.dataloader.batch_size or 1
        self._is_fp16 = getattr(loop, 'fp16', False)
        self._start, self._last_news = time.monotonic(), -np.inf
        self._runs, self._items, self._busy = 0, 0, 0.0
        self._photos: dict[str, np.ndarray] = {}

    @property
    def seconds_left(self) -> float:
        return max(self._seconds - (time.monotonic() - self._start), 0)

    def stop(self) -> None:
        self._seconds = 0

    @property
    def items_affordable(self) -> float:
        """In all the time that there is, at the speed so far."""
        return self._seconds * self._items / max(self._busy, 1e-9)

    def check_time(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfTime
        if time.monotonic() - self._last_news > _SECONDS_BETWEEN_NEWS:
            self._last_news = time.monotonic()
            print_log(
                f'Trying other settings: {self._runs} runs so far, at most '
                f'{self.seconds_left:.0f} s more.',
                'current',
            )

    def __call__(self, setup: Setup, items: Sequence[Item]) -> list[Sample]:
        model, pipeline = _with_settings(self._model, setup), Compose(setup.pipeline)
        samples: list[Sample] = []
        for start in range(0, len(items), self._batch_size):
            self.check_time()
            self._runs += not start
            began, batch = time.monotonic(), items[start : start + self._batch_size]
            inputs = pseudo_collate([pipeline(self._loaded(item, pipeline)) for item in batch])
            with torch.no_grad(), autocast(enabled=self._is_fp16), keeping_buffers(model):
                outputs = model.test_step(inputs)
            self._items += len(batch)
            self._busy += time.monotonic() - began
            for item, output in zip(batch, outputs):
                labels = {key: item[key] for key in ('raw_ann_info',) if key in item}
                samples.append({**slim(output, keeps_record=False), **labels})
        return samples

    def _loaded(self, item: Item, pipeline: Compose) -> Item:
        """Return a copy, with its photo if LoadImage would read that again for each box."""
        item, load = copy.deepcopy(item), pipeline.transforms[0]
        if type(load).__name__ != 'LoadImage':
            return item
        path = item['img_path']
        if path not in self._photos:
            # Every setting takes the photos in one order, so the first ones are worth the most.
            if sum(each.nbytes for each in self._photos.values()) > _PHOTO_BYTES_KEPT:
                self._photos.popitem()
            self._photos[path] = load(dict(img_path=path))['img']
        return {**item, 'img': self._photos[path].copy()}


def _with_settings(model: Any, setup: Setup) -> Any:
    """A model that shares the weights, but has its own preprocessor, decoder and `test_cfg`."""
    changed = _shallow_copy(model)
    if setup.preprocessor:
        device = next(model.parameters()).device
        changed.data_preprocessor = MODELS.build(setup.preprocessor.values).to(device).eval()
    if setup.test_cfg:
        changed.test_cfg = dict(setup.test_cfg.values)
    if setup.codec:
        owner = changed
        for name in ('head', 'pose_head') if setup.head.key.endswith('pose_cfg') else ('head',):
            setattr(owner, name, _shallow_copy(getattr(owner, name)))
            owner = getattr(owner, name)
        owner.decoder = KEYPOINT_CODECS.build(setup.codec.values)
    return changed


def _shallow_copy(module: torch.nn.Module) -> Any:
    clone = copy.copy(module)
    clone._modules = module._modules.copy()
    return clone
