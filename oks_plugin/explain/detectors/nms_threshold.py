"""`nms-threshold`: NMS removes the poses of objects that only stand near each other."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from ...postprocess.settings import NMSSettings
from ...structures.findings import option
from ..case import Case
from ..hypothesis import ANY_TOOL, RANKED_POSES, Detector, Hypothesis

_USUAL = NMSSettings().threshold
# Thresholds near the usual one differ by up to a point of AP.
_LEAST_FAULT = 0.02


def _detect(case: Case) -> Iterator[Hypothesis]:
    origin, recipe = case.origin, case.origin.recipe
    if not (recipe and recipe.nms and recipe.nms.mode == 'hard' and recipe.nms.threshold < _USUAL):
        return
    usual = replace(recipe, nms=replace(recipe.nms, threshold=_USUAL))
    kept = usual.suppress(case.before_nms, case.skeleton.sigmas, case.labels)
    changed = replace(case, origin=replace(origin, recipe=usual)).with_poses(kept)
    key = 'nms_thr' if recipe.nms.preset == 'mmpose' else 'nms.threshold'
    yield Hypothesis(
        'fault',
        'NMS has a threshold of {own:g}, and removes the poses of neighbours.',
        {'mmpose': 'Set {options}.', ANY_TOOL: f'Raise it, as {option("nms", "mmpose")} does.'},
        dict(own=recipe.nms.threshold),
        remedy=f'The usual {_USUAL}',
        repair=lambda *_: lambda _: changed,
        least_fault=_LEAST_FAULT,
        cfg_options={f'{origin.evaluator}.{key}': _USUAL} if origin.tool == 'mmpose' else {},
    )


NMS_THRESHOLD = Detector(
    'nms-threshold',
    _detect,
    [RANKED_POSES],
    covers=['undetected'],
    shown_by='undetected',
    needs_many_objects=True,
)
