"""The arguments that MMPose's hook and Ultralytics' callbacks share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional, Union

from msgspec import Meta
from typing_extensions import Annotated

from ..formats.input_options import InputOptions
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
