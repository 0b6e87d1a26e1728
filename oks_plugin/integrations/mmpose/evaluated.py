"""An evaluation on its way to the log. The hook may add what it learns from the model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

from ...explain.case import Case
from ...explain.rerun import Rerun
from ...jobs.faults import explained
from ...report.content import ReportContent
from . import outputs


@dataclass(frozen=True)
class Evaluated:
    """The arguments of `outputs.publish`, and a way to make the case that explains `content`."""

    content: ReportContent
    case: Callable[[], Case]
    prefix: str
    folder: Path | None
    images: str | None

    def publish(self, rerun: Rerun | None = None) -> None:
        """Explain, log and write the report. Ctrl-C ends a re-run, and is raised afterwards."""
        try:
            content = self._explained(rerun)
        except KeyboardInterrupt:
            if rerun is not None:
                outputs.warn('Interrupted. This is the diagnosis so far.')
                rerun.stop()
                outputs.publish(self._explained(rerun), self.prefix, self.folder, self.images)
            raise
        outputs.publish(content, self.prefix, self.folder, self.images)

    def _explained(self, rerun: Rerun | None) -> ReportContent:
        with outputs.never_fatal('explain the errors'):
            content = explained(self.content, replace(self.case(), rerun=rerun), outputs.is_final())
            return _with_whole_options(content)
        return self.content


def _with_whole_options(content: ReportContent) -> ReportContent:
    """Repeat each key of a fix wherever the config repeats that setting."""
    setup = outputs.running_setup()
    conclusions = [
        replace(each, hypothesis=replace(each.hypothesis, cfg_options=options))
        for each in content.conclusions
        for options in [setup.with_twins(each.hypothesis.cfg_options)]
    ]
    return replace(content, conclusions=conclusions)
