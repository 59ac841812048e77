"""A result has the fields of its findings as read-only attributes.

To an editor or a type checker it is a subclass of its findings, so that no field is declared twice.
"""

from typing import TYPE_CHECKING

from faircut.core.messages import Message
from faircut.schema.audit import AuditFindings
from faircut.schema.challenge import ChallengeFindings
from faircut.schema.common import Finding
from faircut.schema.impact import ImpactFindings
from faircut.schema.monitor import MonitorFindings
from faircut.schema.optimize import Comparison, Optimum
from faircut.schema.scan import ScanFindings


def _in_python(value: object) -> object:
    """Let a message, or a list of them, name keywords in place of flags."""
    if isinstance(value, Message):
        return value.for_python()
    if isinstance(value, list) and value and isinstance(value[0], Message):
        return list(map(_in_python, value))
    return value


def _fields_of(findings: type[Finding]) -> type:
    def field(name: str) -> property:
        return property(lambda result: _in_python(getattr(result._findings, name)))

    fields = {name: field(name) for name in dir(findings) if not name.startswith("_")}
    return type(f"{findings.__name__}Fields", (), fields)


if TYPE_CHECKING:
    AuditFields = AuditFindings
    ChallengeFields = ChallengeFindings
    CompareFields = Comparison
    ImpactFields = ImpactFindings
    MonitorFields = MonitorFindings
    OptimizeFields = Optimum
    ScanFields = ScanFindings
else:
    AuditFields = _fields_of(AuditFindings)
    ChallengeFields = _fields_of(ChallengeFindings)
    CompareFields = _fields_of(Comparison)
    ImpactFields = _fields_of(ImpactFindings)
    MonitorFields = _fields_of(MonitorFindings)
    OptimizeFields = _fields_of(Optimum)
    ScanFields = _fields_of(ScanFindings)
