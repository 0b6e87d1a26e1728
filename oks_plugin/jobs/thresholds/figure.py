"""The figure of `thresholds`: precision against recall."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from ...render.figures import COLUMN, PAPER
from ...render.plots import COLOURS, INK, canvas
from ...structures.ragged import evenly
from .cutoffs import Cutoffs, curve

_MOST_VERTICES = 300


@style.context(PAPER)
def precision_against_recall(cutoffs: Cutoffs) -> Figure:
    figure, axes = canvas(COLUMN, 3, xlabel='Right keypoints kept, %', ylabel='Precision, %')

    def draw(chosen: np.ndarray, **look: Any) -> None:
        _, right, wrong = curve(cutoffs.points.take(chosen & cutoffs.of_kept_poses))
        total = cutoffs.points.is_right[chosen].sum()
        if len(right) and right[-1]:
            # The first few points swing between 0 and 100, which tells nothing.
            shown = np.flatnonzero(right >= 0.05 * right[-1])[::-1]
            shown = shown[evenly(len(shown), _MOST_VERTICES)]
            axes.plot(100 * right[shown] / total, 100 * (right / (right + wrong))[shown], **look)

    for k in range(len(cutoffs.skeleton)):
        draw(cutoffs.keypoint == k, color='#aab1b8', lw=0.5, label='' if k else 'each keypoint')
    draw(cutoffs.keypoint >= 0, color=INK, lw=1.4, label='all keypoints')
    axes.axhline(100 * cutoffs.precision, color=INK, lw=0.6, ls='--')
    for outcome, marker, colour, label in (
        (cutoffs.single.overall, 's', 'white', 'one cut-off'),
        (cutoffs.together.overall, 'o', COLOURS['miss'], 'one for each'),
    ):
        place = 100 * outcome.recall, 100 * outcome.precision
        axes.plot(*place, marker, ms=6, mfc=colour, mec=INK, label=f'{label}, held out')
    axes.set(xlim=(0, 100), ylim=(None, 100.3))
    axes.legend(loc='lower left')
    return figure
