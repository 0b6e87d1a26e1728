"""What all models share that take a whole photo and give its poses."""

from __future__ import annotations

import os
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence, Tuple

import numpy as np

from ..explain.case import Case
from ..explain.hypothesis import ANY_TOOL
from ..explain.rerun import (
    BEYOND_TUNING,
    IF_WRONG,
    TEST_SETTING,
    Changes,
    Clock,
    LentModel,
    SampledImage,
    Variant,
)
from ..explain.sampling import case_of_ap
from ..explain.turning import TURNED, turned_boxes, turned_points
from ..formats.batches import ImagePoses, join_poses
from ..formats.input_options import InputOptions
from ..inputs.poses import PreparedPredictions
from ..inputs.saved_poses import prepare_saved
from ..postprocess.choice import Postprocessing
from ..structures.findings import InputError, option
from ..structures.sources import PREDICTIONS_IN_MEMORY, GroundTruth, PredictionFile, Tool

# Among the changes of a re-run, whether the model gets its photos in the other order of channels.
OTHER_CHANNELS = '(other channels)'
DOES_BETTER = 'The model does better with {options}.'
_SEED = 0
# The position of an image among the labels', and its poses.
Output = Tuple[int, ImagePoses]


class PhotoModel(LentModel):
    """Runs on the photos of `truth`, whose names start from `folder`.

    Attributes:
        description: What the log calls the model.
        other_channels: What to say, and to do, if the other order of channels is the better one.
    """

    description: str
    tool: Tool | None = None
    other_channels: tuple[str, str]

    def __init__(
        self, truth: GroundTruth, folder: Path, options: InputOptions, recipe: Postprocessing
    ) -> None:
        self.truth, self._options, self._recipe = truth, options, recipe
        names = truth.annotations.catalogue.file_names
        self.photos = [folder / name.replace('\\', '/') for name in names]
        if absent := [each for each in self.photos if not os.path.isfile(each)]:
            raise InputError(
                f'{len(absent):,} of the {len(names):,} labelled photos are not there, such as '
                f'{absent[0]}. Give {option("images")} the folder that has them all.'
            )

    @abstractmethod
    def predict(self, changes: Changes, images: Sequence[int]) -> Iterator[Output]:
        """Run the model on the images at these positions, in any order."""

    @abstractmethod
    def settings_to_try(self, changes: Changes) -> list[Variant]:
        """List the model's own settings that are worth a trial."""

    def predict_all(self) -> PreparedPredictions:
        """Run the model as the user set it up."""
        every = range(len(self.photos))
        return self.prepared(with_progress(self.predict({}, every), len(every)), self.truth)

    def prepared(self, outputs: Sequence[Output], truth: GroundTruth) -> PreparedPredictions:
        ids, by_place = self.truth.annotations.catalogue.image_ids, dict(outputs)
        poses = join_poses({ids[i]: by_place[i] for i in sorted(by_place)}, len(truth.skeleton))
        boxes: Any = 'none' if self.tool else None
        file = PredictionFile(
            PREDICTIONS_IN_MEMORY, poses, self.description, tool=self.tool, boxes=boxes
        )
        return prepare_saved(file, truth, self._options, self._recipe)

    def alternatives(self, changes: Changes) -> list[Variant]:
        seen, fix = self.other_channels
        channels = replace(
            setting('channel order', seen, {OTHER_CHANNELS: True}, IF_WRONG),
            fixes={ANY_TOOL: fix},
            settings={},
        )
        return [channels, *self.settings_to_try(changes), *TURNED]

    def images(self, is_training: bool, clock: Clock) -> Iterator[SampledImage]:
        labels = self.truth.annotations
        objects = np.bincount(labels.image[~labels.ignored], minlength=len(self.photos))
        for image in () if is_training else np.random.default_rng(_SEED).permutation(len(objects)):
            yield SampledImage(int(objects[image]), int(image))

    def run(self, changes: Changes, images: Sequence[SampledImage], clock: Clock) -> list[Output]:
        outputs = []
        for output in self.predict(changes, [each.content for each in images]) if images else ():
            clock.check()
            outputs.append(output)
        return outputs

    def case_of(self, outputs: Sequence[Output], is_training: bool) -> Case:
        truth = self.truth.on_images(np.isin(np.arange(len(self.photos)), list(dict(outputs))))
        return case_of_ap(truth, self.prepared(outputs, truth))


def with_progress(outputs: Iterator[Output], count: int, title: str = 'Predicting') -> list[Output]:
    from tqdm import tqdm

    return list(tqdm(outputs, title, count, unit='photo', ncols=80, mininterval=1))


def setting(name: str, seen: str, values: Mapping[str, Any], least_fault: float) -> Variant:
    """Make the variant that gives a model's keywords these values."""
    return Variant(
        'fault',
        seen,
        {ANY_TOOL: 'Pass {options}.'},
        remedy='that',
        least_fault=least_fault,
        settings=values,
        name=name,
        changes=values,
        detector=TEST_SETTING,
    )


def listed_settings(settings: Mapping[str, Sequence[Any]]) -> list[Variant]:
    """Make a variant of each value but the first, which is the one in use."""
    return [
        setting(f'`{name}`', DOES_BETTER, {name: value}, BEYOND_TUNING)
        for name, values in settings.items()
        for value in values[1:]
    ]


def turned_back(poses: ImagePoses, turned_shape: Sequence[int], turns: int) -> ImagePoses:
    """Bring the poses of a photo that was turned so many times back to the photo as it is."""
    points = turned_points(poses.keypoints[..., :2], turned_shape, -turns)
    keypoints = np.concatenate([points, poses.keypoints[..., 2:]], axis=2)
    corners = turned_boxes(poses.corners, turned_shape, -turns)
    return poses._replace(keypoints=keypoints, corners=corners) if turns else poses
