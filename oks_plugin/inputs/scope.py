"""Which labelled images a model is judged on: those that it ran on, and was not trained on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Sequence

import numpy as np

from ..structures.file_names import find_images
from ..structures.findings import Finding, InputError, format_count, option, quote_first
from ..structures.instances import tabulate_ids
from ..structures.skeleton import find_names
from ..structures.sources import (
    ALL,
    PARTS_OF_A_SPLIT,
    TEST,
    TRAIN,
    AnnotationFile,
    Coverage,
    PredictionFile,
)


@dataclass(frozen=True, eq=False)
class Scope:
    """Masks of the labels' images.

    Attributes:
        beside: The other parts of the split, such as the training frames, by name.
        name: What the evaluated ones are called, if they are a part of the split.
    """

    evaluated: np.ndarray
    findings: list[Finding]
    name: str = ALL
    beside: dict[str, np.ndarray] = field(default_factory=dict)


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


def with_predicted_keypoints(
    file: AnnotationFile, outputs: Sequence[PredictionFile]
) -> AnnotationFile:
    """DeepLabCut can save only some body parts. The labels of the others then do not count."""
    names, labels = file.skeleton.names, file.annotations
    own = {tuple(each.keypoint_names) for each in outputs}
    if len(own) != 1 or not file.conventions.measures_pixels:
        return file
    found = find_names(own.pop(), names)
    if not 0 < len(found) < len(names) or found.min() < 0:
        return file
    message = (
        f'The predictions have only {len(found)} of the {len(names)} labelled keypoints '
        f'({quote_first(names[k] for k in found)}), so only those are evaluated.'
    )
    visibility = labels.visibility * np.isin(np.arange(len(names)), found)
    return replace(
        file,
        annotations=labels.with_keypoints(labels.x, labels.y, visibility),
        findings=[*file.findings, Finding('warning', 'keypoints-left-out', message)],
    )


def choose_scope(
    file: AnnotationFile, outputs: Sequence[PredictionFile], asked: str | None
) -> Scope:
    """`asked` is the option `split`. A path or None stands for the test frames, if known."""
    annotations = file.annotations
    is_labelled = (
        np.bincount(annotations.image, ~annotations.ignored, len(annotations.catalogue.image_ids))
        > 0
    )
    coverages = [each.covers for each in outputs if each.covers is not None]
    covered = np.all([np.ones(len(is_labelled), bool), *(each.images for each in coverages)], 0)
    if not (covered & is_labelled).any():
        raise InputError('The predictions are of different videos. Compare them on the same ones.')
    findings = _on_left_out(coverages[0], (is_labelled & ~covered).sum()) if coverages else []
    split = annotations.catalogue.fields.get('split')
    if not file.conventions.split_source or asked == ALL:
        return Scope(covered, findings)
    if split is None:
        if asked in PARTS_OF_A_SPLIT:
            raise InputError(
                f'Which are the {asked} frames is not known. {file.conventions.split_source}'
            )
        return Scope(covered, findings)

    names = sorted(set(split[covered & is_labelled]) - {None})
    parts = {name: covered & (split == name) for name in names}
    held_out = [name for name in names if name != TRAIN]
    # Validation frames chose the checkpoint, so they stand in only where there is nothing else.
    wanted = [asked] if asked in PARTS_OF_A_SPLIT else [TEST] if TEST in parts else held_out
    if wanted and set(wanted) <= set(parts):
        evaluated = np.any([parts.pop(name) for name in wanted], axis=0)
        name = wanted[0] if len(wanted) == 1 else 'held-out'
        if asked == TRAIN or np.all(evaluated[covered & is_labelled]):
            return Scope(evaluated, findings, name)
        message = (
            f'Evaluated on {format_count((evaluated & is_labelled).sum(), f"{name} frame")} of the '
            f'{(covered & is_labelled).sum():,} labelled. {option("split", "all")} takes all.'
        )
        return Scope(evaluated, [*findings, Finding('note', 'test-frames', message)], name, parts)
    if wanted or np.any(covered & is_labelled & (split != TRAIN)):
        kind = 'training' if asked == TRAIN else wanted[0] if wanted else TEST
        raise InputError(
            f'No labelled frame is a {kind} frame of all these predictions. Use models with the '
            f'same split, or take all frames with {option("split", "all")}.'
        )
    message = 'The model was trained on all of these frames, which flatters it.'
    return Scope(covered, [*findings, Finding('warning', 'training-frames', message)], TRAIN)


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


def _on_left_out(coverage: Coverage, count: int) -> list[Finding]:
    message = f'Left out: {format_count(count, coverage.others)} {coverage.because}.'
    return [Finding('note', 'videos-left-out', message)] if count else []
