"""What MMPose's hook and Ultralytics' callbacks share: their arguments, and their page."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, Union

from msgspec import Meta
from typing_extensions import Annotated

from ..formats.input_options import InputOptions
from ..report import Report
from ..structures.findings import InputError
from ..structures.options import Groups, Name, Names, Options, PathName, Seconds
from ..structures.units import AUTO

# True is the default, as None is.
ReportFolder = Union[PathName, Annotated[bool, Meta(description='False for none')], None]


@dataclass(frozen=True)
class HookOptions(Options):
    report_dir: ReportFolder = None
    slice_by: Optional[Names] = None
    groups: Optional[Groups] = None
    resample_by: Name = AUTO
    images: Optional[PathName] = None
    rerun: Seconds = 60

    @property
    def input_options(self) -> InputOptions:
        return InputOptions.from_arguments(vars(self))


def write_page(report: Report, path: Path, images: str | None, warn: Callable[[str], Any]) -> None:
    """A wrong folder of photos must not cost a run its page."""
    try:
        report.write_html(path, images)
    except InputError as error:
        if images is None:
            raise
        warn(f'The photos are only linked, as `images` is wrong: {error}')
        report.write_html(path)
