"""Which labelled images a model is judged on: those that it ran on, and was not trained on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Sequence

import numpy as np

from ..model.file_names import find_images
from ..model.findings import Finding, InputError, format_count
from ..model.instances import tabulate_ids
from ..model.sources import ALL, TEST, TRAIN, AnnotationFile, PredictionFile


@dataclass(frozen=True, eq=False)
class Scope:
    """Masks of the labels' images.

    Attributes:
        training: Those that were left out for having been trained on, if there are any.
    """

    evaluated: np.ndarray
    training: np.ndarray | None = None
    findings: list[Finding] = field(default_factory=list)


def with_shared_split(file: AnnotationFile, outputs: Sequence[PredictionFile]) -> AnnotationFile:
    """The labels with the field `split`, for the images that all known splits agree on."""
    splits = [each.split for each in outputs if each.split is not None]
    if not splits:
        return file
    split = splits[0].copy()
    split[np.any([each != split for each in splits], axis=0)] = None
    catalogue = file.annotations.catalogue
    catalogue = replace(catalogue, fields={**catalogue.fields, 'split': split})
    return replace(file, annotations=replace(file.annotations, catalogue=catalogue))


def choose_scope(
    file: AnnotationFile, outputs: Sequence[PredictionFile], asked: str | None
) -> Scope:
    """`asked` is the option `split`. A path or None stands for the test frames, if known."""
    annotations = file.annotations
    is_labelled = (
        np.bincount(annotations.image, ~annotations.ignored, len(annotations.catalogue.image_ids))
        > 0
    )
    covered = np.ones(len(is_labelled), bool)
    for output in outputs:
        covered &= True if output.covers is None else output.covers
    if not (covered & is_labelled).any():
        raise InputError('The predictions are of different videos. Compare them on the same ones.')
    findings = _left_out_videos(covered, is_labelled)
    if not file.conventions.holds_training_frames or asked == ALL:
        return Scope(covered, findings=findings)
    if 'split' not in annotations.catalogue.fields:
        if asked in (TRAIN, TEST):
            raise InputError(
                f'Which frames are for {asked}ing is not known. Give `split=...` the '
                "shuffle's Documentation_data pickle, or put that beside the labels."
            )
        return Scope(covered, findings=findings)

    split = annotations.catalogue.fields['split']
    training = covered & (split == TRAIN)
    test = covered & split.astype(bool) & ~training
    wanted = training if asked == TRAIN else test
    if (wanted & is_labelled).any():
        if asked != TRAIN:
            message = (
                f'Evaluated on {format_count((test & is_labelled).sum(), "test frame")} of the '
                f"{(covered & is_labelled).sum():,} labelled. `split='all'` takes all."
            )
            findings.append(Finding('note', 'test-frames', message))
        is_beside = asked != TRAIN and (training & is_labelled).any()
        return Scope(wanted, training if is_beside else None, findings)
    if asked in (TRAIN, TEST) or np.any(covered & is_labelled & ~training):
        raise InputError(
            f'No labelled frame is a {"training" if asked == TRAIN else "test"} frame of all these '
            "predictions. Use models with the same split, or take all frames with `split='all'`."
        )
    message = 'The model was trained on all of these frames, which flatters it.'
    return Scope(covered, findings=[*findings, Finding('warning', 'training-frames', message)])


def on_images(
    file: AnnotationFile, outputs: Sequence[PredictionFile], chosen: np.ndarray
) -> tuple[AnnotationFile, Sequence[PredictionFile]]:
    """The labels and the predictions of the images that a mask selects."""
    if chosen.all():
        return file, outputs
    file_names = file.annotations.catalogue.file_names

    def cut(output: PredictionFile) -> PredictionFile:
        poses = output.predictions
        image = find_images(poses.catalogue.image_ids, file_names)[poses.image]
        # Poses of unknown images stay, to be reported.
        poses = poses.take((image < 0) | chosen[image])
        ids, own_image = tabulate_ids([poses.catalogue.image_ids[i] for i in poses.image])
        poses = replace(poses, catalogue=replace(poses.catalogue, image_ids=ids), image=own_image)
        return replace(output, predictions=poses)

    annotations = file.annotations.on_images(chosen)
    return replace(file, annotations=annotations, raw_fields=None), list(map(cut, outputs))


def _left_out_videos(covered: np.ndarray, is_labelled: np.ndarray) -> list[Finding]:
    if not (left_out := (is_labelled & ~covered).sum()):
        return []
    message = f'Left out: {format_count(left_out, "labelled frame")} of videos without predictions.'
    return [Finding('note', 'videos-left-out', message)]
