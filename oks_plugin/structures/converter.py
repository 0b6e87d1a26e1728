"""`pred_converter` and `gt_converter`: carry keypoints over to another skeleton."""

from __future__ import annotations

from typing import List, Tuple, TypedDict

import numpy as np
from msgspec import Meta
from typing_extensions import Annotated

from .annotations import Annotations
from .findings import InputError
from .limits import MAX_KEYPOINTS
from .options import Index
from .predictions import Predictions
from .skeleton import Skeleton

_Pairs = TypedDict(  # noqa: UP013
    '_Pairs',
    {
        'num_keypoints': Annotated[int, Meta(ge=1, le=MAX_KEYPOINTS)],
        'mapping': List[Tuple[Index, Index]],
    },
)
Conversion = Annotated[
    _Pairs, Meta(description='dict(num_keypoints=K, mapping=[(source, target), ...])')
]


class Converter:
    """Copies each source keypoint to its target, and leaves other targets at 0, 0, 0.

    Args:
        name: The metric's argument, for messages.
        config: `num_keypoints` of the target, and a `mapping` of (source, target) indices.
    """

    def __init__(self, name: str, config: Conversion) -> None:
        self.name, self.count = name, config['num_keypoints']
        self.sources, self.targets = np.array(config['mapping'], np.intp).reshape(-1, 2).T
        self._require_within(self.targets, self.count, 'target')

    @classmethod
    def of(cls, name: str, config: Conversion | None) -> Converter | None:
        return None if config is None else cls(name, config)

    def annotations(self, annotations: Annotations) -> Annotations:
        return annotations.with_keypoints(
            *map(self._convert, (annotations.x, annotations.y, annotations.visibility))
        )

    def predictions(self, poses: Predictions) -> Predictions:
        return poses.with_keypoints(*map(self._convert, (poses.x, poses.y, poses.confidence)))

    def skeleton(self, source: Skeleton) -> Skeleton:
        self._require_within(self.sources, len(source), 'source')
        target_of = dict(zip(self.sources.tolist(), self.targets.tolist()))
        names = [f'unmapped_{i}' for i in range(self.count)]
        mirror = np.arange(self.count)
        for i, target in target_of.items():
            names[target] = source.names[i]
            mirror[target] = target_of.get(source.mirror[i], target)
        # MMPose gives unmapped keypoints a sigma of 1. They are never labelled, but NMS sees them.
        sigmas = (
            self._convert(source.sigmas[None], fill=1)[0] if len(source.sigmas) else source.sigmas
        )
        limbs = [(target_of[a], target_of[b]) for a, b in source.limbs if {a, b} <= set(target_of)]
        return Skeleton(tuple(names), sigmas, mirror, tuple(limbs), f'{source.source}, converted')

    def _convert(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        self._require_within(self.sources, values.shape[1], 'source')
        converted = np.full((len(values), self.count), fill, values.dtype)
        converted[:, self.targets] = values[:, self.sources]
        return converted

    def _require_within(self, indices: np.ndarray, count: int, side: str) -> None:
        if indices.max(initial=0) >= count:
            raise InputError(
                f'The mapping of `{self.name}` has the {side} index {indices.max()}, but the '
                f'{side} has {count} keypoints. Pairs are (source, target), counted from 0.'
            )
