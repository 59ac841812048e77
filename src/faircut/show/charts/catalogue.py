"""The charts that a result offers, by name, and those of the scores, of profit and of prices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from faircut.core.requirements import named_criteria
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Strategy
from faircut.schema.audit import AuditFindings, Calibration
from faircut.schema.common import GroupLabel
from faircut.schema.optimize import Aim, Comparison, Optimum
from faircut.schema.report_data import Curve, Explorer, ReportData, Track
from faircut.show.charts.groups import metric_plot, shown_groups
from faircut.show.charts.plots import (
    FAINT,
    GREY,
    INK,
    Axis,
    DotPlot,
    Histogram,
    Line,
    LinePlot,
    Palette,
    Plot,
    Point,
    Stroke,
    palette_of,
    points_tick,
    round_axis,
    score_axis,
    share_axis,
    short_number,
)
from faircut.show.formats import (
    AIM_TITLES,
    STRATEGY_TITLES,
    achieved,
    as_shown,
    capital,
    clipped,
    criterion_heading,
    decimal,
    level,
    name_of,
    outcome_names,
    scoped_title,
    shown_aim,
    threshold_text,
)

_ALLOWED = "#16456b"
# None of these is a group's colour.
_LOOKS: dict[Strategy, tuple[str, Stroke]] = {
    "single": (INK, "solid"),
    "per-segment": ("#8d7b55", "solid"),
    "per-group": (GREY, "dashed"),
    "randomized": ("#8d7b55", "dotted"),
}
_OTHERS = {
    "smaller groups": "The smaller groups together",
    "unknown": "Group unknown",
    "blank segment": "Segment blank",
}
# A rate among fewer people than this is mostly noise, and would hide the other lines.
FEWEST_DRAWN = 30


def criterion_plots(findings: AuditFindings) -> dict[str, list[DotPlot]]:
    palette, overall, plots = palette_of(findings), findings.overall, {}
    for name, criterion in named_criteria(findings.adverse).items():
        is_known = all(metric in overall.metrics for metric in criterion.metrics)
        if findings.groups and name in findings.criteria and is_known:
            groups, title = (
                shown_groups(findings.groups, findings.criteria[name]),
                criterion_heading(name),
            )
            plots[name] = [
                metric_plot(metric, groups, palette, overall, title) for metric in criterion.metrics
            ]
    return plots


def group_charts(findings: AuditFindings) -> dict[str, Sequence[Plot]]:
    """Each criterion and each metric by group. `criteria` has each of the criteria's rates once."""
    by_criterion = criterion_plots(findings)
    once: dict[str, Plot] = {}
    for plots in by_criterion.values():
        for plot in plots:
            once.setdefault(plot.axis.title, plot)
    groups, palette = shown_groups(findings.groups), palette_of(findings)
    by_metric = {
        metric: [metric_plot(metric, groups, palette, findings.overall)]
        for metric in findings.overall.metrics
        if groups and metric in groups[0].metrics
    }
    return {"criteria": list(once.values()), **by_criterion, **by_metric} if once else {**by_metric}


def score_charts(
    report: ReportData, findings: AuditFindings, optimum: Optimum | None = None
) -> dict[str, Sequence[Plot]]:
    palette, explorer = palette_of(findings), report.explorer
    charts: dict[str, Sequence[Plot]] = {}
    if profit := profit_plot(report, optimum):
        charts["profit"] = [profit]
    if explorer:
        charts["scores"] = [histogram(part, explorer, report, palette) for part in explorer.parts]
    return charts | {name: [plot] for name, plot in ranking_plots(report, findings).items()}


def ranking_plots(report: ReportData, findings: AuditFindings) -> dict[str, LinePlot]:
    plots = {}
    if report.roc:
        axes = share_axis("False positive rate"), share_axis("True positive rate")
        guessing = Line("Guessing", FAINT, [(0, 0), (1, 1)], "dotted")
        lines = _curves(report.roc, findings, "auc", "AUC")
        plots["roc"] = _by_group("ROC curve", axes, lines, [guessing], findings)
    if report.precision_recall:
        axes = share_axis("Recall (true positive rate)"), share_axis("Precision")
        lines = _curves(report.precision_recall, findings, "average_precision", "average")
        plots["precision_recall"] = _by_group("Precision and recall", axes, lines, [], findings)
    if findings.calibration:
        plots["calibration"] = _calibration_plot(findings)
    if report.decision_curve:
        plots["decision_curve"] = _decision_plot(report, findings)
    return plots


