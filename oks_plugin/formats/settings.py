"""The JSON of `tune`, read back as settings."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from typing import Any, Dict, List, Literal, Mapping, NamedTuple, Optional, Protocol, Sequence

import msgspec

from ..structures.findings import InputError, quote_first
from ..structures.options import HUGE, Number, Positive
from ..structures.protocol import IouType
from ..structures.skeleton import told_apart
from .files import FORMAT_VERSION, decode, is_path, source_name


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
        """The source is a path, parsed JSON or a result, which `command` should have made."""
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


class _Cutoff(msgspec.Struct):
    threshold: Optional[Number]
    name: str = ''


class _Inputs(msgspec.Struct):
    score_mode: Optional[str] = None
    nms: Optional[Dict[str, Any]] = None


class StoredCutoffs(msgspec.Struct):
    """`inputs` tells how the poses were scored and suppressed before the cut-offs were chosen."""

    keypoints: List[_Cutoff]
    instance: _Cutoff
    inputs: _Inputs = msgspec.field(default_factory=_Inputs)
    sigmas: Optional[List[Positive]] = None
    iou_type: IouType = 'keypoints'
    in_model_order: Optional[List[Optional[Number]]] = None
    advised: Optional[str] = None
    single: Optional[_Cutoff] = None
    usual: Optional[_Cutoff] = None

    def by_keypoint(self, names: Sequence[str], count: int) -> List[float]:
        """Give the advised cut-offs of `count` keypoints: by their `names`, or else by place.

        A keypoint that never passes gets `HUGE`.
        """
        own_names = list(told_apart([each.name for each in self.keypoints]))
        cutoffs = [each.threshold for each in self.keypoints]
        # Release 0.2.0 stored each keypoint's own cut-off, whatever it advised.
        if shared := dict(single=self.single, usual=self.usual).get(self.advised or ''):
            cutoffs = [shared.threshold] * len(cutoffs)
        if names and set(names) <= set(own_names):
            places = range(count) if list(names) == own_names else map(own_names.index, names)
            cutoffs = [cutoffs[place] for place in places]
        elif self.in_model_order and count == len(self.in_model_order):
            cutoffs = self.in_model_order
        elif count != len(cutoffs) or set(names) & set(own_names):
            given = quote_first(names) if names else f'{count} others'
            raise InputError(
                f'The cut-offs are of {len(cutoffs)} keypoints ({quote_first(own_names)}), and not '
                f'of these: {given}. Run `oks-plugin thresholds` on this skeleton.'
            )
        return [HUGE if each is None else each for each in cutoffs]


def is_stored(cutoff: Any) -> bool:
    """Whether the value of the option `cutoff` stands for such a file, and not for numbers."""
    is_parsed = isinstance(cutoff, Mapping) and 'keypoints' in cutoff
    return is_path(cutoff) or is_parsed or hasattr(cutoff, 'to_dict')


def holds_cutoffs(file: SettingsFile) -> bool:
    return 'instance' in file.content


def read_cutoffs(source: Any) -> StoredCutoffs:
    return decode_settings(source, StoredCutoffs, 'thresholds')
