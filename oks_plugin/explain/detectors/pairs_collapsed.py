"""`pairs-collapsed`: left and right land together, as when flipping does not exchange them."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ...structures.anatomy import likely_mirror
from ..case import Case
from ..hypothesis import ANY_TOOL, Detector, Hypothesis, with_points
from ..paired import FARTHEST

# A pair has collapsed if it is no wider than this share of its labels' distance.
_COLLAPSED_WIDTH = 0.3
# Sound models do that in up to a fifth of the poses, as when one leg hides the other.
_COLLAPSED_SHARE = 0.35
# Of the collapsed pairs, this share must lie on one of their labels or between them.
_SHARE_ON_LABELS = 0.5


def _detect(case: Case) -> Iterator[Hypothesis]:
    paired, mirror = case.paired, likely_mirror(case.skeleton)
    points, labels = paired.points, paired.labels
    width, true_width = abs(points - points[:, mirror]), abs(labels - labels[:, mirror])
    # (pairs, K). Labels that are close together could not show it.
    can_tell = (true_width > paired.tolerance) & ~np.isnan(width)
    is_together = can_tell & (width < _COLLAPSED_WIDTH * true_width)
    collapsed = case.is_share_above(is_together, can_tell, _COLLAPSED_SHARE)
    is_together &= collapsed
    if not collapsed.any():
        return
    # A network that cannot tell the sides gives either label, or the middle of both.
    errors = points - np.stack([labels, labels[:, mirror], (labels + labels[:, mirror]) / 2])
    error = np.take_along_axis(errors, np.fmin(abs(errors), FARTHEST).argmin(axis=0)[None], 0)[0]
    if (
        np.mean((abs(error) < np.maximum(paired.tolerance, true_width / 4))[is_together])
        < _SHARE_ON_LABELS
    ):
        return

    in_mmpose = (
        "Flip testing does that if training did not flip, or if the metainfo's `swap` fields are "
        'wrong. Set `model.test_cfg.flip_test=False`, or fix them.'
        if case.skeleton.paired[collapsed].all()
        else "The metainfo's `swap` fields do not pair them, so flipping mixes them up. Add them."
    )
    yield Hypothesis(
        'fault',
        'Left and right land together in {share:.0%} of the poses, in {keypoints}.',
        {
            'mmpose': in_mmpose,
            'yolo': 'Check `flip_idx` in data.yaml: training must exchange the sides as it flips.',
            ANY_TOOL: 'If images are flipped in testing or training, check that the sides are '
            'exchanged too. Do not flip in testing alone.',
        },
        dict(share=is_together.sum() / can_tell[:, collapsed].sum()),
        [case.skeleton.names[k] for k in np.flatnonzero(collapsed)],
        remedy='Parting them',
        bound=with_points(case, np.where(collapsed, labels + error, np.nan)),
        seen_in=paired,
    )


PAIRS_COLLAPSED = Detector('pairs-collapsed', _detect, picture='widths')
