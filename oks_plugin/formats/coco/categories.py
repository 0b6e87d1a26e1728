"""The skeleton that a COCO file's categories describe. Those that nothing uses play no part."""

from __future__ import annotations

from collections import Counter
from itertools import compress

import numpy as np

from ...structures.findings import Finding, option, quote_first
from ...structures.instances import Catalogue, Id
from ...structures.skeleton import Skeleton
from ..input_options import InputOptions
from .records import Annotation, Category


def leave_out(
    rows: list[Annotation],
    lengths: np.ndarray,
    catalogue: Catalogue,
    options: InputOptions,
    findings: list[Finding],
) -> list[Id]:
    """The categories other than the chosen one, or else those off the commonest skeleton."""
    chosen = options.chosen_category(catalogue.category_ids, catalogue.category_names)
    if chosen is not None:
        return [each for each in catalogue.category_ids if each != chosen]

    uses = Counter((row.category_id, n) for row, n in zip(rows, lengths.tolist()) if n)
    usual = dict(pair for pair, _ in reversed(uses.most_common()))
    commonest = np.bincount(lengths[lengths > 0], minlength=1).argmax()
    others = [each for each in catalogue.category_ids if usual.get(each, commonest) != commonest]
    if others:
        names = dict(zip(catalogue.category_ids, catalogue.category_names))
        message = (
            'The categories have different skeletons. This is the AP of those with '
            f'{commonest // 3} keypoints, and leaves out '
            f'{quote_first(names[each] for each in others)}. Evaluate each of these with '
            f'{option("category")} and its own {option("sigmas")}.'
        )
        findings.append(Finding('warning', 'several-skeletons', message, others))
    return others


def by_use(listed: list[Category], rows: list[Annotation], lengths: np.ndarray) -> list[Category]:
    """The categories in use that name their keypoints, the most used first."""
    uses = Counter(row.category_id for row in compress(rows, lengths))
    named = [category for category in listed if category.keypoints and uses[category.id]]
    return sorted(named, key=lambda category: -uses[category.id])


def read_skeleton(in_use: list[Category], count: int, findings: list[Finding]) -> Skeleton:
    fitting = [category for category in in_use if len(category.keypoints or ()) >= count]
    if not fitting:
        return Skeleton.numbered(count)
    first, names = fitting[0], _names(fitting[0])
    if len(names) > count:
        message = (
            f'The category {first.name!r} names {len(names)} keypoints, and its annotations have '
            f'{count}. They are taken as the first {count}, without {quote_first(names[count:])}.'
        )
        findings.append(Finding('note', 'names-surplus', message, [first.id]))
    if others := [each for each in fitting if _names(each)[:count] != names[:count]]:
        message = (
            f'The keypoints of {quote_first(each.name for each in others)} have other names than '
            f'those of {first.name!r}, whose names, mirror pairs and sigmas are used for all. If '
            f'they are other skeletons, evaluate each with {option("category")}.'
        )
        findings.append(Finding('warning', 'several-skeletons', message, [c.id for c in others]))
    return Skeleton.named(names[:count], _limbs(first, count))


def _names(category: Category) -> list[str]:
    names = category.keypoints or []
    if not isinstance(names, dict):
        return list(map(str, names))
    # Number to name, or name to number.
    for pairs in (list(names.items()), [(number, name) for name, number in names.items()]):
        if all(str(number).isdecimal() for number, _ in pairs):
            return [str(name) for _, name in sorted(pairs, key=lambda pair: int(pair[0]))]
    return list(map(str, names.values()))


def _limbs(category: Category, count: int) -> list[tuple[int, int]]:
    try:
        links = np.array(category.skeleton or [], int).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        return []  # Limbs are only drawn, which is no reason to refuse a file.
    # COCO counts from 1, and some tools from 0.
    links -= links.min(initial=1).clip(0)
    return [(a, b) for a, b in links.tolist() if 0 <= a < count and 0 <= b < count]
