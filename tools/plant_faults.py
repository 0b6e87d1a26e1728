"""Spoils some of a set's labels, and measures how many of them `audit` ranks first.

A third each are mirrored, have two limbs exchanged, or have one keypoint moved by 0.5 to 1 root of
the area. The figure is the share of spoiled ones among as many first suspects as were spoiled.
"""

from __future__ import annotations

import argparse
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from oks_plugin.formats.input_options import InputOptions
from oks_plugin.inputs.sequence import WITHOUT_NMS, read_inputs
from oks_plugin.jobs.audit.ranking import KINDS, rank_suspects
from oks_plugin.jobs.audit.unclaimed import Unclaimed
from oks_plugin.structures.anatomy import LEFT, infer_sides
from oks_plugin.structures.annotations import Annotations
from oks_plugin.structures.skeleton import Skeleton

SHARE, FEWEST_KEYPOINTS = 0.06, 8
LIMB_WORDS = (('elbow', 'wrist'), ('knee', 'ankle'), ('fl_',), ('hl_',))


def limb_pairs(skeleton: Skeleton) -> list[np.ndarray]:
    """The keypoints of both arms, both legs and so on; for other names, of each mirror pair."""
    named = [
        np.array([any(w in name for w in words) for name in skeleton.names]) for words in LIMB_WORDS
    ]
    single = [
        np.isin(np.arange(len(skeleton)), [k, skeleton.mirror[k]])
        for k in np.flatnonzero(infer_sides(skeleton) == LEFT)
    ]
    return [mask for mask in named if mask.any()] or single


def spoil(truth: Annotations, skeleton: Skeleton, seed: int) -> tuple[Annotations, dict[int, int]]:
    """The spoiled labels, and the kind of fault in each spoiled row."""
    rng, same = np.random.default_rng(seed), np.arange(len(skeleton))
    eligible = np.flatnonzero(~truth.ignored & (truth.labelled_count >= FEWEST_KEYPOINTS))
    chosen = rng.choice(
        eligible, min(round(SHARE * (~truth.ignored).sum()), len(eligible)), replace=False
    )
    x = truth.x.copy()
    y = truth.y.copy()
    visibility = truth.visibility.copy()
    kinds = {int(row): i % 3 for i, row in enumerate(chosen)}
    for row, kind in kinds.items():
        limbs = [mask for mask in limb_pairs(skeleton) if truth.labelled[row, mask].any()]
        if kind == 1 and not limbs:
            kinds[row] = kind = 0
        if kind == 2:
            k = rng.choice(np.flatnonzero(truth.labelled[row]))
            slip = (
                rng.uniform(0.5, 1) * np.sqrt(truth.area[row]) * np.exp(2j * np.pi * rng.random())
            )
            x[row, k], y[row, k] = x[row, k] + slip.real, y[row, k] + slip.imag
        else:
            order = (
                np.where(limbs[rng.integers(len(limbs))], skeleton.mirror, same)
                if kind
                else skeleton.mirror
            )
            for values in (x, y, visibility):
                values[row] = values[row, order]
    return replace(truth, x=x, y=y, visibility=visibility), kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('annotations')
    parser.add_argument('predictions', nargs='+')
    parser.add_argument('--metainfo')
    parser.add_argument('--seeds', type=int, default=5)
    parser.add_argument('--first-seed', type=int, default=0)
    args = parser.parse_args()
    inputs = read_inputs(
        args.annotations,
        args.predictions,
        InputOptions(args.metainfo),
        WITHOUT_NMS,
        every_image=True,
    ).usable()
    truth = inputs.truth
    models = [each.poses for each in inputs.predictions]

    rows = []
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        labels, kinds = spoil(truth.annotations, truth.skeleton, seed)
        suspects = rank_suspects(
            labels, models, truth.skeleton, Unclaimed.find(labels, models, truth.skeleton)
        )
        first = dict(zip(suspects.row[: len(kinds)].tolist(), suspects.kind))
        found = [
            np.mean([row in first for row in kinds if kinds[row] == kind]) for kind in range(3)
        ]
        named = np.mean([first[row] == kinds[row] for row in kinds if row in first])
        rows.append(
            [len(kinds), *100 * np.array([np.mean([row in kinds for row in first]), *found, named])]
        )
    headers = ['Seed', 'Spoiled', 'Found %', *KINDS[:3], 'Kind right %']
    table = [
        *([args.first_seed + i, *row] for i, row in enumerate(rows)),
        ['mean', *np.mean(rows, axis=0)],
    ]
    print(tabulate(table, headers, floatfmt='.1f'))


if __name__ == '__main__':
    main()
