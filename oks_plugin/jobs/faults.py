"""Runs the search for explanations: in full for a report, and for faults alone elsewhere."""

from __future__ import annotations

from dataclasses import replace

from ..explain.case import Case
from ..explain.detectors import WITH_FINDINGS
from ..explain.explainer import Explainer
from ..explain.sampling import case_of_ap
from ..explain.search import Attempts, Search
from ..inputs.poses import PreparedPredictions
from ..inputs.sequence import Inputs
from ..metrics.similarity import Cutoff
from ..render.explanations import as_findings
from ..render.layout import listed
from ..report.content import ReportContent
from ..structures.findings import Finding
from ..structures.sources import GroundTruth


def case_of(truth: GroundTruth, prepared: PreparedPredictions, cutoff: Cutoff = None) -> Case:
    case = case_of_ap(truth, prepared.poses, prepared.before_nms, prepared.origin)
    return replace(case, cutoff=cutoff)


def explained(content: ReportContent, case: Case, is_thorough: bool = True) -> ReportContent:
    """With its conclusions. Unless it `is_thorough`, the costliest trials are left out."""
    explainer = Explainer(content.diagnosis, case, content.findings)
    conclusions = explainer.explain(is_thorough)
    findings = as_findings(conclusions, content.origin, content.diagnosis.units)
    findings += explainer.attempts.failures
    if untried := explainer.untried:
        message = f'There was no time to try {listed(untried)}. To do so, raise `rerun`.'
        findings.append(Finding('note', 'rerun-incomplete', message, untried))
    return replace(content, conclusions=conclusions, findings=[*content.findings, *findings])


def with_faults(inputs: Inputs) -> Inputs:
    """With a warning for each model whose keypoints are all misplaced or out of order."""
    if any(each.level == 'error' for each in inputs.findings):
        return inputs

    def checked(prepared: PreparedPredictions) -> PreparedPredictions:
        attempts = Attempts()
        search = Search(case_of(inputs.truth, prepared), attempts, seeks_gains=False).run(
            WITH_FINDINGS
        )
        findings = as_findings(search.conclusions, prepared.origin, inputs.truth.units)
        return prepared.with_findings(findings + attempts.failures)

    return replace(inputs, predictions=list(map(checked, inputs.predictions)))
