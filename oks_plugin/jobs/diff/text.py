"""The difference between two files of predictions, in words."""

from __future__ import annotations

import numpy as np

from ...explain.judges import PIXEL_ERROR
from ...render.explanations import Explanation, some_names
from ...render.exports import as_rows
from ...render.layout import Paragraph, Summary, Table, pixels, warnings_in
from ...structures.findings import format_count
from .changes import Change
from .verdict import Diff

_ROWS_SHOWN = 5
_SHIFT = '({x:+.1f}, {y:+.1f}) px'
_STRETCH = 'B is stretched by {stretch_x:+.1%} in x and {stretch_y:+.1%} in y'
_DECODING = 'Compare how each decodes its output and maps it back: half pixels, padding, UDP.'
_CROPPING = 'Compare the input size, the padding of the boxes, and how crops are mapped back.'
# What was seen, and what to do.
_WORDS = dict(
    shift=(f'B is shifted by {_SHIFT}.', _DECODING),
    shift_in_crop=(f'B is shifted by {_SHIFT}, and more on larger objects.', _DECODING),
    scale=(f'{_STRETCH}, across the image.', 'Compare how images are resized and mapped back.'),
    stretch=(f'{_STRETCH}, within each box.', _CROPPING),
    by_image=(
        'B is scaled and shifted by another amount in each image.',
        'Compare how a letterbox or a resize is undone.',
    ),
    xy=('x and y are exchanged.', 'Write x before y.'),
    strays=(
        '{count:,} points are beyond the tolerance, by up to {largest:.0f} px, in {keypoints}.',
        'Look at them on the page.',
    ),
    keypoint_scores=(
        'Keypoint scores changed: the median is {median_a:.3g} in A and {median_b:.3g} in B, and '
        '{passing_one:,} points pass {cutoff} in only one file.',
        'Compare how each scales its scores, and look for a missing sigmoid.',
    ),
    sides=('Left and right are exchanged.', 'Check for a mirrored input, and the flip indices.'),
    order=('Keypoints are exchanged: {keypoints}.', "A's order is B's keypoints[{order}]."),
    grid=(
        '{file} is coarser: it lies on a grid of {cell:.2g} px.',
        'Decode it to a part of a pixel, and do not round the coordinates.',
    ),
    poses=(
        'Poses are lost: {only_a:,} only in A, and {only_b:,} only in B.',
        'Compare the score thresholds, the NMS and the limit on poses.',
    ),
    points=(
        '{count:,} points have a position in only one file, in {keypoints}.',
        'Compare the keypoint thresholds, and look for NaN from an overflow.',
    ),
    classes=('{count:,} poses have another class.', 'Compare the order of the classes.'),
    scores=(
        'Scores changed: by {change:+.3g} at the median, and by up to {largest:.3g}.',
        'A cut-off that was chosen for one file does not hold for the other.',
    ),
)


def headline(diff: Diff) -> str:
    figures = diff.overall
    verdict = 'A and B are the same' if diff.same else 'A and B differ'
    if np.isnan(figures['median']):
        return f'{verdict}: no pose of one is like a pose of the other'
    tail = pixels(figures['percentile_95'], '.2f')
    is_despite = not diff.same and figures['percentile_95'] <= diff.tolerance
    verdict += ', although' if is_despite else ':'
    return f'{verdict} 95% of the keypoints are within {tail} px (tolerance {diff.tolerance:g})'


def contents(diff: Diff) -> str:
    a, b = (len(side.poses) for side in diff.sides)
    images = format_count(len(diff.image_columns['image_id']), 'image')
    text = f'{a:,} in A and {b:,} in B, on {images}; {len(diff.distance):,} are paired.'
    if minor := sum(map(len, diff.unpaired)) - sum(map(len, diff.lost)):
        text += f' Without a pair, but at a score threshold or near a better pose: {minor:,}.'
    return text


def explanations(diff: Diff) -> list[Explanation]:
    return [_in_words(change, diff) for change in diff.changes]


def keypoint_table(diff: Diff, most: int | None = None) -> Table:
    """The first row is for all points, and the keypoints follow from the most different."""
    named = dict(zip(diff.skeleton.names, diff.by_keypoint))
    worst = sorted(named.items(), key=lambda each: -np.nan_to_num(each[1]['percentile_95']))
    rows = [
        [name, *(pixels(value, '.2f') for value in figures.values())]
        for name, figures in [('all keypoints', diff.overall), *worst[:most]]
    ]
    return Table(['Distance in px', 'Median', '95%', 'Largest'], rows)


def image_table(diff: Diff, most: int) -> Table:
    rows = [
        [
            str(row['image_id']),
            f'{row["difference"]:.2f}',
            *(f'{row[key]:,}' for key in ('paired', 'only_a', 'only_b')),
            *(pixels(row[key], '.2f') for key in ('mean_distance', 'largest_distance')),
        ]
        for row in as_rows({name: cells[:most] for name, cells in diff.image_columns.items()})
    ]
    headers = ['Image', 'Difference', 'Paired', 'Only A', 'Only B', 'Mean px', 'Largest']
    return Table(headers, rows).with_names_filling_the_line()


def summarise_diff(diff: Diff) -> Summary:
    told = [Paragraph(f'{each.message} {each.fix}', 'Change') for each in explanations(diff)]
    is_far = diff.overall['percentile_95'] > diff.tolerance
    if not diff.same and (not told or (is_far and not diff.moves)):
        told.append(
            Paragraph('No shift, stretch, exchange or grid explains the distance.', 'Change')
        )
    top = [Paragraph(f'{headline(diff)}.'), *warnings_in(diff.findings), *told]
    top.append(Paragraph(contents(diff), 'Poses'))
    distances = keypoint_table(diff, 0 if diff.same else _ROWS_SHOWN)
    note = (
        'The images that differ most. Each pose adds 1 - OKS to the difference, or 1 if it is lost.'
    )
    return [top, [distances], [] if diff.same else [image_table(diff, _ROWS_SHOWN), note]]


def _in_words(change: Change, diff: Diff) -> Explanation:
    names = [diff.skeleton.names[k] for k in change.keypoints]
    seen, fix = (
        text.format(**change.evidence, keypoints=some_names(names)) for text in _WORDS[change.form]
    )
    # What rounds to 0 has no sign.
    seen = seen.replace('-0.0%', '+0.0%').replace('-0.0,', '+0.0,').replace('-0.0)', '+0.0)')
    if change.gain is not None:
        amount = f'{"up to " * (change.repair is None)}{pixels(change.gain, ".2f")} px'
        seen += f' That is {amount} of the mean distance.'
    basis = 'upper_bound' if change.gain and change.repair is None else None
    return Explanation(
        change.code,
        'fault',
        seen,
        fix,
        PIXEL_ERROR,
        change.gain,
        None,
        basis,
        names,
        {},
        change.evidence,
    )
