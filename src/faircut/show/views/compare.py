"""The view of `compare`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from faircut.core.counts.layout import Layout
from faircut.options.goal import Goal
from faircut.schema.audit import AuditFindings
from faircut.schema.optimize import Aim, ComparedPolicy, Comparison
from faircut.schema.report_data import Provenance, ReportData
from faircut.show.document import Block, Deferred, Detail, Document, Grid, paragraphs
from faircut.show.formats import (
    STRATEGY_TITLES,
    capital,
    clipped,
    counted,
    joined,
    level,
    limit_size,
    listed,
    price_text,
    scoped_title,
    shown_aim,
    threshold_text,
    worth,
)
from faircut.show.views.explorer import explorer_section
from faircut.show.views.parts import method, scores
from faircut.show.views.parts.caveats import (
    BACKGROUND,
    blank_sentences,
    sensitivity_sentences,
    warnings_among,
)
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

    comparison = scores.in_own_words(comparison, goal)
    prices = [
        Deferred(lambda: [Grid(scores.profit_chart(report_data()[1]), "pair")]),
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
            *paragraphs(*_headline(comparison, goal)),
            *overlap_paragraphs(comparison.segment_overlap),
            *warnings_among(comparison.notes),
        ],
        summary=[scores.price_summary(comparison, goal)],
        sections=[
            scores.price_section(prices, shown_aim(goal)),
            Deferred(audit_sections),
            method.method_section(provenance, comparison.rows, goal.confidence, layout),
        ],
        notes=comparison.notes,
        background=BACKGROUND,
    )


def _headline(comparison: Comparison, goal: Goal) -> Iterator[str]:
    """The range of prices under each strategy, from the simplest, and what they rest on."""
    tried = {row.strategy for row in comparison.policies}
    titles = {
        strategy: title.lower() for strategy, title in STRATEGY_TITLES.items() if strategy in tried
    }
    for strategy, title in titles.items():
        own = [row for row in comparison.policies if row.strategy == strategy]
        prices = _prices(own, scores.best_of_strategy(comparison, strategy), shown_aim(goal))
        yield joined(f"With {title}, {prices}", *_no_choice(own), _unproven(own))
    terms = []
    if limits := portfolio_limits(goal):
        terms.append(f"Every policy keeps within {listed(limits)}.")
    if goal.guarantee:
        terms.append(
            "Each price is for keeping the limit on new data, with probability "
            f"{level(goal.guarantee)}."
        )
    if goal.reference:
        references = listed([f'"{clipped(name, 40)}"' for name in goal.reference])
        if any(row.versus == "reference" for row in comparison.policies):
            terms.append(f"Gaps and ratios are against the reference: {references}.")
        else:
            terms.append(f"Gaps and ratios are of any two groups, not only against {references}.")
    if covered := [
        f"by {by_name(extent.by)} cover {counted(extent.groups_compared, 'group')}, "
        f"with {share_of_people(extent.n_compared, extent.n)}"
        for extent in comparison.coverage
        if extent.by
    ]:
        terms.append(f"Limits {'; those '.join(covered)}.")
    yield joined(*terms)
    free = f"With {next(iter(titles.values()))} and no requirement, the best policy"
    yield joined(
        *blank_sentences(comparison.blank_outcomes, searched=True),
        *sensitivity_sentences(comparison.sensitivity, shown_aim(goal), free, goal.adverse),
    )


def _prices(rows: Sequence[ComparedPolicy], best: float, aim: Aim) -> str:
    """What the cheapest and the dearest rules cost, against the best of their own strategy."""
    is_proven = all(row.status == "optimal" for row in rows if row.criterion is None)
    free = f"the best{'' if is_proven else ' found'} with no requirement is {worth(best, aim)}."
    priced = [
        (row.profit, _rule_name(row)) for row in rows if row.criterion and row.profit is not None
    ]
    by_price: dict[str, list[str]] = {}
    for profit, rule in sorted(priced, key=lambda entry: -entry[0]):
        by_price.setdefault(price_text(profit, best, aim), []).append(rule)
    if len(by_price) > 1:
        least, *_, most = (f"{price}, for {listed(rules)}" for price, rules in by_price.items())
        return f"the dearest rule costs {most}. The cheapest costs {least}. {capital(free)}"
    for price, rules in by_price.items():
        return f"{rules[0] if len(rules) == 1 else 'each rule'} costs {price}; {free}"
    return free


def _unproven(rows: Sequence[ComparedPolicy]) -> str:
    rules = [row for row in rows if row.criterion]
    unproven = sum(row.status not in ("optimal", "infeasible") for row in rules)
    return (
        f"The price is not proven for {unproven} of {counted(len(rules), 'rule')}."
        if unproven
        else ""
    )


def _rule_name(row: ComparedPolicy) -> str:
    if row.criterion is None or row.limit is None:
        return "no requirement"
    return f"{scoped_title(row.criterion, row.scope)} at {limit_size(row.criterion, row.limit)}"


def _no_choice(rows: Sequence[ComparedPolicy]) -> Iterator[str]:
    """A policy that treats everybody alike keeps any limit, so its price is no real offer."""
    for whom in ("nobody", "everybody"):
        if rules := [_rule_name(row) for row in rows if scores.selects_alike(row) == whom]:
            yield f"Under {listed(rules)}, the best policy selects {whom}."
