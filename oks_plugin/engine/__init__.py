"""The only code that imports MMPose or MMEngine. Importing it registers the plugin."""

from mmpose.registry import METRICS, TASK_UTILS

from ..postprocess.nms import OKSNMS
from .metric import OKSDiagnosisMetric

METRICS.register_module(module=OKSDiagnosisMetric)
TASK_UTILS.register_module(module=OKSNMS)

__all__ = ['OKSDiagnosisMetric']
