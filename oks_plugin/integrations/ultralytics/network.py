"""Runs a loaded model on some photos just as Ultralytics' validation does, but writes no file."""

from __future__ import annotations

import os
import tempfile
from copy import copy, deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Iterator, Mapping, Sequence
from unittest import mock

import numpy as np
import torch
from ultralytics.data.dataset import YOLODataset
from ultralytics.models.yolo.pose import PoseValidator
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils import checks

from ...explain.rerun import QUARTER_TURNS, Changes
from ...formats.batches import ImagePoses
from ...formats.files import is_path
from ...formats.photos import read_header
from ...structures.findings import InputError
from ..photo_model import OTHER_CHANNELS, Output, turned_back

# In strides. A validation pads its rectangular batches by so much.
_PADDING = 0.5


@dataclass(frozen=True, eq=False)
class Network:
    """A model as Ultralytics has loaded it, with the `arguments` of its validation."""

    backend: Any
    arguments: Mapping[str, Any]

    @classmethod
    def load(cls, source: Any, **arguments: Any) -> Network:
        """Load a file or the network of a `YOLO`. Nothing is downloaded, and nothing installed."""
        if is_path(source) and not os.path.exists(source):
            raise InputError(f'There is no model at {source}. Check the path.')
        device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
        try:
            with mock.patch.object(checks, 'AUTOINSTALL', False):
                model = os.path.abspath(source) if is_path(source) else deepcopy(source)
                backend = AutoBackend(model, device, verbose=False).eval()
        except Exception as error:
            reason = ' '.join(str(error).split())[:300]
            raise InputError(f'Ultralytics cannot load {source}: {reason}') from error
        if not getattr(backend, 'kpt_shape', None):
            raise InputError(
                f"{source} is not one of Ultralytics' pose models: it has no `kpt_shape`."
            )
        network = cls(backend, {})
        own = dict(imgsz=network.own_size or 640, rect=not network.is_fixed)
        if network.is_fixed:
            arguments.update(own, batch=backend.metadata.get('batch', 1))
        return cls(backend, {**own, **arguments})

    @property
    def is_fixed(self) -> bool:
        """Whether it is an export that takes inputs of one shape only."""
        return self.backend.format != 'pt' and not getattr(self.backend, 'dynamic', False)

    @property
    def own_size(self) -> Any:
        """The `imgsz` that it was trained or exported with, if that is known."""
        if self.backend.format == 'pt':
            return dict(getattr(self.backend.model, 'args', {})).get('imgsz')
        size = getattr(self.backend, 'imgsz', None)
        return size[0] if size and size[0] == size[1] else size

    def validator(self, changes: Changes) -> Any:
        arguments = {name: value for name, value in changes.items() if name.isidentifier()}
        quiet = dict(task='pose', mode='val', plots=False, save_json=False, save_txt=False)
        arguments = {**self.arguments, **arguments, **quiet}
        validator = PoseValidator(save_dir=Path(tempfile.gettempdir()), args=arguments)
        names, shape = self.backend.names, list(self.backend.kpt_shape)
        channels = getattr(self.backend, 'channels', 3)
        validator.data = dict(names=names, nc=len(names), kpt_shape=shape, channels=channels)
        validator.device = self.backend.device
        return validator

    def predict(
        self,
        validator: Any,
        photos: Sequence[Path],
        changes: Changes,
        labels: Sequence[Mapping[str, Any]] | None = None,
    ) -> Iterator[Output]:
        """Give each photo's place and its poses. With `labels`, the validator measures them too."""
        dataset = _Photos(photos, labels, changes, validator, self.backend.stride)
        validator.dataloader = SimpleNamespace(dataset=dataset)
        validator.init_metrics(self.backend)
        places, size = {str(path): i for i, path in enumerate(photos)}, dataset.batch_size
        for start in range(0, len(dataset), size):
            items = [dataset[i] for i in range(start, min(start + size, len(dataset)))]
            with torch.inference_mode():
                batch = validator.preprocess(dataset.collate_fn(items))
                found = validator.postprocess(self.backend(batch['img']))
                poses = list(poses_in(validator, found, batch))
                if labels is not None:
                    validator.update_metrics(found, batch)
            for (path, own), shape in zip(poses, batch['ori_shape']):
                yield places[path], turned_back(own, shape, changes.get(QUARTER_TURNS, 0))


def poses_in(validator: Any, found: Sequence[Any], batch: Any) -> Iterator[tuple[str, ImagePoses]]:
    """Give the path of each photo of a batch, and its poses in the photo's own pixels."""
    for i, (path, own) in enumerate(zip(batch['im_file'], found)):
        frame = dict(
            imgsz=batch['img'].shape[2:],
            ori_shape=batch['ori_shape'][i],
            ratio_pad=batch['ratio_pad'][i],
        )
        own = {name: values.float() for name, values in own.items()}
        own = validator.scale_preds(own, frame) if len(own['conf']) else own
        classes = own['cls'] * (not validator.args.single_cls)
        given = dict(keypoints=own['keypoints'], scores=own['conf'], boxes=own['bboxes'])
        yield path, ImagePoses.read({**given, 'labels': classes.long()}, 'K')


class _Photos(YOLODataset):
    """A dataset of listed photos, which neither looks for label files nor leaves a cache."""

    def __init__(
        self,
        photos: Sequence[Path],
        labels: Sequence[Mapping[str, Any]] | None,
        changes: Changes,
        validator: Any,
        stride: int,
    ) -> None:
        self._photos, self._labels, args = list(map(str, photos)), labels, validator.args
        self._turns = changes.get(QUARTER_TURNS, 0)
        self._step = -1 if changes.get(OTHER_CHANNELS) else 1
        super().__init__(
            img_path='',
            imgsz=checks.check_imgsz(args.imgsz, stride),
            batch_size=max(int(args.batch), 1),
            augment=False,
            hyp=copy(args),
            rect=args.rect,
            stride=stride,
            pad=_PADDING,
            task='pose',
            data=validator.data,
        )

    def get_img_files(self, img_path: str) -> list[str]:
        return list(self._photos)

    def get_labels(self) -> list[dict[str, Any]]:
        shapes = dict(cls=(0, 1), bboxes=(0, 4), keypoints=(0, self.data['kpt_shape'][0], 3))
        none = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        form = dict(segments=[], normalized=True, bbox_format='xywh')
        return [
            dict(
                own,
                **form,
                im_file=path,
                shape=self._as_turned(read_header(Path(path)).upright[::-1]),
            )
            for path, own in zip(self._photos, self._labels or [none] * len(self._photos))
        ]

    def load_image(self, i: int, *more: Any, **named: Any) -> Any:
        photo, original, resized = super().load_image(i, *more, **named)
        photo = np.ascontiguousarray(np.rot90(photo[..., :: self._step], self._turns))
        return photo, self._as_turned(original), self._as_turned(resized)

    def _as_turned(self, shape: tuple[int, int]) -> tuple[int, int]:
        return shape[::-1] if self._turns % 2 else shape
