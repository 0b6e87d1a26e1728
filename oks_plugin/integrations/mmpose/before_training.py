"""What is wrong with a training's set-up, told before its first step."""

from __future__ import annotations

import filecmp
import os
from itertools import islice
from typing import Any, Iterator

import numpy as np

from ....explain.hypothesis import Conclusion
from ....explain.rerun import Setting
from ....formats.metainfo import skeleton_of_dataset
from ....inputs.origin import Origin
from ....render.explanations import in_words
from ....structures.annotations import Annotations
from ....structures.findings import Finding, format_count, quote_first
from ....structures.skeleton import Skeleton
from . import datasets
from .checkpoint import Checkpoint
from .config import Setup
from .reader import SetupReader, unwrapped
from .reading import wrongly_paired

# So that the checks take seconds on any dataset.
_ITEMS_READ, _COMBINED_READ, _FILES_COMPARED = 20_000, 2_000, 200


def check_before_training(
    runner: Any, labels: Annotations | None, checkpoint: Checkpoint | None
) -> list[Finding]:
    """`labels` are the validation's, and `checkpoint` is what the training starts from."""
    if not runner.cfg:
        return []
    dataset = runner.train_dataloader.dataset
    skeleton = skeleton_of_dataset(dataset.metainfo, ())
    suspects = list(checkpoint.weights_missing(unwrapped(runner.model))) if checkpoint else []
    findings = [*check_skeleton(Setup(runner.cfg.to_dict(), 'train'), skeleton)]
    findings += _check_labels(dataset, skeleton)
    if runner.val_loop:
        reader = SetupReader(runner, 'val', labels, None)
        suspects += reader.suspects({})
        findings += _check_overlap(dataset, reader.dataset)
    # A contradiction comes once for each way to resolve it, and the first is the likeliest.
    firsts = {each.name: each for each in reversed(suspects)}.values()
    return [*map(_as_finding, reversed(list(firsts))), *findings]


def _as_finding(suspect: Setting) -> Finding:
    words = in_words(Conclusion(suspect, 'fault'), Origin(''), None, 'AP')
    fix = words.fix
    if suspect.code == 'weights-missing':
        fix = 'They start untrained.' + (f' {fix}' if 'Rename' in fix else '')
    where = 'In validation: ' if suspect.code == 'config-mismatch' else ''
    return Finding('warning', suspect.code, f'{where}{words.message} {fix}')


def check_skeleton(setup: Setup, skeleton: Skeleton) -> Iterator[Finding]:
    if setup.step('RandomFlip') and (keypoints := wrongly_paired(skeleton)):
        message = (
            f"Training has RandomFlip, but the metainfo's `swap` fields do not pair "
            f'{quote_first(keypoints)} as their names do. The model will learn to mix them up. '
            'Pair them, or remove RandomFlip.'
        )
        yield Finding('warning', 'flip-pairs', message, keypoints)
    # The combined codec has a heatmap and two offsets for each keypoint.
    channels = 3 if setup.codec.get('heatmap_type') == 'combined' else 1
    for key in ('out_channels', 'num_joints', 'num_keypoints'):
        count = setup.head.get(key)
        is_converted = setup.step('KeypointConverter')
        if isinstance(count, int) and count != channels * len(skeleton) and not is_converted:
            message = (
                f'`{setup.head.key}.{key}` is {count}, but the metainfo has {len(skeleton)} '
                f'keypoints. Set it to {channels * len(skeleton)}.'
            )
            yield Finding('warning', 'head-size', message)
    if len(skeleton.sigmas) not in (0, len(skeleton)):
        message = (
            f'The metainfo has {len(skeleton.sigmas)} `sigmas`, but {len(skeleton)} keypoints. '
            'Give one for each.'
        )
        yield Finding('warning', 'keypoint-counts', message)


def _check_labels(dataset: Any, skeleton: Skeleton) -> Iterator[Finding]:
    while not hasattr(dataset, 'datasets') and hasattr(dataset, 'dataset'):
        dataset = dataset.dataset
    most = _COMBINED_READ if hasattr(dataset, 'datasets') else _ITEMS_READ
    items = [item for _, item in datasets.skim(dataset, most)]
    flags = [
        np.atleast_3d(each['keypoints_visible'])[..., 0]
        for each in items
        if 'keypoints_visible' in each
    ]
    flags = [each for each in flags if each.shape[1] == len(skeleton)]
    if flags and (never := np.flatnonzero(~(np.concatenate(flags) > 0).any(axis=0))).size:
        names = [skeleton.names[k] for k in never]
        which = 'its' if len(items) == len(dataset) else 'a sample of'
        message = (
            f'The training set labels {quote_first(names)} in none of {which} '
            f'{format_count(len(items), "item")}, so the model will not learn them. Check that v '
            'is 1 or 2 for them, or leave them out of the metainfo.'
        )
        yield Finding('warning', 'keypoints-untrained', message, names)


def _check_overlap(training_set: Any, validation_set: Any) -> Iterator[Finding]:
    trained, validated = _photos(training_set), _photos(validation_set)
    by_name = {os.path.basename(path): path for path in trained}
    namesakes = ((p, by_name.get(os.path.basename(p))) for p in sorted(validated - trained))
    pairs = islice(((a, b) for a, b in namesakes if b), _FILES_COMPARED)
    copies = [
        a
        for a, b in pairs
        if os.path.isfile(a) and os.path.isfile(b) and filecmp.cmp(a, b, shallow=False)
    ]
    if shared := sorted({*(trained & validated), *copies}):
        message = (
            f'The training set has at least {len(shared):,} of the validation images, such as '
            f'{quote_first(map(os.path.basename, shared), 3)}, which flatters the model. Keep each '
            'image, and each video, in one of the two.'
        )
        yield Finding('warning', 'training-images', message, shared)


def _photos(dataset: Any) -> set[str]:
    return {
        os.path.abspath(item['img_path'])
        for each in datasets.plain_datasets(dataset)
        for _, item in datasets.skim(each, _ITEMS_READ)
        if isinstance(item.get('img_path'), str)
    }
