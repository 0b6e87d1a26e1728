"""Runs a lent model again, on a seeded sample of the images and against a clock."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from .case import Case
from .hypothesis import ANY_TOOL, Detector, Hypothesis

# The names of a model's settings, such as the keys of an MMPose config, and their values.
Changes = Mapping[str, Any]

# The sample comes in parts of growing size: the first two choose, and the others confirm.
SCREENING, CHOOSING = range(1), range(2)
CONFIRMING, CONFIRMING_FURTHER = range(2, 3), range(2, 4)
# A confirmed variant has been run on these parts.
SO_FAR, EVERY_PART = range(3), range(4)
# These changes are no settings of a model: to cut crops by the labels' boxes, and to turn photos.
LABELS_BOXES, QUARTER_TURNS = '(labelled boxes)', '(quarter turns)'

# The objects up to the end of each part, and the same as shares of a set that has fewer. A gain of
# 2 AP shows on about 300 objects, and a gross fault on 16.
_PART_ENDS, _PART_SHARES = np.array([16, 64, 200, 400]), np.array([0.08, 0.25, 0.65, 1])
# A whole search takes about this many objects through the model. If they do not fit, parts shrink.
_OBJECTS_OF_A_SEARCH, _SMALLEST_SCALE = 1_500, 0.3
# What a setting must win to be a fault: one that has a right value, and one that may be tuned.
IF_WRONG, BEYOND_TUNING = 0.02, 0.06
_TRAINING_OBJECTS = 200
_SECONDS_BETWEEN_NEWS = 15
# That is some 250 decoded photos of COCO, or three of 24 megapixels.
_PHOTO_BYTES_KEPT = 250_000_000
TEST_SETTING, RUNS_DIFFER = Detector('test-setting'), Detector('runs-differ')


class OutOfTime(Exception):
    """A re-run would take longer than is left."""


class Clock:
    """Counts down the seconds of a re-run, and now and then tells the user through `say`."""

    def __init__(self, seconds: float, say: Callable[[str], Any]) -> None:
        self.seconds, self._say = seconds, say
        self._start, self._last_news = time.monotonic(), -np.inf
        self.was_interrupted = False

    @property
    def seconds_left(self) -> float:
        return 0 if self.was_interrupted else max(self.seconds - self.seconds_gone, 0)

    @property
    def seconds_gone(self) -> float:
        return time.monotonic() - self._start

    def check(self) -> None:
        """Raise `OutOfTime` if time is up."""
        if self.seconds_left <= 0:
            raise OutOfTime
        if self.seconds_gone - self._last_news > _SECONDS_BETWEEN_NEWS:
            self._last_news = self.seconds_gone
            self._say(f'Trying other settings, for at most {self.seconds_left:.0f} s more.')

    def interrupt(self) -> None:
        self.was_interrupted = True
        self._say('Interrupted. This is the diagnosis so far.')


class PhotoCache:
    """Keeps decoded photos up to a size in bytes, since every variant needs the same ones."""

    def __init__(self) -> None:
        self.photos: dict[str, np.ndarray] = {}

    def get(self, path: str, decode: Callable[[str], np.ndarray]) -> np.ndarray:
        """Return a copy that the caller may change."""
        if path not in self.photos:
            # Every variant takes the photos in one order, so the first ones are worth the most.
            if sum(each.nbytes for each in self.photos.values()) > _PHOTO_BYTES_KEPT:
                self.photos.popitem()
            self.photos[path] = decode(path)
        return self.photos[path].copy()


@dataclass(frozen=True, eq=False)
class Variant(Hypothesis):
    """Another way to run the model, and so a guess that it was run wrongly.

    Attributes:
        name: What it changes, in a word or two. Variants of one name are rivals.
        changes: What to run with. None if no re-run can show it.
        is_certain: Whether it is a fault even if a re-run cannot show what it costs.
        is_known: Whether it is a difference from the training that is told even if harmless.
    """

    name: str = ''
    changes: Changes | None = None
    is_certain: bool = False
    is_known: bool = False

    def joined(self, other: Variant) -> Variant:
        """Combine both variants, under the name of the `other`."""
        return replace(
            other,
            kind='fault',
            seen=f'{self.seen} {other.seen}',
            remedy='changing both',
            evidence={**self.evidence, **other.evidence},
            changes={**(self.changes or {}), **(other.changes or {})},
            cfg_options={**self.cfg_options, **other.cfg_options},
            settings={**self.settings, **other.settings},
        )


class SampledImage(NamedTuple):
    """`content` is whatever the model needs to run on an image with so many labelled `objects`."""

    objects: int
    content: Any


class LentModel(ABC):
    """An integration lends this. Each method goes by the settings as they are after `changes`."""

    @abstractmethod
    def alternatives(self, changes: Changes) -> list[Variant]:
        """List the other usual settings, the likeliest first."""

    @abstractmethod
    def images(self, is_training: bool, clock: Clock) -> Iterator[SampledImage]:
        """Give the evaluated images, or those of the training set, in a seeded random order."""

    @abstractmethod
    def run(self, changes: Changes, images: Sequence[SampledImage], clock: Clock) -> list[Any]:
        """Return the model's outputs, and check the clock before each batch."""

    @abstractmethod
    def case_of(self, outputs: Sequence[Any], is_training: bool) -> Case:
        """Judge the outputs against the labels of their images."""

    def suspects(self, changes: Changes) -> list[Variant]:
        """List the faults that reading the settings finds, the likeliest first."""
        return []

    def without_chance(self, images: Sequence[SampledImage]) -> Variant:
        """Say why two runs on these images differ, and if possible how to run without that."""
        fix = 'Put the model in evaluation mode, and take random steps out of its preprocessing.'
        return Variant('fault', '', {ANY_TOOL: fix})


