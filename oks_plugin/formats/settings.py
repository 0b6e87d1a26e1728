"""The JSON of `tune`, read back as settings."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from typing import Any, Dict, List, Literal, NamedTuple, Optional, Protocol

import msgspec

from ..structures.findings import InputError
from ..structures.protocol import IouType
from .files import FORMAT_VERSION, decode, source_name


class TuningDocument(Protocol):
    """The result of `tune`, or of `thresholds`."""

    def to_dict(self) -> Dict[str, Any]: ...


class Config(msgspec.Struct):
    nms: Dict[str, Any]
    score_mode: Optional[str] = None
    keypoint_score_thr: float = 0.2


class StoredSettings(msgspec.Struct):
    """The first release stored `config` alone."""

    config: Config
    sigmas: Optional[List[float]] = None
    needs: List[Literal['bbox', 'bbox_score']] = []
    iou_type: IouType = 'keypoints'
    tuned_on: Optional[List[str]] = None
    held_out_ap: Optional[float] = None
    all_images_ap: Optional[float] = None
    format_version: int = FORMAT_VERSION


class SettingsFile(NamedTuple):
    """The JSON of `tune` or of `thresholds`, before it is known which. A pipe is read only once."""

    name: str
    content: Dict[str, msgspec.Raw]

    @classmethod
    def read(cls, source: Any, command: str = 'tune') -> 'SettingsFile':
        """From a path, parsed JSON or a result. `command` is the one that should have made it."""
        if isinstance(source, SettingsFile):
            return source
        name = source_name(source, 'the settings')
        source = source.to_dict() if hasattr(source, 'to_dict') else source
        return cls(name, decode(source, Dict[str, msgspec.Raw], name, f"`oks-plugin {command}`'s"))


def decode_settings(source: Any, shape: Any, command: str) -> Any:
    file = SettingsFile.read(source, command)
    return decode(file.content, shape, file.name, f"`oks-plugin {command}`'s")


def read_settings(source: Any) -> StoredSettings:
    file = SettingsFile.read(source)
    stored = decode_settings(file, StoredSettings, 'tune')
    if stored.format_version > FORMAT_VERSION:
        raise InputError(
            f'{file.name} is from a later release of oks_plugin. Upgrade, or tune again.'
        )
    return stored
