"""From sources and options to checked labels and poses: what every workflow starts from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Sequence

import numpy as np

from ..formats import table
from ..formats.input_options import InputOptions
from ..formats.metainfo import read_metainfo
from ..postprocess.choice import Postprocessing
from ..structures.file_names import base_name
from ..structures.findings import Finding, InputError, option, quote_first, refuse_errors
from ..structures.instances import id_order, positions
from ..structures.protocol import WHOLEBODY_KEYPOINTS, iou_type_for_dataset
from ..structures.skeleton import Skeleton
from ..structures.sources import (
    ALL,
    PARTS_OF_A_SPLIT,
    TRAIN,
    AnnotationFile,
    GroundTruth,
    PredictionFile,
)
from ..structures.wholebody import COCO_WHOLEBODY
from . import implied
from .checks import skeleton as skeleton_checks
from .labels import check_annotations, ground_truth
from .origin import inputs_document
from .poses import PreparedPredictions
from .saved_poses import prepare_saved
from .scope import choose_scope, on_images, with_predicted_keypoints, with_shared_split

IfNoSigmas = Literal['refuse', 'warn', 'accept']
AS_THE_RUN_DID, WITHOUT_NMS = Postprocessing(), Postprocessing('none')


@dataclass(frozen=True, eq=False)
class Inputs:
    """Labels and predictions on the images that count.

    Attributes:
        split: The part of the split that those are, or `ALL`.
        beside: The same on each other part that was predicted, such as the training frames.
    """

    truth: GroundTruth
    predictions: list[PreparedPredictions]
    split: str = ALL
    beside: dict[str, Inputs] = field(default_factory=dict)

    @property
    def training(self) -> Inputs | None:
        return self.beside.get(TRAIN)

    @property
    def findings(self) -> list[Finding]:
        return self.findings_by([''] * len(self.predictions))

    def findings_by(self, names: Sequence[str]) -> list[Finding]:
        """The labels' findings come first, and then each model's under its name."""
        own = zip(names, self.predictions)
        return self.truth.findings + [f.about(n) if n else f for n, s in own for f in s.findings]

    @property
    def document(self) -> dict[str, Any]:
        """This is the value of the key `inputs` in a result's JSON."""
        return inputs_document(self.truth.file.file_name, [p.origin for p in self.predictions])

    def require_scores(self) -> None:
        """Refuse poses without scores, for a job whose result is their AP."""
        refuse_errors(
            replace(f, level='error') for f in self.findings if f.code == 'scores-missing'
        )

    def usable(self) -> Inputs:
        refuse_errors(self.findings)
        return self


def read_inputs(
    annotations: Any,
    predictions: Sequence[Any],
    options: InputOptions,
    postprocessing: Postprocessing = AS_THE_RUN_DID,
    if_no_sigmas: IfNoSigmas = 'refuse',
    every_image: bool = False,
) -> Inputs:
    """Read and check labels and any number of predictions.

    Unless `every_image` is set, it keeps those that a model is to be judged on.

    Raises:
        InputError: If a source cannot be read. Other faults become findings.
    """
    described, dataset_name = read_metainfo(options.metainfo) if options.metainfo else (None, None)
    sources = [table.open_predictions(each, options, annotations) for each in predictions]
    # With a skeleton of its own, the model's run was not measured on these labels' keypoints.
    run = None if options.prediction_metainfo else implied.shared_run_settings(sources, options)
    iou_type = implied.implied_iou_type(sources, options, described, dataset_name, run)
    file = table.read_annotations(annotations, replace(options, iou_type=iou_type))
    is_body_only = file.annotations.keypoint_count != WHOLEBODY_KEYPOINTS
    if iou_type == 'keypoints_wholebody' and is_body_only and not options.iou_type:
        iou_type = iou_type_for_dataset(dataset_name, 'keypoints')
    options = replace(options, iou_type=iou_type)
    options = implied.with_run_settings(options, run) if run else options

    outputs = [table.read_predictions(source, file, options) for source in sources]
    del sources  # They hold each file's text.
    file = with_predicted_keypoints(_with_predicted_images(file, outputs), outputs)
    file = check_annotations(with_shared_split(file, outputs), options)
    if described is None and run is not None:
        file, described = implied.on_skeleton_of_run(file, run)
    if described is None and iou_type == 'keypoints_wholebody':
        described = COCO_WHOLEBODY
    skeleton, findings = _settle_skeleton(file, described, options, if_no_sigmas)

    def inputs_on(images: np.ndarray, on_scope: list[Finding]) -> Inputs:
        annotation_file, predicted = on_images(file, outputs, images)
        truth = ground_truth(annotation_file, skeleton, options, findings + on_scope)
        return Inputs(truth, [prepare_saved(p, truth, options, postprocessing) for p in predicted])

    if every_image and options.split not in PARTS_OF_A_SPLIT:
        return inputs_on(np.ones(len(file.annotations.catalogue.image_ids), bool), [])
    scope = choose_scope(file, outputs, options.split)
    others = {name: inputs_on(images, []) for name, images in scope.beside.items()}
    beside = {n: each for n, each in others.items() if all(len(p.poses) for p in each.predictions)}
    return replace(inputs_on(scope.evaluated, scope.findings), split=scope.name, beside=beside)


def _settle_skeleton(
    file: AnnotationFile,
    described: Skeleton | None,
    options: InputOptions,
    if_no_sigmas: IfNoSigmas,
) -> tuple[Skeleton, list[Finding]]:
    if described is None:
        skeleton = file.skeleton
        findings = [Finding('note', 'mirror-pairs', f'Mirror pairs: {skeleton.describe_mirror()}.')]
    else:
        skeleton = described
        findings = skeleton_checks.check_names(described, file.skeleton, not options.metainfo)
    skeleton = skeleton.with_sigmas(options.sigmas)
    if len(skeleton.sigmas):
        return skeleton, findings + skeleton_checks.check_sigmas(
            skeleton, file.conventions.sigmas_setting
        )

    message = (
        f'No sigmas are known for the {len(skeleton)} keypoints of {base_name(file.name)} '
        f"({quote_first(skeleton.names)}), as they are not COCO's 17. AP needs them: pass "
        f'{option("sigmas")} (0.05 is a start) or {option("metainfo")} with a file or an MMPose '
        'dataset name.'
    )
    if if_no_sigmas == 'refuse' and file.conventions.lists_all_images:
        suspects = [each.message for each in file.findings + findings if each.level != 'note']
        raise InputError('\n- '.join([message, *suspects]))
    if if_no_sigmas != 'accept':
        findings = [*findings, Finding('warning', 'sigmas-unknown', message)]
    return skeleton.with_default_sigmas(0.05, 'a stand-in of 0.05'), findings


def _with_predicted_images(
    file: AnnotationFile, outputs: Sequence[PredictionFile]
) -> AnnotationFile:
    """Arrays list no image without a label, so the predictions have to."""
    annotations, own = file.annotations, file.annotations.catalogue.image_ids
    listed = [output.predictions.catalogue.image_ids for output in outputs]
    # Ids that never meet the labels' are more likely of another kind, which the checks will say.
    more = [each for ids in listed if not set(ids).isdisjoint(own) for each in ids]
    if file.conventions.lists_all_images or set(more) <= set(own):
        return file
    catalogue = annotations.catalogue.with_images(sorted({*own, *more}, key=id_order))
    image = positions(own, catalogue.image_ids)[annotations.image]
    return replace(file, annotations=replace(annotations, catalogue=catalogue, image=image))
