"""What the results of all workflows can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection, Mapping, cast

import msgspec
import numpy as np

from .. import __version__
from ..formats.files import FORMAT_VERSION, FilePath, noting_files_read, optional_library, to_json
from ..formats.writing import refuse_overwriting, write_file, write_json
from ..structures.file_names import without_home
from ..structures.findings import InputError
from ..structures.options import Function, PathName, checked, refuses_unknown_options
from ..structures.units import Units
from .layout import Summary, as_html, as_text

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


_FIGURES = ('.pdf', '.svg', '.png')


def document(**fields: Any) -> dict[str, Any]:
    """Versioned content as plain JSON types, with None for what is undefined."""
    versions = dict(format_version=FORMAT_VERSION, version=__version__)
    if 'findings' in fields:
        fields['findings'] = [replace(f, ids=without_home(f.ids)) for f in fields['findings']]
    return msgspec.json.decode(to_json({**versions, **fields}))


def resampling_document(units: Units) -> dict[str, Any]:
    blocks = dict(blocks=True) if units.are_blocks else {}
    return dict(by=units.by, units=len(units), **blocks)


class Result(ABC):
    """It prints as the command does, and shows as tables in a notebook."""

    _files_read: Collection[str] = ()

    @abstractmethod
    def _summary(self) -> Summary: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""

    def write_json(self, path: FilePath) -> None:
        """Write `to_dict()`."""
        write_json(self._output(path), self.to_dict())

    def _output(self, path: FilePath) -> FilePath:
        """Pass on a path to write to, unless the result was made from that file."""
        refuse_overwriting(path, self._files_read)
        return path

    def __repr__(self) -> str:
        return as_text(self._summary())

    def _repr_html_(self) -> str:
        return as_html(self._summary())


class PlottedResult(Result):
    @abstractmethod
    def _figure(self) -> Figure: ...

    def plot(self, path: FilePath | None = None) -> Figure:
        """A figure for one column of a paper. `path` is a .pdf, .svg or .png to write it to."""
        from .figures import as_file  # Matplotlib is slow to import.

        figure = self._figure()
        if path is not None:
            write_file(self._output(path), as_file(figure, figure_suffix(path)))
        return figure


def job(function: Function) -> Function:
    """Make a public function refuse unknown options, and its result protect the files it read."""
    checking = refuses_unknown_options(function)

    @wraps(function)
    def run(*ordered: Any, **named: Any) -> Result:
        with noting_files_read() as read:
            result = checking(*ordered, **named)
        result._files_read = read
        return result

    return cast(Function, run)


def figure_suffix(path: FilePath) -> str:
    if (suffix := Path(checked('path', path, PathName)).suffix.lower()) not in _FIGURES:
        raise InputError(f'The name of a figure must end in .pdf, .svg or .png, unlike {path}.')
    return suffix[1:]


def data_frame(columns: Mapping[str, Any]) -> pandas.DataFrame:
    library = optional_library('pandas', 'pandas', '`to_pandas`')

    def column(name: str, cells: Any) -> Any:
        if name in ('annotation_id', 'prediction_index'):
            # Ids beside empty cells would turn into floats, which cannot hold every id.
            return library.array(list(cells))
        return list(cells) if np.asarray(cells).dtype == object else cells

    return library.DataFrame({name: column(name, cells) for name, cells in columns.items()})


def require_photo_folder(images: FilePath) -> None:
    if not Path(checked('images', images, PathName)).is_dir():
        raise InputError(f'{images} is not a folder. Give the one that holds the photos.')


def photo_folder(images: FilePath | None) -> Path | None:
    if images is None:
        return None
    require_photo_folder(images)
    return Path(images)
