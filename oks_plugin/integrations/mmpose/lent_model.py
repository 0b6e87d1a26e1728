"""One loop's set-up, as `explain/` asks about it. This is its `Rerun`."""

from __future__ import annotations

import os
from functools import cached_property
from itertools import chain
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np
from mmpose.registry import DATASETS

from ....explain.case import Case
from ....explain.rerun import Changes, OutOfTime, Setting
from ....formats.samples import Sample
from ..outputs import training_progress
from . import datasets
from .alternatives import alternatives
from .boxes import BOX_LAYOUT
from .datasets import Image
from .reader import SetupReader
from .rerunner import Rerunner

# The objects up to the end of each part, and as a share of a set that has fewer.
_PART_ENDS, _PART_SHARES = np.array([16, 64, 200, 400]), np.array([0.08, 0.25, 0.65, 1])
# A search that takes this many objects through the model must fit, or else the parts shrink.
_OBJECTS_OF_A_SEARCH, _SMALLEST_SCALE = 1_500, 0.3
_TRAINING_OBJECTS = 200
# All of a validation set is skimmed, to have its images whole. A training set need not be.
_MOST_SKIMMED, _MOST_SKIMMED_IN_TRAINING = 1_000_000, 2_000
# How fast MMPose reads an annotation file, at the least.
_BYTES_A_SECOND = 10e6


class Inspection:
    """Runs the model of a `runner` again, for at most `seconds` in all.

    `judge` makes a case of samples. It is told whether they are of the training set.
    """

    def __init__(
        self,
        runner: Any,
        reader: SetupReader,
        seconds: float,
        judge: Callable[[Sequence[Sample], bool], Case],
    ) -> None:
        self._runner, self._reader, self._judge = runner, reader, judge
        self._setup, self._dataset = reader.setup, reader.dataset
        self._rerunner = Rerunner(reader.model, reader.loop, seconds)
        self._is_on = seconds > 0
        self._samples: dict[tuple[str, int], list[Sample] | None] = {}

    @property
    def seconds_left(self) -> float:
        return self._rerunner.seconds_left

    def stop(self) -> None:
        self._rerunner.stop()

    def suspects(self, changes: Changes) -> list[Setting]:
        return self._reader.suspects(changes)

    def alternatives(self, changes: Changes) -> list[Setting]:
        return alternatives(self._setup.after(changes), self._reader.skeleton)

    def run(self, changes: Changes, parts: range) -> Case | None:
        samples: list[Sample] = []
        for part in parts:
            key = str(sorted(changes.items())), part
            if key not in self._samples:
                self._rerunner.check_time()
                images = self._parts[part] if part else self._first_part
                self._samples[key] = self._run_on(images, changes)
            if (own := self._samples[key]) is None:
                return None
            samples += own
        return self._judge(samples, False) if samples else None

    def run_on_training(self, changes: Changes) -> Case | None:
        if not self._is_on or (dataset := self._training_set()) is None:
            return None
        images = _first(
            datasets.sample_images(dataset, _MOST_SKIMMED_IN_TRAINING), _TRAINING_OBJECTS
        )
        items = [*chain(*map(datasets.with_labelled_boxes, images))]
        return self._judge(self._rerunner(self._setup.after(changes), items), True)

    def _run_on(self, images: Sequence[Image], changes: Changes) -> list[Sample] | None:
        items = [item for image in images for item in self._items(image, changes.get(BOX_LAYOUT))]
        try:
            return self._rerunner(self._setup.after(changes), items)
        except OutOfTime:
            raise
        except Exception:
            if not changes:
                raise
            return None  # Such as another input size, for a head that was built for one.

    def _items(self, image: Image, layout: str | None = None) -> Image:
        if self._reader.box_file is None or self._reader.labels is None:
            return datasets.with_labelled_boxes(image)
        return datasets.with_best_boxes(image, self._reader.labels, layout)

    @cached_property
    def _images(self) -> tuple[list[Image], np.ndarray]:
        """Enough for all parts, and the objects before each and then in all."""
        images, objects = [], [0]
        for image in datasets.sample_images(self._dataset, _MOST_SKIMMED):
            if count := datasets.count_objects(self._items(image)):
                images.append(image)
                objects.append(objects[-1] + count)
            if objects[-1] >= _PART_ENDS[-1]:
                break
        return images, np.array(objects)

    @property
    def _first_part(self) -> list[Image]:
        return self._split(1)[0]

    @cached_property
    def _parts(self) -> list[list[Image]]:
        """The first has shown by now how fast the model is."""
        affordable = (
            self._rerunner.items_affordable
            * self._images[1][-1]
            / max(sum(len(self._items(image)) for image in self._images[0]), 1)
        )
        return self._split(float(np.clip(affordable / _OBJECTS_OF_A_SEARCH, _SMALLEST_SCALE, 1)))

    def _split(self, scale: float) -> list[list[Image]]:
        images, objects = self._images
        ends = np.minimum(_PART_ENDS * [1, scale, scale, scale], _PART_SHARES * objects[-1])
        part = np.searchsorted(ends, objects[:-1], 'right')
        return [[each for each, own in zip(images, part) if own == k] for k in range(len(ends))]

    def _training_set(self) -> Any:
        """The part of it that has the skeleton of this loop's dataset."""
        if training_progress():
            candidates = list(datasets.plain_datasets(self._runner.train_dataloader.dataset))
        else:
            candidates = list(self._built_training_sets())
        name = self._dataset.metainfo['dataset_name']
        return next((each for each in candidates if each.metainfo['dataset_name'] == name), None)

    def _built_training_sets(self) -> Iterator[Any]:
        for each in self._setup.of('train').plain_datasets:
            path = os.path.join(each.get('data_root') or '', each.get('ann_file') or '')
            if each.type == self._setup.plain_datasets[0].type and os.path.isfile(path):
                if os.path.getsize(path) / _BYTES_A_SECOND > self._rerunner.seconds_left:
                    raise OutOfTime
                yield self._built_in_time(each.values)
                return

    def _built_in_time(self, config: Mapping[str, Any]) -> Any:
        """Build a dataset, and look at the clock before each annotation that it parses."""
        dataset = DATASETS.build({**config, 'pipeline': [], 'lazy_init': True})
        parse = dataset.parse_data_info

        def parse_in_time(raw: Any) -> Any:
            self._rerunner.check_time()
            return parse(raw)

        dataset.parse_data_info, dataset.serialize_data = parse_in_time, False
        dataset.full_init()
        return dataset


def _first(images: Iterator[Image], objects: int) -> Iterator[Image]:
    for image in images:
        if objects <= 0:
            return
        objects -= datasets.count_objects(image)
        yield image
