"""One file for each explanation: what shows it, how it is repaired, and what to tell the user."""

from importlib import import_module

from ..hypothesis import Detector

# The modules whose detectors need only labels and poses. Where two hypotheses need no repair as
# proof, that of the earlier module is told.
_MODULES = [
    'poses_alike',
    'crop_mapping',
    'keypoint_bias',
    'pairs_exchanged',
    'pairs_collapsed',
    'keypoint_unlearned',
    'points_at_origin',
    'coarse_output',
    'outside_crop',
    'class_confused',
    'poses_withheld',
    'nms_threshold',
    'scoring',
    'postprocessing',
]
DETECTORS = [
    each
    for name in _MODULES
    for each in vars(import_module(f'.{name}', __name__)).values()
    if isinstance(each, Detector)
]
GROSS = [each for each in DETECTORS if each.is_gross]
