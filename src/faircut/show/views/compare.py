"""The view of `compare`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from faircut.core.counts.layout import Layout
from faircut.options.goal import Goal
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Aim, ComparedPolicy, Comparison
from faircut.schema.report_data import Provenance, ReportData
from faircut.show.document import Block, Deferred, Detail, Document, Grid, Paragraph
from faircut.show.formats import (
    STRATEGY_TITLES,
    clipped,
    counted,
    level,
    limit_size,
    listed,
    price_of,
    price_text,
    scoped_title,
    shown_aim,
    threshold_text,
    worth,
)
from faircut.show.views.explorer import explorer_section
from faircut.show.views.parts import method, scores
from faircut.show.views.parts.caveats import BACKGROUND, blank_sentences, warnings_among
from faircut.show.views.parts.criteria import criteria_section
from faircut.show.views.parts.groups import by_name, share_of_people
from faircut.show.views.parts.policies import overlap_paragraphs, portfolio_limits
from faircut.show.views.parts.strata import strata_section


def compare_view(
    comparison: Comparison,
    goal: Goal,
    layout: Layout,
    provenance: Provenance,
    report_data: Callable[[], tuple[AuditFindings, ReportData]],
) -> Document:
    """`report_data` comes with the audit of the best single threshold with no requirement."""

    def audit_sections() -> Iterator[Block]:
        audit, report = report_data()
        threshold = threshold_text("nobody" if audit.threshold is None else audit.threshold)
        policy = f"the best single threshold with no requirement, {threshold}"
        yield criteria_section(audit, policy)
        yield explorer_section(report, audit)
        yield scores.ranking_section(report, audit)
        yield strata_section(audit)

    prices = [
        Deferred(lambda: [Grid(scores.profit_chart(report_data()[1]), "pair")]),
        replace(scores.price_summary(comparison, goal), up_to=Detail.SHORT),
        replace(scores.price_table(comparison, goal), detail=Detail.FULL),
        scores.gaps_table(comparison),
        Deferred(lambda: scores.price_details(report_data()[1])),
    ]
    return Document(
        kind="Price of fairness report",
        data_name=provenance.data_name,
        about=method.about_data(comparison.rows, layout, adverse=goal.adverse),
        confidence=goal.confidence,
        headline=[
            *map(Paragraph, _headline(comparison, goal)),
            *overlap_paragraphs(comparison.segment_overlap),
            *warnings_among(comparison.notes),
        ],
        sections=[
            scores.price_section(prices, shown_aim(goal)),
            Deferred(audit_sections),
            method.method_section(provenance, comparison.rows, goal.confidence, layout),
        ],
        notes=comparison.notes,
        background=BACKGROUND,
    )


def _headline(comparison: Comparison, goal: Goal) -> Iterator[str]:
    """The most that the simplest strategy can earn, and the range of prices under each."""
    free = {row.strategy: row for row in comparison.policies if row.criterion is None}
    simplest = next(strategy for strategy in STRATEGY_TITLES if strategy in free)
    first = scores.best_of_strategy(comparison, simplest)
    known = "can be had" if free[simplest].status == "optimal" else "was found"
    yield (
        f"With {STRATEGY_TITLES[simplest].lower()} and no requirement, the best that {known} is "
        f"{worth(first, shown_aim(goal))}."
    )
    if limits := portfolio_limits(goal):
        yield f"Every policy keeps within {listed(limits)}."
    if goal.guarantee:
        yield (
            "Each price is for keeping the limit on new data, with probability "
            f"{level(goal.guarantee)}."
        )
    if goal.reference and any(row.versus == "reference" for row in comparison.policies):
        references = [f'"{clipped(name, 40)}"' for name in goal.reference]
        yield f"Gaps and ratios are against the reference: {listed(references)}."
    if covered := [
        f"by {by_name(extent.by)} cover {counted(extent.groups_compared, 'group')}, "
        f"with {share_of_people(extent.n_compared, extent.n)}"
        for extent in comparison.coverage
        if extent.by
    ]:
        yield f"Limits {'; those '.join(covered)}."
    yield from blank_sentences(comparison.blank_outcomes, searched=True)
    for strategy, title in STRATEGY_TITLES.items():
        own = [row for row in comparison.policies if row.strategy == strategy]
        best = scores.best_of_strategy(comparison, strategy)
        if prices := _prices(own, best, shown_aim(goal)):
            if price_of(first, best):
                prices += (
                    f" With no requirement, this strategy gives {worth(best, shown_aim(goal))}."
                )
            yield " ".join([f"With {title.lower()}, {prices}", *_no_choice(own)])
        rows = [row for row in own if row.criterion]
        if unproven := sum(row.status not in ("optimal", "infeasible") for row in rows):
            yield (
                f"With {title.lower()}, the price is not proven for {unproven} of {len(rows)} "
                f"{'rule' if len(rows) == 1 else 'rules'}."
            )


def _rule_name(row: ComparedPolicy) -> str:
    if row.criterion is None or row.limit is None:
        return "no requirement"
    return f"{scoped_title(row.criterion, row.scope)} at {limit_size(row.criterion, row.limit)}"


def _prices(rows: Sequence[ComparedPolicy], best: float, aim: Aim) -> str:
    """What the rules cost against the best policy of their own strategy."""
    priced = sorted(
        (-row.profit, _rule_name(row)) for row in rows if row.criterion and row.profit is not None
    )
    costs = [(rule, price_text(-loss, best, aim)) for loss, rule in priced]
    if len(costs) < 2:
        return "".join(f"{rule} costs {cost}." for rule, cost in costs)
    least, most = costs[0][1], costs[-1][1]
    if least == most:
        return f"each rule costs {least}."
    cheapest, dearest = ([rule for rule, cost in costs if cost == end] for end in (least, most))
    return f"the cheapest {_tied(cheapest, least)}. The dearest {_tied(dearest, most)}."


def _tied(rules: list[str], cost: str) -> str:
    if len(rules) == 1:
        return f"rule is {rules[0]}, which costs {cost}"
    return f"rules are {listed(rules)}, which each cost {cost}"


def _no_choice(rows: Sequence[ComparedPolicy]) -> Iterator[str]:
    """A policy that treats everybody alike keeps any limit, so its price is no real offer."""
    for whom in ("nobody", "everybody"):
        if rules := [_rule_name(row) for row in rows if scores.selects_alike(row) == whom]:
            yield f"Under {listed(rules)}, the best policy selects {whom}."
