"""Recognises boxes that are not written as COCO's x, y, w, h."""

from __future__ import annotations

import numpy as np

from ..model.geometry import bounds_of_boxes


def likely_layout(boxes: np.ndarray, contents: np.ndarray) -> str | None:
    """The other layout that puts boxes around the bounds of their `contents`, if one does."""
    usable = np.isfinite(boxes).all(axis=1) & (contents[2:] > contents[:2]).all(axis=0)
    if not usable.any():
        return None
    boxes, contents = boxes[usable], contents[:, usable]
    as_written = bounds_of_boxes(boxes)
    readings = {
        'x1, y1, x2, y2': boxes.T,
        'centre x, centre y, w, h': as_written - np.tile(boxes[:, 2:].T / 2, (2, 1)),
    }
    misfit = _misfit(as_written, contents)
    misfits = {layout: _misfit(bounds, contents) for layout, bounds in readings.items()}
    best = min(misfits, key=misfits.__getitem__)
    return best if misfit > 0.25 and misfits[best] < misfit / 2 else None


def _misfit(bounds: np.ndarray, contents: np.ndarray) -> float:
    """The typical distance between the two centres, in sizes of the contents."""
    offset = np.hypot(*(bounds[:2] + bounds[2:] - contents[:2] - contents[2:])) / 2
    size = (contents[2:] - contents[:2]).max(axis=0)
    return float(np.median(np.where((bounds[2:] > bounds[:2]).all(axis=0), offset / size, np.inf)))
