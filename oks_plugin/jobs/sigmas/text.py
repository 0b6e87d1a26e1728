"""Estimated sigmas, and the meaning of those in use, as text."""

from __future__ import annotations

import numpy as np

from ...render.layout import Paragraph, Summary, Table, interval_scope, number, percent
from ...structures.findings import format_count, quote_first
from ...structures.skeleton import Skeleton
from .estimate import FEW_PAIRS, SigmaEstimate
from .meaning import KS_LEVELS, SIZE_PERCENTILES, SigmaMeaning


def summarise_estimate(estimate: SigmaEstimate, skeleton: Skeleton) -> Summary:
    counts = np.c_[estimate.used, estimate.confused, estimate.outliers]
    rows = [
        [name, number(sigma, '.3f'), ' to '.join(number(end, '.3f') for end in ends)]
        + [f'{count:,}' for count in row]
        for name, sigma, ends, row in zip(
            skeleton.names, estimate.sigmas, estimate.interval, counts
        )
    ]
    summary = (
        f'{format_count(estimate.pairs, "pair")} of instances in '
        f'{format_count(estimate.images, "image")}; {estimate.unpaired[0]:,} of A and '
        f'{estimate.unpaired[1]:,} of B have no partner. Set aside: '
        f'{format_count(estimate.confused.sum(), "keypoint")} with left and right confused, and '
        f'{format_count(estimate.outliers.sum(), "other gross outlier")}.'
    )
    if scope := interval_scope(estimate.units):
        summary += f' The intervals are 95%{scope}.'
    names, warnings = np.array(skeleton.names), []
    if (few := estimate.used < FEW_PAIRS).any():
        warnings.append(
            f'Too few pairs (under {FEW_PAIRS}) for {format_count(few.sum(), "keypoint")}: '
            f'{quote_first(names[few].tolist())}. Label more instances twice: 100 pairs give about '
            '10%.'
        )
    if (unknown := np.isnan(estimate.sigmas)).any():
        warnings.append(
            f'No estimate for {quote_first(names[unknown].tolist())}: no pair has them, or the '
            'labellings never differ there. The metainfo file gives them the median of the others.'
        )
    return [
        [Paragraph(summary)],
        [Paragraph(f'Mirror pairs: {skeleton.describe_mirror()}.')],
        [Table(['Keypoint', 'Sigma', '95% interval', 'Pairs', 'Confused', 'Outliers'], rows)],
        [Paragraph(warning, 'Warning') for warning in warnings],
    ]


def summarise_meaning(meaning: SigmaMeaning, skeleton: Skeleton) -> Summary:
    headers = ['Keypoint', 'Sigma', *map(str.capitalize, SIZE_PERCENTILES)]
    rows = [
        [name, f'{sigma:.3f}', *(' / '.join(map(number, size)) for size in tolerance)]
        for name, sigma, tolerance in zip(skeleton.names, skeleton.sigmas, meaning.tolerance)
    ]
    sizes = ', '.join(f'{size} {area:,.0f}' for size, area in zip(SIZE_PERCENTILES, meaning.areas))
    conclusions = [
        f'A second labeller whose error these sigmas describe would reach a mean OKS of '
        f'{meaning.labeller_oks:.2f} and AP {percent(meaning.labeller_ap)} on these annotations.'
    ]
    if meaning.spread is not None and meaning.ap_by_factor is not None:
        headers.append('Model / labeller')
        rows = [[*row, number(spread, '.2f')] for row, spread in zip(rows, meaning.spread)]
        half, same, double = (percent(meaning.ap_by_factor[f]) for f in (0.5, 1.0, 2.0))
        known = meaning.spread[~np.isnan(meaning.spread)]
        typical = number(np.median(known) if len(known) else np.nan, '.2f')
        conclusions.append(
            f'The model has AP {same}; at half sigma {half}, and at double sigma {double}. Its '
            f"error spread is {typical} times the labeller's, for the median keypoint."
        )
    introduction = (
        f'Sigmas from {skeleton.source}. Pixels allowed at ks {KS_LEVELS[0]} / {KS_LEVELS[1]}, '
        f'for instances of these areas: {sizes}.'
    )
    return [[Paragraph(introduction)], [Table(headers, rows)], list(map(Paragraph, conclusions))]
