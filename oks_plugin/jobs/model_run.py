"""Runs the model that `diagnose` is given in place of predictions."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Mapping, Optional

from ..explain.rerun import Clock, Rerun
from ..formats.files import is_path
from ..formats.input_options import InputOptions
from ..inputs.photo_folder import labelled_photos
from ..inputs.sequence import Inputs, read_inputs
from ..integrations import ultralytics
from ..integrations.function import FunctionModel
from ..integrations.photo_model import PhotoModel
from ..postprocess.choice import Postprocessing
from ..structures.findings import InputError, option
from ..structures.options import Options, PathName, Seconds


@dataclass(frozen=True)
class ModelRun(Options):
    model: Any = None
    images: Optional[PathName] = None
    settings: Any = None
    rerun: Seconds = 60

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.model is None or is_path(self.model) or callable(self.model)):
            raise InputError(
                f'`model` must be a file or a function, not {type(self.model).__name__}.'
            )
        if self.settings is None:
            return
        if not isinstance(self.settings, Mapping) or [] in self._values.values():
            raise InputError('`settings` must give each keyword its values, as size=[640, 320].')
        if self.model is None:
            raise InputError(f'Only a model has `settings` to try. Add {option("model")}.')

    @property
    def _values(self) -> dict[str, list[Any]]:
        given = (self.settings or {}).items()
        return {k: list(v) if isinstance(v, (list, tuple)) else [v] for k, v in given}

    def on(
        self, annotations: Any, options: InputOptions, recipe: Postprocessing
    ) -> tuple[Inputs, Rerun]:
        """Run the model on the labelled photos, and lend it for more runs."""
        inputs = read_inputs(annotations, [], options).usable()
        file = inputs.truth.file
        if not (folder := labelled_photos(self.images, file) if self.images else file.photos):
            raise InputError(
                f'The model needs the photos. Give their folder as {option("images")}.'
            )
        context = inputs.truth, folder, options, recipe
        model: PhotoModel
        if is_path(self.model) or getattr(self.model, 'task', None) == 'pose':
            source = self.model if is_path(self.model) else self.model.model
            model = ultralytics.module('lent_model').YOLOModel.load(source, self._values, *context)
        else:
            model = FunctionModel(self.model, self._values, *context)
        inputs = replace(inputs, predictions=[model.predict_all()], beside={})
        return inputs, Rerun(model, Clock(self.rerun, partial(print, file=sys.stderr)))
