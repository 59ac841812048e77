"""faircut.scan and its result."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from faircut.api.fields import ScanFields
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import (
    THRESHOLD_ASSUMED,
    check_assumed,
    for_tally,
    read_for_cutoff,
    threshold_of,
)
from faircut.api.result import Charts, Result
from faircut.api.source import Data, make_source, on_solving
from faircut.core.counts.layout import Layout
from faircut.core.counts.sums import sums_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.files import PathLike
from faircut.core.messages import Note
from faircut.core.rates import RATES, favourable_rate, metric_called, needs_outcomes
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided
from faircut.measure.notes import selection_harms
from faircut.measure.subgroups import Search, Subgroups, column_sets
from faircut.options.data import Bins, Column, Keys
from faircut.options.goal import Question
from faircut.options.settings import Settings, documented
from faircut.read.coded import CodedRows
from faircut.read.survey import with_quantile_notes
from faircut.schema.common import Rows
from faircut.schema.scan import ScanFindings
from faircut.show.document import Document
from faircut.show.tables import Columns
from faircut.show.views.scan import gap_plot, scan_view, subgroup_name

_LEAST_SIZE = 30


class ScanResult(Result, ScanFields):
    """What `faircut.scan` found. Its main table has one row for each listed subgroup."""

    def __init__(self, findings: ScanFindings, layout: Layout, origin: Origin) -> None:
        self._findings, self._layout, self._origin = findings, layout, origin

    def _columns(self) -> Columns:
        listed, gaps = self.subgroups, [row.difference for row in self.subgroups]
        figures = ("n", "cases", "among", "value", "rest")
        return {
            "subgroup": list(map(subgroup_name, listed)),
            **{name: [getattr(row, name) for row in listed] for name in figures},
            "difference": [gap.value for gap in gaps],
            **{end: [getattr(gap, end) for gap in gaps] for end in ("low", "high")},
        }

    def _document(self) -> Document:
        return scan_view(self._findings, self._layout, self._origin.provenance)

    def _charts(self) -> Iterator[Charts]:
        if not self.subgroups:
            raise InputError("There is nothing to chart: no subgroup was found.")
        yield {"difference": [gap_plot(self._findings)]}


def _metric(asked: str | None, layout: Layout, adverse: bool) -> str:
    if asked is None:
        return "error_rate" if layout.label else favourable_rate(not adverse)
    name = metric_called(asked, adverse)
    known = [key for key, rate in RATES.items() if rate.fixed_denominator and rate.proportion]
    if name not in ("error_rate", *known):
        raise unknown_name("metric of a scan called", asked, ["error_rate", *known])
    if needs_outcomes(name) and not layout.label:
        raise InputError("--metric={name!r} needs the outcomes: add --label.", name=name)
    return name


def _check_decisions(tally: Tally, everybody: Counts, assumed: Question | None) -> None:
    """With `assumed`, nobody has said which decision is the bad one."""
    if everybody["selection_rate"].value[0] in (0, 1):
        raise InputError("Everybody has the same decision. Check the decisions or --threshold.")
    if assumed and selection_harms(tally, assumed):
        raise InputError(
            "The names suggest that the selected are refused or flagged. If so, add "
            "--adverse=True. If being selected is good, give --metric='rejection_rate'."
        )


def _not_scanned(tally: Tally, everybody: Counts, metric: str) -> Iterator[Note]:
    dropped = math.fsum(people for *_, people in tally.remainder.dropped_in_periods)
    blank = float(everybody.people[0] - everybody.known_people[0]) if needs_outcomes(metric) else 0
    if dropped or (blank and everybody.has_blanks[0]):
        yield Note(
            "blank_outcomes_not_scanned",
            "An outcome, score or decision is blank for {people:amount} of the {total:amount} "
            "people. The rates leave them out, so the scan says nothing of how they do.",
            people=dropped + blank,
            total=dropped + float(everybody.people[0]),
        )
    if tally.rows.where and tally.rows.where.blank:
        yield Note(
            "blank_outcomes_not_scanned",
            "A blank cell leaves --where open in {rows:,} {rows:plural(row,rows)}. Those people "
            "may belong, and the scan says nothing of how they do.",
            rows=tally.rows.where.blank,
        )


def run_scan(settings: Settings) -> ScanResult:
    source, goal = make_source(settings), settings.goal
    metric = _metric(settings.metric, source.layout, goal.adverse)
    sets = column_sets(len(source.layout.group), settings.depth)
    least = goal.min_group_size if settings.was_given("min_group_size") else _LEAST_SIZE
    with closing(CodedRows(threshold_of(settings), goal.reverse)) as rows:
        tally, threshold = read_for_cutoff(source, settings, coded=rows)
        for_tally(goal, tally, settings.reference)
        everybody = Decided.of(tally, ((threshold, 1.0),), tally.scale(goal.reverse)).total
        grouped = with_quantile_notes(replace(tally, layout=rows.layout), source.layout)
        notes = [*grouped.notes, *rows.notes]
        if settings.threshold is None and tally.layout.score:
            check_assumed(everybody.selected[0] / everybody.people[0])
            notes.append(THRESHOLD_ASSUMED)
        if not needs_outcomes(metric):
            _check_decisions(tally, everybody, None if settings.metric or goal.adverse else goal)
        notes += _not_scanned(tally, everybody, metric)
        names = {name: column.values for name, column in rows.columns.items()}
        keys = [key for key, _, _ in sums_of(tally.layout, binned=False)]
        subgroups = Subgroups(rows, names, sets, keys, on_solving.get() or (lambda _: None))
        search = Search(subgroups, metric, goal.adverse, least, goal.confidence)
        if not len(search.searched):
            raise InputError(
                "No subgroup of {least:number} or more people has a rate to set against everybody "
                "else's. Give other columns, another --metric or a lower --min-group-size.",
                least=least,
            )
        listed = search.findings(repeated=tally.rows.repeated)
    findings = ScanFindings(
        format=1,
        finding="found" if listed else "not_found",
        metric=metric,
        higher_is_worse=search.higher_is_worse,
        overall=float(search.rate(everybody).value[0]),
        searched=len(search.searched),
        subgroups=listed,
        could_miss=search.could_miss(everybody),
        depth=len(sets[-1]),
        min_group_size=least,
        confidence=goal.confidence,
        threshold=threshold if tally.layout.score else None,
        reverse=goal.reverse,
        adverse=goal.adverse,
        rows=Rows.of(tally.rows),
        notes=notes,
    )
    return ScanResult(findings, rows.layout, origin_of(settings))


@documented
def scan(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    threshold: float | None = None,
    metric: str | None = None,
    depth: int | None = None,
    min_group_size: float | None = None,
    confidence: float | None = None,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    id: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> ScanResult:
    """Find the subgroups that do worst against everybody else, by more than chance explains.

    Examples
    --------
    >>> faircut.scan("loans.csv", label="repaid", score="score", threshold=0.8,
    ...              group=["sex", "region", "income_band"])
    """
    return run_scan(Settings.of("scan", locals()))
