"""The result of `impact`."""

from collections.abc import Iterator

from faircut.api.provenance import Origin
from faircut.api.results.base import Charts
from faircut.api.results.gate import GatedResult
from faircut.core.counts.layout import Layout
from faircut.core.files import PathLike
from faircut.options.goal import Question
from faircut.schema.impact import ImpactFindings
from faircut.show import tables
from faircut.show.charts.groups import impact_plot
from faircut.show.document import Document
from faircut.show.views.impact import impact_view


class ImpactResult(GatedResult):
    """What `faircut.impact` found. Its main table has one row for each category."""

    _findings: ImpactFindings

    def __init__(
        self, layout: Layout, question: Question, findings: ImpactFindings, origin: Origin
    ) -> None:
        self._layout, self._question = layout, question
        self._findings, self._origin = findings, origin

    def to_csv(self, path: PathLike) -> None:
        """Write the tables as one CSV file that a spreadsheet opens safely."""
        tables.write_csv(self._columns(), path, self._origin.inputs)

    def _columns(self) -> tables.Columns:
        return tables.impact_columns(self._findings)

    def _document(self) -> Document:
        return impact_view(
            self._findings, self._layout, self._origin.provenance, observed=self._origin.observed
        )

    def _charts(self) -> Iterator[Charts]:
        yield {"impact_ratio": [impact_plot(one) for one in self._findings.tables if one.rows]}
