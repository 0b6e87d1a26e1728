"""Files that lie beside the ones that are read, and are easily given in their place."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

from ..structures.findings import InputError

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
    ('documentation_data-*.pickle',): "is DeepLabCut's split. Give it as `split=...`.",
    ('dlc*-results.csv', 'combinedevaluation-results.csv'): (
        "holds DeepLabCut's own figures. Give the .h5 of predictions in `evaluation-results`."
    ),
    ('*.pt', '*.pth', '*.ckpt', '*.onnx', '*.engine'): f'is a model. {_PREDICTIONS}',
    ('*.mp4', '*.avi', '*.mov', '*.mkv', '*.jpg', '*.png'): f'is a video or photo. {_PREDICTIONS}',
    ('*.zip', '*.tar', '*.tgz', '*.gz', '*.bz2', '*.xz', '*.7z'): (
        'is compressed or an archive. Unpack it first: only `.json.gz` is read as it is.'
    ),
    ('*.xlsx', '*.xls', '*.ods'): 'is a spreadsheet. Save it as CSV.',
    ('*.mat', '*.npy', '*.npz', '*.nwb'): (
        'is a binary file of arrays that could mean anything. Load them in Python, and pass them '
        'to `Annotations.from_arrays`, `Predictions.from_arrays` or `diagnose_pck`. For PCK, '
        "`oks-plugin compare` reads .npy files and MPII's .mat."
    ),
}


def refuse_lookalike(path: Path) -> None:
    name = path.name.lower()
    if name.endswith('.json.gz') or path.is_dir():
        return
    for patterns, message in _BY_NAME.items():
        if any(fnmatchcase(name, each) for each in patterns):
            raise InputError(f'{path} {message}')
