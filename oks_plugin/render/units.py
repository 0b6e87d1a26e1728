"""What was resampled, in words."""

from __future__ import annotations

from ..model.findings import count_of
from ..model.units import VIDEO_FIELDS, Units
from .layout import shorten


def name_units(units: Units) -> str:
    """Such as '4 videos'."""
    if units.are_blocks:
        return f'{count_of(len(units), "block")} of consecutive frames'
    if units.by == 'image' or units.by in VIDEO_FIELDS:
        return count_of(len(units), 'image' if units.by == 'image' else 'video')
    return f'{count_of(len(units), "value")} of {shorten(units.by)}'


def interval_scope(units: Units) -> str:
    """What follows an interval: nothing for single images, which is what readers assume."""
    if units.are_blocks:
        return f', for this {"video" if units.by in VIDEO_FIELDS else shorten(units.by)} alone'
    return '' if units.by == 'image' else f', over {name_units(units)}'
