"""What a detector proposes, and what is concluded once it is measured."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterable, Literal, Mapping, Sequence

import numpy as np

from ..structures.sources import Tool
from .case import Case
from .judges import share_won
from .paired import Paired

Kind = Literal['fault', 'gain', 'training']
Basis = Literal['held_out', 'rerun', 'upper_bound']
KINDS = ('fault', 'gain', 'training')
ANY_TOOL = None

Edit = Callable[[Case], Case]
# Fitted on the images of a case that a mask selects. The edit then applies to all.
Repair = Callable[[Case, np.ndarray], Edit]
# A bound wins whatever the cause, so a real repair that wins half as much is the better reason.
BOUND_DISCOUNT = 0.5
_SEED = 0


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A guess at why points are lost. With neither repair nor bound, its evidence must be proof.

    Attributes:
        code: Names the kind of explanation. It never changes.
        kind: What it is if it holds.
        seen: What was seen, as a template of `evidence` and `keypoints`.
        fixes: What to do, likewise, by tool.
        remedy: What the repair is called, as the subject of "... wins 2 AP".
        bound: Mends the poses by looking at their labels, where nothing else can.
        least_fault: A fault that wins less than this is only a gain.
        numbers: How many the repair fits.
        chosen_from: How many like it the detector tried.
        is_bias: Whether the repair only moves keypoints. Pixels can then show what it wins, and
            it can be fitted on the training frames.
        discount: What its gain counts for against a rival's, as it would win whatever the cause.
        is_last: Whether nothing else can be looked for once it holds.
        command: The one of `oks-plugin` to run next.
        finding: The code that `check` gives it as a fault.
        seen_in: The poses and labels that show it, for a picture.
    """

    code: str
    kind: Kind
    seen: str
    fixes: Mapping[Tool | None, str]
    evidence: Mapping[str, Any] = field(default_factory=dict)
    keypoints: Sequence[str] = ()
    remedy: str = 'Undoing it'
    repair: Repair | None = None
    bound: Edit | None = None
    least_fault: float = 0
    numbers: int = 0
    chosen_from: int = 1
    is_bias: bool = False
    discount: float = 1
    is_last: bool = False
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    command: str | None = None
    finding: str | None = None
    seen_in: Paired | None = None


Detector = Callable[[Case], Iterable[Hypothesis]]


@dataclass(frozen=True)
class Proof:
    """What a repair brings back.

    Attributes:
        measure: The name of the score, or `PIXEL_ERROR`.
        before: That measure without the repair.
        gain: Positive is better.
        interval: Its 95% interval. None on too few images.
        objects: How many it was measured on.
    """

    measure: str
    before: float
    gain: float
    interval: tuple[float, float] | None
    basis: Basis
    objects: int


@dataclass(frozen=True, eq=False)
class Conclusion:
    """A hypothesis that holds."""

    hypothesis: Hypothesis
    kind: Kind
    proof: Proof | None = None

    @property
    def share_won(self) -> float:
        proof = self.proof
        return share_won(proof.measure, proof.before, proof.gain) if proof else 0


def with_points(case: Case, points: np.ndarray) -> Edit:
    """Gives the paired poses these (pairs, K) points, where they are not NaN."""
    every = np.full(case.poses.x.shape, np.nan, complex)
    every[case.paired.poses.position] = points
    poses = case.poses.with_points(every)
    # The poses that NMS removed have no labels to be mended by.
    return lambda case: replace(case, poses=poses, given=poses, edits=(), training=None)


def as_exact_as_the_rest(case: Case, faulty: np.ndarray) -> Edit:
    """Gives each `faulty` keypoint, (pairs, K), the error of a sound one of the same pose.

    Putting it right on its label would promise more than any model delivers.
    """
    paired, rng = case.paired, np.random.default_rng(_SEED)
    error = np.where(faulty, np.nan, paired.error / paired.tolerance)
    is_sound = ~np.isnan(error)
    sound_first = np.argsort(~is_sound, axis=1, kind='stable')
    pick = (rng.random(error.shape) * is_sound.sum(axis=1, keepdims=True)).astype(np.intp)
    borrowed = np.take_along_axis(error, np.take_along_axis(sound_first, pick, 1), 1)
    points = paired.labels + np.nan_to_num(borrowed) * paired.tolerance
    return with_points(case, np.where(faulty, points, np.nan))
