"""The only code that imports MMPose or MMEngine. Importing it registers the plugin."""

from mmpose.registry import HOOKS, METRICS, TASK_UTILS

from ...postprocess.nms import OKSNMS
from .hook import DiagnosisHook
from .metric import OKSDiagnosisMetric

HOOKS.register_module(module=DiagnosisHook)
METRICS.register_module(module=OKSDiagnosisMetric)
TASK_UTILS.register_module(module=OKSNMS)

__all__ = ['DiagnosisHook', 'OKSDiagnosisMetric']
