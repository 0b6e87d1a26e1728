"""Where poses came from, so that a fix is in the words of that tool and of that run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from ..postprocess.recipe import Recipe
from ..structures.run_settings import Boxes
from ..structures.sources import Tool


@dataclass(frozen=True)
class Origin:
    """An origin says where poses came from, and what was done to them here.

    Attributes:
        description: The format or the kind of model, in words.
        file_name: Without its folder. None if they came from no file.
        recipe: None where neither scores nor NMS play a part, as in PCK.
        scored_by: The score mode of the run that saved them, if that is known.
        tool: The one that made them, if that is known. Likewise `boxes`.
        evaluator: The key of the metric in an MMPose config.
        has_scores: Whether the poses' scores are the model's own, or were asked for by name.
        label_of_keypoint: If the model's keypoints were mapped by name, the index of each among
            the labels', or -1.
    """

    description: str
    file_name: str | None = None
    recipe: Recipe | None = None
    scored_by: str | None = None
    tool: Tool | None = None
    boxes: Boxes | None = None
    evaluator: str = 'test_evaluator'
    has_scores: bool = True
    label_of_keypoint: Sequence[int] = ()

    @property
    def score_mode(self) -> str | None:
        return (self.recipe and self.recipe.score_mode) or self.scored_by

    @property
    def may_be_mmposes(self) -> bool:
        return self.tool in ('mmpose', None)


def inputs_document(annotation_file: str | None, origins: Sequence[Origin]) -> dict[str, Any]:
    """What was read and done. With several predictions, all but `annotations` are lists."""
    recipes = [origin.recipe or Recipe() for origin in origins]
    columns: dict[str, list[Any]] = dict(
        predictions=[origin.file_name for origin in origins],
        score_mode=[origin.score_mode for origin in origins],
        nms=[recipe.nms and recipe.nms.as_config for recipe in recipes],
    )
    values = {
        name: cells[0] if len(cells) == 1 else cells or None for name, cells in columns.items()
    }
    return dict(annotations=annotation_file, **values)
