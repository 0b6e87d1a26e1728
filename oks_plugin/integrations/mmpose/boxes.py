"""What is wrong with a `bbox_file`: its layout, its place, or a threshold that drops objects."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np
from mmengine.fileio import load

from ...explain.detectors.outside_crop import LAYOUT_SEEN
from ...explain.rerun import Changes, Variant
from ...inputs.checks.box_layout import are_boxed, better_layout
from ...metrics.significance import is_share_above
from ...structures.annotations import Annotations
from ...structures.geometry import bounds_of_boxes
from ...structures.instances import positions
from ...structures.units import Units
from .config import LoopConfig
from .contradictions import mismatch

# Among the changes of a re-run, the layout to read the boxes in. No config has such a key.
BOX_LAYOUT = 'box_layout'
# Of the objects. The usual threshold of 0.3 drops a few hard ones, and saves much time.
_MANY_DROPPED = 0.1
_MOSTLY_BESIDE = 0.5


class BoxFile:
    """The detector's boxes on the labelled images."""

    def __init__(self, paths: Sequence[str], labels: Annotations) -> None:
        # MMPose takes those of category 1 alone, and gives that category to their poses.
        records = [each for path in paths for each in load(path) if each['category_id'] == 1]
        image = positions((each['image_id'] for each in records), labels.catalogue.image_ids)
        known = image >= 0
        self._boxes = np.array([each['bbox'][:4] for each in records], float).reshape(-1, 4)[known]
        self._scores = np.array([each['score'] for each in records], float)[known]
        labels = labels.without(labels.ignored)
        self._labels = replace(labels, category=0 * labels.category)
        self._group = image[known] * len(labels.catalogue.category_ids)

    def faults(self, config: LoopConfig, changes: Changes) -> Iterator[Variant]:
        if BOX_LAYOUT in changes:
            return
        bounds, filter_cfg = bounds_of_boxes(self._boxes), config.dataset['filter_cfg']
        boxed = are_boxed(self._labels, self._group, bounds)
        has_boxes = np.isin(self._labels.group, self._group)
        if found := better_layout(self._labels, self._group, self._boxes):
            fix, changes = 'Write those of `bbox_file` as x, y, w, h.', {BOX_LAYOUT: found.layout}
            variant = mismatch('box layout', LAYOUT_SEEN, changes, True, fix=fix, **found._asdict())
            yield replace(variant, cfg_options={})
        elif is_share_above(
            has_boxes & ~boxed,
            has_boxes,
            self._labels.image,
            Units.choose(self._labels),
            _MOSTLY_BESIDE,
        ):
            seen = 'The boxes in `bbox_file` fit only {share:.0%} of the objects in their images.'
            fix = (
                'Detect on these very images, at their own size. To test without, `bbox_file=None`.'
            )
            variant = mismatch('boxes', seen, {}, fix=fix, share=boxed[has_boxes].mean())
            # Any other setting that wins would only make up for them.
            yield replace(variant, is_last=True)
        elif threshold := filter_cfg.get('bbox_score_thr'):
            passes = self._scores >= threshold
            kept = are_boxed(self._labels, self._group[passes], bounds[:, passes])
            if (dropped := np.mean(boxed & ~kept)) >= _MANY_DROPPED:
                seen = '`bbox_score_thr` is {own}, which leaves {share:.0%} of the objects no box.'
                options = filter_cfg.set(bbox_score_thr=0)
                variant = mismatch('box threshold', seen, options, own=threshold, share=dropped)
                yield replace(variant, changes=None)  # The dataset no longer has those boxes.
