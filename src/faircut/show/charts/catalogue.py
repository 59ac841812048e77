"""The charts that a result offers, by name."""

from collections.abc import Sequence

from faircut.core.requirements import named_criteria
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Optimum
from faircut.schema.report_data import ReportData
from faircut.show.charts.curves import (
    calibration_plot,
    histogram,
    precision_recall_plot,
    profit_plot,
    roc_plot,
)
from faircut.show.charts.groups import metric_plot, shown_groups
from faircut.show.charts.palette import palette_of
from faircut.show.charts.plots import DotPlot, LinePlot, Plot
from faircut.show.formats import criterion_heading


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
    return plots
