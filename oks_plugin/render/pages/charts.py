"""Charts of filled shapes, straight from a template. Matplotlib takes 0.1 s for each figure."""

from __future__ import annotations

from base64 import b64encode
from typing import NamedTuple, Sequence

import numpy as np

from ..plots import INK
from . import render_page

# In pixels. The width fits a phone, and the legend takes a row for every three layers.
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM, _LEGEND_ROW = 390, 52, 378, 10, 210, 18


class Layer(NamedTuple):
    """The area under a line whose `x` and `y` run from 0 to 1. Earlier layers lie on top."""

    label: str
    colour: str
    x: np.ndarray
    y: np.ndarray


def area_chart(
    layers: Sequence[Layer],
    x_label: str,
    y_label: str,
    x_ticks: dict[float, str] | None = None,
    y_ticks: dict[float, str] | None = None,
) -> str:
    """Draw the layers, and return a data URL. Ticks are texts by their place, from 0 to 1."""

    def across(x: np.ndarray | float) -> np.ndarray:
        return np.round(_LEFT + (_RIGHT - _LEFT) * np.asarray(x), 1)

    def down(y: np.ndarray | float) -> np.ndarray:
        return np.round(_BOTTOM - (_BOTTOM - _TOP) * np.asarray(y), 1)

    def path(layer: Layer) -> str:
        corners = ' '.join(f'{x} {y}' for x, y in zip(across(layer.x), down(layer.y)))
        return f'M{_LEFT} {_BOTTOM}L{corners}V{_BOTTOM}z'

    fifths = {n / 5: f'{n / 5:.1f}' for n in range(6)}
    svg = render_page(
        'chart.svg',
        layers=[dict(label=each.label, colour=each.colour, path=path(each)) for each in layers],
        x_ticks=[(across(place), text) for place, text in (x_ticks or fifths).items()],
        y_ticks=[(down(place), text) for place, text in (y_ticks or fifths).items()],
        x_label=x_label,
        y_label=y_label,
        ink=INK,
        width=_WIDTH,
        height=_BOTTOM + 46 + _LEGEND_ROW * ((len(layers) + 2) // 3),
        **dict(left=_LEFT, right=_RIGHT, top=_TOP, bottom=_BOTTOM),
    )
    return f'data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}'
