"""Why a pose model loses AP: an error diagnosis, a fast COCO metric and OKS-NMS for MMPose."""

import importlib.util
import sys
from pathlib import Path

from .api import Report, diagnose
from .model.findings import InputError
from .postprocess.nms import OKSNMS

__all__ = ['OKSNMS', 'InputError', 'Report', 'diagnose']


def _is_command_line() -> bool:
    program = sys.argv[0] if sys.argv else ''
    if program == '-m' and sys.version_info >= (3, 10):
        return sys.orig_argv[-len(sys.argv)] == __name__
    return Path(program).stem == 'oks-plugin'


# Importing MMPose takes seconds, and the command line builds nothing from a config.
if importlib.util.find_spec('mmpose') and not _is_command_line():
    from .engine import OKSDiagnosisMetric

    __all__ += ['OKSDiagnosisMetric']