class Rerun:
    """Runs a model on the parts of one sample, and never twice in the same way."""

    def __init__(self, model: LentModel, clock: Clock) -> None:
        self.model, self.clock = model, clock
        self._outputs: dict[tuple[str, int], list[Any] | None] = {}
        self._errors: dict[str, Exception] = {}
        self._objects_run, self._seconds_busy = 0, 0.0

    def run(self, changes: Changes, parts: range) -> Case | None:
        """Return the model's poses on these parts, or None if it cannot run with these changes.

        Raises:
            OutOfTime: If a part has yet to be run, and time is up.
        """
        outputs: list[Any] = []
        for part in parts:
            key = _as_key(changes), part
            if key not in self._outputs:
                self.clock.check()
                images = self._parts[part] if part else self.first_part
                began = self.clock.seconds_gone
                try:
                    self._outputs[key] = self.model.run(changes, images, self.clock)
                except Exception as error:
                    if isinstance(error, OutOfTime) or not changes:
                        raise
                    self._outputs[key] = None  # A head may be built for one input size, say.
                    self._errors[key[0]] = error
                else:
                    self._objects_run += sum(each.objects for each in images)
                    self._seconds_busy += self.clock.seconds_gone - began
            if (own := self._outputs[key]) is None:
                return None
            outputs += own
        return self.model.case_of(outputs, is_training=False) if outputs else None

    def error_with(self, changes: Changes) -> Exception | None:
        """Return what the model raised when it was run with these changes, if anything."""
        return self._errors.get(_as_key(changes))

    def run_twice(self) -> tuple[Case, Case] | None:
        """Return the poses of two runs on the first part, both with the user's own settings."""
        if (first := self.run({}, SCREENING)) is None:
            return None
        outputs = self.model.run({}, self.first_part, self.clock)
        return first, self.model.case_of(outputs, is_training=False)

    @cached_property
    def first_part(self) -> list[SampledImage]:
        return self._split(1)[0]

    def run_on_training(self, changes: Changes) -> Case | None:
        """Return the model's poses on a sample of its training set, if there is one to read."""
        if not self.clock.seconds:
            return None
        images = _first(self.model.images(True, self.clock), _TRAINING_OBJECTS)
        outputs = self.model.run(changes, images, self.clock) if images else None
        return self.model.case_of(outputs, is_training=True) if outputs else None

    @cached_property
    def _sample(self) -> list[SampledImage]:
        return _first(self.model.images(False, self.clock), _PART_ENDS[-1])

    @cached_property
    def _parts(self) -> list[list[SampledImage]]:
        """The parts, at a size for the speed that the first part has shown."""
        affordable = self.clock.seconds * self._objects_run / max(self._seconds_busy, 1e-9)
        return self._split(float(np.clip(affordable / _OBJECTS_OF_A_SEARCH, _SMALLEST_SCALE, 1)))

    def _split(self, scale: float) -> list[list[SampledImage]]:
        before = np.cumsum([0, *(each.objects for each in self._sample)])
        ends = np.minimum(_PART_ENDS * [1, scale, scale, scale], _PART_SHARES * before[-1])
        part = np.searchsorted(ends, before[:-1], 'right')
        return [
            [each for each, own in zip(self._sample, part) if own == k] for k in range(len(ends))
        ]


def _as_key(changes: Changes) -> str:
    return str(sorted(changes.items()))


def _first(images: Iterator[SampledImage], objects: int) -> list[SampledImage]:
    """Take images until they hold so many objects."""
    taken = []
    for image in images:
        taken += [image] if image.objects else []
        if (objects := objects - image.objects) <= 0:
            break
    return taken
