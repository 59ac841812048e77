"""faircut.impact and its result."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from faircut.api.fields import ImpactFields
from faircut.api.provenance import Origin, checksums, origin_of
from faircut.api.question import check_assumed, for_tally, goal_for, read_for_cutoff
from faircut.api.result import Charts, GatedResult
from faircut.api.source import Data, make_source
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Note
from faircut.core.requirements import RequireOption
from faircut.core.thresholds import Scale
from faircut.measure.impact import at_stage, impact_tally, may_be_cumulative
from faircut.options.data import Bins, Column, Keys, Shares
from faircut.options.goal import Question, SmallBase, Versus
from faircut.options.settings import Settings, documented
from faircut.read.source import can_reread
from faircut.schema.impact import ImpactFindings
from faircut.show import tables
from faircut.show.charts.groups import impact_plot
from faircut.show.document import Document
from faircut.show.views.impact import impact_view

_MAY_BE_CUMULATIVE = Note(
    "stages_may_be_cumulative",
    "Each person is taken to be counted once, at their furthest stage. If a stage also counts "
    "those who went further, add --cumulative=True.",
)


class ImpactResult(GatedResult, ImpactFields):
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
        yield {
            "impact_ratio": [impact_plot(table) for table in self._findings.tables if table.rows]
        }


def _check_counting(tally: Tally, settings: Settings) -> None:
    if settings.cumulative and not (settings.stages and may_be_cumulative(tally)):
        raise InputError(
            "--cumulative=True needs --stages, each with no more people of any group than the "
            "stage before it."
        )
    if settings.cumulative and tally.remainder.ignored:
        raise InputError(
            "With --cumulative=True, people under --ignore would still count at the stages that "
            "they reached. Take them out of those, or count each person at their furthest stage."
        )
    if settings.stages and tally.rows.repeated and not settings.cumulative:
        first = at_stage(tally, 0).total.selected[0]
        if first == tally.rows.ids and may_be_cumulative(tally):
            raise InputError(
                "The first stage has as many rows as there are people, so a person seems to have "
                "a row for every stage that they reached. If so, add --cumulative=True."
            )


def run_impact(settings: Settings) -> ImpactResult:
    if settings.was_given("small_base") and not settings.exclude_small:
        raise InputError(
            "--small-base says how to find the small categories: add --exclude-small=True."
        )
    source = make_source(settings)
    layout = source.layout
    if not (layout.score or layout.decision or layout.count_selected) and can_reread(settings.data):
        raise InputError(
            "Say who is selected: name a column with --decision or --score or, for a table of how "
            "many applied and were selected, name those two with --count and --count-selected."
        )
    goal = goal_for(settings, source)
    if settings.reference is not None and not settings.was_given("versus"):
        goal = replace(goal, versus="reference")  # A limit then judges the ratios that are shown.
    if settings.threshold is None and goal.capacity is None:
        tally, threshold = source.read(exact_median=True), None
    else:
        tally, threshold = read_for_cutoff(source, settings)
    question = for_tally(goal, tally, settings.reference)
    small = settings.small_base if settings.exclude_small else None
    _check_counting(tally, settings)
    findings = impact_tally(tally, question, threshold, small, cumulative=settings.cumulative)
    if settings.stages and not settings.cumulative and may_be_cumulative(tally):
        findings.notes.append(_MAY_BE_CUMULATIVE)
    if findings.median is not None:
        scale, everybody = Scale(question.reverse, tally.float32), tally.scored.overall
        above = scale.selected_levels(everybody, math.nextafter(findings.median, scale.nobody))
        share = float(everybody.people_in(above).sum() / everybody.people.sum())
        check_assumed(share, f"the median, {findings.median:g}, was taken")
    findings.about = dict(settings.about or {})
    findings.inputs = checksums(settings.data, source.options.stamps)
    if settings.join is not None:
        findings.inputs += checksums(settings.join, source.options.stamps)
    findings.threshold, findings.reverse = threshold, question.reverse
    return ImpactResult(tally.layout, question, findings, origin_of(settings))


@documented
def impact(
    data: Data = None,
    *,
    decision: Column = None,
    score: Column = None,
    group: Column = None,
    membership: Shares = None,
    given: Column = None,
    tiers: str | Iterable[object] | None = None,
    stages: str | Iterable[object] | None = None,
    cumulative: bool = False,
    threshold: float | None = None,
    capacity: float | None = None,
    reference: object = None,
    require: RequireOption = None,
    versus: Versus | None = None,
    exclude_small: bool = False,
    small_base: SmallBase | None = None,
    about: Mapping[str, object] | str | Iterable[str] | None = None,
    confidence: float | None = None,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    count_selected: Column = None,
    weight: Column = None,
    id: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    eligible: str | None = None,
    unscored: str | None = None,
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
) -> ImpactResult:
    """Make adverse-impact tables for each group column and for their intersection.

    They need no outcomes. With `score` and no `threshold`, a person counts as selected when their
    score is above the median of everybody's.

    Examples
    --------
    >>> faircut.impact("loans.csv", score="score", threshold=0.8, group=["sex", "region"])
    """
    return run_impact(Settings.of("impact", locals()))
