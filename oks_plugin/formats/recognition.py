"""Finds the file that a folder stands for, and names the files that only look like an input."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Sequence

from ..structures.findings import InputError, option
from .reports import latest_report

SLEAP_EXPORT = (
    "is SLEAP's analysis export, which holds tracks and not the instances as they were predicted. "
    'Give the .slp that it was exported from.'
)
_PREDICTIONS = 'Give the predictions that the model saved.'

# Patterns of a name in lower case, and what to say of it.
_BY_NAME = {
    ('*.analysis.h5', '*.analysis.csv'): SLEAP_EXPORT,
    ('metrics.*.npz', '*_pred_metrics.npz'): "holds SLEAP's own figures. Give the model's folder.",
    ('*dlc*_full.pickle', '*dlc*_meta.pickle', '*dlc*_assemblies.pickle', '*dlc*_el.pickle'): (
        "is one of DeepLabCut's steps on the way to whole animals. Track the video, and give the "
        '`_el.h5` (or `_bx.h5`, `_sk.h5`) that this writes.'
    ),
    ('documentation_data-*.pickle',): "is DeepLabCut's split. Give it as the option `split`.",
    ('dlc*-results.csv', 'combinedevaluation-results.csv'): (
        "holds DeepLabCut's own figures. Give the .h5 of predictions in `evaluation-results`."
    ),
    ('*.pth', '*.ckpt'): f'is a model. {_PREDICTIONS}',
    ('*.pt', '*.onnx', '*.engine', '*.torchscript'): (
        f'is a model. {_PREDICTIONS} Ultralytics saves them with `save_json=True`. Or give the '
        'file to `diagnose` as {model}, to have it run.'
    ),
    ('*.mp4', '*.avi', '*.mov', '*.mkv', '*.jpg', '*.png'): f'is a video or photo. {_PREDICTIONS}',
    ('*.zip', '*.tar', '*.tgz', '*.gz', '*.bz2', '*.xz', '*.7z'): (
        'is compressed or an archive. Unpack it first: only `.json.gz` is read as it is.'
    ),
    ('*.xml',): "is XML, such as CVAT's, which is not read. Export it as COCO Keypoints.",
    ('*.xlsx', '*.xls', '*.ods'): 'is a spreadsheet. Save it as CSV.',
    ('*.mat', '*.npy', '*.npz', '*.nwb'): (
        'is a binary file of arrays that could mean anything. Load them in Python, and pass them '
        'to `Annotations.from_arrays`, `Predictions.from_arrays` or `diagnose_pck`. For PCK, '
        "`oks-plugin compare` reads .npy files and MPII's .mat."
    ),
}
_LISTED = 12
# What Ultralytics, this plugin, AlphaPose and Lightning Pose call the result of a run.
_OF_A_RUN = ('predictions.json', 'predictions.json.gz', 'alphapose-results.json', 'predictions.csv')
_PREDICTION_FILES = (
    *('*.json', '*.json.gz', '*.pkl', '*.slp', '*.h5'),
    *(f'*/{name}' for name in (*_OF_A_RUN, 'labels', 'labels_pr.val*.slp', 'pred_val*.slp')),
)
_LABEL_FILES = ('*.json', '*.json.gz', '*.slp', 'annotations/*.json', '*/labels_gt.val*.slp')


def refuse_lookalike(path: Path) -> None:
    name = path.name.lower()
    if name.endswith('.json.gz') or path.is_dir():
        return
    for patterns, message in _BY_NAME.items():
        if any(fnmatchcase(name, each) for each in patterns):
            raise InputError(f'{path} {message.format(model=option("model"))}')


def one_of(files: Sequence[Path], folder: Path, what: str) -> Path:
    if len(files) > 1:
        more = [f'and {len(files) - _LISTED:,} more'] * (len(files) > _LISTED)
        listed = '\n  '.join([*map(os.fspath, files[:_LISTED]), *more])
        raise InputError(f'{folder} has several files of {what}. Give one of them:\n  {listed}')
    return files[0]


def result_of_run(folder: Path) -> Path | None:
    places = (each / name for each in (folder, latest_report(folder)) if each for name in _OF_A_RUN)
    return next(filter(Path.is_file, places), None)


def likely_predictions(folder: Path) -> list[Path]:
    found = _matching(folder, _PREDICTION_FILES)
    # A run's text files hold less than its JSON.
    return [each for each in found if not (each.is_dir() and result_of_run(each.parent))]


def likely_labels(folder: Path) -> list[Path]:
    return _matching(folder, _LABEL_FILES)


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    found = {file for pattern in patterns for file in folder.glob(pattern)}
    return sorted(file for file in found if not file.name.startswith('.'))
