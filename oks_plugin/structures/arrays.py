"""Users' arrays, tensors and lists, held to the shape that they must have."""

from __future__ import annotations

from typing import Any, List, Sequence

import numpy as np
from msgspec import Meta
from typing_extensions import Annotated

from .findings import InputError, quote_first
from .limits import MAX_KEYPOINTS

KeypointNames = Annotated[
    List[str],
    Meta(
        min_length=1, max_length=MAX_KEYPOINTS, description='a list with a name for each keypoint'
    ),
]


def as_numbers(name: str, given: Any, shape: Sequence[int | str]) -> np.ndarray:
    """A copy as floats. A letter in `shape` stands for any length."""
    try:
        # A tensor may need gradients, or be on a GPU.
        values = np.asarray(
            given.detach().cpu().double().numpy() if hasattr(given, 'detach') else given
        )
        values = values.astype(values.dtype if values.dtype == np.float32 else float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f'`{name}` must be numbers in the shape {_spelled(shape)}: {error}'
        ) from error
    if values.shape == shape and values.size:  # `Evaluator` comes here for every image.
        return values
    fits = (isinstance(want, str) or want == got for want, got in zip(shape, values.shape))
    if values.ndim != len(shape) or not all(fits) or 0 in values.shape[1:]:
        raise InputError(f'`{name}` must have the shape {_spelled(shape)}, not {values.shape}.')
    return values


def _spelled(shape: Sequence[int | str]) -> str:
    return f'({shape[0]},)' if len(shape) == 1 else f'({", ".join(map(str, shape))})'


def as_points(name: str, given: Any, count: int | str = 'K') -> np.ndarray:
    """Return (N, K, 2), or (N, K, 3) with a third number for each of `count` keypoints."""
    points = as_numbers(name, given, ('N', count, '2 or 3'))
    if points.shape[2] not in (2, 3):
        raise InputError(f'`{name}` must have the shape (N, {count}, 2 or 3), not {points.shape}.')
    return points


def as_ids(name: str, given: Any, count: int) -> list[Any]:
    values = np.array(given.tolist() if hasattr(given, 'tolist') else given, object)
    if values.shape != (count,):
        raise InputError(f'`{name}` must have the shape ({count},), not {values.shape}.')
    if set(map(type, values)) <= {int, str}:
        return values.tolist()
    ids = [plain_id(value.item() if hasattr(value, 'item') else value) for value in values]
    if odd := [repr(value) for value in ids if not isinstance(value, (int, str))]:
        raise InputError(f'`{name}` must be whole numbers or names, not {quote_first(odd)}.')
    return ids


def plain_id(value: Any) -> Any:
    """`3` for `3.0`."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
