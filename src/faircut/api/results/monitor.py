"""The result of `monitor`."""

from collections.abc import Iterator
from typing import Any, get_args

from faircut.api.provenance import Origin
from faircut.api.results.base import Charts, Result
from faircut.core.counts.layout import Layout
from faircut.core.outcome import Outcome, Verdict
from faircut.policy.policy import Policy
from faircut.schema.common import to_json
from faircut.schema.monitor import AlarmKind, MonitorFindings
from faircut.show import tables
from faircut.show.document import Document
from faircut.show.metrics import flat_metrics
from faircut.show.views.monitor import monitor_charts, monitor_view


class MonitorResult(Result):
    """What `faircut.monitor` found. Its main table has a row for each period, group and metric."""

    def __init__(
        self, findings: MonitorFindings, policy: Policy | None, layout: Layout, origin: Origin
    ) -> None:
        self._findings, self._policy, self._layout, self._origin = findings, policy, layout, origin

    @property
    def alarms(self) -> list[dict[str, Any]]:
        """The alarms that stand in the latest period, as in the JSON. The list is empty if none."""
        return list(map(to_json, self._findings.periods[-1].alarms))

    def verdict(self) -> Verdict:
        """`fail` if an alarm stands, else `inconclusive` if something was not judged, else `pass`.

        A pass means that no alarm stands, which is no proof that a limit is kept.
        """
        return self._outcome().verdict or "inconclusive"

    def to_metrics(self) -> dict[str, float]:
        """The figures of the latest period as a flat dict, with its alarms counted by kind."""
        latest = self._findings.periods[-1]
        kinds = [alarm.kind for alarm in latest.alarms]
        alarms = {"value": len(kinds), **{kind: kinds.count(kind) for kind in get_args(AlarmKind)}}
        return flat_metrics({**to_json(latest), "alarms": alarms, "profile": None})

    def _outcome(self) -> Outcome:
        return self._findings.outcome

    def _content(self) -> object:
        return self._findings

    def _columns(self) -> tables.Columns:
        return tables.monitor_columns(self._findings)

    def _document(self) -> Document:
        return monitor_view(self._findings, self._policy, self._layout, self._origin.provenance)

    def _charts(self) -> Iterator[Charts]:
        yield monitor_charts(self._findings, self._layout)
