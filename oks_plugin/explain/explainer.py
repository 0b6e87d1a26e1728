"""The whole explanation of a diagnosis: the photos, the settings, the poses, and then the rest.

The search ends where its result would make all later ones doubtful. If it finds nothing, it says
so, with what it could not look at.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.slices import Part
from ..structures.findings import Finding
from ..structures.instances import positions
from ..structures.sources import FieldReader
from .case import Case
from .detectors import DETECTORS, generalisation, levers, part_fails, photo_faults, training
from .detectors.crop_mapping import CROP_MAPPING
from .detectors.no_signal import NO_SIGNAL, SIGMAS_STRICT
from .detectors.poses_elsewhere import POSES_ELSEWHERE
from .detectors.sure_and_wrong import SURE_AND_WRONG
from .halving import VariantSearch
from .hypothesis import ANY_TOOL, KINDS, Conclusion, Detector, Hypothesis, NotChecked
from .judges import PIXEL_ERROR
from .parts import PartSearch
from .photos import Photos
from .proof import upper_bound
from .rerun import EVERY_PART, LABELS_BOXES, SO_FAR, TEST_SETTING, OutOfTime, Rerun
from .search import Attempts, Search

# With one of these warnings on enough of the objects, whatever else is seen may follow from it.
_SPOIL_EVERYTHING = (
    *('labels-at-origin', 'box-layout', 'labels-outside-box', 'labels-outside-image'),
    'labels-twice',
    *('area-constant', 'area-zero', 'area-unlike-box', 'poses-unconfident', 'objects-not-run'),
)
_SHARE_SPOILED = 0.05
# These leave a fault to be found, but may be the cause of any loss that remains.
_SPOIL_THE_REST = (
    *('keypoints-unpredicted', 'metainfo-order', 'category-unpredicted', 'category-unknown'),
    *('image-unknown', 'images-uncovered', 'no-predictions', 'keypoint-counts'),
    *('keypoints-zeroed', 'keypoints-not-finite', 'size-assumed'),
)
_WORTH_A_LINE = 0.01
# A bias that costs this much is more likely a wrong setting than the model's own.
_SUSPECT_BIAS = 0.05
# Beside a loss that is this large, a gain of under this share of it is a footnote.
_LARGE_LOSS, _SMALL_SHARE = 0.3, 0.1
NO_TIME = 'no time; raise `rerun`'


@dataclass(frozen=True, eq=False)
class Subject:
    """This is all that there is to explain, and to explain it by.

    Attributes:
        case: Samples the images that a mask selects, or all.
        photos: The folder that the file names start from.
    """

    diagnosis: Diagnosis
    case: Callable[..., Case]
    findings: Sequence[Finding]
    fields: FieldReader
    photos: Path | None


class Explainer:
    """Explains one diagnosis. Unless it `is_thorough`, the costliest trials are left out.

    Attributes:
        attempts: Holds the detectors that failed.
        notes: What was seen that is no fault, but may bear on the loss.
        harmless: The differences from the training that cost no more than noise.
        not_checked: What could not be looked for.
    """

    def __init__(self, subject: Subject, rerun: Rerun | None, is_thorough: bool) -> None:
        self._subject, self._diagnosis, self._case = subject, subject.diagnosis, subject.case(None)
        self._warnings = [each for each in subject.findings if each.level != 'note']
        self._settings = VariantSearch(rerun) if rerun else None
        self._is_thorough = is_thorough
        self.attempts = Attempts()
        self.notes: list[Finding] = []
        self.harmless: list[Conclusion] = []
        self.not_checked: list[NotChecked] = []

    def explain(self) -> list[Conclusion]:
        if spoiled_by := self._spoiling_warning():
            self.not_checked.append(NotChecked(spoiled_by, 'all else', 'the warning comes first'))
            return []
        if found := self._in_photos():
            return found
        found = self._in_settings()
        found = _with_doubts(found + self._in_poses(_of_kind('fault', found)))
        if _of_kind('clue', found):
            # A fitted rescoring can win ten points by hiding a part that is broken.
            found = _of_kind('fault', found) + _of_kind('clue', found)
        elif not any(map(_may_be_a_fault, found)) and not self._is_warned_of(_SPOIL_THE_REST):
            with self.attempts.looking_for('the rest of the loss'):
                found += self._the_rest(found)
        return in_order(found, 1 - self._diagnosis.score)

    def _spoiling_warning(self) -> str | None:
        fewest = _SHARE_SPOILED * np.count_nonzero(~self._diagnosis.annotations.ignored)
        grave = (each for each in self._warnings if each.code in _SPOIL_EVERYTHING)
        return next((each.code for each in grave if len(each.ids) >= fewest), None)

    def _is_warned_of(self, codes: Sequence[str]) -> bool:
        return any(each.code in codes for each in self._warnings)

    @cached_property
    def _quality(self) -> np.ndarray:
        """(annotations,), the OKS or PCK of the pose on each, and 0 without one."""
        classes, count = self._diagnosis.budget_classes, len(self._diagnosis.annotations)
        return np.bincount(classes.pairs.annotation, classes.quality, count)

    @cached_property
    def _quality_of_images(self) -> np.ndarray:
        """(images,), NaN for those without an object."""
        labels = self._diagnosis.annotations
        total, count = (
            np.bincount(labels.image, each * ~labels.ignored, len(labels.catalogue.image_ids))
            for each in (self._quality, 1)
        )
        return total / np.where(count, count, np.nan)

    @cached_property
    def _photos(self) -> Photos | None:
        folder, names = self._subject.photos, self._diagnosis.annotations.catalogue.file_names
        if folder is None or not self._is_thorough:
            return None
        photos = Photos.survey(folder, names, self._quality_of_images)
        return photos if photos.headers else None

    def _in_photos(self) -> list[Conclusion]:
        with self.attempts.looking_for('faults of the photos'):
            if self._photos:
                catalogue = self._diagnosis.annotations.catalogue
                faults = list(photo_faults.faults(self._photos, catalogue, self._quality_of_images))
                self.notes += () if faults else photo_faults.remarks(self._photos, catalogue)
                return _as_they_are(faults)
        reason = 'not found' if self._is_thorough else 'only after the last validation'
        self.not_checked.append(NotChecked('photos', 'the photos', reason))
        return []

    def _in_settings(self) -> list[Conclusion]:
        if (settings := self._settings) is None:
            size = '`imgsz`' if self._case.origin.tool == 'yolo' else 'input size'
            subject = f'{size}, channel order and other settings'
            self.not_checked.append(NotChecked(TEST_SETTING.code, subject, 'no model was run'))
            return []
        with self.attempts.looking_for('wrong settings'):
            settings.search()
        self.harmless += settings.harmless
        untried = {**settings.failed, **dict.fromkeys(settings.untried, NO_TIME)}
        self.not_checked += [NotChecked(TEST_SETTING.code, *each) for each in untried.items()]
        faults = _of_kind('fault', settings.conclusions)
        # A line to paste would hold the gains alone, and look like the fix of such a fault.
        if any(not (each.hypothesis.cfg_options or each.hypothesis.settings) for each in faults):
            return faults
        return list(settings.conclusions)

    def _in_poses(self, faults_of_settings: Sequence[Conclusion]) -> list[Conclusion]:
        if faults_of_settings:
            # A re-run has one box for each object, on which no gain from NMS can be proven.
            case = self._without(faults_of_settings)
            detectors = [each for each in self._detectors if not each.needs_many_objects]
            return self._search(case, detectors, seeks_gains=False).conclusions if case else []
        self._note_what_is_lacking()
        part = self._failing_part()
        if part and not self._faults_on(None if part.images is None else ~part.images):
            faults = self._faults_on(part.images) if part.images is not None else []
            if part_fails.is_explained_by(faults, part, self._diagnosis):
                return [part_fails.confined_to(part, self._diagnosis, each) for each in faults]
            return self._clues(self._case, part)
        search = self._search(self._case, self._detectors, seeks_gains=True)
        faults = _of_kind('fault', search.conclusions)
        # What a fault without a repair does to the poses cannot be told from a second cause.
        if any(each.hypothesis.repair is None for each in faults):
            return search.conclusions
        if any('background' in each.detector.covers for each in search.conclusions):
            return search.conclusions  # The sure poses that fit no label have their cause.
        case = search.case if faults else self._case
        part = part if part and part_fails.still_fails(part, self._diagnosis, case) else None
        return search.conclusions + self._clues(case, part)

    @cached_property
    def _detectors(self) -> list[Detector]:
        return [
            each
            for each in DETECTORS
            if not self._is_warned_of(each.yields_to) and (self._is_thorough or not each.is_costly)
        ]

    def _search(self, case: Case, detectors: Sequence[Detector], seeks_gains: bool) -> Search:
        return Search(case, self.attempts, seeks_gains).run(detectors)

    def _faults_on(self, images: np.ndarray | None) -> list[Conclusion]:
        search = self._search(self._subject.case(images), self._detectors, seeks_gains=False)
        return _of_kind('fault', search.conclusions)

    def _note_what_is_lacking(self) -> None:
        case = self._case
        lacking = {
            detector.code: need.lacking
            for detector in self._detectors
            for need in detector.needs
            if need.lacking and not need.is_met(case)
        }
        self.not_checked += [NotChecked(code, 'the ranking', why) for code, why in lacking.items()]
        if not case.has_signal and np.isnan(case.labels.catalogue.image_sizes).all():
            subject = 'a resized, padded or mirrored image'
            self.not_checked.append(NotChecked(CROP_MAPPING.code, subject, 'no image sizes'))

    def _failing_part(self) -> Part | None:
        labels, units = self._diagnosis.annotations, self._diagnosis.units
        with self.attempts.looking_for(part_fails.PART_FAILS.code):
            fields = self._subject.fields(labels)
            of_photos = self._photos.fields(len(units.names)) if self._photos else {}
            fields = fields._replace(of_images={**fields.of_images, **of_photos})
            return PartSearch(labels, self._quality, units, fields).worst_part()
        return None

    def _clues(self, case: Case, part: Part | None) -> list[Conclusion]:
        clues: list[Hypothesis] = []
        if not self._is_warned_of(_SPOIL_THE_REST) or part:
            with self.attempts.looking_for(SURE_AND_WRONG.code):
                clues = [part_fails.clue(part, self._diagnosis)] if part else SURE_AND_WRONG(case)
        return [
            Conclusion(each, 'clue', upper_bound(case, each.bound) if each.bound else None)
            for each in clues
        ]

    def _without(self, faults: Sequence[Conclusion]) -> Case | None:
        """Run the model without these faults of its settings, which would only show again."""
        if self._settings and all(each.proof for each in faults):
            with self.attempts.looking_for('further faults'), suppress(OutOfTime):
                return self._settings.rerun.run(self._settings.changes, SO_FAR)
        return None

    def _the_rest(self, found: Sequence[Conclusion]) -> list[Conclusion]:
        diagnosis, case = self._diagnosis, self._case
        if not case.has_signal:
            seen = SIGMAS_STRICT(case) or POSES_ELSEWHERE(case) or NO_SIGNAL(case)
            return [] if found else _as_they_are(seen)
        covered = [cause for each in found for cause in each.detector.covers]
        if not case.origin.has_scores:
            covered += ['score', 'duplicate', 'background']
        causes = [
            cause
            for cause in diagnosis.verdict
            if cause not in covered and diagnosis.budget[cause] >= _WORTH_A_LINE
        ]
        rest = [*self._boxes(), *training.describe(diagnosis, case, causes)]
        if {'miss', 'jitter'} & set(causes):
            rest += _as_they_are(self._fit_to_training())
        return rest + _as_they_are(levers.CEILING(case) if causes and self._is_thorough else [])

    def _boxes(self) -> list[Conclusion]:
        if self._settings is None or self._case.origin.boxes != 'detected':
            return []
        try:
            on_labelled = self._settings.rerun.run({LABELS_BOXES: True}, EVERY_PART)
        except OutOfTime:
            self.not_checked.append(NotChecked(levers.BOXES.code, "the labels' boxes", NO_TIME))
            return []
        if on_labelled is None:
            return []
        every, run = (each.catalogue for each in (self._diagnosis.annotations, on_labelled.labels))
        on_detected = self._subject.case(positions(every.image_ids, run.image_ids) >= 0)
        return list(filter(None, [levers.boxes(on_detected, on_labelled)]))

    def _fit_to_training(self) -> list[Hypothesis]:
        seen: Case | None = self._case.training
        unseen: Case | None = self._case
        with self.attempts.looking_for('overfitting'):
            try:
                if settings := self._settings:
                    seen = settings.rerun.run_on_training(settings.changes)
                    unseen = seen and settings.rerun.run(settings.changes, SO_FAR)
            except OutOfTime:
                code = generalisation.OVERFIT.code
                self.not_checked.append(NotChecked(code, 'the training set', NO_TIME))
            else:
                fit = generalisation.compare(seen, unseen) if seen and unseen else None
                return [fit] if fit else []
        return []


def in_order(conclusions: Sequence[Conclusion], loss: float) -> list[Conclusion]:
    """Faults and clues come as they were found, then gains from the largest, and then the rest.

    A small gain gives way to the first entry on a large loss, so as not to seem the answer to it.
    """

    def place(conclusion: Conclusion) -> tuple[int, float]:
        return KINDS.index(conclusion.kind), -conclusion.share_won * (conclusion.kind == 'gain')

    ordered = sorted(conclusions, key=place)
    small = [each for each in _of_kind('gain', ordered) if each.share_won < _SMALL_SHARE * loss]
    if loss > _LARGE_LOSS and small and (rest := _of_kind('training', ordered)):
        ordered.remove(rest[0])
        ordered.insert(ordered.index(small[0]), rest[0])
    return ordered


def _with_doubts(found: list[Conclusion]) -> list[Conclusion]:
    """A setting that was only tried, and that leaves the model useless, is no more than a clue.

    On photos that are unlike its training's, a model does a little better with almost any change.
    """
    faults = _of_kind('fault', found)
    if not faults or not all(
        each.detector is TEST_SETTING and each.leaves_useless for each in faults
    ):
        return found
    fix = 'Nearly all is still lost with it, so the cause may be another. Look at the photos.'
    doubted = replace(faults[0].hypothesis, fixes={ANY_TOOL: fix}, cfg_options={}, settings={})
    return [Conclusion(doubted, 'clue', faults[0].proof)]


def _of_kind(kind: str, conclusions: Sequence[Conclusion]) -> list[Conclusion]:
    return [each for each in conclusions if each.kind == kind]


def _as_they_are(hypotheses: Sequence[Hypothesis]) -> list[Conclusion]:
    return [Conclusion(each, each.kind) for each in hypotheses]


def _may_be_a_fault(conclusion: Conclusion) -> bool:
    proof = conclusion.proof
    is_large = proof is not None and proof.measure != PIXEL_ERROR and proof.gain >= _SUSPECT_BIAS
    return conclusion.kind == 'fault' or (conclusion.hypothesis.is_bias and is_large)
