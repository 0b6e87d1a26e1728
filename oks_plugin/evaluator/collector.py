"""Keeps the images of an evaluation as they come, and gathers them from all processes."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from ..formats.batches import ImageLabels, ImagePoses, image_id_in, join_labels, join_poses
from ..structures.annotations import Annotations
from ..structures.findings import Finding, InputError, format_count, quote_first
from ..structures.instances import Catalogue, Id
from ..structures.sources import PREDICTIONS_IN_MEMORY, PredictionFile


class _Image(NamedTuple):
    id: Id | None
    poses: ImagePoses
    labels: ImageLabels | None


class Collector:
    """`listed` has the images of a file of labels. Without one, the labels come with the poses."""

    def __init__(self, names: Sequence[str], listed: Catalogue | None) -> None:
        self._names = names
        self._known = None if listed is None else {*listed.image_ids, *listed.file_names}
        self._images: list[_Image] = []

    def add(self, predictions: Any, targets: Any) -> None:
        if (targets is None) == (self._known is None):
            raise InputError('Give either `targets` to `update`, or `annotations` to `Evaluator`.')
        targets = [None] * _length('predictions', predictions) if targets is None else targets
        if _length('predictions', predictions) != _length('targets', targets):
            raise InputError(
                f'There are {len(predictions)} `predictions` and {len(targets)} `targets`. Give '
                'one of each for every image.'
            )
        batch = [self._read(*each) for each in enumerate(zip(predictions, targets))]
        if len({each.id is None for each in self._images[:1] + batch}) > 1:
            raise InputError('Some images have an `image_id`, and others not. Give it for all.')
        self._images += batch

    def clear(self) -> None:
        self._images = []

    def gathered(self) -> tuple[Annotations | None, PredictionFile]:
        """Join the images of all processes. Of those with one id, the last one counts."""
        shares = of_all_processes(self._images)
        # Samplers deal the images out in turn, so these numbers are their places in the dataset.
        images = {
            place * len(shares) + rank if each.id is None else each.id: each
            for rank, share in enumerate(shares)
            for place, each in enumerate(share)
        }
        if not images:
            raise InputError('There is nothing to compute. Call `update` first.')
        labels = {key: each.labels for key, each in images.items() if each.labels}
        poses = {key: each.poses for key, each in images.items()}
        if labels and all(each.categories is None for each in labels.values()):
            poses = {key: each._replace(categories=None) for key, each in poses.items()}
        findings = []
        if (repeats := sum(map(len, shares)) - len(images)) >= len(shares):
            message = (
                f'An `image_id` came again {format_count(repeats, "time")}, which is more than a '
                'sampler pads, and only its last dict counts. Give one dict for each image, and '
                'call `reset` after each evaluation.'
            )
            findings.append(Finding('warning', 'images-repeated', message))
        joined = join_poses(poses, len(self._names))
        file = PredictionFile(PREDICTIONS_IN_MEMORY, joined, 'batches', findings)
        return join_labels(labels, self._names) if labels else None, file

    def _read(self, place: int, given: tuple[Any, Any]) -> _Image:
        (prediction, target), count = given, len(self._names)
        with _about(f'Image {place} of this batch'):
            image_id, other = image_id_in(target), image_id_in(prediction)
            if None not in (image_id, other) and image_id != other:
                raise InputError(f'`targets` has the id {image_id!r}, and `predictions` {other!r}.')
            image_id = other if image_id is None else image_id
            if self._known is not None and image_id not in self._known:
                raise InputError(
                    f'`predictions` needs an `image_id` of the annotations, not {image_id!r}. '
                    'Theirs are such as '
                    f'{quote_first(sorted(filter(None, self._known), key=str), 3)}.'
                )
        name = f'image {len(self._images) + place if image_id is None else repr(image_id)}'
        with _about(f'`predictions[{place}]`, of {name}'):
            poses = ImagePoses.read(prediction, count)
        with _about(f'`targets[{place}]`, of {name}'):
            labels = ImageLabels.read(target, count) if self._known is None else None
        return _Image(image_id, poses, labels)


def _length(name: str, batch: Any) -> int:
    if isinstance(batch, (Mapping, str)) or not isinstance(batch, Sequence):
        raise InputError(
            f'`{name}` must be a list with one dict for each image, not {type(batch).__name__}.'
        )
    return len(batch)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'{subject}: {error}') from None


def of_all_processes(own: list[Any]) -> list[list[Any]]:
    """Gather a list from each process. A program that has not imported torch has only one."""
    distributed = sys.modules.get('torch.distributed')
    if not (distributed and distributed.is_available() and distributed.is_initialized()):
        return [own]
    shares: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(shares, own)
    return shares
