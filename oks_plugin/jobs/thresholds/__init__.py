"""`thresholds`: the scores from which a model's keypoints and poses can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Iterator, Literal, Optional

import numpy as np
from msgspec import Meta
from typing_extensions import Annotated

from ...diagnosis.definitions import ErrorDefinitions
from ...evaluator.measures import measure_ap
from ...formats.files import FilePath
from ...formats.input_options import FormatName, InputOptions
from ...formats.table import predictions_beside
from ...inputs.argument_types import AnnotationSource, NMSChoice, PredictionSource, SigmaValues
from ...inputs.sequence import Inputs, read_inputs
from ...postprocess.choice import Postprocessing
from ...postprocess.scoring import ScoreMode
from ...render.layout import Summary
from ...render.result import PlottedResult, document, job, resampling_document
from ...structures.findings import Finding, InputError, option, quote_first
from ...structures.limits import MAX_INSTANCES_PER_IMAGE
from ...structures.options import Options
from ...structures.protocol import IouType
from ..faults import with_faults
from .cutoffs import FEWEST_POINTS, Cutoffs, Thresholds
from .text import summarise_thresholds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Unlabelled = Literal['wrong', 'ignored']
# What each tool draws from by default. DeepLabCut's is the project's.
_USUAL: dict[Any, float] = {'mmpose': 0.3, None: 0.3, 'yolo': 0.25}
# These tools have no score for a whole pose.
_POINTS_ONLY = ('deeplabcut', 'lightning')
# Up to this `separation`, scores are no better than chance for any purpose.
_USELESS = 0.55


@dataclass(frozen=True)
class ThresholdOptions(Options):
    precision: Annotated[float, Meta(gt=0, le=1, description='above 0 and up to 1')] = 0.95
    unlabelled: Optional[Unlabelled] = None


class ThresholdsResult(PlottedResult):
    """The advised cut-offs. It can stand wherever its JSON can, and plots its curves.

    Attributes:
        keypoints: Each one's cut-off by its name. None where the precision is out of reach.
        instance: The cut-off of a pose's score. None if all poses are kept.
        findings: Warnings and notes about the inputs and the scores.
    """

    def __init__(self, found: Thresholds, inputs: Inputs) -> None:
        self._found, self._inputs, self.findings = found, inputs, found.findings
        content = self.to_dict()
        self.keypoints = {each['name']: each['threshold'] for each in content['keypoints']}
        self.instance = content['instance']['threshold']

    def to_dict(self) -> dict[str, Any]:
        found, truth = self._found, self._inputs.truth
        cutoffs = found.cutoffs
        named = zip(cutoffs.skeleton.names, found.plan.keypoints)
        return document(
            precision=cutoffs.precision,
            keypoints=[dict(name=name, **vars(each)) for name, each in named],
            in_model_order=found.in_model_order if found.origin.label_of_keypoint else None,
            instance=cutoffs.instance,
            together=cutoffs.together.overall,
            single=cutoffs.single.overall,
            usual=found.usual and found.usual.overall,
            advised=self._found.advised,
            unlabelled='wrong' if cutoffs.unlabelled_is_wrong else 'ignored',
            sigmas=truth.skeleton.sigmas,
            iou_type=truth.protocol.iou_type,
            resampling=resampling_document(cutoffs.units),
            inputs=self._inputs.document,
            findings=self.findings,
        )

    def _summary(self) -> Summary:
        return summarise_thresholds(self._found)

    def _figure(self) -> Figure:
        from .figure import precision_against_recall  # Matplotlib is slow to import.

        return precision_against_recall(self._found.cutoffs)


@job
def thresholds(
    annotations: AnnotationSource,
    predictions: PredictionSource | None = None,
    *,
    precision: float = 0.95,
    unlabelled: Unlabelled | None = None,
    metainfo: FilePath | None = None,
    sigmas: SigmaValues | None = None,
    iou_type: IouType | None = None,
    use_area: bool | None = None,
    max_dets: int | None = None,
    resample_by: str = 'auto',
    category: str | int | None = None,
    split: FilePath | None = None,
    format: FormatName | None = None,
    prediction_format: FormatName | None = None,
    prediction_metainfo: FilePath | None = None,
    nms: NMSChoice | None = None,
    score_mode: ScoreMode | None = None,
    crop_aspect: float | None = None,
) -> ThresholdsResult:
    """Choose the lowest cut-offs for poses and for their keypoints that reach a precision.

    Any other argument is as in `diagnose`.

    Args:
        precision: The share of the points that pass which must be right.
        unlabelled: Whether a keypoint without a label is 'wrong' or 'ignored'. By default it is
            wrong for DeepLabCut and SLEAP, where no label means that it is not there.

    Returns:
        The cut-offs, with their precision and recall on images that did not choose them.

    Example:
        >>> thresholds('val.json', 'predictions.json', precision=0.9).keypoints['nose']
    """
    options, aim = InputOptions.from_arguments(locals()), ThresholdOptions.from_arguments(locals())
    postprocessing = Postprocessing.from_arguments(locals())
    # An application shows every pose that passes, and not only a benchmark's first twenty.
    options = replace(options, max_dets=options.max_dets or MAX_INSTANCES_PER_IMAGE)
    source = predictions_beside(annotations) if predictions is None else predictions
    inputs = with_faults(read_inputs(annotations, [source], options, postprocessing).usable())
    truth, (prepared,) = inputs.truth, inputs.predictions
    if truth.units.labelled_count < 2:
        raise InputError('Cut-offs are checked on other images than chose them. Label two or more.')

    conventions, tool = truth.file.conventions, prepared.origin.tool
    is_wrong = aim.unlabelled == 'wrong' if aim.unlabelled else conventions.measures_pixels
    diagnosis = measure_ap(truth, prepared, ErrorDefinitions()).diagnosis
    cutoffs = Cutoffs(diagnosis, aim.precision, is_wrong, tool not in _POINTS_ONLY)
    if not (len(diagnosis.budget_classes.pairs) and cutoffs.points.judged):
        raise InputError(
            'No pose lies on a labelled object, so no keypoint is right or wrong. To see why, run '
            '`oks-plugin diagnose` on these files.'
        )
    usual = conventions.cutoff if tool == 'deeplabcut' else _USUAL.get(tool)
    found = Thresholds(cutoffs, None if usual is None else cutoffs.at(usual), prepared.origin, ())
    # The stand-in for missing scores is a score like any other here.
    findings = [each for each in inputs.findings if each.code != 'scores-missing']
    findings += [*_on_scores(cutoffs), *_on_keypoints(found)]
    return ThresholdsResult(replace(found, findings=findings), inputs)


def _on_scores(cutoffs: Cutoffs) -> Iterator[Finding]:
    scores = dict(keypoints=cutoffs.points.score, poses=cutoffs.poses.score)
    if ranges := [
        f'of {name} run from {each.min():.3g} to {each.max():.3g}'
        for name, each in scores.items()
        if each.min() < 0 or each.max() > 1
    ]:
        message = (
            f'The scores {", and those ".join(ranges)}. They are not probabilities, so a cut-off '
            'from another model means nothing here.'
        )
        yield Finding('note', 'scores-not-probabilities', message)
    low, high = cutoffs.points.score.min(), cutoffs.points.score.max()
    if low == high or cutoffs.separation < _USELESS:
        seen = 'all are equal' if low == high else 'wrong points score as high as right ones'
        message = f'Keypoint scores carry no information: {seen}. No cut-off can tell them apart.'
        yield Finding('warning', 'scores-uninformative', message)


def _on_keypoints(found: Thresholds) -> Iterator[Finding]:
    named = dict(zip(found.cutoffs.skeleton.names, found.plan.keypoints))
    few = [name for name, each in named.items() if each.count < FEWEST_POINTS]
    if few and found.advised == 'together':
        message = (
            f'Keypoints with under {FEWEST_POINTS} points ({quote_first(few)}) get no cut-off of '
            'their own. They take the one for all.'
        )
        yield Finding('note', 'points-few', message, few)
    if lacking := [name for name, each in named.items() if np.isnan(each.threshold)]:
        message = (
            f'{100 * found.cutoffs.precision:g}% precision is out of reach for '
            f'{quote_first(lacking)}, so none of these pass. Ask for less with '
            f'{option("precision")}.'
        )
        yield Finding('warning', 'precision-out-of-reach', message, lacking)
