"""The result of `optimize`."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal

import msgspec

from faircut.api.provenance import Origin
from faircut.api.results.audit import AuditResult
from faircut.api.results.base import Charts, Result
from faircut.core.messages import for_python
from faircut.core.outcome import Outcome, Verdict
from faircut.measure.audit import audit_tally
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, policy_rules
from faircut.schema.common import to_json
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import group_charts, score_charts
from faircut.show.document import Document
from faircut.show.views.optimize import IN_SAMPLE, optimize_view

if TYPE_CHECKING:
    from faircut.decide.fit import Fit


class OptimizeResult(Result):
    """What `faircut.optimize` found. Its main table is that of its audit."""

    def __init__(self, goal: Goal, fit: "Fit", origin: Origin) -> None:
        self._goal, self._fit, self._origin = goal, fit, origin

    @property
    def policy(self) -> Policy:
        return self._fit.policy

    @property
    def profit(self) -> float:
        """The policy's profit on the data, or the value of the objective."""
        return self._fit.optimum.profit

    @property
    def bound(self) -> float:
        """A proven upper limit on the profit of any policy of this strategy."""
        return self._fit.optimum.bound

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        """`optimal` when the profit reaches the bound."""
        return self._fit.optimum.status

    @property
    def unconstrained_profit(self) -> float:
        """The best profit of this strategy with no requirement."""
        return self._fit.optimum.unconstrained_profit

    def verdict(self) -> Verdict:
        """`pass` if the policy is recommended. Otherwise `reason` says why it is not."""
        return self._outcome().verdict or "inconclusive"

    @property
    def reason(self) -> str | None:
        """Why the policy is not recommended, or None if it is."""
        reason = self._fit.optimum.reason
        return reason and reason.python

    @property
    def notes(self) -> list[str]:
        """Warnings about the policy, such as that it selects nobody. Read them."""
        return [for_python(note) for note in self._fit.optimum.notes]

    @cached_property
    def audit(self) -> AuditResult:
        """The audit of the policy on the data it was fitted on, made when first asked for.

        Its intervals are in-sample, and do not hold for new data.
        """
        rules = policy_rules(self.policy, self._fit.tally.layout, fallback=True)
        findings = audit_tally(self._fit.tally, self._goal, rules)
        findings.in_sample = True
        findings.notes.insert(0, IN_SAMPLE)
        return AuditResult(self._fit.tally, self._goal, findings, self.policy, self._origin)

    def _outcome(self) -> Outcome:
        return self._fit.outcome

    def _content(self) -> object:
        optimum = to_json(self._fit.optimum)
        return {**optimum, "policy": self.policy.to_dict(), "audit": self.audit.to_dict()}

    def _columns(self) -> tables.Columns:
        return self.audit._columns()

    def _document(self) -> Document:
        fit, findings, provenance = self._fit, self.audit._findings, self._origin.provenance
        if assumed := fit.optimum.assumed_requirements:
            findings = msgspec.structs.replace(findings, requirements=assumed)
        return optimize_view(
            fit.optimum,
            self.verdict(),
            fit.policy,
            findings,
            fit.tally.layout,
            provenance,
            cache(self._report_data),
        )

    def _charts(self) -> Iterator[Charts]:
        report = self._report_data(priced=False)
        yield score_charts(report, self.audit._findings, self._fit.optimum)
        yield group_charts(self.audit._findings)

    def _report_data(self, *, priced: bool = True) -> ReportData:
        from faircut.api.results.presets import policy_choices
        from faircut.api.results.report_data import gather, with_prices

        tally = self._fit.tally
        choices = policy_choices("recommended", self.policy, tally)
        return (with_prices if priced else gather)(tally, self._goal, choices)
