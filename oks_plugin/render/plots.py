"""The main figures: the waterfall, precision-recall curves and the skeleton."""

from __future__ import annotations

import io
import warnings
from base64 import b64encode
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Wedge

from ..diagnosis.base import Diagnosis
from ..diagnosis.classes import CLASSES, to_shares
from ..diagnosis.definitions import largest_first
from ..structures.annotations import Annotations
from .layout import percent, shorten

COLOURS = dict(
    good='#009e73',
    jitter='#56b4e9',
    inversion='#e69f00',
    swap='#cc79a7',
    miss='#d55e00',
    fine='#009e73',
    better='#009e73',
    score='#0072b2',
    duplicate='#999933',
    background='#882255',
    undetected='#332288',
    remainder='#c4c8cc',
    imprecise='#c4c8cc',
    baseline='#5f6b76',
)
INK = '#1f2933'


def canvas(width: float = 5.2, height: float = 3.7, **labels: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout='constrained')
    axes = figure.add_subplot(**labels)
    axes.spines[['top', 'right']].set_visible(False)
    return figure, axes


def as_svg(figure: Figure) -> str:
    """A data URL. Text stays text, so the browser draws scripts that Matplotlib's font lacks."""
    svg = io.BytesIO()
    with rc_context({'svg.fonttype': 'none', 'svg.hashsalt': 'oks'}), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph|Matplotlib currently does not support')
        figure.savefig(svg, format='svg', metadata={'Date': None})
    return f'data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}'


def as_pixels(figure: Figure) -> np.ndarray:
    renderer = FigureCanvasAgg(figure)
    renderer.draw()
    return np.array(renderer.buffer_rgba())[..., :3].copy()


def waterfall(diagnosis: Diagnosis) -> Figure:
    """The budget's losses lead from the score to 100."""
    causes = largest_first(diagnosis.budget)
    widths = 100 * np.array([diagnosis.score, *(diagnosis.budget[cause] for cause in causes)])
    ends = np.cumsum(widths)
    figure, axes = canvas(
        xlabel=f'{diagnosis.measure}, and the points lost to each cause', xlim=(0, 112)
    )
    colours = [COLOURS[name] for name in ('baseline', *causes)]
    axes.barh([diagnosis.measure, *causes], widths, left=ends - widths, color=colours)
    for row, (width, end) in enumerate(zip(widths, ends)):
        axes.text(max(end, end - width) + 1, row, percent(width / 100), va='center', color=INK)
    axes.invert_yaxis()
    return figure


def skeleton_errors(diagnosis: Diagnosis) -> Figure:
    """A pie of each keypoint's classes, on a typical pose of the annotations."""
    skeleton = diagnosis.skeleton
    radius = min(0.036, 0.15 / np.sqrt(len(skeleton)))
    where = _spread_out(typical_pose(diagnosis.annotations), 3.3 * radius)
    figure, axes = canvas(5.2, 6, aspect='equal')
    for limb in skeleton.limbs:
        ends = where[list(limb)]
        axes.plot(ends.real, ends.imag, color=COLOURS['remainder'], lw=2, zorder=0)
    for name, centre, shares in zip(
        skeleton.names, where, to_shares(diagnosis.classes.counts_by_keypoint)
    ):
        angles = 90 - 360 * np.append(0, np.cumsum(shares))
        for label, start, end in zip(CLASSES, angles, angles[1:]):
            if end < start:
                axes.add_patch(
                    Wedge((centre.real, centre.imag), radius, end, start, fc=COLOURS[label])
                )
        below = centre.real, centre.imag - 1.1 * radius
        axes.text(*below, shorten(name), size=8.5, ha='center', va='top', parse_math=False)
    axes.update_datalim(
        [(z.real, z.imag) for z in np.r_[where + 2j * radius + 0.1, where - 2j * radius - 0.1]]
    )
    axes.autoscale()
    axes.set_axis_off()
    keys = [Patch(color=COLOURS[name], label=name) for name in CLASSES]
    axes.legend(
        handles=keys, loc='upper center', bbox_to_anchor=(0.5, 0), ncol=5, fontsize=9, frameon=False
    )
    return figure


def typical_pose(annotations: Annotations) -> np.ndarray:
    """(K,) as x + iy at size 1: the mean of the complete poses that most resemble each other."""
    count = annotations.labelled_count
    rows = np.argsort(-count, kind='stable')[: 2000 // annotations.keypoint_count + 1]
    rows = rows[count[rows] == count[rows[0]]]
    poses = _at_size_one(annotations, rows)
    # A mean of all would blur poses that face different ways into a line or a point.
    distance = abs(poses[:, None] - poses).mean(axis=2)
    nearest = np.argsort(distance, axis=1)[:, : len(poses) // 3 + 1]
    alike = rows[nearest[np.take_along_axis(distance, nearest, axis=1).sum(axis=1).argmin()]]
    # Side views have the other side's keypoints only in other poses.
    others = annotations.labelled.argmax(axis=0)
    elsewhere = _at_size_one(annotations, others).diagonal()
    labelled = annotations.labelled[alike].sum(axis=0)
    mean = _at_size_one(annotations, alike).sum(axis=0) / labelled.clip(1)
    return np.where(labelled > 0, mean, elsewhere)


def _at_size_one(annotations: Annotations, rows: np.ndarray) -> np.ndarray:
    """(rows, K) around each one's mean, with y upwards and 0 for no label."""
    labelled = annotations.labelled[rows]
    poses = np.where(labelled, annotations.x[rows] - 1j * annotations.y[rows], 0)
    poses -= labelled * (poses.sum(axis=1) / labelled.sum(axis=1).clip(1))[:, None]
    return poses / (2 * abs(poses).max(axis=1, keepdims=True) + 1e-9)


def _spread_out(where: np.ndarray, distance: float) -> np.ndarray:
    """Push points apart until their pies no longer overlap."""
    where = where + 1e-3 * np.exp(1j * np.arange(len(where)))
    for _ in range(60):
        offsets = where[:, None] - where
        push = (distance - abs(offsets)).clip(0) * offsets / (abs(offsets) + 1e-12)
        where = where + 0.3 * push.sum(axis=1)
    return where
