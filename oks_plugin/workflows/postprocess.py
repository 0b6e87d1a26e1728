"""`postprocess`: tuned settings applied to saved predictions, with no annotations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..formats import table
from ..formats.coco.results import write_results
from ..formats.files import FilePath
from ..formats.metainfo import read_metainfo
from ..formats.reading import Reading
from ..model.findings import Finding, InputError, count_of, refuse_errors
from ..model.instances import ANY_CATEGORY
from ..model.options import split_options
from ..model.predictions import Predictions
from ..model.protocol import Protocol, iou_type_of
from ..model.skeleton import COCO_PERSON, Skeleton
from ..postprocess.recipe import Recipe
from ..render.documents import document
from ..render.layout import Paragraph, Summary, warnings_in
from .result import Result
from .submission import screen


class PostprocessResult(Result):
    """`predictions` can go to `diagnose`, and `write_results` writes them to submit."""

    def __init__(
        self,
        given: int,
        kept: Predictions,
        recipe: Recipe,
        protocol: Protocol,
        findings: list[Finding],
    ) -> None:
        self.predictions, self.findings = kept, findings
        self._given, self._recipe, self._protocol = given, recipe, protocol

    def write_results(self, path: FilePath) -> None:
        """Write COCO results, with each image's best pose first."""
        extras = [] if self._protocol.is_wholebody else ['bbox']
        write_results(path, self.predictions, self._protocol, *extras)

    def to_dict(self) -> dict[str, Any]:
        return document(given=self._given, kept=len(self.predictions), findings=self.findings)

    def _summary(self) -> Summary:
        kept = f'Kept {len(self.predictions):,} of {count_of(self._given, "pose")}: {self._recipe}.'
        return [[*warnings_in(self.findings), Paragraph(kept)]]


def postprocess_results(predictions: Any, settings: Any, **options: Any) -> PostprocessResult:
    """Score and suppress predictions as `tune` found best.

    Args:
        predictions: From before NMS, as in `diagnose`.
        settings: The JSON of `tune`, as a path or parsed, or its result.
        options: How to read them, as in `diagnose`. Settings without sigmas take `sigmas` or
            `metainfo`, or else COCO's.
    """
    (reading,) = split_options(options, Reading)
    recipe = Recipe.tuned(settings)
    described, dataset_name = read_metainfo(reading.metainfo) if reading.metainfo else (None, None)
    stated = recipe.iou_type if reading.iou_type == 'keypoints' else reading.iou_type
    reading = replace(reading, iou_type=iou_type_of(dataset_name, stated))
    file = table.read_predictions(
        predictions, None, replace(reading, sigmas=reading.sigmas or recipe.sigmas)
    )
    poses, protocol = file.predictions, reading.protocol()
    if list(poses.catalogue.category_ids) == [ANY_CATEGORY]:
        poses = poses.in_one_category(1)

    skeleton = (described or _skeleton_for(poses, recipe)).with_sigmas(reading.sigmas)
    if len(poses) and not len(skeleton.sigmas):
        raise InputError(
            'These settings hold no sigmas. Pass the --sigmas or --metainfo that `tune` had.'
        )

    scored, findings = screen(poses, skeleton, protocol, recipe, 'error')
    refuse_errors(file.findings + findings)
    kept = replace(recipe, score_mode=None, sigmas=None).apply(scored, skeleton.sigmas)
    return PostprocessResult(len(poses), kept, recipe, protocol, file.findings + findings)


def _skeleton_for(poses: Predictions, recipe: Recipe) -> Skeleton:
    if recipe.sigmas is not None:
        numbered = Skeleton.numbered(len(recipe.sigmas))
        return replace(numbered, sigmas=recipe.sigmas, source='the settings')
    if poses.keypoint_count == len(COCO_PERSON):
        return COCO_PERSON
    return Skeleton.numbered(poses.keypoint_count)
