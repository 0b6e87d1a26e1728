"""What can be wrong with annotations. Limits are set so that real COCO files pass in silence."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Iterator

import numpy as np

from ...structures import geometry
from ...structures.annotations import Annotations
from ...structures.findings import Finding, Level, format_count, option, quote_first
from ...structures.limits import MAX_INSTANCES_PER_IMAGE
from ...structures.protocol import WHOLEBODY_PARTS, Protocol
from ...structures.sources import Conventions, RawFields
from .box_layout import likely_layout

# Of an image's side. A label may lie a little outside it.
_LARGEST_FRACTION = 1.5
# In a category. Below this, AP is too high by more than a point or so: see docs/definitions.md.
_FEW_INSTANCES = 100
# Of an object's size. Two objects are hardly ever so close in every keypoint.
_SAME_PLACE = 0.04
# Fewer cost little AP, and are for `audit` to find.
_SHARE_REPEATED = 0.03


@dataclass
class AnnotationChecks:
    annotations: Annotations
    raw_fields: RawFields
    protocol: Protocol
    conventions: Conventions

    def findings(self) -> list[Finding]:
        return [
            *self.ids(),
            *self.labels(),
            *self.repeats(),
            *self.areas(),
            *self.boxes(),
            *self.images(),
            *self.categories(),
        ]

    def about(self, faulty: np.ndarray, level: Level, code: str, message: str) -> Iterator[Finding]:
        """A finding if any annotation is faulty, with their count and ids in place of `{}`."""
        if faulty.any():
            ids = self.annotations.ids[faulty].tolist()
            which = (
                f'{faulty.sum():,} of {format_count(len(faulty), "annotation")} (ids '
                f'{quote_first(ids)})'
            )
            yield Finding(level, code, message.replace('{}', which), ids)

    def share(self, faulty: np.ndarray) -> float:
        return float(faulty[~self.annotations.ignored].mean())

    def ids(self) -> Iterator[Finding]:
        uses = Counter(self.annotations.ids.tolist())
        yield from self.about(
            np.array([uses[each] > 1 for each in self.annotations.ids]),
            'error',
            'annotation-id-shared',
            'Annotation ids repeat: {} share theirs with a different annotation. COCO tools keep '
            'one for each id, so even perfect poses score a low AP. Give each its own id.',
        )

    def labels(self) -> Iterator[Finding]:
        annotations, visibility = self.annotations, self.annotations.visibility
        yield from self.about(
            self.raw_fields.bare & ~annotations.crowd,
            'warning',
            'keypoints-missing',
            '`keypoints` is missing from {}. They count as unlabelled, and poses on them are '
            'ignored. Label them, or remove them if they are not objects of this kind.',
        )
        yield from self.about(
            np.isnan(annotations.x + annotations.y).any(axis=1),
            'error',
            'label-not-finite',
            'A labelled keypoint is null or NaN in {}, so no pose can match it. '
            'Write 0, 0, 0 for a keypoint without a position.',
        )
        at_origin = annotations.labelled & (annotations.x == 0) & (annotations.y == 0)
        yield from self.about(
            at_origin.any(axis=1) & (at_origin.sum() > max(2, 0.01 * annotations.labelled.sum())),
            'warning',
            'labels-at-origin',
            'Keypoints are labelled at exactly 0, 0 in {}, and each counts as a miss. If they have '
            f'no position, {self.conventions.how_to_unlabel}.',
        )
        odd = (visibility < 0) | (visibility > 2)
        yield from self.about(
            odd.any(axis=1),
            'warning',
            'visibility-odd',
            f'Visibility v is outside 0..2 ({quote_first(visibility[odd].tolist())}) in {{}}. Any '
            'v above 0 counts as labelled. Check that keypoints are written x, y, v.',
        )

        # Some files count only v = 2, and whole-body files only the body.
        own = slice(len(WHOLEBODY_PARTS['body']) if self.protocol.is_wholebody else None)
        stated = self.raw_fields.labelled_count
        counts = [
            flag.sum(axis=1)
            for flag in (annotations.labelled, annotations.labelled[:, own], visibility == 2)
        ]
        wrong = np.all([stated != count for count in counts], axis=0)
        if self.protocol.is_crowdpose:
            # Its own files leave out head and neck, and its AP only asks whether the count is 0.
            wrong &= (stated == 0) | (stated > annotations.labelled_count)
        yield from self.about(
            np.isfinite(stated) & wrong,
            'warning',
            'num-keypoints-wrong',
            '`num_keypoints` is not the number of labelled keypoints in {}. Where it is 0, MMPose '
            "skips the instance and CrowdPose's AP ignores it; other values leave AP as it is. "
            'Recount it from v.',
        )

        if self.conventions.measures_pixels:
            return  # These tools have no `v`.
        shares = {f'v = {value}': np.mean(visibility == value) for value in (0, 1, 2)}
        shares['other values'] = np.mean(~np.isin(visibility, (0, 1, 2)))
        listed = ', '.join(f'{name}: {share:.1%}' for name, share in shares.items() if share)
        yield Finding('note', 'visibility', f'Visibility of all keypoints: {listed}.')

    def repeats(self) -> Iterator[Finding]:
        """Sorted by their place, two labellings of one object are nearly always neighbours."""
        annotations = self.annotations
        rows = np.flatnonzero(~annotations.ignored & (annotations.labelled_count > 2))
        bounds = annotations.bounds
        rows = rows[np.lexsort((bounds[:, rows].sum(axis=0), annotations.group[rows]))]
        first, second = rows[:-1], rows[1:]
        reach = _SAME_PLACE * (bounds[2:, first] - bounds[:2, first]).max(axis=0)
        is_alike = abs(bounds[:, first] - bounds[:, second]).max(axis=0) < reach
        is_alike &= annotations.group[first] == annotations.group[second]
        apart = abs(annotations.points[first[is_alike]] - annotations.points[second[is_alike]])
        is_twin = ~(apart > 2 * reach[is_alike, None]).any(axis=1)
        repeated = np.isin(np.arange(len(annotations)), second[is_alike][is_twin])
        if np.count_nonzero(repeated) > max(2, _SHARE_REPEATED * len(rows)):
            yield from self.about(
                repeated,
                'warning',
                'labels-twice',
                'An object is labelled a second time in {}. A model finds only one of the two, '
                'which lowers AP. Remove them: were two exports merged?',
            )

    def areas(self) -> Iterator[Finding]:
        annotations, counted = self.annotations, ~self.annotations.ignored
        empty = counted & (annotations.area <= 0)
        level: Level = 'error' if self.share(empty) > 0.5 else 'warning'
        effect = 'OKS divides by the area, so a pose that is one pixel off scores 0 there.'
        if self.conventions.measures_pixels:
            # These tools have no boxes, and their areas follow from the points.
            if annotations.labelled_count.max() == 1:
                message = (
                    'A lone keypoint has no size, so OKS assumes one of '
                    f'{np.sqrt(annotations.area[0]):.0f} px, and AP means little. Go by the error '
                    'in pixels.'
                )
                yield Finding('warning', 'size-assumed', message)
            return
        flat = counted & (annotations.box[:, 2:] <= 0).any(axis=1)
        flat &= empty | ~self.raw_fields.boxless
        fault = '`bbox` has no width or no height in {}. Training skips such a box.'
        if (flat & empty).any():
            fault += f' Its area is 0 too. {effect} It counts as undetected and lowers AP.'
        fix = 'Draw the box around the whole object and give its area, or remove the annotation.'
        yield from self.about(flat, level, 'box-flat', f'{fault} {fix}')
        if not self.protocol.use_area:
            return

        fix = f'Write the area of each object in square pixels, or {_use_boxes()}.'
        missing = counted & np.isnan(self.raw_fields.area)
        yield from self.about(
            missing, 'error', 'area-missing', f'`area` is missing from {{}}. OKS needs it. {fix}'
        )
        yield from self.about(
            empty & ~missing & ~flat, level, 'area-zero', f'`area` is 0 in {{}}. {effect} {fix}'
        )

        box_area = geometry.area_of_boxes(annotations.box)
        sized = counted & ~empty & ~missing & (box_area > 0)
        areas, box_areas = annotations.area[sized], box_area[sized]
        far = sized & ((annotations.area < 0.03 * box_area) | (annotations.area > 1.5 * box_area))
        effect = 'OKS scales with it, so AP is too low where it is too small, and the reverse.'
        if len(areas) > 1 and np.ptp(areas) == 0 and box_areas.max() > 1.5 * box_areas.min():
            fault = f'`area` is the same, {areas[0]:g}, in {{}}, whatever the size of the box.'
            yield from self.about(sized, 'warning', 'area-constant', f'{fault} {effect} {fix}')
        elif self.share(far) > 0.05:
            ratio = np.median(annotations.area[far] / box_area[far])
            fault = f'`area` is far from the box, typically {ratio:.2g} x w x h, in {{}}.'
            yield from self.about(far, 'warning', 'area-unlike-box', f'{fault} {effect} {fix}')

    def boxes(self) -> Iterator[Finding]:
        annotations, counted = self.annotations, ~self.annotations.ignored
        yield from self.about(
            self.raw_fields.boxless,
            'warning' if self.protocol.use_area else 'error',
            'box-missing',
            '`bbox` is missing or not four numbers in {}. The extent of the keypoints stands in, '
            'which gives smaller areas and ignore regions. Write x, y, w, h.',
        )

        # Labels that are all at 0, 0 have a warning of their own.
        if 0 < np.nan_to_num(annotations.bounds[:, counted]).max() <= _LARGEST_FRACTION:
            yield from self.about(
                counted,
                'error',
                'labels-normalised',
                'Keypoints look normalised to 0..1 in {}, so AP is meaningless. Multiply x by the '
                'image width and y by its height, in the predictions too.',
            )
            return

        effect = 'Crops and box areas are then wrong, which lowers or inflates AP.'
        outline, layout_wanted = self.raw_fields.outline, self.conventions.box_layout
        contents = np.where(np.isnan(outline), annotations.bounds, outline)
        layout = likely_layout(annotations.box[counted], contents[:, counted])
        if layout:
            fault = f'`bbox` looks like {layout} in {{}}.'
            if layout_wanted != Conventions.box_layout:  # The layout is that of the boxes as read.
                fault = 'The boxes do not lie around their keypoints in {}.'
            yield from self.about(
                counted, 'warning', 'box-layout', f'{fault} {effect} Write {layout_wanted}.'
            )
            return

        fix = f'Check that boxes are {layout_wanted}, and were moved whenever the keypoints were.'
        overlap = geometry.iou(geometry.bounds_of_boxes(annotations.box), outline)
        yield from self.about(
            counted
            & ~self.raw_fields.boxless
            & (geometry.area_of_bounds(outline) > 0)
            & (overlap < 0.5),
            'warning',
            'box-unlike-segment',
            f'`bbox` disagrees with the `segmentation` polygon in at least {{}}. {effect} {fix}',
        )

        # A label at 0, 0 has a warning of its own.
        counted = counted & ~(annotations.points == 0).any(axis=1)
        box_gap = _overhang(annotations.bounds, geometry.bounds_of_boxes(annotations.box))
        yield from self.about(
            counted & (box_gap > np.maximum(annotations.box[:, 2:].max(axis=1), 32)),
            'warning',
            'labels-outside-box',
            f'Labelled keypoints lie far outside their box in {{}}. {effect} {fix}',
        )
        size = annotations.catalogue.image_sizes[annotations.image]
        image_gap = _overhang(annotations.bounds, np.concatenate([0 * size.T, size.T]))
        yield from self.about(
            counted & (image_gap > 0.25 * size.max(axis=1)),
            'warning',
            'labels-outside-image',
            'Labelled keypoints lie far outside their image in {}. No model finds them, which '
            'lowers AP. Check for resized images, and for x and y or width and height exchanged.',
        )

    def images(self) -> Iterator[Finding]:
        annotations, catalogue = self.annotations, self.annotations.catalogue
        in_image = np.bincount(annotations.image)
        if in_image.max() > MAX_INSTANCES_PER_IMAGE:
            image_id = catalogue.image_ids[int(in_image.argmax())]
            yield Finding(
                'error',
                'too-many-annotations',
                f'Image {image_id!r} has {in_image.max():,} '
                f'annotations, and the limit is {MAX_INSTANCES_PER_IMAGE:,}. Split it into tiles.',
                [image_id],
            )

        groups, counts = np.unique(annotations.group[~annotations.ignored], return_counts=True)
        full = np.unique(groups[counts > self.protocol.max_dets] // len(catalogue.category_ids))
        if len(full):
            yield Finding(
                'warning',
                'max-dets-low',
                f'There are more annotations than the limit of {self.protocol.max_dets} '
                f'predictions in {format_count(len(full), "image")} (ids '
                f'{quote_first(catalogue.image_ids[i] for i in full)}), so even perfect poses lose '
                f'AP. Set {option("max_dets", counts.max())} or more.',
                [catalogue.image_ids[i] for i in full],
            )

        unrated = np.flatnonzero(np.isnan(catalogue.crowd_index))
        if self.protocol.is_crowdpose and len(unrated):
            yield Finding(
                'warning',
                'crowd-index-missing',
                f'`crowdIndex` is missing from {format_count(len(unrated), "image")} (ids '
                f'{quote_first(catalogue.image_ids[i] for i in unrated)}), which AP(E), AP(M) and '
                f'AP(H) leave out. Add it, or use {option("iou_type", "keypoints")}.',
                [catalogue.image_ids[i] for i in unrated],
            )

    def categories(self) -> Iterator[Finding]:
        sizes = np.unique(self.annotations.category[~self.annotations.ignored], return_counts=True)[
            1
        ]
        if len(sizes) > 1 and (typical := np.median(sizes)) < _FEW_INSTANCES:
            yield Finding(
                'note',
                'categories-small',
                f'The median category has {typical:.0f} instances. With so few, AP tends to be '
                'above what a larger set would give, which the interval does not cover.',
            )


def _overhang(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """How far `inner` sticks out of `outer`."""
    return np.maximum(outer[:2] - inner[:2], inner[2:] - outer[2:]).max(axis=0)


def _use_boxes() -> str:
    return f'set {option("use_area", False)} to take 0.53 x w x h of each box'
