"""The tables and sentences of a diagnosis, shared by the log and the HTML report."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ..diagnosis.classes import CLASSES, shares_of
from ..diagnosis.gains import STEPS
from ..diagnosis.result import Diagnosis
from ..metrics.bootstrap import interval
from ..metrics.official import UNDEFINED
from ..model.findings import count_of
from ..model.geometry import AREA_PER_BOX
from ..results.run import Run
from .layout import NOT_AVAILABLE, Table, gain, number, points, span

MEANINGS = dict(
    good='close enough',
    miss='far from any plausible keypoint',
    swap="on another object's keypoint",
    inversion='left and right confused',
    jitter='near the truth, but not close',
    score='better pose ranked below a worse one',
    duplicate='extra pose on an object already found',
    background='pose on no labelled object',
    undetected='labelled object with no pose near it',
    remainder='found, but still too imprecise',
)
_SHARE_HEADERS = ('Good', 'Jitter', 'Invers.', 'Swap', 'Miss')
_SMALLEST_SLICE = 20


def facts(run: Run) -> dict[str, str]:
    """What was measured, by topic."""
    evaluation, options = run.diagnosis.evaluation, run.diagnosis.options
    truth, skeleton = evaluation.annotations, evaluation.skeleton
    area = f'{AREA_PER_BOX} x w x h of the box (use_area=False)'
    if evaluation.protocol.use_area:
        area = f"the annotations' `area` (median {truth.area_per_box:.2f} x w x h of the box)"
        if abs(truth.area_per_box - 1) < 0.02:
            area += ", so `area` is the box itself and OKS is looser than with COCO's segments"
    dropped = run.all_dropped
    scored = len(evaluation.predictions)
    pairs = {'Pairs': skeleton.describe_mirror()} if skeleton.mirror_is_inferred else {}
    return dict(
        Data=f'{count_of(len(truth.catalogue.image_ids), "image")}, '
        f'{count_of((~truth.ignored).sum(), "labelled instance")}, {truth.ignored.sum():,} ignored'
        f' (crowd or unlabelled); protocol {evaluation.protocol.iou_type}',
        OKS=f'{count_of(len(skeleton), "sigma")} ({skeleton.sigmas.min():.3g} to '
        f'{skeleton.sigmas.max():.3g}) from {skeleton.source}; area is {area}',
        **pairs,
        Model=run.origin,
        Poses=f'{scored + sum(dropped.values()):,} predictions, {scored:,} scored; dropped '
        + ', '.join(f'{count:,} {cause}' for cause, count in dropped.items()),
        Rule=f'{options.rule}, {options.association} association, swap scale {options.swap_scale}, '
        f'ks limits {options.ks_limits[0]} and {options.ks_limits[1]}, '
        f'oracle NMS {"on" if options.oracle_nms else "off"}',
    )


def headline(run: Run) -> str:
    return f'AP {points(run.official["AP"])} (95% interval {span(*run.diagnosis.ap_interval)})'


def official_table(run: Run) -> Table:
    stock = {key: value for key, value in run.official.items() if not key.startswith('AP_')}
    return Table(list(stock), [[_official(value) for value in stock.values()]], text_columns=0)


def error_table(diagnosis: Diagnosis, with_intervals: bool = False) -> Table:
    counts = {**diagnosis.counts, **diagnosis.instance_counts}
    shares, gains = diagnosis.shares, diagnosis.gain_alone
    after = {'good': diagnosis.baseline, **diagnosis.cumulative}
    rows = []
    for name in ('good', *STEPS):
        share = points(shares[name]) if name in shares else ''
        alone = gain(gains[name]) if name in gains else ''
        if with_intervals:
            share += share and f' ({span(*diagnosis.share_intervals[name])})'
            alone += alone and f' ({span(*interval(diagnosis.resampled_gains[name]))})'
        cells = [f'{counts[name]:,}', share, alone]
        if name == 'inversion' and not diagnosis.evaluation.skeleton.mirror_pairs:
            cells = [NOT_AVAILABLE] * len(cells)
        rows.append([name, MEANINGS[name], *cells, points(after[name].mean())])
    rows.append(['remainder', MEANINGS['remainder'], '', '', gain(diagnosis.remainder), points(1)])
    return Table(['Error', 'Meaning', 'Count', 'Share %', 'AP gain alone', 'AP after'], rows, 2)


def error_note(diagnosis: Diagnosis) -> str:
    note = (
        'Counts are keypoints down to jitter, then instances at OKS 0.5. "AP after" is cumulative.'
    )
    if placeholders := diagnosis.placeholder_misses:
        note += f' {placeholders:,} of the misses are the placeholder 0,0,0: no position was given.'
    return note


def keypoint_table(diagnosis: Diagnosis, keypoints: Iterable[int]) -> Table:
    counts = diagnosis.classes.counts_by_keypoint
    rows = [
        [
            diagnosis.evaluation.skeleton.names[k],
            f'{counts[k].sum():,}',
            *_share_cells(diagnosis, counts[k]),
            number(diagnosis.mean_ks[k], '.2f'),
            number(diagnosis.median_error[k], '.1f' if diagnosis.median_error[k] < 1e4 else '.0e'),
            points(diagnosis.gains.by_keypoint[k], '+.2f'),
        ]
        for k in keypoints
    ]
    return Table(['Keypoint', 'Count', *_SHARE_HEADERS, 'ks', 'Px', 'AP gain'], rows)


KEYPOINT_NOTE = (
    'Classes in %, mean ks, median error in pixels, and AP from correcting that keypoint.'
)


def group_table(run: Run) -> Table:
    diagnosis, evaluation = run.diagnosis, run.diagnosis.evaluation
    rows = [
        [
            name,
            str(len(members)),
            _official(run.official[f'AP_{name}']),
            *_share_cells(diagnosis, diagnosis.classes.counts_by_keypoint[members].sum(axis=0)),
        ]
        for name, members in evaluation.protocol.keypoint_groups(evaluation.skeleton).items()
    ]
    return Table(['Group', 'Keypoints', 'AP', *_SHARE_HEADERS], rows)


def slice_table(diagnosis: Diagnosis, kind: str) -> Table:
    rows = [
        [
            part.name,
            f'{part.count:,}',
            *([] if kind == 'visibility' else [points(part.ap), points(part.ar)]),
            *_share_cells(diagnosis, part.class_counts),
        ]
        for part in diagnosis.slices
        if part.kind == kind and (part.count or kind != 'category')
    ]
    counted = ['Keypoints'] if kind == 'visibility' else ['Instances', 'AP', 'AR']
    return Table([kind.capitalize(), *counted, *_SHARE_HEADERS], rows)


def worst_keypoints(diagnosis: Diagnosis) -> np.ndarray:
    """By the AP that they cost, and then by mean ks."""
    return np.lexsort((diagnosis.mean_ks, -diagnosis.gains.by_keypoint))


def worst_slices(diagnosis: Diagnosis) -> str:
    # Every slice bears all the background poses, so AP would always blame the smallest one.
    worst = []
    for kind, prefix in (('size', 'area '), ('crowding', '')):
        parts = [s for s in diagnosis.slices if s.kind == kind and s.count >= _SMALLEST_SLICE]
        if len(parts) > 1:
            part = min(parts, key=lambda s: s.ar)
            figures = f'{part.count:,} instances, AP {points(part.ap)}, AR {points(part.ar)}'
            worst.append(f'{prefix}{part.name} ({figures})')
    return f'Worst slices: {"; ".join(worst)}.' if worst else ''


def verdict(diagnosis: Diagnosis) -> str:
    step, largest = max(diagnosis.gain_alone.items(), key=lambda item: item[1])
    loss = f'{step} ({gain(largest)} AP)' if largest > 1e-9 else 'none that one correction removes'
    names = diagnosis.evaluation.skeleton.names
    faulty = diagnosis.classes.counts_by_keypoint[:, 1:].any(axis=1)
    worst = ', '.join([names[k] for k in worst_keypoints(diagnosis) if faulty[k]][:3])
    return f'Largest loss: {loss}.' + (f' Worst keypoints: {worst}.' if worst else '')


def _official(value: float) -> str:
    return NOT_AVAILABLE if value == UNDEFINED else points(value)


def _share_cells(diagnosis: Diagnosis, counts: np.ndarray) -> list[str]:
    has_pairs = bool(diagnosis.evaluation.skeleton.mirror_pairs)
    return [
        points(share) if counts.any() and (has_pairs or name != 'inversion') else NOT_AVAILABLE
        for name, share in zip(CLASSES, shares_of(counts))
    ]
