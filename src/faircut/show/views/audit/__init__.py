"""The view of `audit`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message
from faircut.policy.policy import Policy
from faircut.schema.audit import AuditFindings, Pair
from faircut.schema.report_data import Provenance, ReportData
from faircut.show.charts.groups import metric_plot
from faircut.show.charts.palette import palette_of
from faircut.show.document import (
    Block,
    Card,
    Cell,
    Deferred,
    Detail,
    Document,
    Grid,
    Tiles,
)
from faircut.show.formats import amount, clipped, count, percent, points, quoted, ratio_text, signed
from faircut.show.views.audit.headline import audit_headline
from faircut.show.views.explorer import explorer_section
from faircut.show.views.parts import criteria, method, requirements, scores
from faircut.show.views.parts.breakdowns import breakdowns, slice_of
from faircut.show.views.parts.groups import estimate_cell
from faircut.show.views.parts.membership import linear_tile, weighted_mark
from faircut.show.views.parts.notes import BACKGROUND, said_of_strata, warnings_among
from faircut.show.views.parts.selected import selected_at, selected_by
from faircut.show.views.parts.strata import strata_picture, strata_section
from faircut.show.views.parts.strata_sentences import same_stratum
from faircut.show.views.parts.verdict_sentences import verdict_sentences


def audit_view(
    findings: AuditFindings,
    policy: Policy | None,
    layout: Layout,
    provenance: Provenance,
    report_data: Callable[[], ReportData],
    *,
    observed: bool = False,
) -> Document:
    def score_sections() -> Iterator[Block]:
        report = report_data()
        yield explorer_section(report, findings)
        profit = Grid(scores.profit_chart(report), "pair")
        yield scores.price_section([profit, *scores.prices(report)], report.aim)
        yield scores.ranking_section(report, findings)

    confidence = findings.confidence
    about = method.about_data(findings.rows, layout, adverse=findings.adverse)
    if policy is not None:
        about.append(f"the policy selects {selected_by(policy)}")
    elif findings.threshold is not None:
        about.append(f"this audit selects {selected_at(findings.threshold, findings.reverse)}")
    verdicts = requirements.verdicts_table(
        "Requirements", findings.requirements, confidence, observed=observed
    )
    return Document(
        kind="Audit report",
        data_name=provenance.data_name,
        about=about,
        confidence=confidence,
        headline=[
            *audit_headline(findings, layout),
            *verdict_sentences(findings, observed=observed),
            *warnings_among(findings.notes),
        ],
        summary=[
            _tiles(findings),
            Deferred(lambda: strata_picture(findings) or _pair_card(findings)),
            replace(verdicts, detail=Detail.FULL),
            requirements.verdicts_table(
                "What the policy was fitted to keep, on these data",
                findings.policy_requirements,
                confidence,
                observed=observed,
                legend=Message("These limits are only shown. Pass --require to enforce them."),
            ),
        ],
        sections=[
            criteria.criteria_section(findings, brief=not findings.strata, observed=observed),
            Deferred(score_sections),
            strata_section(findings),
            method.method_section(provenance, findings.rows, confidence, layout),
        ],
        notes=findings.notes,
        background=BACKGROUND | said_of_strata(findings.notes),
    )


def _tiles(findings: AuditFindings) -> Tiles:
    overall = findings.overall
    people = f"{count(overall.selected)} of {count(overall.n)} people"
    figures = {"Selected": Cell(percent(overall.metrics["selection_rate"].value), remark=people)}
    known = "where the outcome is known" if findings.blank_outcomes else ""
    if overall.profit:
        figures["Profit"] = Cell(amount(overall.profit.value), remark=known)
    elif overall.tp is not None:
        figures["Right decisions"] = Cell(percent(overall.metrics["accuracy"].value), remark=known)
    for lead in breakdowns(findings)[:1]:
        if pair := lead.pair:
            gap, ratio = (
                estimate_cell(pair.gap, points),
                estimate_cell(pair.impact_ratio, ratio_text),
            )
            how, gap = weighted_mark(lead), replace(gap, text=f"{gap.text} points")
            figures[f"Selection gap{how}"] = replace(gap, remark=_names(pair))
            figures[f"Impact ratio{how}"] = replace(ratio, remark=_names(pair))
    return Tiles(figures | linear_tile(findings) | _tile_within_strata(findings))


def _tile_within_strata(findings: AuditFindings) -> dict[str, Cell]:
    """Without it, the large figures would all be pooled ones."""
    found, strata = findings.conditional.get("demographic_parity"), findings.given
    if not (found and found.pair and strata) or found.pair.difference.value is None:
        return {}
    pair, gap = found.pair, estimate_cell(found.pair.difference, points)
    names = f"{clipped(quoted(pair.group), 80)} minus {clipped(quoted(pair.comparator), 80)}"
    cell = replace(gap, text=f"{signed(gap.text)} points", remark=f"{names}, on average")
    return {f"Among people of {same_stratum(strata)}": cell}


def _pair_card(findings: AuditFindings) -> Iterator[Block]:
    """The page's first chart shows the two groups that its first sentence and its tiles name."""
    for lead in breakdowns(findings)[:1]:
        if pair := lead.pair:
            two = [slice_of(lead, pair.group), slice_of(lead, pair.comparator)]
            plot = metric_plot("selection_rate", two, palette_of(findings), findings.overall)
            meaning = f"How often each is selected, by {lead.by}{weighted_mark(lead)}."
            card = Card(_names(pair), [plot], meaning=meaning)
            yield Grid([card], "cards single")


def _names(pair: Pair) -> str:
    return f"{clipped(quoted(pair.group), 80)} against {clipped(quoted(pair.comparator), 80)}"
