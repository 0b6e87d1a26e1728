"""`pred_converter` and `gt_converter`: carry keypoints over to another skeleton."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from ..model.findings import InputError
from ..model.instances import Annotations, Predictions
from ..model.skeleton import Skeleton


class Converter:
    """Copies each source keypoint to its target, and leaves other targets at 0, 0, 0.

    Args:
        name: The metric's argument, for messages.
        config: `num_keypoints` of the target, and a `mapping` of (source, target) indices.
    """

    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        self.name = name
        try:
            self.count = int(config['num_keypoints'])
            self.sources, self.targets = np.array(config['mapping'], np.intp).reshape(-1, 2).T
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'`{name}` must be dict(num_keypoints=K, mapping=[(source, target), ...]).'
            ) from error
        self._require_within(self.targets, self.count, 'target')

    def annotations(self, truth: Annotations) -> Annotations:
        return truth.with_keypoints(*map(self._convert, (truth.x, truth.y, truth.visibility)))

    def predictions(self, poses: Predictions) -> Predictions:
        return poses.with_keypoints(*map(self._convert, (poses.x, poses.y, poses.confidence)))

    def skeleton(self, source: Skeleton) -> Skeleton:
        self._require_within(self.sources, len(source), 'source')
        target_of = dict(zip(self.sources.tolist(), self.targets.tolist()))
        names, mirror = [f'unmapped_{i}' for i in range(self.count)], np.arange(self.count)
        for i, target in target_of.items():
            names[target], mirror[target] = source.names[i], target_of.get(source.mirror[i], target)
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
