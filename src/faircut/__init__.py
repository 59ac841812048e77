"""Audit a classifier's decisions, find the most profitable fair threshold, and apply it."""

from importlib import import_module
from typing import TYPE_CHECKING

from faircut.core.errors import FaircutError, InfeasibleError, InputError

__version__ = "0.3.0"
__all__ = [
    "AuditResult",
    "ChallengeResult",
    "CompareResult",
    "FaircutError",
    "ImpactResult",
    "InfeasibleError",
    "InputError",
    "MonitorResult",
    "OptimizeResult",
    "Policy",
    "ScanResult",
    "Tally",
    "__version__",
    "apply",
    "audit",
    "challenge",
    "compare",
    "impact",
    "monitor",
    "optimize",
    "scan",
    "tally",
]

if TYPE_CHECKING:
    from faircut.api.apply import apply
    from faircut.api.audit import AuditResult, audit
    from faircut.api.challenge import ChallengeResult, challenge
    from faircut.api.impact import ImpactResult, impact
    from faircut.api.monitor import MonitorResult, monitor
    from faircut.api.optimize import CompareResult, OptimizeResult, compare, optimize
    from faircut.api.scan import ScanResult, scan
    from faircut.api.tally import tally
    from faircut.core.counts.tally import Tally
    from faircut.policy.policy import Policy
else:
    # Loaded on first use, so that `faircut --help` imports no numpy and a Policy no engine.
    _HOMES = {
        "api.apply": ("apply",),
        "api.audit": ("audit", "AuditResult"),
        "api.challenge": ("challenge", "ChallengeResult"),
        "api.impact": ("impact", "ImpactResult"),
        "api.monitor": ("monitor", "MonitorResult"),
        "api.optimize": ("optimize", "compare", "OptimizeResult", "CompareResult"),
        "api.scan": ("scan", "ScanResult"),
        "api.tally": ("tally",),
        "core.counts.tally": ("Tally",),
        "policy.policy": ("Policy",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"faircut.{module}"), name)
        raise AttributeError(f"module 'faircut' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
