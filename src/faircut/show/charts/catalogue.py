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

_STROKES: dict[Strategy, Stroke] = {
    "single": "solid",
    "per-segment": "solid",
    "per-group": "dashed",
    "randomized": "dotted",
}
_ALLOWED = "#16456b"
# None of these is a group's colour.
_SHADES = {"single": INK, "per-segment": "#8d7b55", "per-group": GREY, "randomized": "#8d7b55"}
_OTHERS = {
    "smaller groups": "The smaller groups together",
    "unknown": "Group unknown",
    "blank segment": "Segment blank",
}
# A rate among fewer people than this is mostly noise, and would hide the other lines.
FEWEST_DRAWN = 30


def criterion_plots(findings: AuditFindings) -> dict[str, list[DotPlot]]:
    palette = palette_of(findings)
    return {
        name: [
            metric_plot(
                metric,
                shown_groups(findings.groups, findings.criteria[name]),
                palette,
                findings.overall,
                criterion_heading(name),
            )
            for metric in criterion.metrics
        ]
        for name, criterion in named_criteria(findings.adverse).items()
        if name in findings.criteria
        and findings.groups
        and all(metric in findings.overall.metrics for metric in criterion.metrics)
    }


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
    palette, plots = palette_of(findings), {}
    if report.roc:
        plots["roc"] = roc_plot(report, findings, palette)
    if report.precision_recall:
        plots["precision_recall"] = precision_recall_plot(report, findings, palette)
    if findings.calibration:
        plots["calibration"] = calibration_plot(findings, palette)
    if report.decision_curve:
        plots["decision_curve"] = decision_plot(report, findings, palette)
    return plots


def decision_plot(report: ReportData, findings: AuditFindings, palette: Palette) -> LinePlot:
    everybody, *groups = (
        Line(name_of(curve.group), palette.of(curve.group), curve.points)
        for curve in report.decision_curve
    )
    drawn = [benefit for line in (everybody, *groups) for _, benefit in line.points]
    base = findings.overall.base_rate.value or 0
    risks = [base * step / 20 for step in range(20)]
    all_selected = [(risk, (base - risk) / (1 - risk)) for risk in risks] + [(base, 0)]
    if findings.reverse:
        all_selected = [(1 - risk, benefit) for risk, benefit in all_selected]
    guides = [replace(everybody, stroke="dashed")] if groups else []
    guides.append(Line("Selecting all, overall", FAINT, all_selected, "dotted"))
    axes = share_axis("Threshold"), round_axis("Net benefit", [0, base, *drawn])
    return LinePlot("Decision curve", *axes, groups or [everybody], guides, not palette.distinct)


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


def roc_plot(report: ReportData, findings: AuditFindings, palette: Palette) -> LinePlot:
    lines, guides = _by_group(report.roc, findings, palette, "auc", "AUC")
    guides.append(Line("Guessing", FAINT, [(0, 0), (1, 1)], "dotted"))
    axes = share_axis("False positive rate"), share_axis("True positive rate")
    return LinePlot("ROC curve", *axes, lines, guides, not palette.distinct)


def precision_recall_plot(
    report: ReportData, findings: AuditFindings, palette: Palette
) -> LinePlot:
    lines, guides = _by_group(
        report.precision_recall, findings, palette, "average_precision", "average"
    )
    axes = share_axis("Recall (true positive rate)"), share_axis("Precision")
    return LinePlot("Precision and recall", *axes, lines, guides, not palette.distinct)


def calibration_plot(findings: AuditFindings, palette: Palette) -> LinePlot:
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
    lines = []
    values: dict[JsonThreshold, float] = dict(inside)
    for preset in report.presets:
        at = preset.threshold
        if preset.strategy == "single" and preset.criterion is None and at in values:
            computed = preset.role == "computed"
            best = "Best single threshold" + (" found" if not preset.proven else "")
            if report.goal.capacity is not None or report.goal.budget:
                best += f" within the {'budget' if report.goal.capacity is None else 'capacity'}"
            lines.append(
                Line(
                    f"{best}, no requirement" if computed else capital(preset.role),
                    FAINT if computed else INK,
                    [(float(at), as_shown(values[at], aim))],
                    None,
                    dots=True,
                    remark=f"{achieved(values[at], aim)} at {threshold_text(at)}",
                )
            )
    if optimum and not any(line.label == "Recommended" for line in lines):
        # It is no point of the curve: it selects nobody or everybody, or goes by group.
        across_chart = [(end, as_shown(optimum.profit, aim)) for end in (low, high)]
        remark = achieved(optimum.profit, aim)
        lines.append(Line("Recommended policy", INK, across_chart, "dashed", remark=remark))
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
            line = Line(
                STRATEGY_TITLES[curve.strategy],
                _SHADES[curve.strategy],
                points,
                _STROKES[curve.strategy],
                True,
            )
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
    return round_axis("Largest gap allowed, in points", limits, lambda gap: f"{100 * gap:.10g}")


def _score_axis(title: str, explorer: Explorer) -> Axis:
    stretched = explorer.spacing == "stretched"
    if stretched:
        title += " (axis stretched where the scores crowd)"
    return score_axis(title, explorer.edges, stretched)


def _by_group(
    curves: Sequence[Curve], findings: AuditFindings, palette: Palette, metric: str, word: str
) -> tuple[list[Line], list[Line]]:
    """A line for each group with everybody as a guide, or everybody alone."""
    slices = {tuple(group.group.values()): group for group in findings.groups}
    lines = []
    for curve in curves:
        estimate = slices.get(tuple((curve.group or {}).values()), findings.overall).metrics[metric]
        remark = f"{word} {decimal(estimate.value)}"
        if estimate.binning_error:
            remark += f" ± {decimal(estimate.binning_error)} from binning"
        if estimate.value is None:
            remark = f"undefined: {clipped(estimate.reason or '', 240)}"
        stroke: Stroke = "solid" if curve.group or len(curves) == 1 else "dashed"
        colour = palette.of(curve.group)
        lines.append(Line(name_of(curve.group), colour, curve.points, stroke, remark=remark))
    return (lines[1:], lines[:1]) if len(lines) > 1 else (lines, [])
