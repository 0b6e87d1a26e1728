"""Reads and writes COCO keypoint results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Collection, Dict, List, Sequence, Union

import msgspec
import numpy as np

from ...structures.findings import Finding, InputError, format_count, quote_first
from ...structures.instances import Id
from ...structures.limits import refuse_too_many_keypoints
from ...structures.predictions import LEAST_SCORE, Predictions
from ...structures.protocol import WHOLEBODY_FIELDS, WHOLEBODY_PARTS, Protocol
from ...structures.ragged import row_chunks
from ...structures.run_settings import RunSettings, TunedOn, float32_if_exact
from ...structures.sources import PREDICTIONS_IN_MEMORY, AnnotationFile, PredictionFile
from ..files import FilePath, decode, source_name, to_json
from ..input_options import InputOptions
from ..metainfo import keypoint_names_in
from ..writing import write_file
from .number_lists import NumberLists, check_lengths
from .records import ABSENT, ResultRecord, column, keypoint_fields

_SCORED_PARTS = ('wholebody', *list(WHOLEBODY_PARTS)[1:])


@dataclass(frozen=True, eq=False)
class ResultRecords:
    """Decoded results, which can tell how the labels are to be read before those are.

    Attributes:
        rows: None if the JSON is an object, and no list.
    """

    name: str
    rows: list[ResultRecord] | None

    @classmethod
    def decode(cls, source: Any) -> ResultRecords:
        """The source is a path, parsed JSON or the object of `COCO.loadRes`."""
        if isinstance(source, ResultRecords):
            return source
        name = source_name(source, PREDICTIONS_IN_MEMORY)
        source = source.dataset.get('annotations') if hasattr(source, 'dataset') else source
        rows = decode(source, Union[List[ResultRecord], Dict[str, msgspec.Raw]], name)
        return cls(name, rows if isinstance(rows, list) else None)

    @cached_property
    def run(self) -> RunSettings | None:
        return next(filter(None, map(attrgetter('oks_plugin'), self.rows or ())), None)

    @property
    def are_wholebody(self) -> bool:
        return any(row.face_kpts != ABSENT for row in (self.rows or [])[:1])


def read_predictions(
    source: Any, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    """Read whatever `ResultRecords` decodes.

    Raises:
        InputError: If these are not keypoint results. Other faults become findings.
    """
    return read_records(
        source, annotation_file, options, annotation_file.left_out if annotation_file else ()
    )


def read_records(
    source: Any,
    annotation_file: AnnotationFile | None,
    options: InputOptions,
    left_out: Sequence[Id] = (),
    box_field: str = 'bbox',
) -> PredictionFile:
    protocol = options.protocol()
    count = expected_keypoints(annotation_file, options)
    records = ResultRecords.decode(source)
    name, rows = records.name, records.rows
    if rows is None:
        raise InputError(
            f'{name} is a JSON object, like an annotation file, where a list of results was '
            'expected, each with `image_id`, `category_id`, `keypoints` and `score`. Check the '
            'order of the arguments: annotations first, then predictions.'
        )
    places = np.flatnonzero([row.category_id not in left_out for row in rows])
    rows = [rows[place] for place in places] if left_out else rows
    if not rows:
        return PredictionFile(name, Predictions.empty(count or 1), 'COCO results')

    keypoints = NumberLists.read(rows, keypoint_fields(protocol), name)
    if not keypoints.lengths.any():
        raise InputError(
            f'{name} has boxes only: no result has `keypoints`. Use the output of the pose model, '
            "such as MMPose's `<outfile_prefix>.keypoints.json`, and not the detector's."
        )
    unscored = [place for place, row in enumerate(rows) if row.score is msgspec.UNSET]
    if unscored:
        raise InputError(
            f'`score` is missing from {format_count(len(unscored), "result")} in {name} (positions '
            f'{quote_first(unscored)}). AP ranks poses by it, so give each one a score.'
        )

    description = 'COCO results with x, y and no keypoint scores'
    # Without labels, only the lists themselves can say that they are pairs.
    count = count or int(np.bincount(keypoints.lengths).argmax()) // 2
    width = 2 * count
    are_pairs = keypoints.are_xy_pairs(count)
    if not are_pairs:
        description = 'COCO results'
        width = keypoints.usual_length() or 3 * max(count, 1)
        count = width // 3
    refuse_too_many_keypoints(count, name)
    findings = check_lengths(keypoints.lengths, width, places, 'prediction', 'positions')
    if records.are_wholebody and not protocol.is_wholebody:
        message = (
            'The results have whole-body fields, but only `keypoints`, the body, is scored. All '
            'five parts need whole-body labels, and no option that speaks of the body alone.'
        )
        findings.append(Finding('warning', 'wholebody-unscored', message))
    boxes = NumberLists.read(rows, [box_field], name)
    poses = replace(_to_arrays(rows, keypoints.triples(count), boxes, protocol), position=places)
    if field := _field_of_keypoint_scores(rows[0], poses):
        apart = NumberLists.read(rows, [field], name).rows(count)
        # A score of 0 or less would say that the keypoint is absent.
        poses = replace(poses, confidence=(poses.confidence > 0) * apart.clip(LEAST_SCORE))
        description = f'COCO results with keypoint scores in `{field}`'
    poses = poses.without(keypoints.lengths != width)
    has_scores = bool(field) or not are_pairs
    file = PredictionFile(name, poses, description, findings, has_keypoint_scores=has_scores)
    file = replace(file, tuned_on=next(filter(None, (r.oks_plugin_tuning for r in rows)), None))
    if run := records.run:
        return replace(
            file, predictions=_in_float32(poses), run=run, tool='mmpose', boxes=run.boxes
        )
    if rows[0].file_name != ABSENT and poses.box is not None:
        return replace(file, tool='yolo', boxes='none')
    # Only this plugin writes `crop_area`, and its first releases wrote no settings beside it.
    return file if poses.crop_area is None else replace(file, precedes_nms=True, tool='mmpose')


def write_results(
    path: FilePath,
    predictions: Predictions,
    protocol: Protocol,
    extras: Collection[str] = (),
    run: RunSettings | None = None,
    tuned_on: TunedOn | None = None,
) -> None:
    """Write COCO results, with `run` and `tuned_on` in the first, where other tools pass over them.

    `extras` may name `bbox`, `bbox_score` and `crop_area`.
    """
    catalogue = predictions.catalogue
    optional = dict(
        bbox=predictions.box, bbox_score=predictions.box_score, crop_area=predictions.crop_area
    )
    fields = {'keypoints': range(predictions.keypoint_count)}
    if protocol.is_wholebody:
        fields = {WHOLEBODY_FIELDS[part]: members for part, members in WHOLEBODY_PARTS.items()}

    def encode(rows: slice) -> bytes:
        triples = np.stack(
            [predictions.x[rows], predictions.y[rows], predictions.confidence[rows]], 2
        )
        columns: dict[str, list[Any]] = dict(
            image_id=[catalogue.image_ids[i] for i in predictions.image[rows]],
            category_id=[catalogue.category_ids[i] for i in predictions.category[rows]],
            score=predictions.score[rows].tolist(),
        )
        for field, members in fields.items():
            columns[field] = triples[:, members].reshape(-1, 3 * len(members)).tolist()
        for field, values in optional.items():
            if field in extras and values is not None:
                columns[field] = values[rows].tolist()
        records = [dict(zip(columns, row)) for row in zip(*columns.values())]
        if records and rows.start == 0:
            own = dict(oks_plugin=run, oks_plugin_tuning=tuned_on)
            records[0].update({key: value for key, value in own.items() if value is not None})
        return to_json(records)[1:-1]

    parts = map(encode, row_chunks(len(predictions), 3 * predictions.keypoint_count))
    write_file(path, b'[%b]\n' % b','.join(parts))


def expected_keypoints(annotation_file: AnnotationFile | None, options: InputOptions) -> int:
    """How many a prediction should have, or 0 if nothing tells."""
    if options.prediction_metainfo:
        return len(keypoint_names_in(options.prediction_metainfo))
    if annotation_file is None:
        return len(options.sigmas) if isinstance(options.sigmas, list) else 0
    return annotation_file.annotations.keypoint_count


def _field_of_keypoint_scores(first: ResultRecord, poses: Predictions) -> str | None:
    """Name the field with a score for each keypoint, if `keypoints` has no more than flags."""
    for field in ('keypoint_scores', 'keypoints_scores', 'scores'):
        text = bytes(getattr(first, field))
        if text.startswith(b'[') and text != b'[]' and text.count(b',') + 1 == poses.keypoint_count:
            return field if np.isin(poses.confidence, (0, 1, 2)).all() else None
    return None


def _in_float32(poses: Predictions) -> Predictions:
    """An array that the run held in float32 gets that type again."""
    names = ('x', 'y', 'confidence', 'score', 'box', 'box_score', 'crop_area')
    arrays = {name: getattr(poses, name) for name in names}
    single: dict[str, Any] = {n: float32_if_exact(a) for n, a in arrays.items() if a is not None}
    return replace(poses, **single)


def _to_arrays(
    rows: list[ResultRecord], triples: np.ndarray, boxes: NumberLists, protocol: Protocol
) -> Predictions:
    def optional(field: str) -> np.ndarray | None:
        return None if getattr(rows[0], field) is None else column(rows, field)

    score = column(rows, 'score')
    part_scores = {}
    for part in _SCORED_PARTS if protocol.is_wholebody else ():
        stated = column(rows, f'{part}_score')
        part_scores[part] = np.where(np.isnan(stated), score, stated)
    if protocol.is_wholebody:
        part_scores['body'], score = score, part_scores.pop('wholebody')
    return Predictions.build(
        [row.image_id for row in rows],
        [row.category_id for row in rows],
        triples[..., 0],
        triples[..., 1],
        confidence=triples[..., 2].copy(),
        score=score,
        # As in the reference, the first result decides whether boxes count.
        box=boxes.rows(4) if boxes.lengths[0] else None,
        box_score=optional('bbox_score'),
        crop_area=optional('crop_area'),
        part_scores=part_scores,
    )