def _by_group(
    title: str,
    axes: tuple[Axis, Axis],
    lines: list[Line],
    guides: list[Line],
    findings: AuditFindings,
) -> LinePlot:
    """The first line is everybody's. It becomes a guide if the groups have lines too."""
    if len(lines) > 1:
        lines, guides = lines[1:], [replace(lines[0], stroke="dashed"), *guides]
    return LinePlot(title, *axes, lines, guides, not palette_of(findings).distinct)


def _curves(curves: Sequence[Curve], findings: AuditFindings, metric: str, word: str) -> list[Line]:
    """Each line is labelled with the metric that sums it up."""
    slices = {tuple(group.group.values()): group for group in findings.groups}
    palette, lines = palette_of(findings), []
    for curve in curves:
        estimate = slices.get(tuple((curve.group or {}).values()), findings.overall).metrics[metric]
        remark = f"{word} {decimal(estimate.value)}"
        if estimate.binning_error:
            remark += f" ± {decimal(estimate.binning_error)} from binning"
        if estimate.value is None:
            remark = f"undefined: {clipped(estimate.reason or '', 240)}"
        lines.append(
            Line(name_of(curve.group), palette.of(curve.group), curve.points, remark=remark)
        )
    return lines


def _decision_plot(report: ReportData, findings: AuditFindings) -> LinePlot:
    palette, base = palette_of(findings), findings.overall.base_rate.value or 0
    lines = [
        Line(name_of(curve.group), palette.of(curve.group), curve.points)
        for curve in report.decision_curve
    ]
    drawn = [benefit for line in lines for _, benefit in line.points]
    risks = [base * step / 20 for step in range(20)]
    all_selected = [(risk, (base - risk) / (1 - risk)) for risk in risks] + [(base, 0)]
    if findings.reverse:
        all_selected = [(1 - risk, benefit) for risk, benefit in all_selected]
    guide = Line("Selecting all, overall", FAINT, all_selected, "dotted")
    axes = share_axis("Threshold"), round_axis("Net benefit", [0, base, *drawn])
    return _by_group("Decision curve", axes, lines, [guide], findings)


def histogram(track: Track, explorer: Explorer, report: ReportData, palette: Palette) -> Histogram:
    layout = report.layout
    axis = _score_axis(clipped(layout.score or ""), explorer)
    if explorer.spacing == "each score":
        # A bar starts at its score, or ends there if low scores are selected. Label its middle.
        half = (explorer.edges[1] - explorer.edges[0]) / (-2 if report.goal.reverse else 2)
        ticks = [(score + half, label) for score, label in axis.ticks]
        axis = replace(axis, ticks=[tick for tick in ticks if 0 < axis.at(tick[0]) < 100])
    prefix = f"{clipped(' / '.join(track.group), 40)}: " if track.kind == "segment" else ""
    return Histogram(
        _OTHERS.get(track.kind) or prefix + name_of(track.group),
        palette.of(None if prefix else track.group),
        axis,
        explorer.edges,
        track.positive_bars if layout.label else track.negative_bars,
        track.negative_bars if layout.label else [],
        outcome_names(layout) if layout.label else ("people",),
        track.blank_bars,
    )


def _calibration_plot(findings: AuditFindings) -> LinePlot:
    palette = palette_of(findings)
    shown: list[GroupLabel | None] = [group.group for group in shown_groups(findings.groups)]
    curves = [curve for curve in findings.calibration if curve.group in (shown or [None])]
    lines = [_calibration_line(curve, palette, FEWEST_DRAWN) for curve in curves]
    if not any(line.points for line in lines):
        lines = [_calibration_line(curve, palette, 0) for curve in curves]
    across = round_axis("Mean score", [score for line in lines for score, _ in line.points])
    guides = []
    if "brier" in findings.overall.metrics and not findings.reverse:  # scores are probabilities
        ends = [(end, end) for end in across.knots if 0 <= end <= 1]
        guides.append(Line("Score equals the rate", FAINT, ends, "dotted"))
    up = share_axis("Share with a positive outcome")
    return LinePlot("Calibration", across, up, lines, guides, not palette.distinct)


def _calibration_line(curve: Calibration, palette: Palette, fewest: float) -> Line:
    known = [at for at in curve.points if at.rate.value is not None]
    drawn = [at for at in known if at.n >= fewest]
    remark = f"{len(known) - len(drawn)} of {len(known)} ranges have under {fewest} people"
    return Line(
        name_of(curve.group),
        palette.of(curve.group),
        [(at.score, at.rate.value or 0) for at in drawn],
        dots=True,
        intervals=[(at.rate.low or 0, at.rate.high or 0) for at in drawn],
        remark=f"{remark} and are not drawn" if len(drawn) < len(known) else "",
    )


