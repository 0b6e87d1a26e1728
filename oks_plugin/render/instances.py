"""A CSV row for each scored prediction, and for each annotation that is left without one."""

from __future__ import annotations

import csv
import io
from typing import Any, Iterator

import numpy as np

from ..diagnosis.classes import CLASSES
from ..diagnosis.result import Diagnosis
from ..metrics.matching import AT_50, holds_at

COLUMNS = (
    *('image_id', 'file_name', 'category_id', 'annotation_id', 'prediction_index'),
    *('score', 'oks', 'outcome', *CLASSES, 'classes'),
)
_LETTERS = np.array([name[0] for name in CLASSES] + ['.'])


def instances_csv(diagnosis: Diagnosis) -> str:
    # Without the byte order mark, Excel misreads names that are not ASCII.
    text = io.StringIO()
    text.write('\ufeff')
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows({key: _as_text(cell) for key, cell in row.items()} for row in _rows(diagnosis))
    return text.getvalue()


def prediction_outcomes(diagnosis: Diagnosis) -> np.ndarray:
    """What became of each prediction at OKS 0.5, in a word."""
    baseline, errors = diagnosis.evaluation.baseline, diagnosis.detection_errors
    outcomes = dict(
        matched=baseline.true_positive,
        duplicate=errors.duplicate,
        background=errors.background,
        imprecise=baseline.false_positive,
    )
    return np.select(
        [holds_at(bits, AT_50) for bits in outcomes.values()], list(outcomes), 'ignored'
    )


def _rows(diagnosis: Diagnosis) -> Iterator[dict[str, Any]]:
    evaluation, classes = diagnosis.evaluation, diagnosis.classes
    truth, poses, catalogue = (
        evaluation.annotations,
        evaluation.predictions,
        evaluation.annotations.catalogue,
    )

    def place(image: int, category: int) -> dict[str, Any]:
        return dict(
            image_id=catalogue.image_ids[image],
            file_name=catalogue.file_names[image],
            category_id=catalogue.category_ids[category],
        )

    pair_of = {row: pair for pair, row in enumerate(classes.pairs.prediction.tolist())}
    for row, outcome in enumerate(prediction_outcomes(diagnosis).tolist()):
        record = place(poses.image[row], poses.category[row])
        record.update(prediction_index=poses.position[row], score=poses.score[row], outcome=outcome)
        if (pair := pair_of.get(row)) is not None:
            record.update(
                zip(CLASSES, classes.counts_by_pair[pair]),
                annotation_id=truth.ids[classes.pairs.annotation[pair]],
                oks=classes.pairs.oks[pair],
                classes=''.join(_LETTERS[classes.label[pair]]),
            )
        yield record

    for row in np.setdiff1d(np.flatnonzero(~truth.ignored), classes.pairs.annotation):
        outcome = 'undetected' if diagnosis.detection_errors.undetected[row] else 'unassociated'
        yield dict(
            place(truth.image[row], truth.category[row]),
            annotation_id=truth.ids[row],
            outcome=outcome,
        )


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a user's text as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(' ').startswith(tuple('=+-@\t\r\n'))
    return f"'{cell}" if risky else cell
