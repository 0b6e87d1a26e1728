"""`postprocess`: tuned settings applied to saved predictions, with no annotations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Optional, Sequence

import numpy as np

from ..formats import table
from ..formats.coco.results import write_results
from ..formats.files import FilePath
from ..formats.input_options import FormatName, InputOptions
from ..formats.metainfo import read_metainfo
from ..formats.settings import SettingsFile, StoredCutoffs, holds_cutoffs, read_cutoffs
from ..inputs.argument_types import PredictionSource, SigmaValues, TunedSettings
from ..inputs.poses import prepare
from ..postprocess.recipe import Recipe
from ..postprocess.scoring import ScoreMode
from ..postprocess.settings import NMSSettings
from ..render.layout import Paragraph, Summary, warnings_in
from ..render.result import Result, document, job
from ..structures.findings import Finding, InputError, format_count, option, refuse_errors
from ..structures.instances import ANY_CATEGORY
from ..structures.options import checked
from ..structures.predictions import Predictions
from ..structures.protocol import IouType, Protocol, iou_type_for_dataset
from ..structures.skeleton import Skeleton
from ..structures.sources import PredictionFile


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
        cut: int | None,
        recipe: Recipe,
        protocol: Protocol,
        findings: list[Finding],
    ) -> None:
        self.predictions, self.findings = kept, findings
        self._given, self._cut, self._recipe, self._protocol = given, cut, recipe, protocol

    def write_results(self, path: FilePath) -> None:
        """Write COCO results, with each image's best pose first."""
        extras = [] if self._protocol.is_wholebody else ['bbox']
        write_results(
            self._output(path),
            self.predictions,
            self._protocol,
            extras,
            tuned_on=self._recipe.tuned_on,
        )

    def to_dict(self) -> dict[str, Any]:
        return document(given=self._given, kept=len(self.predictions), findings=self.findings)

    def _summary(self) -> Summary:
        kept = (
            f'Kept {len(self.predictions):,} of {format_count(self._given, "pose")}: '
            f'{self._recipe}.'
        )
        if self._cut is not None:
            kept += (
                f' Below their cut-offs, and now 0, 0, 0: {format_count(self._cut, "keypoint")}.'
            )
        return [[*warnings_in(self.findings), Paragraph(kept)]]


@job
def postprocess_results(
    predictions: PredictionSource,
    settings: TunedSettings | None = None,
    *,
    cutoff: TunedSettings | None = None,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
) -> PostprocessResult:
    """Score and suppress predictions as `tune` found best, and apply the cut-offs of `thresholds`.

    Any other argument is as in `diagnose`.

    Args:
        predictions: The poses from before NMS, as in `diagnose`.
        settings: The JSON of `tune`, as a path or parsed, or its result. Or that of `thresholds`.
        cutoff: That of `thresholds`, to apply after `settings`. Poses below their cut-off are
            dropped, and keypoints become 0, 0, 0.
        metainfo: As in `diagnose`, for settings that hold no sigmas.
        sigmas: As in `diagnose`, for settings that hold none.

    Returns:
        The poses that remain.

    Example:
        >>> postprocess_results('predictions.json', 'tune.json').write_results('submission.json')
    """
    options = InputOptions.from_arguments(locals())
    tuned, cutoffs = _read_settings(settings, cutoff)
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
    if recipe.nms is None:  # Then the sigmas play no part, and need not be of this skeleton.
        skeleton = Skeleton.numbered(poses.keypoint_count).with_default_sigmas(1, 'no NMS')
    if len(poses) and not len(skeleton.sigmas):
        raise InputError(
            f'These settings hold no sigmas. Pass the {option("sigmas")} or {option("metainfo")} '
            f'that `tune` had, such as {option("metainfo", "coco")}.'
        )

    recipe = replace(recipe, sigmas=None)  # The skeleton has them now, unless an option came first.
    prepared = prepare(replace(file, predictions=poses), recipe, skeleton, protocol)
    refuse_errors(prepared.findings)
    kept, cut = recipe.best_first(prepared.poses), None
    if cutoffs:
        kept, cut = _above_cutoffs(kept, cutoffs, file.keypoint_names)
    return PostprocessResult(len(poses), kept, cut, recipe, protocol, prepared.findings)


def _read_settings(settings: Any, cutoff: Any) -> tuple[Recipe, StoredCutoffs | None]:
    settings = None if settings is None else SettingsFile.read(settings)
    if settings is not None and cutoff is None and holds_cutoffs(settings):
        settings, cutoff = None, settings
    cutoffs = None if cutoff is None else read_cutoffs(cutoff)
    if settings is not None:
        return Recipe.tuned(settings), cutoffs
    if cutoffs is None:
        raise InputError('There is nothing to apply. Give the JSON of `tune` or of `thresholds`.')
    # The poses' cut-off holds for their scores as they then were.
    inputs = cutoffs.inputs
    recipe = Recipe(
        checked('score_mode', inputs.score_mode, Optional[ScoreMode]),
        nms=None if inputs.nms is None else NMSSettings.parse(inputs.nms),
        sigmas=None
        if cutoffs.sigmas is None or cutoffs.in_model_order
        else np.array(cutoffs.sigmas),
        iou_type=cutoffs.iou_type,
    )
    return recipe, cutoffs


def _above_cutoffs(
    poses: Predictions, cutoffs: StoredCutoffs, names: Sequence[str]
) -> tuple[Predictions, int]:
    """The poses come with the number of their keypoints that were taken out."""
    if all(each.threshold is None for each in cutoffs.keypoints):
        raise InputError('No cut-off was found, so nothing would pass. Ask `thresholds` for less.')
    if (least := cutoffs.instance.threshold) is not None:
        poses = poses.take(poses.score.astype(float) >= least)
    passes = poses.confidence >= np.array(cutoffs.by_keypoint(names, poses.keypoint_count))
    cut = int(np.sum(~passes & ~poses.placeholders))
    poses = poses.with_keypoints(
        *(np.where(passes, a, 0) for a in (poses.x, poses.y, poses.confidence))
    )
    return poses.without(poses.unconfident), cut


def _skeleton_for(file: PredictionFile, recipe: Recipe) -> Skeleton:
    if recipe.sigmas is not None:
        numbered = Skeleton.numbered(len(recipe.sigmas))
        return replace(numbered, sigmas=recipe.sigmas, source='the settings')
    if file.run is not None:
        return file.run.skeleton
    # Not even 17 keypoints tell a skeleton: AP-10K has as many as COCO.
    return Skeleton.numbered(file.predictions.keypoint_count)
