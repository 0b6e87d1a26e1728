"""One file for each explanation: what shows it, how it is repaired, and what to tell the user."""

from __future__ import annotations

from ..hypothesis import Detector
from . import (
    class_confused,
    coarse_output,
    crop_mapping,
    keypoint_bias,
    keypoint_unlearned,
    outside_crop,
    pairs_collapsed,
    pairs_exchanged,
    poses_alike,
    postprocessing,
    scoring,
)

# What is wrong with the poses. It is mended before the ranking is looked at.
ON_POSES: dict[str, Detector] = {
    'poses-alike': poses_alike.detect,
    'crop-mapping': crop_mapping.detect,
    'keypoint-bias': keypoint_bias.detect,
    'pairs-exchanged': pairs_exchanged.detect,
    'pairs-collapsed': pairs_collapsed.detect,
    'keypoint-unlearned': keypoint_unlearned.detect,
    'coarse-output': coarse_output.detect,
    'outside-crop': outside_crop.detect,
    'class-confused': class_confused.detect,
    'scoring': scoring.detect_ties,
}
# These run NMS again, and so cost the most.
ON_RANKING: dict[str, Detector] = {
    'scoring': scoring.detect,
    'postprocessing': postprocessing.detect,
}
# Those whose faults have a code among the findings too.
WITH_FINDINGS = {code: ON_POSES[code] for code in ('crop-mapping', 'pairs-exchanged')}
