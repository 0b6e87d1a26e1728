"""Whether the sigmas, the annotations and the predictions describe one skeleton."""

from __future__ import annotations

import numpy as np

from ...structures.findings import Finding, option, quote_first
from ...structures.protocol import WHOLEBODY_KEYPOINTS, Protocol
from ...structures.skeleton import Skeleton, find_names

# COCO's smallest sigma times ten. A keypoint is then near its label at half the object's size.
_LAX_SIGMA = 0.25
_ESTIMATE = 'To measure them from two labellings, run `oks-plugin sigmas A B`.'


def check_counts(
    skeleton: Skeleton, protocol: Protocol, annotated: int | None, predicted: int | None
) -> list[Finding]:
    """If any two keypoint counts differ, one error lists all that are known."""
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
        f'The keypoint counts disagree: {listed}. OKS needs one sigma for each keypoint. Set '
        f'{option("metainfo")} or {option("sigmas")} for this skeleton. For a model of another '
        f'skeleton, {option("prediction_metainfo")} (such as halpe26, body_25 or a file) maps its '
        'keypoints by name; in an MMPose config, set `pred_converter` or `gt_converter`.'
    )
    return [Finding('error', 'keypoint-counts', message)]


def check_names(skeleton: Skeleton, annotated: Skeleton, may_differ: bool) -> list[Finding]:
    """Whether the metainfo and the annotations mean the same keypoint by each position."""
    if len(skeleton) != len(annotated) or not (skeleton.has_names and annotated.has_names):
        return []
    found = find_names(skeleton.names, annotated.names)
    differing = [
        k for k, name in enumerate(skeleton.names) if found[k] != k and name != annotated.names[k]
    ]
    names = [skeleton.names[k] for k in differing]
    effect = 'Keypoints go by position, so these get the wrong sigmas, names and mirror pairs.'
    if names and found.min() >= 0:
        message = (
            f'The metainfo and the annotations list the same keypoints in different orders '
            f"({quote_first(names)}). {effect} Put `keypoint_info` in the annotations' order."
        )
        return [Finding('warning', 'metainfo-order', message, names)]
    # A synonym or two is no reason to doubt the rest.
    if may_differ or (len(names) <= len(skeleton) / 5 and np.all(found[differing] < 0)):
        return []
    message = (
        f'The metainfo has other keypoint names ({quote_first(names, 3)}) than the annotations '
        f'({quote_first((annotated.names[k] for k in differing), 3)}). {effect} Use this '
        "skeleton's own."
    )
    return [Finding('warning', 'metainfo-names', message, names)]


def check_sigmas(skeleton: Skeleton, setting: str = '') -> list[Finding]:
    """`setting` is where the labels' own tool keeps its sigmas, if it does."""
    sigmas, findings = skeleton.sigmas, []
    if not len(sigmas):
        return []
    if skeleton.sigmas_are_default and np.median(sigmas) >= _LAX_SIGMA:
        message = (
            f'The default sigma of {sigmas[0]:.3g} lets almost any pose match, which inflates AP. '
            f"COCO's run from 0.025 to 0.107. Set {setting or option('sigmas')} (0.05 for each "
            f'keypoint is a start). {_ESTIMATE}'
        )
        return [Finding('warning', 'sigmas-large', message)]
    if skeleton.sigmas_are_default:
        message = f'The sigmas are a default, and not measured on your labels. {_ESTIMATE}'
        return [Finding('note', 'sigmas-default', message)]
    invalid = ~(np.isfinite(sigmas) & (sigmas > 0))
    if invalid.any():
        message = (
            f'Sigmas must be above 0, but {skeleton.source} has '
            f'{quote_first(sigmas[invalid].tolist())}, where no pose can score. Correct them, or '
            f'set `sigmas`. {_ESTIMATE}'
        )
        findings.append(Finding('error', 'sigmas-invalid', message))
    if np.median(sigmas) >= _LAX_SIGMA:
        message = (
            f'The sigmas look ten times too large: their median is {np.median(sigmas):.2g}, and '
            "COCO's run from 0.025 to 0.107. Almost any pose then matches, which inflates AP. "
            "COCO's source lists them times ten: divide by 10."
        )
        findings.append(Finding('warning', 'sigmas-large', message))
    if len(sigmas) > 1 and np.ptp(sigmas) == 0:
        message = (
            f'The sigmas are uniform ({sigmas[0]:.3g} for all {len(sigmas)} keypoints), so AP is '
            f'lenient on sharp keypoints and harsh on vague ones. {_ESTIMATE}'
        )
        findings.append(Finding('warning', 'sigmas-uniform', message))
    return findings
