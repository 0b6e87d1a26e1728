"""`class-confused`: a good pose has another category than its object."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np

from ...metrics.matching import accept_in_order
from ...metrics.similarity import RowPairs
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, Detector, Edit, Hypothesis
from ..judges import APJudge

# Of the poses on an object. Fewer are not worth a line.
_SHARE_CONFUSED = 0.05


def _detect(case: Case) -> Iterator[Hypothesis]:
    poses, labels = case.poses, case.labels
    if len(np.union1d(poses.category, labels.category)) < 2:
        return
    pairs = _pairs_across_categories(case, case.ap_judge)
    predicted, true = poses.category[pairs.prediction], labels.category[pairs.annotation]
    is_confused = predicted != true
    if is_confused.sum() <= _SHARE_CONFUSED * len(pairs):
        return
    names, image = labels.catalogue.category_names, labels.image[pairs.annotation]
    confusion = _confusion(predicted[is_confused], true[is_confused], len(names))
    given, meant = divmod(int(confusion.argmax()), len(names))
    evidence = dict(
        count=is_confused.sum(), share=is_confused.mean(), given=names[given], meant=names[meant]
    )
    seen = (
        '{count:,} objects ({share:.0%} of those examined) have a good pose of another class, most '
        "often '{given:name}' for '{meant:name}'."
    )

    def repair(case: Case, images: np.ndarray) -> Edit:
        counts = _confusion(predicted[images[image]], true[images[image]], len(names))
        # A category stands for another only if nearly all its poses say so.
        is_other = counts.max(axis=1) > 0.75 * counts.sum(axis=1) + 1
        category = np.where(is_other, counts.argmax(axis=1), np.arange(len(names)))
        return lambda case: case.edited(
            lambda each: replace(each, category=category[each.category])
        )

    fix = "Give the model's classes the `category_id` of the labels."
    yield Hypothesis(
        'fault',
        seen,
        {'yolo': 'List `names` in data.yaml in the order of the training.', ANY_TOOL: fix},
        evidence,
        remedy='Renumbering them',
        repair=repair,
        parameters=len(names),
    )
    category = poses.category.copy()
    category[pairs.prediction] = true
    yield Hypothesis(
        'training',
        seen,
        evidence=evidence,
        remedy='The right classes',
        bound=lambda case: replace(case, poses=replace(poses, category=category)),
    )


def _pairs_across_categories(case: Case, judge: APJudge) -> RowPairs:
    """Pairs are one to one at OKS 0.5: first within each category, and then by score."""
    labels = case.labels.without_categories()
    evaluation = replace(judge, labels=labels).evaluate(case.poses.without_categories())
    pairs = evaluation.pairs.take(~labels.ignored[evaluation.pairs.annotation])
    pose, annotation = evaluation.predictions.position[pairs.prediction], pairs.annotation
    differs = case.poses.category[pose] != case.labels.category[annotation]
    order = np.lexsort((-pairs.oks, pairs.prediction, differs))
    accepted = order[accept_in_order(pose[order], annotation[order], np.ones(len(order), bool))]
    return RowPairs(pose[accepted], annotation[accepted])


def _confusion(predicted: np.ndarray, true: np.ndarray, count: int) -> np.ndarray:
    """(categories, categories), the poses by their own category and by their object's."""
    return np.bincount(predicted * count + true, minlength=count**2).reshape(count, count)


CLASS_CONFUSED = Detector(
    'class-confused',
    _detect,
    needs=[RANKED_POSES],
    covers=['undetected', 'background'],
    shown_by='undetected',
    label='Classes',
)
