"""The public names that need no MMPose. Each command is one of these functions."""

from .model.annotations import Annotations
from .model.findings import InputError
from .model.predictions import Predictions
from .postprocess.nms import OKSNMS
from .workflows.audit import audit
from .workflows.check import check
from .workflows.compare import compare
from .workflows.diagnose import diagnose
from .workflows.diagnose_pck import diagnose_pck
from .workflows.postprocess import postprocess_results
from .workflows.report import Report
from .workflows.sigmas import estimate_sigmas
from .workflows.tune import tune

__all__ = [
    'OKSNMS',
    'Annotations',
    'InputError',
    'Predictions',
    'Report',
    'audit',
    'check',
    'compare',
    'diagnose',
    'diagnose_pck',
    'estimate_sigmas',
    'postprocess_results',
    'tune',
]
