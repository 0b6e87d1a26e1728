"""An evaluation on its way to the log. The hook may add what it learns from the model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

from ..explain.case import Case
from ..explain.rerun import Rerun
from ..results.report_content import ReportContent
from ..workflows.explain import explained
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
        content = self.content
        with outputs.never_fatal('explain the errors'):
            content = explained(content, replace(self.case(), rerun=rerun), outputs.is_final())
        outputs.publish(content, self.prefix, self.folder, self.images)
