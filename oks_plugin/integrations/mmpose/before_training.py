"""What is wrong with a training's set-up, told before its first step."""

from __future__ import annotations

import filecmp
import os
from itertools import islice
from typing import Any, Iterator

import numpy as np

from ...explain.hypothesis import Conclusion
from ...explain.rerun import Variant
from ...formats.metainfo import skeleton_of_dataset
from ...inputs.origin import Origin
from ...render.explanations import in_words
from ...structures.findings import Finding, format_count, quote_first
from ...structures.skeleton import Skeleton
from . import datasets
from .checkpoint import Checkpoint
from .config import LoopConfig
from .contradictions import wrongly_paired
from .feed import Feed
from .lent_model import RunnerModel
from .state import unwrapped

# So that the checks take seconds on any dataset.
_ITEMS_READ, _COMBINED_READ, _FILES_COMPARED = 20_000, 2_000, 200


def check_before_training(
    runner: Any, feed: Feed | None, checkpoint: Checkpoint | None
) -> list[Finding]:
    """`feed` is the validation's, and `checkpoint` is what the training starts from."""
    if not runner.cfg:
        return []
    dataset = runner.train_dataloader.dataset
    skeleton = skeleton_of_dataset(dataset.metainfo, ())
    unset = (
        checkpoint.weights_missing(unwrapped(runner.model), will_train=True) if checkpoint else ()
    )
    findings = [_as_finding(each) for each in unset]
    if runner.val_loop:
        model = RunnerModel(runner, 'val', feed, None)
        firsts: dict[str, Finding] = {}
        # A contradiction comes once for each way to resolve it, and the first is the likeliest.
        for suspect in model.suspects({}):
            firsts.setdefault(suspect.name, _as_finding(suspect).about('In validation'))
        findings += [*firsts.values(), *_check_overlap(dataset, model.dataset)]
    findings += check_skeleton(LoopConfig(runner.cfg.to_dict(), 'train'), skeleton)
    return [*findings, *_check_warm_up(runner), *_check_labels(dataset, skeleton)]


def _as_finding(suspect: Variant) -> Finding:
    words = in_words(Conclusion(suspect, 'fault'), Origin(''), None, 'AP')
    return Finding('warning', words.code, f'{words.message} {words.fix}'.strip())


def check_skeleton(config: LoopConfig, skeleton: Skeleton) -> Iterator[Finding]:
    if config.step('RandomFlip') and (keypoints := wrongly_paired(skeleton)):
        message = (
            f"Training has RandomFlip, but the metainfo's `swap` fields do not pair "
            f'{quote_first(keypoints)} as their names do. The model will learn to mix them up. '
            'Pair them, or remove RandomFlip.'
        )
        yield Finding('warning', 'flip-pairs', message, keypoints)
    # The combined codec has a heatmap and two offsets for each keypoint.
    channels = 3 if config.codec.get('heatmap_type') == 'combined' else 1
    for key in ('out_channels', 'num_joints', 'num_keypoints'):
        count = config.head.get(key)
        is_converted = config.step('KeypointConverter')
        if isinstance(count, int) and count != channels * len(skeleton) and not is_converted:
            message = (
                f'`{config.head.key}.{key}` is {count}, but the metainfo has {len(skeleton)} '
                f'keypoints. Set it to {channels * len(skeleton)}.'
            )
            yield Finding('warning', 'head-size', message)
    if len(skeleton.sigmas) not in (0, len(skeleton)):
        message = (
            f'The metainfo has {len(skeleton.sigmas)} `sigmas`, but {len(skeleton)} keypoints. '
            'Give one for each.'
        )
        yield Finding('warning', 'keypoint-counts', message)


def _check_warm_up(runner: Any) -> Iterator[Finding]:
    schedulers = runner.param_schedulers or []
    if isinstance(schedulers, dict):  # Each optimiser has its own.
        schedulers = [each for own in schedulers.values() for each in own]
    for each in schedulers:
        unit, length = (
            ('epochs', runner.max_epochs) if each.by_epoch else ('steps', runner.max_iters)
        )
        is_rising = getattr(each, 'start_factor', 1) < getattr(each, 'end_factor', 0)
        if is_rising and each.param_name == 'lr' and each.begin < length < each.end:
            message = (
                f'The warm-up takes {each.end:,} {unit}, but the training has only {length:,}, so '
                'the learning rate never reaches its value. Lower `end` in `param_scheduler`.'
            )
            yield Finding('warning', 'warm-up-too-long', message)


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
