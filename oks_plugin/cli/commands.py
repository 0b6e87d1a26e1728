"""One function for each command. Its docstring is its line in `--help`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from ..api import Report, diagnose_results
from ..diagnosis import comparison
from ..diagnosis.options import Options
from ..diagnosis.sigma_estimate import estimate_sigmas
from ..diagnosis.sigma_meaning import explain_sigmas
from ..formats.coco.annotations import read_annotations
from ..formats.files import write_file, write_json
from ..formats.metainfo import write_metainfo
from ..model.findings import Finding, InputError, count_of, refuse_errors
from ..model.protocol import Protocol
from ..postprocess import tuning
from ..render.comparison import comparison_document, format_comparison
from ..render.documents import document
from ..render.layout import list_findings, list_warnings, sections
from ..render.sigmas import format_estimate, format_meaning
from ..render.tuning import format_tuning
from ..workflows.inputs import GroundTruth, read_ground_truth


def diagnose(args: Namespace) -> None:
    """Score a result file as it is, and show why it loses AP."""
    report = Report(diagnose_results(_ground_truth(args), args.predictions, _options(args)))
    print(report)
    if args.json:
        report.write_json(args.json)
    if args.csv:
        report.write_csv(args.csv)
    if args.html:
        report.write_html(args.html, args.images)


def check(args: Namespace) -> int:
    """List what is wrong or suspect in annotations and results."""
    truth = _ground_truth(args, if_no_sigmas='warn')
    findings = list(truth.findings)
    if args.predictions:
        findings += truth.read_predictions(args.predictions)[1]
    levels = [finding.level for finding in findings]
    summary = ', '.join(count_of(levels.count(level), level) for level in ('error', 'warning'))
    _finish(args, sections(list_findings(findings), f'{summary}.'), document(findings=findings))
    return int('error' in levels)


def compare(args: Namespace) -> None:
    """Tell which differences between two result files are more than noise."""
    truth = _ground_truth(args)
    runs = [diagnose_results(truth, path, _options(args)) for path in (args.a, args.b)]
    findings = truth.findings + [
        replace(finding, message=f'{name}: {finding.message}')
        for name, run in zip('AB', runs)
        for finding in run.findings[len(truth.findings) :]
    ]
    result, names = comparison.compare(runs[0].diagnosis, runs[1].diagnosis), (args.a, args.b)
    text = sections(list_warnings(findings), format_comparison(result, names))
    _finish(args, text, comparison_document(result))
    if args.html:
        from ..render.pages import comparison_page  # Matplotlib is slow to import.

        write_file(args.html, comparison_page(result, names, findings, args.images))


def tune(args: Namespace) -> None:
    """Search for the best score mode and NMS, and print config lines."""
    truth = _ground_truth(args)
    poses, findings = truth.usable_predictions(args.predictions)
    if poses.box_score is None:
        message = (
            'The results have no `bbox_score`, so `score` stands in for it, and the lines below '
            'hold only if it is the box score. The metric saves a complete file in `report_dir`.'
        )
        findings.append(Finding('warning', message))
    progress = partial(tqdm, desc='Tuning', unit='setting', ncols=80, mininterval=1)
    result = tuning.tune(truth, poses, args.crop_aspect, progress)
    content = document(**asdict(result), beats_baseline=result.beats_baseline)
    _finish(args, sections(list_warnings(findings), format_tuning(result)), content)


def sigmas(args: Namespace) -> None:
    """Estimate sigmas from two labellings, or explain those in use."""
    if args.second and args.predictions:
        raise InputError(
            'Estimate first with --out FILE, then give --predictions and --metainfo FILE.'
        )
    if args.second:
        return _estimate_sigmas(args)
    truth = _ground_truth(args)
    poses, findings = None, truth.findings
    if args.predictions:
        poses, findings = truth.usable_predictions(args.predictions)
    refuse_errors(findings)
    skeleton, meaning = truth.skeleton, explain_sigmas(truth, poses)
    content = document(sigmas=skeleton.sigmas, names=skeleton.names, **asdict(meaning))
    _finish(args, sections(list_warnings(findings), format_meaning(meaning, skeleton)), content)
    if args.out:
        write_metainfo(args.out, skeleton, 'MMPose metainfo, written by `oks-plugin sigmas`.')


def _estimate_sigmas(args: Namespace) -> None:
    truth = _ground_truth(args, if_no_sigmas='accept')
    second = read_annotations(args.second, truth.protocol)
    findings = truth.findings + [replace(f, message=f'B: {f.message}') for f in second.findings]
    refuse_errors(findings)
    other = second.in_keypoint_order(truth.keypoint_names_in_file)
    estimate = estimate_sigmas(truth.annotations, other, truth.skeleton.mirror)
    text = sections(list_warnings(findings), format_estimate(estimate, truth.skeleton))
    _finish(args, text, document(names=truth.skeleton.names, **asdict(estimate)))
    if args.out:
        values = np.nan_to_num(estimate.sigmas, nan=np.nanmedian(estimate.sigmas))
        comment = f'MMPose metainfo, with sigmas from {estimate.pairs:,} instances labelled twice.'
        write_metainfo(args.out, truth.skeleton.with_sigmas(values), comment)


def _ground_truth(
    args: Namespace, if_no_sigmas: Literal['refuse', 'warn', 'accept'] = 'refuse'
) -> GroundTruth:
    _refuse_overwriting_inputs(args)
    protocol = Protocol(args.iou_type, args.use_area, args.max_dets, dict(args.groups))
    return read_ground_truth(args.annotations, protocol, args.metainfo, args.sigmas, if_no_sigmas)


def _refuse_overwriting_inputs(args: Namespace) -> None:
    inputs, outputs = (
        {Path(path).resolve() for name in names if (path := getattr(args, name, None))}
        for names in (
            ('annotations', 'predictions', 'a', 'b', 'second', 'metainfo'),
            ('json', 'csv', 'html', 'out'),
        )
    )
    if clash := inputs & outputs:
        raise InputError(
            f'{clash.pop()} is an input and would be overwritten. Name another output.'
        )


def _options(args: Namespace) -> Options:
    limits = (args.ks_limits[0], args.ks_limits[1])
    return Options(args.rule, args.association, args.swap_scale, limits, args.oracle_nms)


def _finish(args: Namespace, text: str, content: dict[str, Any]) -> None:
    print(text)
    if args.json:
        write_json(args.json, content)
