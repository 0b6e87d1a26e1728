"""`postprocessing`: soft NMS, merging and fitted patches win. It is a small part of `tune`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterator

import numpy as np

from ...postprocess.nudging import fit_nudge, nudge, nudge_terms
from ...postprocess.overlap import pose_similarity
from ...postprocess.pipeline import merge_duplicates, suppress_and_merge
from ...postprocess.rescoring import fit_to_matches, pose_features, rescore
from ...postprocess.settings import RESCORE_TERMS, NMSSettings
from ...postprocess.tuning import area_ratio_for
from ...structures.ragged import rank_in_run
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, SCORES, Detector, Edit, Hypothesis

_MERGING: dict[str, Any] = dict(merge_thr=0.7, merge_powers=(4, 0))
# So many fitted numbers make up for any bad score or bias, which is better told by its name.
_DISCOUNT = 0.55


def _detect(case: Case) -> Iterator[Hypothesis]:
    judge, recipe = case.ap_judge, case.origin.recipe
    is_tuned = recipe and recipe.nms and recipe.nms.rescore
    # Other tools cannot take the settings that `tune` prints.
    if is_tuned or not case.origin.may_be_mmposes:
        return
    if not case.has_signal or not case.units.allow_intervals:
        return

    given, variances = case.before_nms, case.skeleton.variances
    settings = NMSSettings(mode='gaussian', area_ratio=area_ratio_for(case.labels))
    poses, kept = suppress_and_merge(given, variances, settings)
    # Soft NMS keeps every pose, in the order of their picking, but few of them can count.
    can_count = rank_in_run(poses.group) < judge.protocol.max_dets
    plain, kept = case.with_poses(poses.take(can_count)).poses, kept[can_count]
    similarity = pose_similarity(given, variances, settings)
    x, y = merge_duplicates(similarity, given.group, kept, replace(settings, **_MERGING))
    trials = [(each, judge.evaluate(each).baseline) for each in (plain, replace(plain, x=x, y=y))]
    poses, matches = max(trials, key=lambda trial: trial[1].ap)
    features = pose_features(given, kept, poses.score, variances)
    paired = replace(case, poses=poses).paired
    terms = nudge_terms(paired.poses)
    squared_scale = variances * paired.objects.area[:, None].clip(1e-6)

    def repair(case: Case, images: np.ndarray) -> Edit:
        fitted = fit_to_matches(features, matches, images)
        score = poses.score if fitted is None else rescore(features, fitted)
        seen = images[paired.objects.image]
        rows = fit_nudge(terms[seen], -paired.error[seen], squared_scale[seen])
        return lambda case: replace(case, poses=nudge(replace(poses, score=score), rows))

    yield Hypothesis(
        'gain',
        '',
        {ANY_TOOL: '`tune` gives the settings.'},
        remedy=f'Soft NMS with {"" if poses is plain else "merging and "}fitted corrections',
        repair=repair,
        parameters=len(RESCORE_TERMS),
        chosen_from=len(trials),
        is_last=True,
        command='tune',
    )


POSTPROCESSING = Detector(
    'postprocessing',
    _detect,
    needs=[RANKED_POSES, SCORES],
    covers=['score', 'duplicate'],
    shown_by='score',
    discount=_DISCOUNT,
    is_costly=True,
)
