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
    "Tally",
    "__version__",
    "apply",
    "audit",
    "challenge",
    "compare",
    "impact",
    "monitor",
    "optimize",
    "tally",
]

if TYPE_CHECKING:
    from faircut.api.apply import apply
    from faircut.api.audit import audit
    from faircut.api.challenge import challenge
    from faircut.api.impact import impact
    from faircut.api.monitor import monitor
    from faircut.api.optimize import compare, optimize
    from faircut.api.results import (
        AuditResult,
        ChallengeResult,
        CompareResult,
        ImpactResult,
        MonitorResult,
        OptimizeResult,
    )
    from faircut.api.tally import tally
    from faircut.core.counts.tally import Tally
    from faircut.policy.policy import Policy
else:
    # Loaded on first use, so that `faircut --help` imports no numpy and a Policy no engine.
    _HOMES = {
        "AuditResult": "api.results",
        "ChallengeResult": "api.results",
        "CompareResult": "api.results",
        "ImpactResult": "api.results",
        "MonitorResult": "api.results",
        "OptimizeResult": "api.results",
        "Policy": "policy.policy",
        "Tally": "core.counts.tally",
        "apply": "api.apply",
        "audit": "api.audit",
        "challenge": "api.challenge",
        "compare": "api.optimize",
        "impact": "api.impact",
        "monitor": "api.monitor",
        "optimize": "api.optimize",
        "tally": "api.tally",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'faircut' has no attribute {name!r}")
        return getattr(import_module(f"faircut.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
