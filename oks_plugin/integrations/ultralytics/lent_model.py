"""Lends an Ultralytics model to the search for wrong settings, and speaks of it in its words."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
from ultralytics.utils import DEFAULT_CFG

from ...explain.rerun import IF_WRONG, Changes, Variant
from ...formats.batches import join_poses
from ...formats.photos import photo_names, read_header
from ...formats.yolo.labels import NAME
from ...inputs.poses import PreparedPredictions
from ...structures.file_names import base_name
from ...structures.findings import Finding, InputError, quote_first
from ...structures.instances import Id
from ...structures.sources import PredictionFile
from ..photo_model import DOES_BETTER, Output, PhotoModel, listed_settings, setting, with_progress
from .network import Network

_CONF_OF_VALIDATION, _CONF_OF_PREDICTION = 0.001, 0.25
# A smaller input is often chosen for speed. Half the trained size cost one real model 9 AP.
_BEYOND_A_TRADE_OFF = 0.15
_USUAL_SIZES, _STRICTER_IOU = (320, 640, 960), 0.5
MAP_KEY = 'metrics/mAP50-95(P)'


class YOLOModel(PhotoModel):
    """Runs a `network` on the labelled photos."""

    tool = 'yolo'
    other_channels = (
        "The model does better with the photos' channels in the other order.",
        'Save the photos with their channels in the order of the training.',
    )

    def __init__(self, network: Network, *context: Any) -> None:
        super().__init__(*context)
        self._network, self._own = network, network.validator({}).args
        self.description = f'Ultralytics, at imgsz {self._own.imgsz}'
        self._listed: list[Variant] = []

    @classmethod
    def load(cls, source: Any, settings: Mapping[str, Sequence[Any]], *context: Any) -> YOLOModel:
        """`settings` are arguments of `val`, with the value in use first."""
        if unknown := [name for name in settings if not hasattr(DEFAULT_CFG, name)]:
            raise InputError(f'Ultralytics has no argument {quote_first(unknown)}. Try `imgsz`.')
        model = cls(Network.load(source, **{k: v[0] for k, v in settings.items()}), *context)
        model._listed = listed_settings(settings)
        return model

    def predict(self, changes: Changes, images: Sequence[int]) -> Iterator[Output]:
        return self._predict(self._network.validator(changes), changes, images, None)

    def predict_all(self) -> PreparedPredictions:
        """Ultralytics measures this run too, if the labels are on the model's own skeleton."""
        if self._network.backend.kpt_shape[0] != len(self.truth.skeleton):
            return super().predict_all()
        validator, every = self._network.validator({}), range(len(self.photos))
        validator.data['kpt_oks_sigmas'] = self.truth.skeleton.sigmas.tolist()
        outputs = self._predict(validator, {}, every, list(map(self._labels_of, every)))
        prepared = self.prepared(with_progress(outputs, len(every)), self.truth)
        return prepared.with_findings([note_on_map(validator.get_stats()[MAP_KEY])])

    def _predict(
        self, validator: Any, changes: Changes, images: Sequence[int], labels: Any
    ) -> Iterator[Output]:
        photos = [self.photos[i] for i in images]
        for place, poses in self._network.predict(validator, photos, changes, labels):
            categories = list(map(self._category_of, poses.categories or ()))
            yield images[place], poses._replace(categories=categories)

    def suspects(self, changes: Changes) -> list[Variant]:
        """An argument that is not at its default is suspect, if it can drop or double poses."""
        usual = dict(conf=_CONF_OF_VALIDATION, max_det=DEFAULT_CFG.max_det, iou=DEFAULT_CFG.iou)
        own = {name: changes.get(name, getattr(self._own, name)) for name in usual}
        differs = dict(
            conf=own['conf'] > usual['conf'],
            max_det=own['max_det'] < usual['max_det'],
            iou=own['iou'] != usual['iou'],
        )
        suspects = [
            replace(
                setting(f'`{name}`', f'`{name}` is {own[name]:g}.', {name: value}, IF_WRONG),
                remedy=f'the usual {value:g}',
            )
            for name, value in usual.items()
            if differs[name]
        ]
        size, trained = changes.get('imgsz', self._own.imgsz), self._network.own_size
        if trained not in (None, size) and not self._network.is_fixed:
            seen = f'`imgsz` is {size}, but the model was trained at {trained}.'
            as_trained = setting('`imgsz`', seen, dict(imgsz=trained), _BEYOND_A_TRADE_OFF)
            suspects.append(replace(as_trained, remedy='that size'))
        return suspects

    def settings_to_try(self, changes: Changes) -> list[Variant]:
        variants = [setting('`iou`', DOES_BETTER, dict(iou=_STRICTER_IOU), IF_WRONG)]
        if not self._network.is_fixed:
            variants.append(setting('`rect`', DOES_BETTER, dict(rect=not self._own.rect), IF_WRONG))
            variants += [
                setting('`imgsz`', DOES_BETTER, dict(imgsz=size), _BEYOND_A_TRADE_OFF)
                for size in _USUAL_SIZES
                if size != self._own.imgsz
            ]
        return [*self._listed, *variants]

    def _category_of(self, index: Any) -> Id:
        """In other labels than YOLO's, a class is the position of a category, whatever its id."""
        ids = self.truth.annotations.catalogue.category_ids
        return (
            index if self.truth.file.conventions.format == NAME or index >= len(ids) else ids[index]
        )

    def _labels_of(self, image: int) -> dict[str, np.ndarray]:
        """Give one image's labels as Ultralytics reads them from its text files."""
        labels = self.truth.annotations
        own = labels.take((labels.image == image) & ~labels.crowd)
        size = np.array(read_header(self.photos[image]).upright)
        classes = own.category
        if self.truth.file.conventions.format == NAME:
            classes = np.take(own.catalogue.category_ids, classes)
        columns = dict(
            cls=classes[:, None],
            bboxes=np.c_[own.box[:, :2] + own.box[:, 2:] / 2, own.box[:, 2:]] / np.tile(size, 2),
            keypoints=np.dstack([own.x / size[0], own.y / size[1], own.visibility]),
        )
        return {name: values.astype(np.float32) for name, values in columns.items()}


def note_on_map(value: float) -> Finding:
    message = (
        f"Ultralytics' own pose mAP50-95 is {100 * value:.1f}. It counts up to `max_det` poses of "
        'an image and also the objects without keypoints, and integrates the curve in another way '
        "than COCO's AP does."
    )
    return Finding('note', 'ultralytics-map', message)


def predict_alike(sources: Sequence[Any], folder: Path) -> list[PredictionFile]:
    """Run models on all photos of a folder, with inputs of the one shape that all can take."""
    if not (names := photo_names(folder)):
        raise InputError(f'{folder} has no photos to run the models on. Give one that has.')
    networks = [Network.load(each, conf=_CONF_OF_PREDICTION, rect=False) for each in sources]
    size = max(networks, key=lambda each: each.is_fixed).arguments['imgsz']
    files = []
    for source, network in zip(sources, networks):
        validator = network.validator({} if network.is_fixed else dict(imgsz=size))
        outputs = network.predict(validator, [folder / name for name in names], {})
        found = with_progress(outputs, len(names), base_name(source))
        poses = join_poses({names[i]: own for i, own in found}, network.backend.kpt_shape[0])
        file = PredictionFile(str(source), poses, 'Ultralytics', names_images=True, tool='yolo')
        files.append(file)
    return files
