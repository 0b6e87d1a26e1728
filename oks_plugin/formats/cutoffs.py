"""The JSON of `thresholds`, read back."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from typing import Any, Dict, List, Mapping, Optional, Sequence

import msgspec

from ..model.findings import InputError, quote_first
from ..model.options import HUGE, Number, Positive
from ..model.protocol import IouType
from .files import is_path
from .settings import SettingsFile, decode_settings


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

    def by_keypoint(self, names: Sequence[str], count: int) -> List[float]:
        """For `count` keypoints: by their `names`, or without any by place. No score is `HUGE`."""
        own = {
            each.name: HUGE if each.threshold is None else each.threshold for each in self.keypoints
        }
        names = names if set(names) & set(own) else ()
        if (not names and count != len(own)) or not set(names) <= set(own):
            given = quote_first(names) if names else f'{count} others'
            raise InputError(
                f'The cut-offs are of {len(own)} keypoints ({quote_first(own)}), and not of these: '
                f'{given}. Run `oks-plugin thresholds` on this skeleton.'
            )
        return [own[name] for name in names or own]


def is_stored(cutoff: Any) -> bool:
    """Whether the value of the option `cutoff` stands for such a file, and not for numbers."""
    is_parsed = isinstance(cutoff, Mapping) and 'keypoints' in cutoff
    return is_path(cutoff) or is_parsed or hasattr(cutoff, 'to_dict')


def holds_cutoffs(file: SettingsFile) -> bool:
    return 'instance' in file.content


def read_cutoffs(source: Any) -> StoredCutoffs:
    return decode_settings(source, StoredCutoffs, 'thresholds')
