"""Pages in one file each. Autoescaping keeps whatever comes from users' files as text."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from ... import __version__
from ..layout import Table, is_on_top, percent
from ..plots import COLOURS


@dataclass(frozen=True)
class LinkedTable:
    """`links` and `counts` go by row and column."""

    table: Table
    links: Mapping[tuple[int, int], str] = field(default_factory=dict)
    counts: Mapping[tuple[int, int], int] = field(default_factory=dict)


def link(**selection: Any) -> str:
    return f'#{urlencode(selection, quote_via=quote)}'


def render_page(template: str, **variables: Any) -> str:
    return _environment().get_template(template).render(variables)


@lru_cache(maxsize=None)
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = dict(separators=(',', ':'))
    # An import map lets the scripts be modules in files of their own, with no build step.
    modules = {
        path.stem: f'data:text/javascript;base64,{b64encode(path.read_bytes()).decode()}'
        for path in sorted(Path(__file__).with_name('scripts').glob('*.js'))
    }
    environment.tests.update(on_top=is_on_top)
    environment.globals.update(
        version=__version__,
        colours=COLOURS,
        link=link,
        percent=percent,
        modules=modules,
    )
    return environment
