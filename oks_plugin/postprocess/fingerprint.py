"""Recognises the labels that settings were tuned on, without storing them."""

from __future__ import annotations

from hashlib import blake2b

import numpy as np

from ..model.annotations import Annotations

_STORED = 256


def label_digests(annotations: Annotations) -> list[str]:
    """One for each annotation that counts, from its keypoints in whole pixels."""
    points = np.nan_to_num(np.dstack([annotations.x, annotations.y])[~annotations.ignored])
    pixels = points.clip(-1e9, 1e9).round().astype('<i4')
    return [blake2b(each.tobytes(), digest_size=6).hexdigest() for each in pixels]


def fingerprint(annotations: Annotations) -> list[str]:
    """The digests of a fair sample. They depend on no id, name or order."""
    return sorted(set(label_digests(annotations)))[:_STORED]
