"""The public names that need no MMPose. Each command is one of these functions."""

from .postprocess.nms import OKSNMS, KeptPoses
from .render.explanations import Explanation
from .structures.annotations import Annotations
from .structures.findings import Finding, InputError
from .structures.predictions import Predictions
from .workflows.audit import AuditResult, audit
from .workflows.check import CheckResult, check
from .workflows.compare import ComparisonResult, compare
from .workflows.diagnose import diagnose
from .workflows.diagnose_pck import diagnose_pck
from .workflows.diff import DiffResult, diff
from .workflows.history import HistoryResult
from .workflows.postprocess import PostprocessResult, postprocess_results
from .workflows.report import Report
from .workflows.sigmas import SigmaResult, estimate_sigmas
from .workflows.thresholds import ThresholdsResult, thresholds
from .workflows.tune import TuningResult, tune
