"""The JSON of `thresholds`, read back."""

# msgspec evaluates these annotations, so they are written as Python 3.8 understands them.
from typing import Any, Dict, List, Mapping, Optional, Sequence

import msgspec

from ..structures.findings import InputError, quote_first
from ..structures.options import HUGE, Number, Positive
from ..structures.protocol import IouType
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
    in_model_order: Optional[List[Optional[Number]]] = None
    advised: Optional[str] = None
    single: Optional[_Cutoff] = None
    usual: Optional[_Cutoff] = None

    def by_keypoint(self, names: Sequence[str], count: int) -> List[float]:
        """Give the advised cut-offs of `count` keypoints: by their `names`, or else by place.

        A keypoint that never passes gets `HUGE`.
        """
        own_names = [each.name for each in self.keypoints]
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
