"""`alphapose-results.json`: COCO results whose ids are file names and whose box is `box`."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..structures.instances import ANY_CATEGORY
from ..structures.sources import AnnotationFile, PredictionFile
from .coco.results import read_records
from .files import read_head
from .input_options import InputOptions
from .metainfo import OUTPUT_NAMES


def recognises(path: Path) -> bool:
    head = read_head(path)
    return (
        head.lstrip().startswith('[')
        and bool(re.search(r'"(box|idx)"\s*:', head))
        and '"bbox"' not in head
    )


def read_predictions(
    source: Any, annotation_file: AnnotationFile | None, options: InputOptions
) -> PredictionFile:
    file = read_records(source, annotation_file, options, box_field='box')
    poses, halpe = file.predictions, OUTPUT_NAMES['halpe26']
    is_halpe = poses.keypoint_count == len(halpe) and (
        not annotation_file or len(annotation_file.skeleton) != len(halpe)
    )
    return replace(
        file,
        # It finds people only, and always calls them 1.
        predictions=poses.in_one_category(ANY_CATEGORY),
        description='AlphaPose results' + (' on Halpe-26, mapped by name' if is_halpe else ''),
        keypoint_names=halpe if is_halpe else (),
        names_images=isinstance(next(iter(poses.catalogue.image_ids), None), str),
    )
