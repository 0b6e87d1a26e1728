"""What a detector proposes, and what is concluded once it is measured."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterable, Literal, Mapping, NamedTuple, Sequence

import numpy as np

from ..structures.instances import Id
from ..structures.sources import Tool
from .case import Case
from .judges import PIXEL_ERROR, APJudge, share_won
from .paired import Paired

Kind = Literal['fault', 'clue', 'gain', 'training']
Basis = Literal['held_out', 'rerun', 'upper_bound']
Picture = Literal[
    'error_field',
    'offsets',
    'exchanges',
    'widths',
    'ranking',
    'losses',
    'reasons',
    'scores',
    'errors',
    'quality',
]
KINDS = ('fault', 'clue', 'gain', 'training')
ANY_TOOL = None

Edit = Callable[[Case], Case]
# Fitted on the images of a case that a mask selects. The edit then applies to all.
Repair = Callable[[Case, np.ndarray], Edit]
# A bound wins whatever the cause, so a real repair that wins half as much is the better reason.
_BOUND_DISCOUNT = 0.5
_USELESS = 0.15
_SEED = 0


class Need(NamedTuple):
    """An input that a detector cannot do without.

    Attributes:
        is_met: Tells whether a case has it.
        lacking: The reason to give if not. Without one, the detector simply does not apply.
    """

    is_met: Callable[[Case], bool]
    lacking: str = ''


class NotChecked(NamedTuple):
    """The explanation with this `code` could not be looked for. `subject` names it in the log."""

    code: str
    subject: str
    reason: str


class FailingPart(NamedTuple):
    """These images share the `value` of the field `by`, or are a run if `by` is 'order'."""

    by: str
    value: str
    image_ids: Sequence[Id]


RANKED_POSES = Need(lambda case: isinstance(case.judge, APJudge))
SCORES = Need(lambda case: case.origin.has_scores, 'no scores')
TOP_DOWN = Need(lambda case: case.origin.boxes != 'none')
BOXES = Need(lambda case: case.poses.box is not None)


@dataclass(frozen=True, eq=False)
class Detector:
    """A detector is one kind of explanation, with all that other code needs to know of it.

    Attributes:
        code: Names the explanation in the JSON. It never changes.
        detect: Proposes hypotheses about a case. Some explanations are proposed in another way.
        needs: The inputs that it cannot do without.
        covers: The causes of the budget that need no further word once it holds.
        yields_to: The codes of the warnings that give the true reason for what it would see.
        replaces: The codes of the warnings that see only a part of what it tells.
        shown_by: The cause whose cases show it best. Without one, the costliest cases do.
        picture: How the page draws its evidence. Without one, it draws what the repair wins.
        label: What its line of the log starts with, if its kind is 'training'.
        discount: What its gain counts for against a rival's, if it would win whatever the cause.
        is_gross: Whether it can keep the score at 0. Every command looks for such faults.
        is_costly: Whether it runs NMS again. It is then asked last, and not at every validation.
        needs_many_objects: Whether the sample of a re-run is too small for it.
    """

    code: str
    detect: Callable[[Case], Iterable[Hypothesis]] = lambda case: ()
    needs: Sequence[Need] = ()
    covers: Sequence[str] = ()
    yields_to: Sequence[str] = ()
    replaces: Sequence[str] = ()
    shown_by: str | None = None
    picture: Picture | None = None
    label: str = ''
    discount: float = 1
    is_gross: bool = False
    is_costly: bool = False
    needs_many_objects: bool = False

    def __call__(self, case: Case) -> list[Hypothesis]:
        if not all(need.is_met(case) for need in self.needs):
            return []
        return [replace(each, detector=self) for each in self.detect(case)]


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A guess at why points are lost. With neither repair nor bound, its evidence must be proof.

    Attributes:
        kind: What it is if it holds.
        seen: What was seen, as a template of `evidence` and `keypoints`.
        fixes: What to do, as such a template for each tool.
        remedy: What the repair is called, as the subject of "... wins 2 AP".
        bound: An oracle, which mends the poses by looking at their labels.
        least_fault: A fault that wins less than this is only a gain.
        parameters: The number of parameters that the repair fits.
        chosen_from: How many like it the detector tried, for Bonferroni's correction.
        is_bias: Whether the repair only moves keypoints. Pixels can then show what it wins, and
            it can be fitted on the training frames.
        is_last: Whether nothing else can be looked for once it holds.
        command: The command of `oks-plugin` to run next.
        settings: The keywords of a model's function, or of Ultralytics, that apply the fix.
        snippet: Python code that applies the fix.
        part: The only images that it holds for, if it does not hold for all.
        image_ids: The images whose cases show it.
        finding: The code that `check` gives it as a fault.
        seen_in: The poses and labels that show it, for a picture.
        detector: The one that proposed it, which fills this in.
    """

    kind: Kind
    seen: str
    fixes: Mapping[Tool | None, str] = field(default_factory=dict)
    evidence: Mapping[str, Any] = field(default_factory=dict)
    keypoints: Sequence[str] = ()
    remedy: str = 'Undoing it'
    repair: Repair | None = None
    bound: Edit | None = None
    least_fault: float = 0
    parameters: int = 0
    chosen_from: int = 1
    is_bias: bool = False
    is_last: bool = False
    cfg_options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    snippet: str = ''
    part: FailingPart | None = None
    image_ids: Sequence[Id] = ()
    command: str | None = None
    finding: str | None = None
    seen_in: Paired | None = None
    detector: Detector = Detector('')

    @property
    def discount(self) -> float:
        return _BOUND_DISCOUNT if self.bound else self.detector.discount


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

    @property
    def is_beyond_noise(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


@dataclass(frozen=True, eq=False)
class Conclusion:
    """A hypothesis that holds."""

    hypothesis: Hypothesis
    kind: Kind
    proof: Proof | None = None

    @property
    def detector(self) -> Detector:
        return self.hypothesis.detector

    @property
    def leaves_useless(self) -> bool:
        """Whether the model is of no use even with the repair."""
        proof = self.proof
        if proof is None or proof.measure == PIXEL_ERROR:
            return False
        return proof.before + proof.gain < _USELESS

    @property
    def share_won(self) -> float:
        proof = self.proof
        return share_won(proof.measure, proof.before, proof.gain) if proof else 0


def with_points(case: Case, points: np.ndarray) -> Edit:
    """Give the paired poses these (pairs, K) points, where they are not NaN."""
    every = np.full(case.poses.x.shape, np.nan, complex)
    every[case.paired.poses.position] = points
    poses = case.poses.with_points(every)
    # The poses that NMS removed have no labels to be mended by.
    return lambda case: replace(case, poses=poses, given=poses, edits=(), training=None)


def as_exact_as_the_rest(case: Case, faulty: np.ndarray) -> Edit:
    """Give each `faulty` keypoint, (pairs, K), the error of a sound one of the same pose.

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
