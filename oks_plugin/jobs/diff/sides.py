"""Brings two files of predictions onto the same images and keypoints, without labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ...formats import table
from ...formats.input_options import InputOptions
from ...formats.metainfo import NAMES_BY_COUNT, read_metainfo
from ...inputs.checks.predictions import limit_per_image, repair_numbers
from ...postprocess.choice import nms_awaited_by
from ...postprocess.recipe import Recipe
from ...structures.file_names import find_images
from ...structures.findings import Finding, InputError, option, quote_first, refuse_errors
from ...structures.instances import ANY_CATEGORY, Catalogue, id_order, positions
from ...structures.predictions import Predictions
from ...structures.ragged import in_parallel
from ...structures.skeleton import COCO_PERSON, Skeleton, find_names
from ...structures.sources import PredictionFile
from .pairing import Side

# For the NMS of a file that does not tell its skeleton.
_STAND_IN_SIGMA = 0.05
# A point may lie a little outside its image.
_LARGEST_FRACTION = 2


def read_sides(
    sources: Sequence[Any], options: InputOptions
) -> tuple[tuple[Side, Side], Skeleton, list[Finding], list[PredictionFile]]:
    files = [table.read_unlabelled(source, options) for source in sources]
    described = read_metainfo(options.metainfo)[0] if options.metainfo else None
    # NMS can keep another of two near copies, so it is applied only to match the other file.
    needs_nms = not all(map(nms_awaited_by, files))
    findings, poses = [], []
    for letter, file in zip('AB', files):
        own, found = _scored(file, needs_nms)
        findings += [each.about(letter) for each in found]
        poses.append(own)
    refuse_errors(findings)
    if all((np.isnan(each.x) | (each.x == 0) & (each.y == 0)).all() for each in poses):
        raise InputError(
            'Neither file has a keypoint with a position, so there is nothing to compare. Check '
            'both runs.'
        )
    if all(map(_is_normalised, poses)):
        poses = [each.with_keypoints(1e3 * each.x, 1e3 * each.y, each.confidence) for each in poses]
        poses = [replace(each, box=None, crop_area=None) for each in poses]
        message = 'Coordinates run from 0 to 1, so a thousandth of the image counts as a pixel.'
        findings.append(Finding('warning', 'poses-normalised', message))
    poses, skeleton = _on_shared_keypoints(poses, files, described)
    a, b = in_parallel(Side.of, _on_shared_images(poses, files))
    return (a, b), skeleton, findings, files


def _is_normalised(poses: Predictions) -> bool:
    extent = np.fmax(abs(poses.x), abs(poses.y))
    return not len(poses) or bool(np.sum(extent > _LARGEST_FRACTION) < 0.1 * np.sum(extent > 0))


def _scored(file: PredictionFile, needs_nms: bool) -> tuple[Predictions, list[Finding]]:
    recipe = Recipe(nms=nms_awaited_by(file) if needs_nms else None).scoring(file)
    poses, findings = repair_numbers(recipe.score(file.predictions))
    poses, on_size = limit_per_image(poses, 'error')
    count = poses.keypoint_count
    usual = COCO_PERSON.sigmas if count == len(COCO_PERSON) else np.full(count, _STAND_IN_SIGMA)
    poses = recipe.suppress(poses, file.run.skeleton.sigmas if file.run else usual)
    return poses, [*file.findings, *findings, *on_size]


def _on_shared_keypoints(
    poses: list[Predictions], files: Sequence[PredictionFile], described: Skeleton | None
) -> tuple[list[Predictions], Skeleton]:
    count = next(each.keypoint_count for each in poses if len(each))
    poses = [each if len(each) else Predictions.empty(count) for each in poses]
    counts = [each.keypoint_count for each in poses]
    if described and len(described) not in counts:
        raise InputError(
            f'The metainfo has {len(described)} keypoints, and the files {counts[0]} and '
            f'{counts[1]}. Give that of their skeleton.'
        )
    names = [
        file.keypoint_names
        or (file.run and file.run.names)
        or (described.names if described and len(described) == own else NAMES_BY_COUNT.get(own, ()))
        for file, own in zip(files, counts)
    ]
    if counts[0] == counts[1] and not (all(names) and (find_names(*names) >= 0).all()):
        known = names[0] or names[1]
        return poses, described or (Skeleton.named(known) if known else _unnamed(counts[0]))

    a, b = (
        own or (COCO_PERSON.names if n == len(COCO_PERSON) else ()) for own, n in zip(names, counts)
    )
    in_b = find_names(a, b)
    if not (in_b >= 0).any():
        raise InputError(
            f'A has {counts[0]} keypoints a pose and B has {counts[1]}, with no name in common. '
            'Compare models of one skeleton, or name the one without names with '
            f'{option("metainfo")}.'
        )
    shared = np.flatnonzero(in_b >= 0), in_b[in_b >= 0]
    poses = [
        p.with_keypoints(p.x[:, k], p.y[:, k], p.confidence[:, k]) for p, k in zip(poses, shared)
    ]
    return poses, Skeleton.named([a[k] for k in shared[0]])


def _unnamed(count: int) -> Skeleton:
    """COCO's pairs serve only to call an exchange "left and right", if it is just that."""
    skeleton = Skeleton.named([f'keypoint_{k}' for k in range(count)])
    return replace(skeleton, mirror=COCO_PERSON.mirror) if count == len(COCO_PERSON) else skeleton


def _on_shared_images(
    poses: list[Predictions], files: Sequence[PredictionFile]
) -> list[Predictions]:
    a, b = (list(each.catalogue.image_ids) for each in poses)
    # One tool writes 139 where another writes 000139.jpg.
    only_a, only_b = (sorted(set(x) - set(y), key=id_order) for x, y in ((a, b), (b, a)))
    found = find_images(only_b, list(map(str, only_a)))
    renamed = {own: only_a[i] for own, i in zip(only_b, found) if i >= 0}
    b = [renamed.get(each, each) for each in b]
    if a and b and set(a).isdisjoint(b):
        raise InputError(
            f'{files[0].name} (images {quote_first(a, 3)}) and {files[1].name} '
            f'({quote_first(b, 3)}) have no image in common. Run both on the same images, and give '
            "them the same ids or their files' names."
        )
    ids = sorted({*a, *b}, key=id_order)
    catalogue = Catalogue.of_images(ids)
    categories = _shared_categories(poses, files)
    return [
        replace(each, catalogue=catalogue, image=positions(own, ids)[each.image], category=category)
        for each, own, category in zip(poses, (a, b), categories)
    ]


def _shared_categories(
    poses: list[Predictions], files: Sequence[PredictionFile]
) -> list[np.ndarray]:
    """Return each pose's category, as numbers that both files share."""
    ids = [list(each.catalogue.category_ids) for each in poses]
    if ANY_CATEGORY in (*ids[0], *ids[1]):
        return [np.zeros(len(each), np.intp) for each in poses]
    # YOLO's text counts classes from 0, where other files may count from 1.
    from_zero = [each.tool == 'yolo' and each.names_images for each in files]
    for own, other in ((0, 1), (1, 0)):
        if from_zero[own] and not from_zero[other] and 0 not in ids[other]:
            ids[own] = [each + 1 if isinstance(each, int) else each for each in ids[own]]
    shared = list(dict.fromkeys([*ids[0], *ids[1]]))
    return [positions(own, shared)[each.category] for each, own in zip(poses, ids)]
