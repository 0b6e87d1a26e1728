"""`postprocess`: tuned settings applied to saved predictions, with no annotations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..formats import table
from ..formats.coco.results import write_results
from ..formats.files import FilePath
from ..formats.input_options import FormatName, InputOptions
from ..formats.metainfo import read_metainfo
from ..model.findings import Finding, InputError, format_count, refuse_errors
from ..model.instances import ANY_CATEGORY
from ..model.options import refuses_unknown_options
from ..model.predictions import Predictions
from ..model.protocol import IouType, Protocol, iou_type_for_dataset
from ..model.skeleton import Skeleton
from ..model.sources import PredictionFile
from ..postprocess.recipe import Recipe
from ..render.documents import document
from ..render.layout import Paragraph, Summary, warnings_in
from .argument_types import (
    PredictionSource,
    SigmaValues,
    TunedSettings,
)
from .predictions import prepare
from .result import Result


class PostprocessResult(Result):
    """Poses after scoring and NMS.

    Attributes:
        predictions: They can go to `diagnose`.
        findings: Warnings about the poses.
    """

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
        write_results(path, self.predictions, self._protocol, extras)

    def to_dict(self) -> dict[str, Any]:
        return document(given=self._given, kept=len(self.predictions), findings=self.findings)

    def _summary(self) -> Summary:
        kept = (
            f'Kept {len(self.predictions):,} of {format_count(self._given, "pose")}: '
            f'{self._recipe}.'
        )
        return [[*warnings_in(self.findings), Paragraph(kept)]]


@refuses_unknown_options
def postprocess_results(
    predictions: PredictionSource,
    settings: TunedSettings,
    *,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
) -> PostprocessResult:
    """Score and suppress predictions as `tune` found best.

    Args:
        predictions: From before NMS, as in `diagnose`.
        settings: The JSON of `tune`, as a path or parsed, or its result.
        metainfo: As in `diagnose`, for settings that hold no sigmas.
        sigmas: Likewise.
        iou_type: As in `diagnose`.
        format: As in `diagnose`.
        prediction_format: As in `diagnose`.

    Returns:
        The poses that remain.

    Example:
        >>> postprocess_results('predictions.json', 'tune.json').write_results('submission.json')
    """
    options = InputOptions.from_arguments(locals())
    tuned = Recipe.tuned(settings)
    described, dataset_name = read_metainfo(options.metainfo) if options.metainfo else (None, None)
    options = replace(
        options, iou_type=iou_type_for_dataset(dataset_name, options.iou_type or tuned.iou_type)
    )
    tuned_sigmas = None if tuned.sigmas is None else tuned.sigmas.tolist()
    file = table.read_predictions(
        predictions, None, replace(options, sigmas=options.sigmas or tuned_sigmas)
    )
    poses, protocol = file.predictions, options.protocol()
    if list(poses.catalogue.category_ids) == [ANY_CATEGORY]:
        poses = poses.in_one_category(1)

    recipe = tuned.scoring(file)
    skeleton = (described or _skeleton_for(file, recipe)).with_sigmas(options.sigmas)
    if len(poses) and not len(skeleton.sigmas):
        raise InputError(
            'These settings hold no sigmas. Pass the `sigmas=...` or `metainfo=...` that `tune` '
            "had, such as `metainfo='coco'`."
        )

    recipe = replace(recipe, sigmas=None)  # The skeleton has them now, unless an option came first.
    prepared = prepare(replace(file, predictions=poses), recipe, skeleton, protocol)
    refuse_errors(prepared.findings)
    kept = recipe.best_first(prepared.poses)
    return PostprocessResult(len(poses), kept, recipe, protocol, prepared.findings)


def _skeleton_for(file: PredictionFile, recipe: Recipe) -> Skeleton:
    if recipe.sigmas is not None:
        numbered = Skeleton.numbered(len(recipe.sigmas))
        return replace(numbered, sigmas=recipe.sigmas, source='the settings')
    if file.run is not None:
        return file.run.skeleton
    # Not even 17 keypoints tell a skeleton: AP-10K has as many as COCO.
    return Skeleton.numbered(file.predictions.keypoint_count)
