"""Runs the search for explanations: in full for a report, and for faults alone elsewhere."""

from __future__ import annotations

from dataclasses import replace

from ..explain.case import Case
from ..explain.sampling import case_of_ap
from ..explain.search import ON_POSES, ON_RANKING, WITH_FINDINGS, Search
from ..model.findings import Finding
from ..model.sources import GroundTruth
from ..render.explanations import as_findings
from ..render.layout import listed
from ..results.report_content import ReportContent
from .inputs import Inputs
from .predictions import PreparedPredictions


def case_of(truth: GroundTruth, prepared: PreparedPredictions, cutoff: float | None = None) -> Case:
    case = case_of_ap(truth, prepared.poses, prepared.before_nms, prepared.origin)
    return replace(case, cutoff=cutoff)


def explained(content: ReportContent, case: Case, is_thorough: bool = True) -> ReportContent:
    """With its conclusions. Unless it `is_thorough`, the costliest trials are left out."""
    search = Search(case, content.findings).run(ON_POSES, ON_RANKING if is_thorough else {})
    conclusions = search.advise(content.diagnosis).conclusions
    findings = as_findings(conclusions, content.origin, content.diagnosis.units) + search.failures
    if search.untried:
        message = f'There was no time to try {listed(search.untried)}. To do so, raise `rerun`.'
        findings.append(Finding('note', 'rerun-incomplete', message, search.untried))
    return replace(content, conclusions=conclusions, findings=[*content.findings, *findings])


def with_faults(inputs: Inputs) -> Inputs:
    """With a warning for each model whose keypoints are all misplaced or out of order."""
    if any(each.level == 'error' for each in inputs.findings):
        return inputs

    def checked(prepared: PreparedPredictions) -> PreparedPredictions:
        search = Search(case_of(inputs.truth, prepared)).run(WITH_FINDINGS)
        findings = as_findings(search.conclusions, prepared.origin, inputs.truth.units)
        return prepared.with_findings(findings + search.failures)

    return replace(inputs, predictions=list(map(checked, inputs.predictions)))
