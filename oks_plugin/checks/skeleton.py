"""Whether the sigmas, the annotations and the predictions describe one skeleton."""

from __future__ import annotations

import numpy as np

from ..model.findings import Finding, some
from ..model.protocol import WHOLEBODY_KEYPOINTS, Protocol
from ..model.skeleton import Skeleton

_ESTIMATE = 'To measure them from two labellings, run `oks-plugin sigmas A B`.'


def check_counts(
    skeleton: Skeleton, protocol: Protocol, annotated: int | None, predicted: int | None
) -> list[Finding]:
    """One error with all the keypoint counts that are known, if any two differ."""
    counts = {
        f'sigmas from {skeleton.source}': len(skeleton.sigmas),
        'keypoint names': len(skeleton),
        'keypoints in the annotations': annotated,
        'keypoints in the predictions': predicted,
        'keypoints in the whole-body protocol': WHOLEBODY_KEYPOINTS
        if protocol.is_wholebody
        else None,
    }
    known = {what: count for what, count in counts.items() if count is not None}
    if len(set(known.values())) == 1:
        return []
    listed = ', '.join(f'{count} {what}' for what, count in known.items())
    message = (
        f'The keypoint counts disagree: {listed}. OKS needs one sigma for each keypoint. Set the '
        "dataset's `metainfo` (--metainfo) or `sigmas` (--sigmas) for this skeleton; for a model "
        'of another skeleton, set `pred_converter` or `gt_converter`.'
    )
    return [Finding('error', message)]


def check_order(skeleton: Skeleton, annotated: tuple[str, ...]) -> list[Finding]:
    moved = [name for name, other in zip(skeleton.names, annotated) if name != other]
    if not moved or sorted(annotated) != sorted(skeleton.names):
        return []
    message = (
        f'The metainfo and the annotations list the same keypoints in different orders '
        f'({some(moved)}). Keypoints go by position, so these get the wrong sigmas, names and '
        "mirror pairs. Put `keypoint_info` in the annotations' order."
    )
    return [Finding('warning', message)]


def check_sigmas(skeleton: Skeleton) -> list[Finding]:
    sigmas, findings = skeleton.sigmas, []
    if not len(sigmas):
        return []
    invalid = ~(np.isfinite(sigmas) & (sigmas > 0))
    if invalid.any():
        message = (
            f'Sigmas must be above 0, but {skeleton.source} has {some(sigmas[invalid].tolist())}, '
            f'where no pose can score. Correct them, or set `sigmas`. {_ESTIMATE}'
        )
        findings.append(Finding('error', message))
    if np.median(sigmas) >= 0.25:
        message = (
            f'The sigmas look ten times too large: their median is {np.median(sigmas):.2g}, and '
            "COCO's run from 0.025 to 0.107. Almost any pose then matches, which inflates AP. "
            "COCO's source lists them times ten: divide by 10."
        )
        findings.append(Finding('warning', message))
    if len(sigmas) > 1 and np.ptp(sigmas) == 0:
        message = (
            f'The sigmas are uniform ({sigmas[0]:.3g} for all {len(sigmas)} keypoints), so AP is '
            f'lenient on sharp keypoints and harsh on vague ones. {_ESTIMATE}'
        )
        findings.append(Finding('warning', message))
    return findings
