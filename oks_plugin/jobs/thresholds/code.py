"""The Python that applies the advised cut-offs in the user's tool."""

from __future__ import annotations

import math
import re
import textwrap
from typing import NamedTuple

from ...inputs.origin import Origin
from ...postprocess.recipe import AS_GIVEN
from ...render.layout import WIDTH
from .cutoffs import Thresholds


class _Tool(NamedTuple):
    """How a tool's output gives (N,) `scores` and (N, K) `keypoint_scores` of one image."""

    setup: list[str]
    scores: str
    keypoint_scores: str


def lines_to_paste(found: Thresholds) -> str:
    """Write code that leaves `keep`, an (N, K) mask of the keypoints to show."""
    if found.origin.tool == 'deeplabcut':
        return _for_deeplabcut(found)
    of_poses, points = found.cutoffs.instance.threshold, found.cutoffs.points
    lowest = round(float(found.cutoffs.poses.score.min()), 4) if math.isnan(of_poses) else of_poses
    tool = _tool_of(found.origin, lowest)
    conditions = [] if math.isnan(of_poses) else [f'({tool.scores}[:, None] >= {of_poses})']
    if points.score.min() < points.score.max():
        conditions.append(f'({tool.keypoint_scores} >= cutoffs)')
        cutoffs = _cutoffs(found)
    else:  # The model gives its keypoints no scores.
        conditions.append(f'np.ones((len({tool.scores}), {len(found.in_model_order)}), bool)')
        cutoffs = ''
    keep = f'keep = {" & ".join(conditions)}'
    return '\n'.join(filter(None, ['import numpy as np', *tool.setup, cutoffs, keep]))


def _cutoffs(found: Thresholds) -> str:
    if found.advised != 'together':
        return f'cutoffs = {found.plan.overall.threshold}'
    values = ', '.join('np.inf' if math.isnan(each) else str(each) for each in found.in_model_order)
    return textwrap.fill(f'cutoffs = np.array([{values}])', WIDTH, subsequent_indent='    ')


def _tool_of(origin: Origin, lowest_score: float) -> _Tool:
    recipe = origin.recipe or AS_GIVEN
    if origin.tool == 'mmpose':
        # No OKS is above 1, so that threshold stands for a run without NMS.
        settings = recipe.nms.as_config if recipe.nms else dict(threshold=1)
        nms = ', '.join(f'{name}={value!r}' for name, value in settings.items())
        mode = origin.score_mode or 'bbox_keypoint'
        boxes = 'box_scores=detector_scores, ' if origin.boxes in ('detected', None) else ''
        setup = [
            'from mmpose.structures import merge_data_samples',
            'from oks_plugin import OKSNMS',
            f'nms = OKSNMS({nms})',
            "sigmas = model.dataset_meta['sigmas']",
            f'kept = nms(samples, {boxes}score_mode={mode!r}, sigmas=sigmas)',
            'poses = merge_data_samples(kept).pred_instances',
        ]
        return _Tool(setup, 'poses.scores', 'poses.keypoint_scores')
    if recipe != AS_GIVEN:
        note = f'# Both arrays are of the poses after this step: {recipe}.'
        return _Tool(
            textwrap.wrap(note, WIDTH, subsequent_indent='# '), 'scores', 'keypoint_scores'
        )
    if origin.tool == 'yolo' and origin.has_scores:
        setup = [f'result = model.predict(image, conf={lowest_score})[0].cpu().numpy()']
        return _Tool(setup, 'result.boxes.conf', 'result.keypoints.conf')
    if origin.tool == 'yolo':
        setup = ['result = model.predict(image)[0].cpu().numpy()  # With the `conf` that you had.']
        return _Tool(setup, 'result.keypoints.conf.mean(axis=1)', 'result.keypoints.conf')
    if origin.tool == 'sleap':
        setup = [
            'scores = np.array([each.score for each in frame.predicted_instances])',
            'points = np.array([each.numpy(scores=True) for each in frame.predicted_instances])',
        ]
        return _Tool(setup, 'scores', 'points[..., 2]')
    scores = 'scores' if origin.has_scores else 'keypoint_scores.mean(axis=1)'
    return _Tool([], scores, 'keypoint_scores')


def _for_deeplabcut(found: Thresholds) -> str:
    if found.advised != 'together':
        return f'pcutoff: {found.plan.overall.threshold}  # In config.yaml.'
    named = zip(found.cutoffs.skeleton.names, found.plan.thresholds.tolist())
    # No likelihood is above 1.
    items = ''.join(f'    {name!r}: {2.0 if math.isnan(c) else c},\n' for name, c in named)
    *_, shuffle = '1', *re.findall(r'shuffle(\d+)', found.origin.file_name or '')
    call = f'deeplabcut.evaluate_network(config, [{shuffle}], pcutoff=cutoffs)  # DeepLabCut 3'
    return f'cutoffs = {{\n{items}}}\n{call}'
