"""`diff`: whether two files of predictions are the same, and if not, how."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...formats.files import FilePath
from ...formats.input_options import FormatName, InputOptions
from ...formats.writing import write_file
from ...inputs.argument_types import PredictionSource
from ...integrations import ultralytics
from ...render.exports import as_csv, as_rows
from ...render.layout import Summary
from ...render.result import Result, document, job, photo_folder
from ...structures.anatomy import likely_mirror
from ...structures.findings import Finding, InputError, option
from ...structures.options import NotNegative, Options
from ...structures.sources import PredictionFile
from .changes import find_changes
from .sides import read_sides
from .text import explanations, summarise_diff
from .verdict import Diff, spread

_IMAGES_IN_JSON = 100


@dataclass(frozen=True)
class DiffOptions(Options):
    tolerance: NotNegative = 1.0


class DiffResult(Result):
    """How B differs from A.

    Attributes:
        same: Whether an application could not tell them apart, by positions, scores or classes.
        explanations: Each way in which they differ. Its `gain` is the mean distance that it makes.
        findings: Warnings about the files.
    """

    def __init__(self, found: Diff, file_names: list[str | None], photos: Path | None) -> None:
        self._found, self._file_names, self._photos = found, file_names, photos
        self.same, self.findings = found.same, found.findings
        self.explanations = explanations(found)

    def to_dict(self) -> dict[str, Any]:
        found = self._found
        by_keypoint = zip(found.skeleton.names, found.by_keypoint)
        worst = {name: cells[:_IMAGES_IN_JSON] for name, cells in found.image_columns.items()}
        return document(
            same=self.same,
            explanations=self.explanations,
            tolerance=found.tolerance,
            poses=dict(zip('ab', (len(side.poses) for side in found.sides))),
            paired=len(found.distance),
            unpaired=dict(zip('ab', map(len, found.unpaired))),
            distance=found.overall,
            keypoints=[dict(name=name, **figures) for name, figures in by_keypoint],
            scores=dict(spread(abs(found.score_change)), change=found.median_score_change),
            images=as_rows(worst),
            inputs=dict(predictions=self._file_names),
            findings=self.findings,
        )

    def write_csv(self, path: FilePath) -> None:
        """Write a row for each image, from the most different."""
        write_file(self._output(path), as_csv(self._found.image_columns))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a page of the poses that differ most, on the photos in the folder `images`."""
        from .page import diff_page  # Jinja and Pillow are slow to import.

        write_file(
            self._output(path),
            diff_page(self._found, self._file_names, self._photos, photo_folder(images), path),
        )

    def _summary(self) -> Summary:
        return summarise_diff(self._found)


@job
def diff(
    a: PredictionSource,
    b: PredictionSource,
    *,
    tolerance: float = 1.0,
    metainfo: FilePath | None = None,
    format: FormatName | None = None,
    images: FilePath | None = None,
) -> DiffResult:
    """Compare two files of predictions on the same images, as before and after an export.

    Any other argument is as in `diagnose`.

    Args:
        a: Predictions, as in `diagnose`. Neither file is taken for the truth.
        b: Other predictions, in the same format or another. Either may be the file of an
            Ultralytics model, whose code runs as it is loaded.
        tolerance: The distance in pixels that 95% of the keypoints must keep within.
        metainfo: As in `diagnose`, to name the keypoints.
        images: The folder of the photos. Models are run on it, and YOLO's text files need it.

    Returns:
        Whether they are the same, how they differ, and on which images most.

    Example:
        >>> diff('predictions.json', 'soft.json').same
    """
    limit, photos = DiffOptions(tolerance).tolerance, photo_folder(images)
    options = InputOptions.from_arguments({**locals(), 'photos': photos})
    sides, skeleton, findings, files = read_sides(_with_models_run([a, b], photos), options)
    moves = find_changes(*sides, likely_mirror(skeleton))
    scored = all(f.has_scores for f in files), all(f.has_keypoint_scores for f in files)
    found = Diff(sides, moves, skeleton, limit, findings, *scored)
    if not found.same and not moves and all(_was_saved_by_ultralytics(each) for each in files):
        message = (
            'Ultralytics runs a .pt model with `rect=True`, and an export with `rect=False`. That '
            'alone moves keypoints, and finds other poses. Run both with `rect=False`, or give '
            '`diff` the two models.'
        )
        findings.append(Finding('warning', 'rect', message))
    return DiffResult(found, [file.file_name for file in files], photos)


def _with_models_run(sources: list[Any], photos: Path | None) -> list[Any]:
    if not (models := list(filter(ultralytics.is_model_file, sources))):
        return sources
    if photos is None:
        raise InputError(
            f'{models[0]} is a model. Give {option("images")} the photos to run it on.'
        )
    files = iter(ultralytics.module('lent_model').predict_alike(models, photos))
    return [next(files) if ultralytics.is_model_file(each) else each for each in sources]


def _was_saved_by_ultralytics(file: PredictionFile) -> bool:
    return file.tool == 'yolo' and not ultralytics.is_model_file(file.name)
