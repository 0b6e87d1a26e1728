"""Cases as the compact data that `scripts/data.js` unpacks."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import numpy as np

from ...diagnosis.classes import GOOD
from ...diagnosis.slices import all_parts
from ...formats.files import FilePath, to_json
from ...inputs.photo_folder import folder_with_photos
from ...structures.anatomy import RIGHT, infer_limbs, infer_sides
from ...structures.annotations import Annotations
from ...structures.file_names import without_home
from ...structures.geometry import bounds_of_points
from ...structures.predictions import Predictions
from ...structures.skeleton import Skeleton
from ..plots import COLOURS
from .photos import Photos, photo_data

_PAGE_BYTES, _PHOTO_BYTES = 13_500_000, 5_000_000
# Beyond this many, keypoints of poses that are not judged get one byte an axis and not two.
_FINE_POINTS = 200_000
_FARTHEST = 30_000
_WORST_OF_EACH = 48


@dataclass(frozen=True, eq=False)
class Cases:
    """Arrays have one entry for each case, with -1 or NaN for none.

    Attributes:
        annotation: Its row in `annotations`.
        pose: Its row in `poses`, and `other` that of a second one to draw.
        kind: An index into `kinds`, each with its `label`, what to call the `annotation`, the
            `pose` and the `other` one, and whether it `isExtra` on an annotation that has a case.
        weight: The heaviest is shown first.
        value: The figure called `value_name`, and `before` the other pose's.
        marks: For the first cases, each keypoint's index into `mark_names`, or past their end.
            All but `GOOD` are faults.
        severity: Likewise, how bad each keypoint is, from 0 to 1.
        filters: Each has a `key` and a `label`, and selects by `kinds`, by a `mark`, or by
            listing its cases in `order`.
        orders_by_severity: Whether a selection of keypoints goes by that, and not by `weight`.
        notes: What else to say of some cases.
        ranked: How many of `poses`, from the first, are ranked against each other.
        own_score: A score to show in the title, where that is what matters about a case.
        boxes: The x, y, w, h of some cases that have no annotation.
        guesses_limbs: Whether a skeleton without limbs gets those that its labels suggest.
    """

    annotations: Annotations
    skeleton: Skeleton
    poses: Predictions
    annotation: np.ndarray
    pose: np.ndarray
    other: np.ndarray
    kind: np.ndarray
    weight: np.ndarray
    value: np.ndarray
    value_name: str
    kinds: Sequence[dict[str, Any]]
    filters: Sequence[dict[str, Any]]
    marks: np.ndarray
    severity: np.ndarray
    mark_names: Sequence[str] = ()
    value_digits: int = 2
    orders_by_severity: bool = True
    before: np.ndarray = field(default_factory=lambda: np.empty(0))
    notes: Mapping[int, str] = field(default_factory=dict)
    ranked: int = 0
    own_score: np.ndarray = field(default_factory=lambda: np.empty(0))
    boxes: Mapping[int, Sequence[float]] = field(default_factory=dict)
    guesses_limbs: bool = True
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def image(self) -> np.ndarray:
        of_poses = np.append(self.poses.image, 0)[self.pose]
        return np.where(
            self.annotation >= 0, np.append(self.annotations.image, 0)[self.annotation], of_poses
        )


def pack(cases: Cases, photos: Photos, page: FilePath) -> dict[str, Any]:
    annotations, skeleton, catalogue = (
        cases.annotations,
        cases.skeleton,
        cases.annotations.catalogue,
    )
    if photos.folder and photos.embed:
        folder_with_photos(photos.folder, None, catalogue.file_names)
    drawn = dict.fromkeys(np.r_[cases.pose, cases.other].tolist())
    used = np.array([row for row in drawn if row >= 0], np.intp)
    place = np.full(len(cases.poses) + 1, -1)
    place[used] = np.arange(len(used))
    poses = cases.poses.take(used)
    fine = max(len(cases.marks), _FINE_POINTS // len(skeleton))
    points = np.where(poses.placeholders | (poses.points == 0), np.nan, poses.points)

    data = dict(
        skeleton=dict(
            names=skeleton.names,
            limbs=infer_limbs(skeleton, annotations) if cases.guesses_limbs else skeleton.limbs,
            sides=infer_sides(skeleton).tolist(),
            right=RIGHT,
            groups={name: members.tolist() for name, members in cases.groups.items()},
        ),
        images=dict(
            ids=without_home(list(map(str, catalogue.image_ids))),
            names=without_home(catalogue.file_names),
            sizes=_array(np.nan_to_num(catalogue.image_sizes).clip(0, _FARTHEST), 'Int16'),
        ),
        annotations=dict(
            ids=without_home(list(map(str, annotations.ids))),
            image=_indices(annotations.image),
            box=_array(annotations.box.clip(-_FARTHEST, _FARTHEST).round(), 'Int16'),
            visible=_array(np.packbits(annotations.visible), 'Uint8'),
            occluded=_array(np.packbits(annotations.occluded), 'Uint8'),
            points=[_points(annotations.points, 'Uint16')],
        ),
        poses=dict(
            index=_indices(poses.position),
            score=_array(poses.score, 'Float32'),
            isRanked=_array(np.packbits(used < cases.ranked), 'Uint8'),
            points=[_points(points[:fine], 'Uint16'), _points(points[fine:], 'Uint8')],
        ),
        cases=dict(
            annotation=_indices(cases.annotation),
            pose=_indices(place[cases.pose]),
            other=_indices(place[cases.other]),
            image=_indices(cases.image),
            kind=_array(cases.kind, 'Uint16' if len(cases.kinds) > 255 else 'Uint8'),
            marks=_array(cases.marks, 'Uint8'),
            severity=_array(np.ceil(255 * cases.severity), 'Uint8'),
            weight=_array(cases.weight, 'Float32'),
            value=_array(_up_to_last_number(cases.value), 'Float32'),
            before=_array(cases.before, 'Float32'),
            ownScore=_array(cases.own_score, 'Float32'),
            boxes={str(case): box for case, box in cases.boxes.items()},
            notes={str(case): note for case, note in cases.notes.items()},
        ),
        slices=_slices(cases),
        kinds=cases.kinds,
        filters=[
            {**each, 'order': _indices(each['order'])} if 'order' in each else each
            for each in cases.filters
        ],
        worth=_array(_worth(cases), 'Float32'),
        marks=[
            dict(name=name, colour=COLOURS.get(name, COLOURS['miss'])) for name in cases.mark_names
        ],
        goodMark=GOOD,
        ordersBySeverity=cases.orders_by_severity,
        valueName=cases.value_name,
        valueDigits=cases.value_digits,
    )
    budget = min(_PHOTO_BYTES, _PAGE_BYTES - len(to_json(data)))
    images = cases.image[_worst_first(cases)].tolist()
    budget = max(budget, _PHOTO_BYTES // 5)
    return dict(data, photos=photo_data(photos, catalogue.file_names, images, budget, page))


def _array(values: Any, kind: str) -> dict[str, str]:
    """The values are encoded for the JavaScript array of that name."""
    with np.errstate(over='ignore'):
        content = np.asarray(values).astype(np.dtype(kind.lower()).newbyteorder('<')).tobytes()
    return dict(type=f'{kind}Array', base64=b64encode(content).decode())


def _indices(values: np.ndarray) -> dict[str, str]:
    return _array(values, 'Int16' if values.max(initial=0) < 1 << 15 else 'Int32')


def _up_to_last_number(values: np.ndarray) -> np.ndarray:
    return values[: np.flatnonzero(~np.isnan(values)).max(initial=-1) + 1]


def _points(points: np.ndarray, kind: str) -> dict[str, Any]:
    """A point is stored as a share of its pose's bounds. The largest number means no position."""
    absent = np.iinfo(kind.lower()).max
    xy = np.stack([points.real, points.imag], axis=2).astype(float).clip(-_FARTHEST, _FARTHEST)
    xy[np.isnan(points)] = np.nan
    bounds = np.nan_to_num(bounds_of_points(xy[..., 0], xy[..., 1])).T
    low = np.floor(bounds[:, None, :2])
    high = np.floor(bounds[:, None, 2:]) + 1
    steps = np.nan_to_num(np.rint((xy - low) / (high - low) * (absent - 1)), nan=absent)
    return dict(
        bounds=_array(np.dstack([low, high]), 'Int16'), steps=_array(steps, kind), absent=absent
    )


