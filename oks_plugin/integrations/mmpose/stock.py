"""Reads a run's evaluator, and finds in it what there is to diagnose."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

ON_OKS = ('OKSDiagnosisMetric', 'CocoWholeBodyMetric', 'CocoMetric')
ON_PCK = ('MpiiPCKAccuracy', 'JhmdbPCKAccuracy', 'PCKAccuracy', 'NME', 'AUC', 'EPE')
# Of several metrics on one dataset, the one that comes first here is explained.
SERVED = (*ON_OKS, *ON_PCK)
_REFUSED = dict(PoseTrack18Metric="PoseTrack's AP is measured by poseval, and not by OKS")


class NotServed(Exception):
    """The message says why a run cannot be diagnosed."""


@dataclass(frozen=True, eq=False)
class Target:
    """A target is one dataset of a run.

    Attributes:
        dataset: The name that its samples go by, if the run has several.
        metrics: By their kind in `SERVED`.
        partitions: The keypoints of each part, under a `KeypointPartitionMetric`.
    """

    dataset: str | None
    meta: Mapping[str, Any]
    metrics: dict[str, Any]
    partitions: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return min(self.metrics, key=SERVED.index)

    @property
    def is_ours(self) -> bool:
        """Whether its metric makes a diagnosis itself."""
        return self.kind == 'OKSDiagnosisMetric'

    @property
    def metric(self) -> Any:
        return self.metrics[self.kind]


def metrics_by_dataset(evaluator: Any) -> dict[str | None, list[Any]]:
    by_name = getattr(evaluator, 'metrics_dict', None)
    if not by_name:
        return {None: evaluator.metrics}
    return {name: [metric] for name, metric in by_name.items()}


def find_target(dataset: str | None, metrics: Sequence[Any]) -> Target:
    """Raises `NotServed` if none of the metrics can be explained."""
    found: dict[str, Any] = {}
    described = {}
    reasons = []
    for outer in metrics:
        partitions = getattr(outer, 'partitions', {})
        metric = next(iter(outer.metrics.values())) if partitions else outer
        # By name, as importing MMPose's metrics here would run in the middle of their own import.
        names = [each.__name__ for each in type(metric).__mro__]
        kind = next((name for name in names if name in SERVED or name in _REFUSED), None)
        if kind in _REFUSED:
            reasons.append(_REFUSED[kind])
        elif getattr(metric, 'format_only', False):
            reasons.append('`format_only` saves results and measures nothing')
        elif kind is not None and kind not in found:
            found[kind] = metric
            described[kind] = (outer.dataset_meta or {}, partitions)
    if not found:
        others = ', '.join(type(metric).__name__ for metric in metrics) or 'the evaluator'
        raise NotServed(reasons[0] if reasons else f'{others} measures neither OKS nor PCK in 2D')
    meta, partitions = described[min(found, key=SERVED.index)]
    return Target(dataset, meta, found, partitions)
