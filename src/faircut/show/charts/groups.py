"""Charts of the groups, as a whole and within strata."""

import math
from collections.abc import Sequence

from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.rates import METRIC_TITLES, RATES, Cells
from faircut.schema.audit import AuditFindings, Disparity, GroupSlice, Selection, Slice
from faircut.schema.common import Estimate, GroupLabel
from faircut.schema.impact import ImpactRow, ImpactTable, LinearImpact
from faircut.schema.report_data import largest
from faircut.show.charts.plots import (
    Dot,
    DotPlot,
    Line,
    Palette,
    StrataPlot,
    StratumRow,
    palette_of,
    round_axis,
    share_axis,
    short_number,
)
from faircut.show.formats import (
    capital,
    count,
    level,
    metric_writer,
    name_of,
    percent,
    points,
    ratio_text,
    signed,
    step_name,
)

MOST_CATEGORIES = 200
_WIDE_INTERVAL = 0.2
MOST_STRATA = 12


def shown_groups(groups: Sequence[GroupSlice], gap: Disparity | None = None) -> list[GroupSlice]:
    """The largest groups, and those that make a gap however small they are."""
    kept = {id(group) for group in largest(groups, lambda group: group.n)}
    ends = (gap.lowest, gap.highest) if gap else ()
    return [group for group in groups if id(group) in kept or group.group in ends]


def metric_plot(
    metric: str,
    groups: Sequence[GroupSlice],
    palette: Palette,
    overall: Slice | None = None,
    title: str = "",
) -> DotPlot:
    """Without `overall` the axis is the whole range, so that charts side by side compare."""
    dots = [
        Dot(
            name_of(group.group),
            palette.of(group.group),
            group.metrics[metric],
            metric_writer(metric)(group.metrics[metric].value),
            _basis(metric, group) + (", too few to count in gaps" if group.exempt else ""),
            _is_wide(group.metrics[metric].low, group.metrics[metric].high),
        )
        for group in groups
    ]
    if not palette.distinct:  # a long list reads better as a ranking
        dots.sort(key=lambda dot: (dot.estimate.value is None, -(dot.estimate.value or 0)))
    name = capital(METRIC_TITLES[metric])
    if overall is None:
        return DotPlot(share_axis(name), dots, title=title)
    everybody = overall.metrics[metric].value
    write = level if metric_writer(metric) is percent else short_number
    guide = f"everybody, {metric_writer(metric)(everybody)}"
    axis = round_axis(name, _reach(dots, [] if everybody is None else [everybody]), write)
    return DotPlot(axis, dots, None if everybody is None else (everybody, guide), title)


def impact_plot(table: ImpactTable, only: Sequence[ImpactRow] = ()) -> DotPlot:
    palette = Palette(row.group for row in table.rows)
    dots = [
        Dot(
            name_of(row.group),
            palette.of(row.group),
            ratio_of(row, no_ratio_reason(row)),
            ratio_text(row.impact_ratio),
            f"{count(row.n)} people",
            _is_wide(row.rate_low, row.rate_high),
        )
        for row in only or largest(table.rows, importance, MOST_CATEGORIES)
    ]
    title = " and ".join(table.by) + ("" if table.tier is None else f", down to {table.tier}")
    title += f", {step_name(table.start, table.stage)}" if table.stage else ""
    # A wide interval may run off the chart, but no ratio does.
    most = max([2, *(dot.estimate.value or 0 for dot in dots)])
    axis = round_axis(
        "Impact ratio", [min(end, most) for end in _reach(dots, [FOUR_FIFTHS_RULE.bound, 1])]
    )
    return DotPlot(axis, dots, (FOUR_FIFTHS_RULE.bound, "four-fifths"), title)


def ratio_of(row: ImpactRow | LinearImpact | Selection, reason: str | None = None) -> Estimate:
    """An impact ratio and its interval, which these structures hold as three fields."""
    low, high = row.impact_ratio_low, row.impact_ratio_high
    return Estimate(value=row.impact_ratio, low=low, high=high, reason=reason)


def importance(row: ImpactRow) -> float:
    """Where a page has no room for every category, the flagged come before the large."""
    return math.inf if row.below_four_fifths else row.n


def no_ratio_reason(row: ImpactRow) -> str | None:
    if row.impact_ratio is not None:
        return None
    if row.excluded:
        return "under 2% of the people"
    return "nobody to compare with has the favourable decision"


def _is_wide(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and high - low > _WIDE_INTERVAL


def _reach(dots: Sequence[Dot], also: Sequence[float]) -> list[float]:
    """What an axis must span. It zooms in, but not so far that a small gap looks large."""
    ends = [
        end for dot in dots for end in (dot.estimate.value, dot.estimate.low, dot.estimate.high)
    ]
    spanned = [*also, *(end for end in ends if end is not None)]
    return [*spanned, 0.75 * max(spanned)] if any(spanned) else [0, 1]


def _basis(metric: str, group: Slice) -> str:
    rate = RATES.get(metric)
    people = group.n if group.outcomes_known is None else group.outcomes_known
    if rate is None or not rate.proportion:
        return f"{count(people)} people"
    cells = Cells(group.tp, group.fp, group.fn, group.tn)
    if not rate.needs_outcomes:
        cells = Cells(0, group.selected, 0, group.n - group.selected)
    some, among = rate.parts(cells)
    return f"{count(some)} of {count(among)}" if among else f"{count(people)} people"


def strata_plot(findings: AuditFindings, pair: Sequence[GroupLabel]) -> StrataPlot:
    """The largest strata, from the one that selects most often, and then everybody together."""
    whole = _pair_in(findings.groups, pair)

    def row(label: str, two: Sequence[GroupSlice | None]) -> StratumRow:
        shares = [
            here.n / every.n if here and every else 0
            for here, every in zip(two, whole, strict=True)
        ]
        rates = [group.selection_rate.value if group else None for group in two]
        first, second = rates
        return StratumRow(
            label,
            [] if two is whole else [(share, percent(share)) for share in shares],
            [(rate, "nobody" if rate is None else percent(rate)) for rate in rates],
            "none" if first is None or second is None else signed(points(first - second)),
        )

    strata = [(stratum.stratum, _pair_in(stratum.groups, pair)) for stratum in findings.strata]
    strata = [(name, two) for name, two in strata if any(two)]
    strata = largest(strata, lambda stratum: _total(stratum[1], "n"), MOST_STRATA)
    strata.sort(key=lambda stratum: -_total(stratum[1], "selected") / _total(stratum[1], "n"))
    palette = palette_of(findings)
    return StrataPlot(
        [
            Line(name_of(group), palette.of(group), [], None, triangles=bool(position))
            for position, group in enumerate(pair)
        ],
        share_axis("Selection rate"),
        [*(row(name_of(name), two) for name, two in strata), row("All together", whole)],
    )


def _pair_in(groups: Sequence[GroupSlice], pair: Sequence[GroupLabel]) -> list[GroupSlice | None]:
    return [next((group for group in groups if group.group == label), None) for label in pair]


def _total(two: Sequence[GroupSlice | None], figure: str) -> float:
    return math.fsum(getattr(group, figure) for group in two if group)
