"""`diagnose()`, and the report that it returns."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .diagnosis.options import RELATED, Options
from .diagnosis.result import Diagnosis
from .formats.files import FilePath, name_of, write_file, write_json
from .metrics.evaluation import Evaluation
from .metrics.matching import THRESHOLDS
from .metrics.official import official_metrics
from .model.findings import Finding
from .model.protocol import Protocol
from .model.skeleton import Sigmas
from .render.documents import run_document
from .render.instances import instances_csv
from .render.log import format_run
from .results.run import Run
from .workflows.inputs import GroundTruth, read_ground_truth


class Report:
    """The result of `diagnose()`. `print()` shows its tables.

    Attributes:
        metrics: The metric's keys, without a prefix.
        counts: Keypoints by class.
        thresholds: The OKS thresholds.
        baseline: AP by threshold.
        alone: For each step, AP by threshold after that correction.
        cumulative: Likewise, after that correction and those before it.
        findings: Warnings and notes about the inputs, each with `level` and `message`.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self.metrics = run.metrics
        self.counts = run.diagnosis.counts
        self.thresholds = THRESHOLDS.round(2)
        self.baseline = run.diagnosis.baseline
        self.alone = run.diagnosis.alone
        self.cumulative = run.diagnosis.cumulative
        self.findings: Sequence[Finding] = run.findings

    def __str__(self) -> str:
        return format_run(self._run)

    def to_dict(self) -> dict[str, Any]:
        """What `write_json` writes."""
        return run_document(self._run)

    def write_json(self, path: FilePath) -> None:
        write_json(path, self.to_dict())

    def write_csv(self, path: FilePath) -> None:
        """Write one row for each instance."""
        write_file(path, instances_csv(self._run.diagnosis))

    def write_html(self, path: FilePath, images: FilePath | None = None) -> None:
        """Write a self-contained page, with photos from the folder `images` if there is one."""
        from .render.pages import run_page  # Matplotlib is slow to import.

        write_file(path, run_page(self._run, images))


def diagnose(
    annotations: Any,
    predictions: Any,
    *,
    metainfo: FilePath | None = None,
    sigmas: Sigmas | None = None,
    iou_type: str = 'keypoints',
    use_area: bool = True,
    max_dets: int = 20,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    rule: str = 'paper',
    association: str = 'greedy',
    swap_scale: str = 'target',
    ks_limits: tuple[float, float] = (0.5, 0.85),
    oracle_nms: bool = True,
) -> Report:
    """Score saved results as they are, and find why they lose AP.

    Args:
        annotations: COCO keypoint annotations, as a path, parsed JSON or a `COCO` object.
        predictions: COCO keypoint results, likewise. Neither input is changed.
        metainfo: An MMPose metainfo file, which is executed, or a dataset name such as 'ap10k'.
            Without it, the skeleton comes from the annotations.

    The other arguments are those of `OKSDiagnosisMetric` and of its `diagnosis`.

    Raises:
        InputError: With every fault that would make AP meaningless.
    """
    options = Options(rule, association, swap_scale, ks_limits, oracle_nms)
    protocol = Protocol(iou_type, use_area, max_dets, groups or {})
    truth = read_ground_truth(annotations, protocol, metainfo, sigmas)
    return Report(diagnose_results(truth, predictions, options))


def diagnose_results(truth: GroundTruth, source: Any, options: Options) -> Run:
    predictions, findings = truth.usable_predictions(source)
    evaluation = Evaluation(truth.annotations, predictions, truth.skeleton, truth.protocol, RELATED)
    origin = f'{name_of(source, "results in memory")}, scored as given: no rescoring and no NMS'
    return Run(
        Diagnosis.of(evaluation, options), official_metrics(evaluation), findings, origin, {}
    )
