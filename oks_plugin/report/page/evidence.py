"""A picture of what each explanation saw."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from matplotlib.figure import Figure

from ...diagnosis.base import Diagnosis
from ...diagnosis.classes import GOOD, to_shares
from ...diagnosis.unmatched import REASONS
from ...explain.hypothesis import Conclusion, Proof
from ...explain.judges import PIXEL_ERROR
from ...explain.paired import Paired, crop_frame, median_point
from ...render.layout import shorten
from ...render.plots import COLOURS, INK, canvas, typical_pose
from ...structures.anatomy import infer_limbs, likely_mirror
from ...structures.instances import positions
from ...structures.ragged import evenly
from .histograms import score_figures

_SIZE = 4.4, 3.4
# A cell with under this share of the usual number of points has no median to trust.
_CELLS, _SPARSE = 5, 0.4
_BARS, _DOTS = 10, 600
# In sizes of a pose: the width and height that a keypoint's name takes.
_NAME_ROOM = 0.45, 0.08


def picture_of(conclusion: Conclusion, diagnosis: Diagnosis) -> tuple[str, Figure] | None:
    """Draw the evidence, with its caption. None if there is nothing to show but the cases."""
    hypothesis, paired = conclusion.hypothesis, conclusion.hypothesis.seen_in
    picture, cause = conclusion.detector.picture, conclusion.detector.shown_by or ''
    names = diagnosis.skeleton.names
    concerned = np.flatnonzero(np.isin(names, list(hypothesis.keypoints)))
    if paired is not None and len(paired):
        if picture == 'offsets':
            return _offsets(paired, diagnosis, concerned)
        if picture == 'widths':
            return _widths(paired, diagnosis, concerned)
        if hypothesis.finding == 'poses-shifted' and 'x' in hypothesis.evidence:
            return _shift(paired, complex(hypothesis.evidence['x'], hypothesis.evidence['y']))
        return _field(paired, in_image='scale_x' in hypothesis.evidence)
    if picture == 'exchanges':
        order = hypothesis.evidence.get('order', likely_mirror(diagnosis.skeleton))
        return _exchanges(diagnosis, np.asarray(order))
    if picture == 'ranking' and diagnosis.gains and (figures := score_figures(diagnosis.gains)):
        return next(iter(figures.items()))
    if picture == 'losses':
        losses = 100 * diagnosis.cause_point_losses(cause).sum(axis=0)
        return f'Where {cause} costs most', _bars(names, losses, f'{diagnosis.measure} lost', cause)
    if picture == 'quality':
        return _quality(diagnosis, hypothesis.image_ids)
    if picture == 'reasons':
        return _reasons(diagnosis)
    if picture == 'scores':
        return _scores(diagnosis, cause)
    if conclusion.proof and picture != 'errors':
        return _before_and_after(conclusion.proof)
    return _errors(diagnosis)


def _quality(diagnosis: Diagnosis, image_ids: Sequence[Any]) -> tuple[str, Figure]:
    labels, classes = diagnosis.annotations, diagnosis.budget_classes
    quality = np.bincount(classes.pairs.annotation, classes.quality, len(labels))
    is_there = np.isin(labels.image, positions(image_ids, labels.catalogue.image_ids))
    figure, axes = canvas(*_SIZE, xlabel=diagnosis.similarity, ylabel='Objects')
    edges = np.linspace(0, 1, 21)
    axes.hist(
        quality[is_there & ~labels.ignored], edges, color=COLOURS['miss'], label='those images'
    )
    axes.hist(
        quality[~is_there & ~labels.ignored], edges, histtype='step', color=INK, label='the rest'
    )
    axes.legend(frameon=False)
    return 'How well each object is found', figure


def _reasons(diagnosis: Diagnosis) -> tuple[str, Figure]:
    objects = np.array(list(diagnosis.undetected_by_reason.values()))
    reasons = [
        each.replace(', ', ',\n').replace(' of another', '\nof another')
        for each in REASONS.values()
    ]
    return 'Why objects are undetected', _bars(reasons, objects, 'Objects', 'undetected', 60)


def _errors(diagnosis: Diagnosis) -> tuple[str, Figure] | None:
    counts = diagnosis.classes.counts_by_keypoint
    shares = 100 * (1 - to_shares(counts)[:, GOOD]) * counts.any(axis=1)
    if not shares.any():
        return None
    return 'Keypoints that are not good', _bars(
        diagnosis.skeleton.names, shares, '% of each', 'miss'
    )


def _shift(paired: Paired, shift: complex) -> tuple[str, Figure]:
    errors = paired.error[~np.isnan(paired.error)]
    errors = errors[evenly(len(errors), _DOTS)]
    reach = 1.3 * abs(shift) + 2 * np.median(np.append(abs(errors - shift), 0.1))
    figure, axes = canvas(*_SIZE, xlabel='x from the label, px', ylabel='y, px')
    axes.plot(errors.real, errors.imag, '.', color=COLOURS['baseline'], ms=2, alpha=0.5)
    look = dict(arrowstyle='->', color=COLOURS['miss'], lw=2, shrinkA=0, shrinkB=0)
    axes.annotate('', (shift.real, shift.imag), (0, 0), arrowprops=look)
    axes.plot(0, 0, '+', color=INK, ms=10)
    axes.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect='equal')
    return 'Each dot is a prediction, seen from its label at the cross', figure


def _field(paired: Paired, in_image: bool) -> tuple[str, Figure] | None:
    """The median error in each cell of a grid over the image, or over a pose of the usual size."""
    places, errors = paired.labels, paired.error
    centre, size = crop_frame(paired.poses)
    in_image |= bool(np.nanmedian(np.append(abs(errors), 0)) > np.median(size))
    if not in_image:
        places, errors = (places - centre) * np.median(size) / size, errors * np.median(size) / size
    places, errors = places[~np.isnan(errors)], errors[~np.isnan(errors)]
    if not len(places):
        return None
    column, row = (
        np.digitize(part, np.histogram_bin_edges(np.percentile(part, [2, 98]), _CELLS)[1:-1])
        for part in (places.real, places.imag)
    )
    cell = column * _CELLS + row
    filled = np.flatnonzero(np.bincount(cell) >= _SPARSE * len(cell) / _CELLS**2)
    starts, moves = (
        np.array([median_point(each[cell == i, None])[0] for i in filled])
        for each in (places, errors)
    )
    origin = 'in the image' if in_image else "from the pose's middle"
    figure, axes = canvas(*_SIZE, xlabel=f'x {origin}, px', ylabel='y, px')
    return (
        f'From the labels to the predictions, at the median{_arrows(axes, starts, moves)}',
        figure,
    )


def _offsets(paired: Paired, diagnosis: Diagnosis, concerned: np.ndarray) -> tuple[str, Figure]:
    size = float(np.median(crop_frame(paired.poses)[1]))
    offsets = np.nan_to_num(median_point(paired.error))
    largest_first = concerned[np.argsort(-abs(offsets[concerned]), kind='stable')]
    figure, axes, places = _on_skeleton(diagnosis, size, largest_first)
    scale = _arrows(axes, places[offsets != 0], offsets[offsets != 0])
    return f"Each keypoint's median offset, from label to prediction{scale}", figure


def _exchanges(diagnosis: Diagnosis, order: np.ndarray) -> tuple[str, Figure]:
    moved = np.flatnonzero(order != np.arange(len(order)))
    figure, axes, places = _on_skeleton(diagnosis, 1, moved[::-1])
    _arrows(axes, places[order[moved]], places[moved] - places[order[moved]], is_magnified=False)
    return 'From where each keypoint belongs to where the model puts it', figure


def _widths(paired: Paired, diagnosis: Diagnosis, concerned: np.ndarray) -> tuple[str, Figure]:
    other = likely_mirror(diagnosis.skeleton)[concerned]
    width, true = (abs(p[:, concerned] - p[:, other]) for p in (paired.points, paired.labels))
    ratios = (width / true.clip(1e-6))[(true > paired.tolerance[:, concerned]) & ~np.isnan(width)]
    figure, axes = canvas(
        *_SIZE, xlabel="A pair's width, over that of its labels", ylabel='Keypoints'
    )
    axes.hist(ratios.clip(0, 1.5), np.linspace(0, 1.5, 31), color=COLOURS['inversion'])
    axes.axvline(1, color=INK, ls='--', lw=1)
    return 'Left and right should be as far apart as their labels, at 1', figure


def _scores(diagnosis: Diagnosis, cause: str) -> tuple[str, Figure]:
    score, roles = diagnosis.predictions.score, diagnosis.roles
    chosen = roles.duplicate if cause == 'duplicate' else roles.background
    figure, axes = canvas(*_SIZE, xlabel='Score', ylabel='Poses')
    edges = np.histogram_bin_edges(score, 20)
    axes.hist(score[chosen], edges, color=COLOURS[cause], label=cause)
    true = score[diagnosis.budget_classes.pairs.prediction]
    axes.hist(true, edges, histtype='step', color=INK, lw=1.5, label='on an object')
    axes.legend(frameon=False)
    return 'Only those that outscore true poses cost AP', figure


def _before_and_after(proof: Proof) -> tuple[str, Figure]:
    in_pixels = proof.measure == PIXEL_ERROR
    unit, sign = (1, -1) if in_pixels else (100, 1)
    after = unit * (proof.before + sign * proof.gain)
    figure, axes = canvas(_SIZE[0], 1.6, xlabel='Error, px' if in_pixels else proof.measure)
    axes.barh(
        ['as it is', 'at most' if proof.basis == 'upper_bound' else 'with the change'],
        [unit * proof.before, after],
        color=[COLOURS['baseline'], COLOURS['good']],
    )
    if proof.interval:
        axes.plot(unit * (proof.before + sign * np.array(proof.interval)), [1, 1], '|-', color=INK)
    axes.invert_yaxis()
    interval = ', with the 95% interval of the gain' if proof.interval else ''
    return f'On {proof.objects:,} objects{interval}', figure


def _bars(
    names: Sequence[str], values: np.ndarray, label: str, cause: str, width: int = 20
) -> Figure:
    largest = np.argsort(-values, kind='stable')[:_BARS]
    figure, axes = canvas(*_SIZE, xlabel=label)
    axes.barh(range(len(largest)), values[largest], color=COLOURS[cause])
    ticks = [names[k] if len(names[k]) <= width else shorten(names[k], width) for k in largest]
    axes.set_yticks(range(len(largest)), ticks, parse_math=False)
    axes.invert_yaxis()
    return figure


def _on_skeleton(
    diagnosis: Diagnosis, size: float, named: np.ndarray
) -> tuple[Figure, Any, np.ndarray]:
    """A typical pose of that size, and its (K,) points as x + iy. Names go where there is room."""
    places = typical_pose(diagnosis.annotations).conj() * size
    is_labelled = diagnosis.annotations.labelled.any(axis=0)
    figure, axes = canvas(_SIZE[0], 4)
    for limb in map(list, infer_limbs(diagnosis.skeleton, diagnosis.annotations)):
        if is_labelled[limb].all():
            axes.plot(places[limb].real, places[limb].imag, color=COLOURS['remainder'], zorder=0)
    taken: list[complex] = []
    for k in named:
        apart = (np.array(taken, complex) - places[k]) / size
        if not np.any((abs(apart.real) < _NAME_ROOM[0]) & (abs(apart.imag) < _NAME_ROOM[1])):
            taken.append(places[k])
            name, place = shorten(diagnosis.skeleton.names[k]), (places[k].real, places[k].imag)
            look = dict(textcoords='offset points', ha='center', parse_math=False)
            axes.annotate(name, place, (0, -13), **look)
    axes.set_axis_off()
    return figure, axes, places


def _arrows(axes: Any, starts: np.ndarray, moves: np.ndarray, is_magnified: bool = True) -> str:
    """Draws them with y downwards, and returns how much longer than life, in words."""
    extent = max(np.ptp(starts.real), np.ptp(starts.imag), 1e-6) if len(starts) else 1
    longest = max(abs(moves).max(initial=0), 1e-6)
    factor = max(1, round(0.2 * extent / longest)) if is_magnified else 1
    moves = moves * factor
    look = dict(angles='xy', scale_units='xy', scale=1, width=0.007, color=COLOURS['miss'])
    axes.quiver(starts.real, starts.imag, moves.real, moves.imag, **look)
    axes.plot(starts.real, starts.imag, '.', color=INK, ms=4)
    axes.update_datalim(np.c_[(starts + moves).real, (starts + moves).imag])
    axes.margins(0.12)
    axes.set_aspect('equal', adjustable='datalim')
    axes.invert_yaxis()
    return f'; arrows are {factor} times as long' if factor > 1 else ''
