"""Files and options, read and checked together: what every command starts from."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..checks import predictions as prediction_checks
from ..checks import skeleton as skeleton_checks
from ..formats.coco.annotations import AnnotationFile, read_annotations
from ..formats.coco.results import read_results
from ..formats.files import FilePath, name_of
from ..formats.metainfo import read_metainfo
from ..model.findings import Finding, InputError, refuse_errors, some
from ..model.instances import Annotations, Predictions
from ..model.protocol import Protocol
from ..model.skeleton import COCO_PERSON, Sigmas, Skeleton, infer_mirror


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Annotations with the skeleton and protocol that they are evaluated under."""

    name: str
    annotations: Annotations
    skeleton: Skeleton
    protocol: Protocol
    findings: list[Finding]
    keypoint_names_in_file: tuple[str, ...] = ()

    def read_predictions(self, source: Any) -> tuple[Predictions, list[Finding]]:
        count = self.annotations.keypoint_count
        predictions, findings = read_results(source, self.protocol, count)
        mismatch = skeleton_checks.check_counts(
            self.skeleton, self.protocol, count, predictions.keypoint_count
        )
        if mismatch:
            # Where the predictions are not the cause, the ground truth's findings have it.
            return Predictions.empty(count), findings + [
                f for f in mismatch if predictions.keypoint_count != count
            ]
        predictions, on_numbers = prediction_checks.repair_numbers(predictions)
        predictions, on_size = prediction_checks.limit_per_image(predictions, 'error')
        names = name_of(source, 'the predictions'), self.name
        predictions, on_ids = prediction_checks.align(predictions, self.annotations, names)
        on_fit = prediction_checks.check_predictions(predictions, self.annotations, self.skeleton)
        return predictions, findings + on_numbers + on_size + on_ids + on_fit

    def usable_predictions(self, source: Any) -> tuple[Predictions, list[Finding]]:
        """Predictions with the findings on both inputs, among which an error is raised."""
        predictions, findings = self.read_predictions(source)
        refuse_errors(self.findings + findings)
        return predictions, self.findings + findings


def read_ground_truth(
    source: Any,
    protocol: Protocol,
    metainfo: FilePath | None = None,
    sigmas: Sigmas | None = None,
    if_no_sigmas: Literal['refuse', 'warn', 'accept'] = 'refuse',
) -> GroundTruth:
    """Read annotations and settle their skeleton: from `metainfo`, or else from the file.

    Raises:
        InputError: If the file is unusable, or no sigmas are known and that is to be refused.
    """
    if metainfo is None and protocol.is_wholebody and sigmas is None:
        metainfo = 'coco_wholebody'
    skeleton, dataset_name = (None, None) if metainfo is None else read_metainfo(metainfo)
    protocol = protocol.for_dataset(dataset_name)
    file = read_annotations(source, protocol)
    findings = list(file.findings)
    if skeleton is None:
        skeleton = _skeleton_of_file(file)
        findings.append(Finding('note', f'Mirror pairs: {skeleton.describe_mirror()}.'))

    skeleton = skeleton.with_sigmas(sigmas)
    findings += skeleton_checks.check_sigmas(skeleton)
    if not len(skeleton.sigmas):
        message = (
            f'No sigmas are known for the {len(skeleton)} keypoints of {file.name} '
            f"({some(skeleton.names)}), as they are not COCO's 17. AP needs them: pass --sigmas "
            '(0.05 is a start) or --metainfo with a file or an MMPose dataset name.'
        )
        if if_no_sigmas == 'refuse':
            suspects = [finding.message for finding in findings if finding.level != 'note']
            raise InputError('\n- '.join([message, *suspects]))
        findings += [Finding('warning', message)] if if_no_sigmas == 'warn' else []
        skeleton = replace(skeleton.with_sigmas(0.05), source='a stand-in of 0.05')
    findings += skeleton_checks.check_counts(
        skeleton, protocol, file.annotations.keypoint_count, None
    )
    findings += skeleton_checks.check_order(skeleton, file.keypoint_names)
    return GroundTruth(
        file.name, file.annotations, skeleton, protocol, findings, file.keypoint_names
    )


def _skeleton_of_file(file: AnnotationFile) -> Skeleton:
    names = file.keypoint_names
    skeleton = Skeleton(
        names, np.empty(0), infer_mirror(names), file.limbs, mirror_is_inferred=True
    )
    spelled = [re.sub(r'[\s-]+', '_', name.strip().lower()) for name in names]
    if sorted(spelled) != sorted(COCO_PERSON.names):
        return skeleton
    sigmas = COCO_PERSON.sigmas[[COCO_PERSON.names.index(name) for name in spelled]]
    limbs = COCO_PERSON.limbs if tuple(spelled) == COCO_PERSON.names else file.limbs
    return replace(skeleton, sigmas=sigmas, limbs=limbs, source="COCO, by the keypoints' names")
