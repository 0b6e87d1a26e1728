"""The public names that need no MMPose. Each command is one of these functions."""

from .evaluator import Evaluator
from .integrations.ultralytics import add_yolo_callbacks
from .jobs.audit import AuditResult, audit
from .jobs.check import CheckResult, check
from .jobs.compare import ComparisonResult, compare
from .jobs.compare.history import HistoryResult
from .jobs.diagnose import diagnose
from .jobs.diagnose_pck import diagnose_pck
from .jobs.diff import DiffResult, diff
from .jobs.postprocess import PostprocessResult, postprocess_results
from .jobs.sigmas import SigmaResult, estimate_sigmas
from .jobs.thresholds import ThresholdsResult, thresholds
from .jobs.tune import TuningResult, tune
from .postprocess.nms import OKSNMS, KeptPoses
from .render.explanations import Explanation
from .report import Report
from .structures.annotations import Annotations
from .structures.findings import Finding, InputError
from .structures.predictions import Predictions
