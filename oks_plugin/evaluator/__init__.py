"""The evaluator in the middle: labels and poses go in, and a report comes out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping, Sequence

from ..diagnosis.definitions import ErrorDefinitions
from ..formats.files import FilePath
from ..formats.input_options import InputOptions
from ..formats.metainfo import read_metainfo
from ..inputs.argument_types import AnnotationSource, KeypointGroups, NMSChoice, SigmaValues
from ..inputs.photo_folder import labelled_photos
from ..inputs.saved_poses import prepare_saved
from ..inputs.sequence import Inputs, read_inputs
from ..postprocess.choice import Postprocessing
from ..report import Report
from ..report.content import ReportContent
from ..structures.annotations import Annotations
from ..structures.findings import InputError, option
from ..structures.options import PathName, checked, refuses_unknown_options
from .collector import Collector
from .explaining import explain
from .measures import PCKSamples, measure_ap, measure_pck, ranked_ideally, with_other_splits

__all__ = ['Evaluator', 'explain']


class Evaluator:
    """Takes any model's poses batch by batch, and finds why they lose AP.

    Any other argument is as in `diagnose`.

    Args:
        names: The keypoints' names. `metainfo` or `annotations` can give them instead.
        annotations: The labels of all images. `update` then takes no targets, and each prediction
            needs its `image_id`.
        images: The folder that the `file_name` of each photo starts from, to check the photos.

    Example:
        >>> evaluator = Evaluator(names=['head', 'tail'], sigmas=0.05)
        >>> evaluator.update([dict(keypoints=poses)], [dict(keypoints=labels)])
        >>> evaluator.compute().scalars
    """

    @refuses_unknown_options
    def __init__(
        self,
        names: Sequence[str] | None = None,
        sigmas: SigmaValues | None = None,
        *,
        metainfo: FilePath | None = None,
        annotations: AnnotationSource | None = None,
        images: FilePath | None = None,
        use_area: bool | None = None,
        max_dets: int | None = None,
        groups: KeypointGroups | None = None,
        slice_by: Sequence[str] | None = None,
        resample_by: str = 'auto',
        nms: NMSChoice | None = None,
    ) -> None:
        self._options, self._definitions = InputOptions.from_arguments(locals()), ErrorDefinitions()
        self._postprocessing = Postprocessing.from_arguments(locals())
        self._images = images and checked('images', images, PathName)
        self._truth = None
        if annotations is None:
            names = self._checked_names(names)
        else:
            self._truth = read_inputs(annotations, [], self._options).usable().truth
            names = self._truth.skeleton.names
        self._collector = Collector(
            names, self._truth.annotations.catalogue if self._truth else None
        )

    def update(
        self,
        predictions: Sequence[Mapping[str, Any]],
        targets: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Add a batch. Values are arrays, lists or tensors on any device, and are copied.

        Args:
            predictions: A dict for each image, with `keypoints` of (N, K, 2), or (N, K, 3) with
                scores. It may have `scores`, `keypoint_scores` (or torchvision's
                `keypoints_scores`), `boxes` as x1, y1, x2, y2, `labels` and `image_id`.
            targets: A dict for each image, with `keypoints` of (N, K, 2) with NaN, or (N, K, 3)
                with COCO's v. It may have `boxes`, `area`, `iscrowd`, `labels`, `image_id`,
                `file_name`, `width`, `height`, and other scalars to slice by.

        Raises:
            InputError: If any image of the batch is not so. None of the batch is then added.
        """
        self._collector.add(predictions, targets)

    def compute(self) -> Report:
        """Diagnose all that was added. Under `torch.distributed`, every rank must call this."""
        labels, poses = self._collector.gathered()
        if self._truth is None:
            inputs = read_inputs(labels, [poses], self._options, self._postprocessing)
        else:
            prepared = prepare_saved(poses, self._truth, self._options, self._postprocessing)
            inputs = Inputs(self._truth, [prepared])
        content = self.measure(inputs.usable())
        if self._images:
            content = replace(content, photos=labelled_photos(self._images, inputs.truth.file))
        return Report(explain(content))

    def reset(self) -> None:
        """Forget all that was added, before the next evaluation."""
        self._collector.clear()

    @classmethod
    def of(cls, options: InputOptions, definitions: ErrorDefinitions | None = None) -> Evaluator:
        """Make one that only measures, for a caller within this package that has whole inputs."""
        evaluator = cls.__new__(cls)
        evaluator._options, evaluator._definitions = options, definitions or ErrorDefinitions()
        return evaluator

    def measure(self, inputs: Inputs | PCKSamples) -> ReportContent:
        """Give the official numbers now, and each part of the diagnosis when it is asked for."""
        if isinstance(inputs, PCKSamples):
            return measure_pck(inputs, self._options)
        inputs = ranked_ideally(inputs)
        content = measure_ap(inputs.truth, inputs.predictions[0], self._definitions)
        return with_other_splits(content, inputs)

    def _checked_names(self, names: Sequence[str] | None) -> Sequence[str]:
        """Refuse a skeleton that cannot be measured now, and not after a whole epoch."""
        if names is None and self._options.metainfo:
            names = read_metainfo(self._options.metainfo)[0].names
        if names is None:
            raise InputError(
                f'Give the {option("names")} and {option("sigmas")} of the keypoints, a '
                f'{option("metainfo", "coco")}, or the {option("annotations")}.'
            )
        example = [[[100.0 * k, 100.0 * (k % 2)] for k in range(1, len(names) + 1)]]
        box = [[0, 0, 100 * len(names), 100]]
        labels = Annotations.from_arrays(example, [0], names=names, boxes=box)
        read_inputs(labels, [], replace(self._options, slice_by=None, resample_by='auto')).usable()
        return labels.names