def _worth(cases: Cases) -> np.ndarray:
    """(annotations,), what each counts for. Categories weigh the same, whatever their size."""
    annotations = cases.annotations
    sizes = np.bincount(annotations.category, ~annotations.ignored)
    return 1 / sizes.clip(1)[annotations.category] if np.count_nonzero(sizes) > 1 else np.empty(0)


def _slices(cases: Cases) -> dict[str, Any]:
    """Each kind of slice has its names, and the slice that each annotation is in."""
    names: dict[str, list[str]] = {}
    codes: dict[str, np.ndarray] = {}
    for part in all_parts(cases.annotations) if len(cases.annotations) else ():
        own = names.setdefault(part.kind, [])
        codes.setdefault(part.kind, np.full(len(cases.annotations), -1))[part.members] = len(own)
        own.append(part.name)
    return {kind: dict(names=names[kind], codes=_array(codes[kind], 'Int16')) for kind in names}


def _worst_first(cases: Cases) -> np.ndarray:
    """The worst cases of each filter take turns to lead, as the browser would order them."""
    leaders = [np.argsort(-cases.weight, kind='stable')]
    for each in cases.filters:
        if 'order' in each:
            leaders.append(each['order'][:_WORST_OF_EACH])
            continue
        if 'mark' in each:
            labelled = (cases.marks < len(cases.mark_names)).sum(axis=1).clip(1)
            weight = (cases.severity * (cases.marks == each['mark'])).sum(axis=1) / labelled
        else:
            weight = np.where(np.isin(cases.kind, each['kinds']), cases.weight, -np.inf)
        leaders.append(np.argsort(-weight, kind='stable')[:_WORST_OF_EACH])
    rank = np.concatenate([np.arange(len(each)) for each in leaders])
    return np.concatenate(leaders)[np.argsort(rank, kind='stable')]
