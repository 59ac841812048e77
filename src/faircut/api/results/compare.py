"""The result of `compare`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from faircut.api.provenance import Origin
from faircut.api.results.base import Charts, Result
from faircut.core.counts.tally import Tally
from faircut.options.goal import Goal
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Comparison
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import price_plots, score_charts
from faircut.show.document import Document
from faircut.show.formats import shown_aim
from faircut.show.views.compare import compare_view


class CompareResult(Result):
    """What `faircut.compare` found. Its main table has one row for each criterion and strategy."""

    def __init__(self, tally: Tally, goal: Goal, comparison: Comparison, origin: Origin) -> None:
        self._tally, self._goal, self._comparison, self._origin = tally, goal, comparison, origin

    def curves(self) -> dict[str, Any]:
        """Profit against the limit of each criterion, as columns that any DataFrame takes."""
        return tables.price_curve_columns(self._comparison)

    def _content(self) -> object:
        return self._comparison

    def _columns(self) -> tables.Columns:
        return tables.comparison_columns(self._comparison)

    def _document(self) -> Document:
        layout, provenance = self._tally.layout, self._origin.provenance
        return compare_view(
            self._comparison, self._goal, layout, provenance, cache(self._report_data)
        )

    def _charts(self) -> Iterator[Charts]:
        yield {"price": price_plots(self._comparison, shown_aim(self._goal))}
        findings, report = self._report_data()
        yield score_charts(report, findings)

    def _report_data(self) -> tuple[AuditFindings, ReportData]:
        from faircut.api.results.report_data import of_comparison

        return of_comparison(self._tally, self._goal, self._comparison)
