"""faircut.impact."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from faircut.api.inputs.checksums import checksums
from faircut.api.inputs.source import Data, Source, make_source
from faircut.api.provenance import origin_of
from faircut.api.question import check_assumed, check_scopes, check_threshold, for_tally, goal_for
from faircut.api.results import ImpactResult
from faircut.api.signatures import implemented_by
from faircut.api.top import read_top, tie_notes
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.requirements import RequireOption
from faircut.core.thresholds import Scale
from faircut.measure.impact.findings import impact_tally
from faircut.options.call import Call
from faircut.options.data import Bins, Column, Shares
from faircut.options.decisions import SmallBase
from faircut.options.goal import Versus
from faircut.read.source import can_reread


def run_impact(call: Call) -> ImpactResult:
    decisions = call.decisions
    if decisions.observed and not call.comparisons.require:
        raise InputError("--observed says how to judge the requirements: add --require.")
    if call.was_given("small_base") and not decisions.exclude_small:
        raise InputError(
            "--small-base says how to find the small categories: add --exclude-small=True."
        )
    source = make_source(call.data, call.columns, call.files)
    layout = source.layout
    if not (layout.score or layout.decision or layout.count_selected) and can_reread(call.data):
        raise InputError(
            "Say who is selected: name a column with --decision or --score or, for a table of how "
            "many applied and were selected, name those two with --count and --count-selected."
        )
    goal = goal_for(call, None)
    check_scopes(goal, source)
    if call.comparisons.reference is not None and not call.was_given("versus"):
        goal = replace(goal, versus="reference")  # A limit then judges the ratios that are shown.
    tally, threshold = _read(source, call)
    question = for_tally(goal, tally, call.comparisons)
    small = decisions.small_base if decisions.exclude_small else None
    findings = impact_tally(tally, question, threshold, small)
    if findings.median is not None:
        scale, everybody = Scale(question.reverse, tally.float32), tally.overall
        cells = scale.cells(everybody, ((math.nextafter(findings.median, scale.nobody), 1.0),))
        check_assumed(f"the median, {findings.median:g}, was taken", cells.selected / sum(cells))
    findings.about = dict(call.output.about or {})
    findings.inputs = checksums(call.data, source.options.stamps)
    findings.threshold, findings.reverse = threshold, question.reverse
    return ImpactResult(tally.layout, question, findings, origin_of(call))


def _read(source: Source, call: Call) -> tuple[Tally, float | None]:
    """The tally, and the threshold that was given or that fills the capacity."""
    if call.goal.capacity is not None:
        tally, top = read_top(source, call, call.goal.capacity)
        return replace(tally, notes=(*tally.notes, *tie_notes(top))), top.threshold
    if (threshold := call.decisions.threshold) is None:
        return source.read(exact_median=True), None
    tally = source.read(exact_at=(threshold,))
    check_threshold(tally, threshold)
    return tally, threshold


@implemented_by(run_impact)
def impact(
    data: Data = None,
    *,
    decision: Column = None,
    score: Column = None,
    group: Column = None,
    membership: Shares = None,
    given: Column = None,
    tiers: str | Iterable[object] | None = None,
    threshold: float | None = None,
    capacity: float | None = None,
    reference: object = None,
    require: RequireOption = None,
    versus: Versus | None = None,
    exclude_small: bool = False,
    small_base: SmallBase | None = None,
    about: Mapping[str, object] | str | Iterable[str] | None = None,
    confidence: float = 0.95,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    count_selected: Column = None,
    weight: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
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
