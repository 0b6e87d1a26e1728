"""The official numbers, under the keys that MMPose gives them."""

from __future__ import annotations

import numpy as np

from ..model.ragged import in_parallel
from .evaluation import Evaluation, Matches
from .matching import AT_50, AT_75
from .precision import Curves

UNDEFINED = -1.0
SIZE_BANDS = {'M': (32.0**2, 96.0**2), 'L': (96.0**2, 1e10)}
CROWDING_BANDS = {'E': (-np.inf, 0.2), 'M': (0.2, 0.8), 'H': (0.8, np.inf)}


def official_metrics(evaluation: Evaluation) -> dict[str, float]:
    """The protocol's APs and ARs, then `AP_<name>` for each group of keypoints."""
    metrics = precision_and_recall(evaluation)
    if evaluation.protocol.is_crowdpose:
        metrics.update(_by_crowding(evaluation))
    metrics.update({f'AP_{name}': ap for name, ap in evaluation.group_aps.items()})
    return {key: UNDEFINED if np.isnan(value) else float(value) for key, value in metrics.items()}


def precision_and_recall(
    evaluation: Evaluation, images: np.ndarray | None = None
) -> dict[str, float]:
    """Overall and by size, on the images that a mask selects or on all. NaN where undefined."""

    def curves_of(matches: Matches) -> Curves:
        return matches.curves if images is None else matches.curves_on(images)

    curves = curves_of(evaluation.baseline)
    precision = _at_thresholds('AP', curves.ap_by_threshold)
    recall = _at_thresholds('AR', curves.ar_by_threshold)
    sizes = {} if evaluation.protocol.is_crowdpose else SIZE_BANDS
    bands = in_parallel(lambda areas: curves_of(evaluation.matches(areas=areas)), sizes.values())
    for name, band in zip(sizes, bands):
        precision[f'AP ({name})'], recall[f'AR ({name})'] = band.ap, band.ar
    return {**precision, **recall}


def _at_thresholds(name: str, values: np.ndarray) -> dict[str, float]:
    return {name: values.mean(), f'{name} .5': values[AT_50], f'{name} .75': values[AT_75]}


def _by_crowding(evaluation: Evaluation) -> dict[str, float]:
    crowd_index = evaluation.annotations.catalogue.crowd_index
    bands = {
        name: evaluation.baseline.curves_on((low <= crowd_index) & (crowd_index < high))
        for name, (low, high) in CROWDING_BANDS.items()
    }
    return {f'AP({name})': np.round(band.ap, 4) for name, band in bands.items()}
