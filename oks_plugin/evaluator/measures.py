"""Measures checked labels and poses by AP or by PCK, and leaves the explaining for later."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from ..diagnosis.classes import associate
from ..diagnosis.definitions import RELATED, ErrorDefinitions
from ..diagnosis.oks import BEST_CASE_AP, OKSDiagnosis
from ..diagnosis.pck import PCKDiagnosis
from ..diagnosis.pixels import measured_pairs
from ..diagnosis.slices import measure_slices, parts_by_field
from ..explain.sampling import case_of_ap, case_of_pck
from ..formats.coco.fields import Record, searchable_fields, with_fields
from ..formats.input_options import InputOptions
from ..inputs.checks.predictions import repair_numbers
from ..inputs.labels import settle_fields
from ..inputs.origin import Origin
from ..inputs.poses import PreparedPredictions
from ..inputs.sequence import Inputs
from ..metrics.evaluation import UNDEFINED, evaluate, official_metrics
from ..metrics.pck import PCK
from ..report.content import ReportContent
from ..structures.anatomy import usual_groups
from ..structures.annotations import Annotations
from ..structures.findings import Finding, InputError, format_count
from ..structures.instances import Catalogue, tabulate_ids
from ..structures.predictions import Predictions
from ..structures.skeleton import Skeleton
from ..structures.sources import ANNOTATIONS_IN_MEMORY, Conventions, GroundTruth


def measure_ap(
    truth: GroundTruth, prepared: PreparedPredictions, definitions: ErrorDefinitions
) -> ReportContent[OKSDiagnosis]:
    """The official numbers now, and the diagnosis when it is first asked for."""
    evaluation = evaluate(truth, prepared.poses, RELATED)
    conventions = truth.file.conventions
    dropped = {
        **prepared.dropped,
        'with no keypoint score above 0': evaluation.unconfident,
        f'beyond {truth.protocol.max_dets} an image': len(evaluation.over_limit),
    }
    diagnosis = OKSDiagnosis(
        evaluation, truth.units, definitions, prepared.before_nms, conventions.pixel_pairing
    )
    official = official_metrics(evaluation)
    if not prepared.origin.has_scores:
        diagnosis.measure = BEST_CASE_AP
        official.update({key: UNDEFINED for key in official if key.startswith('AP')})
    return ReportContent(
        diagnosis,
        official,
        'AP',
        truth.findings + prepared.findings,
        conventions,
        prepared.origin,
        partial(case_of_ap, truth, prepared, definitions.cutoff),
        dropped,
        truth.file.file_name,
        truth.file.photos,
        truth.file.fields,
    )


@dataclass(frozen=True, eq=False)
class PCKSamples:
    """Samples that have one label and one pose each, and what else is known of them.

    Attributes:
        measure: What the score is called, such as 'PCKh'.
        official: The benchmark's own numbers. The first is the score.
        conventions: Its `area` names the scale.
        images: COCO's records of the images by their id, and `records` those of the annotations.
        confidence: (samples, K), the keypoints' scores.
        columns: Further columns of the annotations, as `Annotations.build` takes them.
    """

    measure: str
    pck: PCK
    official: dict[str, float]
    skeleton: Skeleton
    groups: dict[str, np.ndarray]
    image_ids: Sequence[Any]
    conventions: Conventions
    origin: Origin
    images: Mapping[Any, Record] = field(default_factory=dict)
    records: Sequence[Record] = ()
    confidence: np.ndarray | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    photos: Path | None = None


def measure_pck(samples: PCKSamples, input_options: InputOptions) -> ReportContent[PCKDiagnosis]:
    pck, image_ids, confidence = samples.pck, samples.image_ids, samples.confidence
    if not pck.judged.any():
        raise InputError(
            'No keypoint is labelled in a sample with a scale above 0, so PCK is undefined.'
        )
    ids, image = tabulate_ids(image_ids)
    image_records = [samples.images.get(each, {}) for each in ids]
    catalogue = Catalogue.of_images(ids, [each.get('file_name', '') for each in image_records])
    columns = {**samples.columns, 'visibility': samples.columns.get('visibility', 2.0) * pck.judged}
    annotations = Annotations.build(catalogue, image, pck.labels, **columns)
    annotations, present = with_fields(
        annotations, image_records, samples.records, input_options.named_fields
    )
    annotations, units = settle_fields(annotations, input_options, present, ANNOTATIONS_IN_MEMORY)
    poses = Predictions.of_points(
        image_ids, pck.predictions, np.ones(pck.judged.shape) if confidence is None else confidence
    )
    poses, findings = repair_numbers(replace(poses, catalogue=annotations.catalogue))
    if (unsized := pck.scale == 0).any():
        message = (
            f'The scale is 0 in {format_count(unsized.sum(), "sample")}, which PCK leaves out.'
        )
        findings.append(
            Finding('warning', 'scale-zero', message, annotations.ids[unsized].tolist())
        )
    diagnosis = PCKDiagnosis(
        samples.measure, pck, annotations, poses, samples.skeleton, samples.groups, units
    )
    return ReportContent(
        diagnosis,
        samples.official,
        next(iter(samples.official)),
        findings,
        samples.conventions,
        samples.origin,
        partial(case_of_pck, diagnosis, samples.origin),
        photos=samples.photos,
        fields=lambda _: searchable_fields(image_records, samples.records),
    )


def ranked_ideally(inputs: Inputs) -> Inputs:
    """Give poses without scores their OKS as a score, so that no loss comes from a made-up rank."""
    truth, (prepared,) = inputs.truth, inputs.predictions
    if prepared.origin.has_scores:
        return inputs
    # Within an image, tools write their best pose first.
    poses = replace(prepared.poses, score=-1.0 * prepared.poses.position)
    evaluation = evaluate(truth, poses, RELATED)
    pairs, poses = associate(evaluation, 'greedy'), evaluation.predictions
    poses = replace(poses, score=np.bincount(pairs.prediction, pairs.oks, len(poses)))
    dropped = {**prepared.dropped, 'beyond the limit': len(prepared.poses) - len(poses)}
    return replace(inputs, predictions=[replace(prepared, poses=poses, dropped=dropped)])


def with_other_splits(
    content: ReportContent[OKSDiagnosis], inputs: Inputs
) -> ReportContent[OKSDiagnosis]:
    """The report gains a row for each other part of the split, and for labs its pixel error."""
    own, conventions = content.diagnosis, content.conventions
    others = {
        name: measure_ap(each.truth, each.predictions[0], own.definitions).diagnosis
        for name, each in inputs.beside.items()
    }
    own.slices_beside = [
        row
        for each in others.values()
        for row in measure_slices(
            each, [part for part in parts_by_field(each.annotations) if part.kind == 'split']
        )
    ]
    measured = {inputs.split: own, **others} if conventions.measures_pixels else {}
    errors = {name: each.pixel_errors(conventions.cutoff) for name, each in measured.items()}
    content = replace(content, pixel_errors=errors)
    if (training := inputs.training) is None:
        return content
    case, on_training = content.case, case_of_ap(training.truth, training.predictions[0])
    return replace(
        content,
        case=lambda among=None: replace(
            case(among), training=on_training if among is None else None
        ),
    )


def measure_pck_by_boxes(
    truth: GroundTruth, prepared: PreparedPredictions, threshold: float
) -> ReportContent[PCKDiagnosis]:
    """Each object is measured by its box's longer side. An object without a pose is all misses."""
    diagnosis = measure_ap(truth, prepared, ErrorDefinitions()).diagnosis
    pairs = measured_pairs(diagnosis.evaluation, diagnosis.measured_pairs(), 'alike')
    counted = ~truth.annotations.ignored
    pose = np.full(len(counted), -1)
    pose[pairs.annotation] = pairs.prediction
    has_object = np.isin(np.arange(len(truth.units.names)), truth.annotations.image[counted])
    labels = truth.annotations.take(counted).on_images(has_object)
    nowhere = np.full((1, labels.keypoint_count), np.nan)
    absent = Predictions.build(
        [0], [0], nowhere, nowhere, confidence=np.zeros(nowhere.shape), score=nowhere[0, :1]
    )
    poses = Predictions.joined([diagnosis.predictions, replace(absent, position=np.array([-1]))])
    poses = replace(
        poses.take(pose[counted]),
        catalogue=labels.catalogue,
        image=labels.image,
        category=labels.category,
    )
    true, predicted = (np.dstack([each.x, each.y]).astype(float) for each in (labels, poses))
    scale = labels.box[:, 2:].max(axis=1)
    pck = PCK(
        true, predicted, labels.labelled & (scale > 0)[:, None], scale, threshold, pooled=True
    )
    groups, units = usual_groups(truth.skeleton, None), truth.units.on_images(has_object)
    found = PCKDiagnosis('PCK', pck, labels, poses, truth.skeleton, groups, units)
    conventions, origin = (
        replace(truth.file.conventions, area="the box's longer side"),
        prepared.origin,
    )
    findings, case = truth.findings + prepared.findings, partial(case_of_pck, found, origin)
    content = ReportContent(found, {'PCK': pck.value}, 'PCK', findings, conventions, origin, case)
    file = truth.file
    return replace(content, annotation_file=file.file_name, photos=file.photos, fields=file.fields)