def profit_plot(report: ReportData, optimum: Optimum | None = None) -> LinePlot | None:
    if report.profit is None or report.explorer is None:
        return None
    aim, points = shown_aim(report.goal), report.profit.points
    title = capital(AIM_TITLES[aim])
    across = _score_axis("Threshold, the same for everybody", report.explorer)
    low, high = across.knots[0], across.knots[-1]
    inside = [(threshold, value) for threshold, value in points if low <= threshold <= high]
    curve = list(_profit_lines(inside, report))
    lines, own = [], "Best found" if optimum and optimum.reason else "Recommended"
    values: dict[JsonThreshold, float] = dict(inside)
    for preset in report.presets:
        at = preset.threshold
        if preset.strategy == "single" and preset.criterion is None and at in values:
            computed = preset.role == "computed"
            role = own if preset.role == "recommended" else capital(preset.role)
            best = "Best single threshold" + (" found" if not preset.proven else "")
            if report.goal.capacity is not None or report.goal.budget:
                best += f" within the {'budget' if report.goal.capacity is None else 'capacity'}"
            label, colour = (f"{best}, no requirement", FAINT) if computed else (role, INK)
            point = float(at), as_shown(values[at], aim)
            remark = f"{achieved(values[at], aim)} at {threshold_text(at)}"
            lines.append(Line(label, colour, [point], None, dots=True, remark=remark))
    if optimum and not any(line.label == own for line in lines):
        # It is no point of the curve: it selects nobody or everybody, or goes by group.
        across_chart = [(end, as_shown(optimum.profit, aim)) for end in (low, high)]
        remark = achieved(optimum.profit, aim)
        lines.append(Line(f"{own} policy", INK, across_chart, "dashed", remark=remark))
    up = round_axis(title, [value for line in curve + lines for _, value in line.points])
    return LinePlot(f"{title} at each threshold", across, up, [*curve, *reversed(lines)])


def _profit_lines(points: Sequence[Point], report: ReportData) -> Iterator[Line]:
    """The curve, dotted wherever a threshold breaks a limit."""
    shown = [(threshold, as_shown(value, shown_aim(report.goal))) for threshold, value in points]
    if not any(threshold in report.ruled_out for threshold, _ in shown):
        yield Line("", GREY, shown)
        return
    yield Line("Ruled out by the limits", FAINT, shown, "dotted")
    label = "Keeps the limits"
    for is_out, run in groupby(shown, lambda point: point[0] in report.ruled_out):
        if not is_out:
            kept = list(run)
            yield Line(label, _ALLOWED, kept, dots=len(kept) == 1)
            label = ""


def price_plots(comparison: Comparison, aim: Aim) -> list[LinePlot]:
    """For each criterion, what each strategy achieves as the limit moves. They share a scale."""
    by_criterion: dict[tuple[str, str | None], list[Line]] = {}
    for curve in comparison.curves:
        points = sorted(
            (at.limit, as_shown(at.profit, aim)) for at in curve.points if at.profit is not None
        )
        if points:
            colour, stroke = _LOOKS[curve.strategy]
            line = Line(STRATEGY_TITLES[curve.strategy], colour, points, stroke, dots=True)
            by_criterion.setdefault((curve.criterion, curve.scope), []).append(line)
    drawn = [point for lines in by_criterion.values() for line in lines for point in line.points]
    up = round_axis(capital(AIM_TITLES[aim]), [profit for _, profit in drawn])
    return [
        LinePlot(capital(scoped_title(name, scope)), _limit_axis(name, lines), up, lines)
        for (name, scope), lines in by_criterion.items()
    ]


def _limit_axis(criterion: str, lines: Sequence[Line]) -> Axis:
    limits = [limit for line in lines for limit, _ in line.points]
    kind = criterion.rpartition("_")[2]
    if kind == "ratio":
        return round_axis("Lowest ratio allowed", limits, short_number)
    if kind in ("min", "max"):
        title = f"{'Lowest' if kind == 'min' else 'Highest'} rate allowed"
        return round_axis(title, limits, level)
    return round_axis("Largest gap allowed, in points", limits, points_tick)


def _score_axis(title: str, explorer: Explorer) -> Axis:
    stretched = explorer.spacing == "stretched"
    if stretched:
        title += " (axis stretched where the scores crowd)"
    return score_axis(title, explorer.edges, stretched)
