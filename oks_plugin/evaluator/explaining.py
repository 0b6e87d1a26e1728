"""Adds to a measurement the conclusions on why points are lost."""

from __future__ import annotations

from dataclasses import replace

from ..explain.explainer import NO_TIME, Explainer, Subject
from ..explain.rerun import Rerun
from ..render.explanations import as_findings, in_words
from ..render.layout import listed
from ..report.content import ReportContent
from ..structures.findings import Finding


def explain(
    content: ReportContent, rerun: Rerun | None = None, is_thorough: bool = True
) -> ReportContent:
    """Add the conclusions on why points are lost.

    Args:
        content: What an `Evaluator` measured.
        rerun: The model, if it is at hand. Ctrl-C stops its clock, and the search goes on without.
        is_thorough: If not, the costliest trials are left out.
    """
    subject = Subject(
        content.diagnosis, content.case, content.findings, content.fields, content.photos
    )
    while True:
        explainer = Explainer(subject, rerun, is_thorough)
        try:
            conclusions = explainer.explain()
            break
        except KeyboardInterrupt:
            if rerun is None or rerun.clock.was_interrupted:
                raise
            rerun.clock.interrupt()  # What was run is kept, so the second search gets as far.
    findings = as_findings(conclusions, content.origin, content.diagnosis.units)
    findings += explainer.attempts.failures + explainer.notes
    for each in explainer.harmless:
        words = in_words(each, content.origin, content.diagnosis.units, content.diagnosis.family)
        findings.append(Finding('note', 'differs-from-training', words.message))
    if untried := [each.subject for each in explainer.not_checked if each.reason == NO_TIME]:
        message = f'There was no time to try {listed(untried)}. To do so, raise `rerun`.'
        findings.append(Finding('note', 'rerun-incomplete', message, untried))
    findings = [*content.findings, *findings]
    return replace(
        content, conclusions=conclusions, findings=findings, not_checked=explainer.not_checked
    )
