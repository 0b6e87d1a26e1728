"""`photo-turned`, `photo-size` and `photo-blank`: the model saw another picture than was labelled.

A photo's property is a fault only if the photos that have it do score badly.
"""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from ...formats.photos import UPRIGHT
from ...structures.findings import Finding, quote_first
from ...structures.instances import Catalogue
from ..hypothesis import ANY_TOOL, Detector, FailingPart, Hypothesis
from ..photos import Photos

PHOTO_TURNED, PHOTO_SIZE, PHOTO_BLANK = (
    Detector(f'photo-{name}', picture='quality') for name in ('turned', 'size', 'blank')
)
# Such photos must lose this much of the others' OKS or PCK, or of a perfect one if all are so.
_SHARE_LOST = 0.4
_FEWEST_PHOTOS, _SMALLEST_SHARE = 3, 0.02
# Sizes may be off by rounding, and JPEG leaves noise in a flat or grey photo.
_SAME_SIZE, _NOISE = 0.02, 3
# 12-bit and 14-bit data in a 16-bit file are read as bytes below this.
_DARK = 64
_NEARLY_ALL = 0.9


def faults(photos: Photos, catalogue: Catalogue, quality: np.ndarray) -> Iterator[Hypothesis]:
    """`quality` is each image's mean OKS or PCK."""
    headers, sizes = photos.headers, catalogue.image_sizes

    def score_badly(images: Sequence[int]) -> bool:
        if len(images) < min(max(_FEWEST_PHOTOS, _SMALLEST_SHARE * len(headers)), len(headers)):
            return False
        rest = quality[np.setdiff1d(list(headers), images)]
        usual = rest.mean() if len(rest) >= _FEWEST_PHOTOS else 1
        return bool(quality[list(images)].mean() < (1 - _SHARE_LOST) * usual)

    def fault(
        detector: Detector, images: Sequence[int], by: str, seen: str, fix: str, **evidence: Any
    ) -> Hypothesis:
        ids = [catalogue.image_ids[i] for i in images]
        evidence.update(count=len(images), photos=len(headers), quality=quality[images].mean())
        return Hypothesis(
            'fault',
            f'{{count:,}} of {{photos:,}} photos {seen} Their poses score {{quality:.2f}} of 1.',
            {ANY_TOOL: fix},
            evidence,
            part=FailingPart(by, str(evidence['value']), ids) if len(ids) < len(headers) else None,
            image_ids=ids,
            detector=detector,
        )

    tagged = [i for i, each in headers.items() if each.orientation != UPRIGHT]
    misfits = _of_another_size(photos, sizes)
    # If all photos have the tag, only their size can show that the labels do not obey it.
    turned = tagged if len(tagged) < len(headers) else [i for i in tagged if i in set(misfits)]
    if turned and score_badly(turned):
        seen = 'have an EXIF orientation ({value}), so that most tools turn them as they read them.'
        fix = 'Remove the tag if the labels were made without it. Otherwise read them upright.'
        value = headers[turned[0]].orientation
        yield fault(PHOTO_TURNED, turned, 'EXIF orientation', seen, fix, value=value)
    elif misfits and score_badly(misfits) and _are_resized(photos, sizes, misfits):
        (width, height), stated = headers[misfits[0]].upright, sizes[misfits[0]]
        seen = (
            "are not of the labels' `width` and `height`: '{name:name}' is {value}, not {stated}."
        )
        yield fault(
            PHOTO_SIZE,
            misfits,
            'photo size',
            seen,
            'Use the photos that were labelled, or bring the labels to the size of these.',
            name=catalogue.file_names[misfits[0]],
            value=f'{width} x {height}',
            stated='{:.0f} x {:.0f}'.format(*stated),
            scale=width / stated[0],
        )
    else:
        blank = [i for i, each in photos.pixels.items() if np.ptp(each, (0, 1)).max() <= _NOISE]
        blank = list(headers) if blank and len(blank) == len(photos.pixels) else blank
        if blank and score_badly(blank):
            seen, fix = 'or more are blank.', 'Export or copy them again.'
            yield fault(PHOTO_BLANK, blank, 'pixels', seen, fix, value='blank')


def _of_another_size(photos: Photos, sizes: np.ndarray) -> list[int]:
    return [
        image
        for image, header in photos.headers.items()
        if np.any(abs(header.upright / sizes[image] - 1) > _SAME_SIZE)
    ]


def _are_resized(photos: Photos, sizes: np.ndarray, images: Sequence[int]) -> bool:
    """Tell whether one rule gives all their sizes. If not, they may be other photos altogether."""
    own, stated = np.array([photos.headers[i].upright for i in images], float), sizes[images]
    keeps_shape = [
        abs(np.diff(np.log(own / each))) < _SAME_SIZE for each in (stated, stated[:, ::-1])
    ]
    is_one_size = any(len(np.unique(each, axis=0)) == 1 for each in (own, stated))
    return is_one_size or any(each.mean() > _NEARLY_ALL for each in keeps_shape)


def remarks(photos: Photos, catalogue: Catalogue) -> Iterator[Finding]:
    """Say what is odd about the photos, though it may do no harm."""
    if misfits := _of_another_size(photos, catalogue.image_sizes):
        ids = [catalogue.image_ids[i] for i in misfits]
        message = (
            f'Photos of another size than the labels state: {len(ids):,} (ids '
            f'{quote_first(ids, 3)}).'
        )
        yield Finding('note', 'photos-other-size', message, ids)
    pixels = [each for each in photos.pixels.values() if np.ptp(each) > 0]
    if not pixels:
        return
    if (brightest := max(each.max() for each in pixels)) < _DARK:
        message = f'No pixel is read as more than {brightest} of 255, in {len(pixels)} photos.'
        yield Finding('note', 'photos-dark', message)
    elif all(np.ptp(each, axis=2).max() <= _NOISE for each in pixels):
        yield Finding('note', 'photos-grey', f'All {len(pixels)} photos that were read are grey.')
