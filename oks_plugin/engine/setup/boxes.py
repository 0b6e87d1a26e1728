"""What is wrong with a `bbox_file`: its layout, or a threshold that drops labelled objects."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np
from mmengine.fileio import load

from ...checks.box_layout import are_boxed, better_layout
from ...explain.detectors.outside_crop import LAYOUT_SEEN
from ...explain.rerun import Changes, Setting
from ...model.annotations import Annotations
from ...model.geometry import bounds_of_boxes
from ...model.instances import positions
from .config import Setup
from .reading import mismatch

# Among the changes of a re-run, the layout to read the boxes in. No config has such a key.
BOX_LAYOUT = 'box_layout'
# Of the objects. The usual threshold of 0.3 drops a few hard ones, and saves much time.
_MANY_DROPPED = 0.1


class BoxFile:
    """The detector's boxes on the labelled images."""

    def __init__(self, path: str, labels: Annotations) -> None:
        # MMPose takes those of category 1 alone, and gives that category to their poses.
        records = [each for each in load(path) if each['category_id'] == 1]
        image = positions((each['image_id'] for each in records), labels.catalogue.image_ids)
        known = image >= 0
        self._boxes = np.array([each['bbox'][:4] for each in records], float).reshape(-1, 4)[known]
        self._scores = np.array([each['score'] for each in records], float)[known]
        labels = labels.without(labels.ignored)
        self._labels = replace(labels, category=0 * labels.category)
        self._group = image[known] * len(labels.catalogue.category_ids)

    def faults(self, setup: Setup, changes: Changes) -> Iterator[Setting]:
        if BOX_LAYOUT in changes:
            return
        if found := better_layout(self._labels, self._group, self._boxes):
            fix, changes = 'Write those of `bbox_file` as x, y, w, h.', {BOX_LAYOUT: found.layout}
            setting = mismatch('box layout', LAYOUT_SEEN, changes, True, fix=fix, **found._asdict())
            yield replace(setting, cfg_options={})
        elif threshold := setup.dataset['filter_cfg'].get('bbox_score_thr'):
            bounds, passes = bounds_of_boxes(self._boxes), self._scores >= threshold
            boxed = are_boxed(self._labels, self._group, bounds)
            dropped = np.mean(
                boxed & ~are_boxed(self._labels, self._group[passes], bounds[:, passes])
            )
            if dropped >= _MANY_DROPPED:
                seen = '`bbox_score_thr` is {own}, which leaves {share:.0%} of the objects no box.'
                options = setup.dataset['filter_cfg'].set(bbox_score_thr=0)
                setting = mismatch('box threshold', seen, options, own=threshold, share=dropped)
                yield replace(setting, changes=None)  # The dataset no longer has those boxes.
