"""The causes that lost points are put down to, in the order that breaks ties."""

from __future__ import annotations

from typing import Mapping, NamedTuple

# A verdict names every cause that costs at least this share of the largest.
_ABOUT_EQUAL = 0.8
NEGLIGIBLE = 1e-9


class Cause(NamedTuple):
    """`point_class` is the class whose keypoints its edit moves onto their labels, if any."""

    meaning: str
    counted_in: str
    point_class: str | None = None


CAUSES = dict(
    miss=Cause('far from any plausible keypoint', 'keypoint', 'miss'),
    swap=Cause("on another object's keypoint", 'keypoint', 'swap'),
    inversion=Cause('left and right confused', 'keypoint', 'inversion'),
    jitter=Cause('near the label, but not close', 'keypoint', 'jitter'),
    fine=Cause('close, but not exact', 'keypoint', 'good'),
    score=Cause('worse poses ranked above better ones', 'pose'),
    duplicate=Cause('extra pose on an object already taken', 'pose'),
    background=Cause('pose on no labelled object', 'pose'),
    undetected=Cause('labelled object left without a pose', 'object'),
)
POINT_CAUSES = {name: cause.point_class for name, cause in CAUSES.items() if cause.point_class}


def largest_first(budget: Mapping[str, float]) -> list[str]:
    return sorted(budget, key=lambda cause: -budget[cause])


def largest_causes(budget: Mapping[str, float]) -> list[str]:
    least = max(_ABOUT_EQUAL * max(budget.values()), NEGLIGIBLE)
    return [cause for cause in largest_first(budget) if budget[cause] >= least]
