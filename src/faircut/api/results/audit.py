"""The result of `audit`."""

from collections.abc import Iterator
from typing import Any

from faircut.api.provenance import Origin
from faircut.api.results.base import Charts
from faircut.api.results.gate import GatedResult
from faircut.core.counts.tally import Tally
from faircut.measure.scores import curves
from faircut.options.goal import Question
from faircut.policy.policy import Policy
from faircut.schema.audit import AuditFindings
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import group_charts, score_charts
from faircut.show.document import Document
from faircut.show.formats import shown_aim
from faircut.show.views.audit import audit_view


class AuditResult(GatedResult):
    """What `faircut.audit` found. Its main table has one row for each group and metric."""

    _findings: AuditFindings

    def __init__(
        self,
        tally: Tally,
        question: Question,
        findings: AuditFindings,
        policy: Policy | None,
        origin: Origin,
    ) -> None:
        self._tally, self._question, self._findings = tally, question, findings
        self._policy, self._origin = policy, origin

    def roc(self) -> dict[str, Any]:
        """The ROC curves, overall and for each group, as columns that any DataFrame takes."""
        return curves.roc_table(self._tally, self._question)

    def precision_recall(self) -> dict[str, Any]:
        """The precision-recall curves, overall and for each group, as columns."""
        return curves.precision_recall_table(self._tally, self._question)

    def thresholds(self) -> dict[str, Any]:
        """The counts and rates at every threshold, overall and for each group, as columns."""
        return curves.threshold_table(self._tally, self._question)

    def _columns(self) -> tables.Columns:
        return tables.audit_columns(self._findings)

    def _document(self) -> Document:
        return audit_view(
            self._findings,
            self._policy,
            self._tally.layout,
            self._origin.provenance,
            self._report_data,
            shown_aim(self._question),
            observed=self._origin.observed,
        )

    def _charts(self) -> Iterator[Charts]:
        from faircut.api.results.presets import audited_choices
        from faircut.api.results.report_data import gather, goal_of

        yield group_charts(self._findings)
        choices = audited_choices(self._tally, self._findings, None)
        report = gather(self._tally, goal_of(self._question, None, self._tally), choices)
        yield score_charts(report, self._findings)

    def _report_data(self) -> ReportData:
        from faircut.api.results.presets import audited_choices
        from faircut.api.results.report_data import goal_of, with_prices

        choices = audited_choices(self._tally, self._findings, self._policy)
        goal = goal_of(self._question, self._policy, self._tally)
        return with_prices(self._tally, goal, choices)
