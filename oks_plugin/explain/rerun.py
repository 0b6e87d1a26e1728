"""What a caller that has the model lends to a case: its settings, and a way to run it again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Mapping, Protocol

from .hypothesis import Hypothesis

if TYPE_CHECKING:
    from .case import Case

# Keys of an MMPose config, and their values.
Changes = Mapping[str, Any]
# A re-run's images come in parts of growing size: the first two choose, and the others confirm.
SCREENING, CHOOSING = range(1), range(2)
CONFIRMING, CONFIRMING_FURTHER = range(2, 3), range(2, 4)
# What a confirmed setting has been run on.
SO_FAR = range(3)


class OutOfTime(Exception):
    """A re-run would take longer than is left."""


@dataclass(frozen=True, eq=False)
class Setting(Hypothesis):
    """A guess that the model was run wrongly.

    Attributes:
        name: What it changes, in a word or two. Settings of one name are rivals.
        changes: What to run with. None if no re-run can show it.
        is_certain: Whether it is a fault even if a re-run cannot show what it costs.
    """

    name: str = ''
    changes: Changes | None = None
    is_certain: bool = False

    def joined(self, other: Setting) -> Setting:
        """Both at once, under the name of the `other`."""
        return replace(
            other,
            kind='fault',
            seen=f'{self.seen} {other.seen}',
            remedy='changing both',
            evidence={**self.evidence, **other.evidence},
            changes={**(self.changes or {}), **(other.changes or {})},
            cfg_options={**self.cfg_options, **other.cfg_options},
        )


class Rerun(Protocol):
    """All methods go by the config as it would be after some `changes`."""

    @property
    def seconds_left(self) -> float: ...

    def stop(self) -> None:
        """Leave no time. What was run already can still be asked for."""

    def suspects(self, changes: Changes) -> list[Setting]:
        """What reading the set-up finds, the likeliest first."""

    def alternatives(self, changes: Changes) -> list[Setting]:
        """The other usual settings, the likeliest first."""

    def run(self, changes: Changes, parts: range) -> Case | None:
        """The model's poses on these parts. None if it cannot run so. Raises `OutOfTime`."""

    def run_on_training(self, changes: Changes) -> Case | None:
        """Likewise on a sample of the training set. None if there is none to read."""
