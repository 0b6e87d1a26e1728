"""The sentences of a diagnosis, shared by the log and the page."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from ..diagnosis.base import Diagnosis
from ..diagnosis.oks import OKSDiagnosis
from ..diagnosis.options import Rules
from ..diagnosis.pck import PCKDiagnosis
from ..model.annotations import Annotations
from ..model.findings import count_of
from ..model.geometry import AREA_PER_BOX
from ..model.sources import Conventions
from ..results.run import Origin, Run
from .advice import LOST_AT
from .layout import gain, listed, points, shorten, span
from .units import interval_scope


def title(diagnosis: Diagnosis) -> str:
    return 'OKS diagnosis' if isinstance(diagnosis, OKSDiagnosis) else 'PCK diagnosis'


def headline(diagnosis: Diagnosis) -> str:
    score = f'{diagnosis.measure} {points(diagnosis.score)}'
    interval = diagnosis.interval
    if interval is None:
        return f'{score} (too few images for an interval)'
    if points(interval[0]) == points(interval[1]):
        return score
    return f'{score} (95% interval {span(*interval)}{interval_scope(diagnosis.units)})'


def verdict(diagnosis: Diagnosis) -> str:
    causes, budget = diagnosis.verdict, diagnosis.budget
    if not causes:
        return f'Nothing is lost: {diagnosis.measure} is 100.'
    named = listed([f'{cause} ({points(budget[cause])})' for cause in causes])
    if len(causes) > 1:
        named += ', about equal'
    text = f'Largest loss: {named}, of {points(1 - diagnosis.score)} points lost.'
    scores = {name: diagnosis.score_of_group(name) for name in diagnosis.groups}
    scores = {name: score for name, score in scores.items() if not np.isnan(score)}
    if not scores:
        return text
    weakest = min(scores, key=scores.__getitem__)
    return (
        f'{text} Weakest group: {shorten(weakest)} ({diagnosis.measure} {points(scores[weakest])}).'
    )


def offset(diagnosis: Diagnosis) -> str:
    if (shift := diagnosis.offset) is None:
        return ''
    growth = ', more on larger objects' if shift.grows_with_scale else ''
    return (
        f'Predictions sit ({shift.x:+.1f}, {shift.y:+.1f}) px from the labels{growth}; '
        f'taking that off wins {gain(shift.gain)} {shift.measure}. '
        'Check the codec, the flip shift and 1-based coordinates.'
    )


def lost_at(diagnosis: Diagnosis) -> str:
    if not isinstance(diagnosis, OKSDiagnosis):
        return ''
    stages = [f'{n:,} at {LOST_AT[stage][0]}' for stage, n in diagnosis.lost_at.items() if n]
    return f'Undetected objects were lost: {", ".join(stages)}.' if stages else ''


def contents(truth: Annotations, conventions: Conventions) -> str:
    text = (
        f'{conventions.format}: {count_of(len(truth.catalogue.image_ids), "image")}, '
        f'{count_of((~truth.ignored).sum(), "instance")}, '
        f'{count_of(truth.labelled_count[~truth.ignored].sum(), "point")}'
    )
    if truth.ignored.any():
        text += f'; {truth.ignored.sum():,} ignored (crowd or unlabelled)'
    return text


def describe_origin(origin: Origin) -> str:
    text = f'{origin.file_name} ({origin.description})' if origin.file_name else origin.description
    return f'{text}; {origin.recipe}' if origin.recipe else text


def facts(run: Run) -> dict[str, str]:
    """What was measured, by topic. A topic with nothing unusual to tell is empty."""
    diagnosis = run.diagnosis
    truth, skeleton = diagnosis.annotations, diagnosis.skeleton
    data = contents(truth, run.conventions)
    pairs = skeleton.describe_mirror() if skeleton.mirror_is_inferred else ''
    if isinstance(diagnosis, PCKDiagnosis):
        weights = 'every point' if diagnosis.pck.pooled else 'every kind of keypoint'
        rule = f'correct within {diagnosis.pck.threshold:g} x {run.conventions.area}'
        return dict(
            Data=data,
            PCK=f'{rule}; {weights} weighs the same',
            Pairs=pairs,
            Model=describe_origin(run.origin),
        )

    assert isinstance(diagnosis, OKSDiagnosis)
    protocol, usual = diagnosis.evaluation.protocol, asdict(Rules())
    sigmas = ' to '.join(dict.fromkeys(f'{end(skeleton.sigmas):.3g}' for end in (min, max)))
    scored = len(diagnosis.predictions)
    dropped = {why: n for why, n in run.dropped.items() if n}
    poses = f'{count_of(scored + sum(dropped.values()), "prediction")}, {scored:,} scored'
    if dropped:
        poses += '; dropped ' + ', '.join(f'{n:,} {why}' for why, n in dropped.items())
    if protocol.iou_type != 'keypoints':
        data += f'; protocol {protocol.iou_type}'
    return dict(
        Data=data,
        OKS=f'{count_of(len(skeleton), "sigma")} ({sigmas}) from {skeleton.source}; area is '
        + _area(run, diagnosis),
        Pairs=pairs,
        Model=describe_origin(run.origin),
        Poses=poses,
        Rule=', '.join(f'{k} {v}' for k, v in asdict(diagnosis.rules).items() if v != usual[k]),
    )


def _area(run: Run, diagnosis: OKSDiagnosis) -> str:
    if not diagnosis.evaluation.protocol.use_area:
        return f'{AREA_PER_BOX} x w x h of the box (use_area=False)'
    if run.conventions.area:
        return run.conventions.area
    ratio = diagnosis.annotations.area_per_box
    text = f'as stated (median {ratio:.2f} x w x h of the box)'
    if abs(ratio - 1) < 0.02:
        text += ", so `area` is the box itself and OKS is looser than with COCO's segments"
    return text
