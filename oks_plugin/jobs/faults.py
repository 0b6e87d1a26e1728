"""Looks for gross faults alone, for the jobs that give no diagnosis."""

from __future__ import annotations

from dataclasses import replace

from ..explain.detectors import GROSS
from ..explain.sampling import case_of_ap
from ..explain.search import Attempts, Search
from ..inputs.poses import PreparedPredictions
from ..inputs.sequence import Inputs
from ..render.explanations import as_findings


def with_faults(inputs: Inputs) -> Inputs:
    """A model whose keypoints are all misplaced or out of order gets a warning."""
    if any(each.level == 'error' for each in inputs.findings):
        return inputs

    def checked(prepared: PreparedPredictions) -> PreparedPredictions:
        attempts = Attempts()
        search = Search(case_of_ap(inputs.truth, prepared), attempts, seeks_gains=False).run(GROSS)
        findings = as_findings(search.conclusions, prepared.origin, inputs.truth.units)
        return prepared.with_findings(findings + attempts.failures)

    return replace(inputs, predictions=list(map(checked, inputs.predictions)))
