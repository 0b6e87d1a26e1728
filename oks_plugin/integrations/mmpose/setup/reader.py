"""All that can be read of one loop's set-up without running the model."""

from __future__ import annotations

from typing import Any

from mmengine.model import is_model_wrapper

from ....explain.rerun import Changes, Setting
from ....formats.metainfo import skeleton_of_dataset
from ....structures.annotations import Annotations
from ..outputs import never_fatal
from .boxes import BoxFile
from .checkpoint import Checkpoint
from .config import Setup
from .datasets import plain_datasets
from .reading import contradictions


class SetupReader:
    """Reads the config, the checkpoint and the boxes once.

    Args:
        runner: With its model and that loop built.
        loop: 'val' or 'test'.
        labels: Of the loop's dataset, if they are known before its samples.
        checkpoint: The one that is evaluated.
    """

    def __init__(
        self, runner: Any, loop: str, labels: Annotations | None, checkpoint: Checkpoint | None
    ) -> None:
        self.setup, self.labels = Setup(runner.cfg.to_dict(), loop), labels
        self.loop, self.model = getattr(runner, f'{loop}_loop'), unwrapped(runner.model)
        self.dataset = self.loop.dataloader.dataset
        self.skeleton = skeleton_of_dataset(self.dataset.metainfo, ())
        paths = {getattr(each, 'bbox_file', None) for each in plain_datasets(self.dataset)}
        files = sorted(filter(None, paths))
        self.box_file = BoxFile(files, labels) if files and labels is not None else None
        self._of_weights = list(checkpoint.weights_missing(self.model)) if checkpoint else []
        self._stored = None
        with never_fatal("read the checkpoint's config"):
            self._stored = checkpoint.training() if checkpoint else None

    def suspects(self, changes: Changes) -> list[Setting]:
        setup = self.setup.after(changes)
        of_boxes = self.box_file.faults(setup, changes) if self.box_file else ()
        return [*self._of_weights, *of_boxes, *contradictions(setup, self.skeleton, self._stored)]


def unwrapped(model: Any) -> Any:
    return model.module if is_model_wrapper(model) else model
