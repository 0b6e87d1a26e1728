"""`scoring`: the scores tie, or another of MMPose's score modes ranks the poses better."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Iterator

import numpy as np

from ...postprocess.recipe import AS_GIVEN
from ...postprocess.scoring import SCORE_MODES
from ...structures.findings import option
from ...structures.ragged import in_parallel
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, SCORES, Detector, Hypothesis

# Of the poses. With so many on one score, their order in the file ranks them.
_SHARE_TIED = 0.8
_LEAST_FAULT = 0.02
# Between MMPose's score modes, real models were seen to differ by a few points of AP.
_UPSIDE_DOWN = 0.25
_MODES = dict(
    keypoint='the mean of their keypoint scores',
    bbox_keypoint="the box's score times that of the keypoints",
    bbox_rle="the box's score plus the mean and the highest keypoint score",
    bbox="the box's score",
)


def _detect_ties(case: Case) -> Iterator[Hypothesis]:
    if (share := _share_tied(case)) >= _SHARE_TIED:
        which = 'All' if share == 1 else '{share:.0%} of the'
        seen = f'{which} poses have the same score, so they rank by chance.'
        for hypothesis in _best_mode(case):
            yield replace(hypothesis, kind='fault', seen=seen, evidence=dict(share=share))
        yield from _true_poses_first(case, seen, share)


def _detect(case: Case) -> Iterator[Hypothesis]:
    if _share_tied(case) < _SHARE_TIED:
        yield from _best_mode(case)


def _true_poses_first(case: Case, seen: str, share: float) -> Iterator[Hypothesis]:
    """This repair serves where the keypoints' scores tell nothing either."""
    poses, judge = case.poses, case.ap_judge
    # A pose of the wrong class is on an object all the same.
    judge = replace(judge, labels=judge.labels.without_categories())
    is_true = np.isin(np.arange(len(poses)), judge.judge(poses.without_categories())[1].prediction)
    if not is_true.all():
        yield Hypothesis(
            'fault',
            seen,
            {ANY_TOOL: 'Save the score that the model gives each pose.'},
            dict(share=share),
            remedy='Ranking the true poses first',
            bound=lambda case: replace(case, poses=replace(poses, score=1.0 * is_true)),
            least_fault=_LEAST_FAULT,
        )


def _share_tied(case: Case) -> float:
    counts = np.unique(case.poses.score, return_counts=True)[1]
    return counts.max() / counts.sum() if len(case.poses) > 1 else 0


def _best_mode(case: Case) -> Iterator[Hypothesis]:
    origin = case.origin
    # Without the boxes' own scores, only the keypoints' are left to go by.
    modes = ['keypoint'] if case.before_nms.box_score is None else SCORE_MODES
    others = [mode for mode in modes if mode != origin.score_mode]
    cases = dict(zip(others, in_parallel(partial(_rescored, case), others)))
    if not cases:
        return
    mode = max(cases, key=lambda mode: cases[mode].score.value)
    is_upside_down = cases[mode].score.value >= case.score.value + _UPSIDE_DOWN
    if not (case.has_signal or is_upside_down):
        return
    key = f'{origin.evaluator}.score_mode'
    yield Hypothesis(
        'fault' if is_upside_down else 'gain',
        'The scores rank bad poses above good ones.'
        if is_upside_down
        else 'Another score ranks the poses better.',
        {
            'mmpose': f"Set `score_mode` to '{mode}' in the evaluator.",
            ANY_TOOL: (
                f'Rank or filter the poses by that. For its AP, add {option("score_mode", mode)}.'
            ),
        },
        remedy=f'Ranking them by {_MODES[mode]}',
        repair=lambda *_: lambda _: cases[mode],
        chosen_from=len(cases),
        cfg_options={key: mode} if origin.tool == 'mmpose' else {},
    )


def _rescored(case: Case, mode: str) -> Case:
    recipe = replace(case.origin.recipe or AS_GIVEN, score_mode=mode)
    given = recipe.score(case.before_nms).with_finite_scores()
    kept = recipe.suppress(given, case.skeleton.sigmas, case.labels)
    return replace(
        case, origin=replace(case.origin, recipe=recipe), given=given, edits=()
    ).with_poses(kept)


TIED_SCORES = Detector(
    'scoring',
    _detect_ties,
    needs=[RANKED_POSES, SCORES],
    covers=['score'],
    shown_by='score',
    picture='ranking',
)
SCORE_MODE = replace(TIED_SCORES, detect=_detect, is_costly=True)
