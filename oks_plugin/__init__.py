"""Why a pose model loses AP or PCK: an error diagnosis, a fast COCO metric and OKS-NMS."""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from .api import (
        OKSNMS,
        Annotations,
        AuditResult,
        CheckResult,
        ComparisonResult,
        DiffResult,
        Evaluator,
        Explanation,
        Finding,
        HistoryResult,
        InputError,
        KeptPoses,
        PostprocessResult,
        Predictions,
        Report,
        SigmaResult,
        ThresholdsResult,
        TuningResult,
        add_yolo_callbacks,
        audit,
        check,
        compare,
        diagnose,
        diagnose_pck,
        diff,
        estimate_sigmas,
        postprocess_results,
        thresholds,
        tune,
    )
    from .integrations.mmpose import DiagnosisHook, OKSDiagnosisMetric

__version__ = '0.3.0'
__all__ = [
    'OKSNMS',
    'Annotations',
    'AuditResult',
    'CheckResult',
    'ComparisonResult',
    'DiffResult',
    'Evaluator',
    'Explanation',
    'Finding',
    'HistoryResult',
    'InputError',
    'KeptPoses',
    'PostprocessResult',
    'Predictions',
    'Report',
    'SigmaResult',
    'ThresholdsResult',
    'TuningResult',
    'add_yolo_callbacks',
    'audit',
    'check',
    'compare',
    'diagnose',
    'diagnose_pck',
    'diff',
    'estimate_sigmas',
    'postprocess_results',
    'thresholds',
    'tune',
]
_NEED_MMPOSE = ('DiagnosisHook', 'OKSDiagnosisMetric')
if importlib.util.find_spec('mmpose'):
    __all__ += ['DiagnosisHook', 'OKSDiagnosisMetric']


def __getattr__(name: str) -> Any:
    """Import on first use: MMPose takes seconds, and the command line needs none of it."""
    if name not in __all__:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    module = importlib.import_module(
        '.integrations.mmpose' if name in _NEED_MMPOSE else '.api', __name__
    )
    return getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


@wrapt.when_imported('mmpose.registry')
def _register(registry: object) -> None:
    """Runs once MMPose has its registries, whether that was before this import or comes after."""
    importlib.import_module('.integrations.mmpose', __name__)
