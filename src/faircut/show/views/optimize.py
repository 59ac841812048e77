"""The view of `optimize`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message, Note
from faircut.core.outcome import Verdict
from faircut.core.requirements import named_criteria
from faircut.policy.policy import Policy, rulebook
from faircut.schema.audit import AuditFindings, Checked, GroupSlice
from faircut.schema.optimize import Change, Optimum, Segment
from faircut.schema.report_data import Provenance, ReportData
from faircut.show.charts.plots import palette_of
from faircut.show.document import (
    Badge,
    Cell,
    Column,
    Deferred,
    Detail,
    Document,
    Paragraph,
    Table,
    paragraphs,
)
from faircut.show.formats import (
    achieved,
    achieved_interval,
    count,
    criterion_heading,
    criterion_value,
    disparity_text,
    figure_title,
    joined,
    level,
    limit_size,
    limit_text,
    listed,
    name_of,
    percent,
    price_of,
    price_text,
    quoted,
    rule_text,
    shown_aim,
    signed,
    threshold_text,
    with_interval,
    worth,
)
from faircut.show.views.audit import selection_sentences
from faircut.show.views.explorer import explorer_section
from faircut.show.views.parts import method, scores
from faircut.show.views.parts.caveats import (
    BACKGROUND,
    blank_sentences,
    sensitivity_sentences,
    warnings_among,
    why_blanks_matter,
)
from faircut.show.views.parts.criteria import criteria_section
from faircut.show.views.parts.groups import breakdowns, by_name, comparator_of, names_column
from faircut.show.views.parts.membership import WEIGHTED, both_estimates
from faircut.show.views.parts.policies import (
    overlap_paragraphs,
    portfolio_limits,
    portfolio_sentence,
    selected_by,
)
from faircut.show.views.parts.strata import strata_section
from faircut.show.views.parts.verdicts import (
    about_whom,
    asks,
    covers_column,
    disparity_cell,
    other_comparator,
    requirement_columns,
    where,
)

IN_SAMPLE = Note(
    "intervals_are_in_sample",
    "The policy was fitted on these same people, so the intervals and verdicts of this audit are "
    "in-sample: they flatter it, and do not hold for new data. For that, use the held-out "
    "figures, or audit the policy on other data.",
)
_RIVALS = {"single": "threshold", "randomized": "mix"}
_MOST_NAMED = 3


def optimize_view(
    optimum: Optimum,
    verdict: Verdict,
    policy: Policy,
    audit: AuditFindings,
    layout: Layout,
    provenance: Provenance,
    report_data: Callable[[], ReportData],
) -> Document:
    optimum = replace_fields(optimum, aim=shown_aim(rulebook(policy).goal))
    prices = [
        *paragraphs(joined(*_yardsticks(optimum, policy, audit)), detail=Detail.FULL),
        Deferred(lambda: scores.prices(report_data())),
    ]
    own = "Recommended" if verdict == "pass" else "Best found"
    brief = audit.overall.selected > 0 and not rulebook(policy).written_rules
    # The finding and the table of requirements say these, next to the figures.
    said = IN_SAMPLE.code, "missed_when_held_out"
    notes = [note for note in dict.fromkeys(optimum.notes + audit.notes) if note.code not in said]
    return Document(
        kind="Threshold report",
        data_name=provenance.data_name,
        about=method.about_data(audit.rows, layout, adverse=audit.adverse),
        confidence=audit.confidence,
        headline=[
            *_opening(optimum, verdict, policy, audit, warnings_among(notes)),
            *paragraphs(*_terms(optimum, policy)),
            *_fitted_verdicts(optimum, audit),
            *paragraphs(
                other_comparator(audit.requirements, map(comparator_of, breakdowns(audit)))
            ),
            *paragraphs(_price(optimum, policy, audit)),
            *overlap_paragraphs(optimum.segment_overlap),
        ],
        picture=[Deferred(lambda: scores.profit_chart(report_data(), optimum))],
        summary=[
            _thresholds_table(optimum, policy, audit),
            _requirements_table(optimum, audit),
            _changes_table(optimum, audit),
        ],
        sections=[
            criteria_section(audit, "this policy, on the data it was fitted to", brief=brief),
            Deferred(lambda: [explorer_section(report_data(), audit, own)]),
            scores.price_section(prices, optimum.aim),
            Deferred(lambda: [scores.ranking_section(report_data(), audit)]),
            replace(strata_section(audit), detail=Detail.FULL),
            method.method_section(provenance, audit.rows, audit.confidence, layout),
        ],
        notes=notes,
        background=BACKGROUND,
    )


def _is_limited(policy: Policy, audit: AuditFindings) -> bool:
    return bool(audit.requirements or portfolio_limits(rulebook(policy).goal))


def _opening(
    optimum: Optimum,
    verdict: Verdict,
    policy: Policy,
    audit: AuditFindings,
    warnings: list[Paragraph],
) -> list[Paragraph]:
    """The policy and what it earns. Where none is recommended, the warnings say why."""
    earnings = _earnings(optimum, policy, audit)
    if verdict == "pass":
        return [*paragraphs(f"Select {selected_by(policy)}.", earnings), *warnings]
    ending = "Fails" if verdict == "fail" else "Inconclusive"
    return [
        Paragraph(f"{ending}: no policy is recommended. {optimum.reason}", verdict),
        *warnings,
        Paragraph(f"The figures below are for selecting {selected_by(policy)}. {earnings}"),
    ]


def _earnings(optimum: Optimum, policy: Policy, audit: AuditFindings) -> str:
    aim, overall, rivals = (
        optimum.aim,
        audit.overall,
        _RIVALS.get(optimum.strategy, "set of thresholds"),
    )
    proof = f"No other {rivals} does better"
    if optimum.status != "optimal":
        proof = f"It is the best found, and no {rivals} can beat {achieved(optimum.bound, aim)}"
    within = " within the limits" if _is_limited(policy, audit) else ""
    if optimum.tightened_limits:
        within += ", as tightened for the guarantee"
    return (
        f"That is {count(overall.selected)} of {count(overall.n)} people "
        f"({percent(overall.metrics['selection_rate'].value)}), for "
        f"{worth(optimum.profit, aim)}. {proof} on this data{within}."
        + _held_out(optimum, audit.confidence)
    )


def _terms(optimum: Optimum, policy: Policy) -> Iterator[str]:
    """The limits on the whole that the policy keeps, and what it assumes of blank outcomes."""
    goal = rulebook(policy).goal
    yield portfolio_sentence(optimum, goal)
    yield from blank_sentences(optimum.blank_outcomes, searched=True)
    yield from sensitivity_sentences(optimum.sensitivity, optimum.aim, "This policy", goal.adverse)


def _price(optimum: Optimum, policy: Policy, audit: AuditFindings) -> str:
    """What the requirements cost and who gains. With none, who is worse off."""
    aim, found_by = optimum.aim, breakdowns(audit)
    if not audit.requirements:
        return joined(*selection_sentences(audit, found_by[0])) if found_by else ""
    kept = listed([_kept_limit(check) for check in audit.requirements])
    asked = {(check.scope, check.name, check.limit) for check in audit.requirements}
    if len(asked) == 1 < len(audit.requirements):  # One limit was asked for each column.
        first, columns = audit.requirements[0], [check.by[0] for check in audit.requirements]
        kept = f"{_kept_limit(replace_fields(first, scope=None))} for each of {listed(columns)}"
    elif len(audit.requirements) > 2:
        kept = f"the {len(audit.requirements)} limits below"
    if any(references := [check.reference for check in audit.requirements]):
        kept += f", {'' if all(references) else 'with gaps and ratios '}against the reference,"
    if (guarantee := rulebook(policy).goal.guarantee) is not None:
        kept += f" on new data, with probability {level(guarantee)},"
    best = optimum.unconstrained_profit
    # A price is exact only if the searches with and without the requirements were both proven.
    is_exact = optimum.status == "optimal" and optimum.unconstrained_bound <= best
    about, found = ("", "") if is_exact else ("about ", " found")
    cost = f"Keeping {kept} costs {about}{price_text(optimum.profit, best, aim)}"
    if price_of(optimum.profit, best) or not is_exact:
        cost += f": the best{found} with no requirement is {achieved(best, aim)}"
    return joined(f"{cost}.", _who_gains(optimum, audit))


def _held_out(optimum: Optimum, confidence: float) -> str:
    if optimum.held_out is None:
        return ""
    aim, found = optimum.aim, optimum.held_out
    ends = achieved_interval(found.profit_interval, aim)
    margin = f" ({level(confidence)} interval {ends})" if ends else ""
    validation = f"the {count(found.n)} people of the validation data"
    rows = "rows not used to fit" if found.folds else validation
    return f" On {rows}, it gives {achieved(found.profit, aim)}{margin}."


def _kept_limit(checked: Checked) -> str:
    title = figure_title(checked.shown_name)
    side = "less" if checked.kind in ("gap", "max") else "more"
    at_the_end = checked.limit == (0 if side == "less" else 1)
    size = limit_size(checked.name, checked.limit)
    return f"the {title} at {size}{'' if at_the_end else f' or {side}'}"


def _thresholds_table(optimum: Optimum, policy: Policy, audit: AuditFindings) -> Table:
    """The rule of each segment or group, with its people if the audit has them."""
    goal, rules, segments = rulebook(policy).goal, rulebook(policy).written_rules, optimum.segments
    names = names_column([rule.group for rule in rules], palette_of(audit))
    texts = list(map(rule_text, rules))
    parts: Sequence[Segment | GroupSlice] = segments
    if segments:
        labels = [name_of(part.segment) if part.segment else "(blank)" for part in segments]
        names = Column(" / ".join(segments[0].segment or ()), labels, text=True)
        texts = [threshold_text(part.threshold) for part in segments]
    else:
        groups = {tuple(group.group.items()): group for group in audit.groups}
        parts = [groups[key] for rule in rules if (key := tuple(rule.group.items())) in groups]
    ranked = "a score" if goal.rank_by == "score" else f"an expected {goal.rank_by}"
    heading = f"Select {ranked} at or {'below' if goal.reverse else 'above'}"
    columns, sizes = [names, Column(heading, texts, text=True)], [0.0] * len(texts)
    if len(parts) == len(texts):
        sizes, rates = (
            [part.n for part in parts],
            [percent(part.selected / part.n if part.n else None) for part in parts],
        )
        columns += [Column("People", list(map(count, sizes))), Column("Selected", rates)]
    lots = (
        "Each person draws one of their group's thresholds, with the chance shown. That leaves the "
        f"decision of {percent(optimum.left_to_chance)} of the people to chance."
    )
    fallback = Message(
        "For a blank or unseen {unit}, --fallback=True gives {threshold}.",
        unit="segment" if segments else "group",
        threshold=threshold_text(policy.threshold),
    )
    legend = [lots, fallback] if any(rule.mix for rule in rules) else [fallback]
    return Table("Thresholds", columns, legend, sizes=sizes)


def _yardsticks(optimum: Optimum, policy: Policy, audit: AuditFindings) -> Iterator[str]:
    """What the usual threshold would give, and how the held-out figure was made."""
    if optimum.profit_at_half is not None:
        ignoring = ", ignoring the limits," if _is_limited(policy, audit) else ""
        yield f"The threshold 0.5{ignoring} gives {worth(optimum.profit_at_half, optimum.aim)}."
    if optimum.held_out and optimum.held_out.folds:
        yield (
            f"Held out, each of {optimum.held_out.folds} parts of the data is decided by a policy "
            "fitted on the others. That is the better guide to new data."
        )


def _requirements_table(optimum: Optimum, audit: AuditFindings) -> Table:
    def cell(check: Checked) -> Cell:
        badge = Badge("Misses the limit", "fail") if check.met is False else None
        return replace(disparity_cell(check), badge=badge)

    fitted, tightened = audit.requirements, optimum.tightened_limits
    held_out = optimum.held_out.requirements if optimum.held_out else []
    columns = requirement_columns(fitted)
    if tightened:
        limits = [criterion_value(check.name, tightened.get(check.scoped_name)) for check in fitted]
        columns.append(Column("Tightened", limits))
    intervals = Detail.FULL if held_out else Detail.SHORT
    columns.append(Column("Fitted", [cell(check) for check in fitted], intervals=intervals))
    if held_out:
        columns.append(Column("Held out", [cell(check) for check in held_out]))
    named = named_criteria(audit.adverse)
    meanings = [
        f"{criterion_heading(name)} {asks(named[name])}"
        for name in dict.fromkeys(check.name for check in fitted if not check.reference)
        if name in named
    ]
    if any(check.reference for check in fitted):
        meanings.append("Each gap or ratio sets a group against the reference group.")
    caveat = "The fitted figures and their intervals are in-sample, and flatter the policy."
    columns += covers_column(fitted)
    detail = Detail.SHORT if len(fitted) > 1 else Detail.FULL
    return Table("Requirements", columns, [*meanings, caveat], detail=detail)


def _changes_table(optimum: Optimum, audit: AuditFindings) -> Table:
    changes = optimum.changes if audit.requirements else []
    gains = [_gain(change.selected - change.selected_before, audit.adverse) for change in changes]

    sizes = [change.n for change in changes]

    def selected(people: Iterable[float]) -> list[Cell]:
        return [
            Cell(count(some), remark=percent(some / n))
            for some, n in zip(people, sizes, strict=True)
        ]

    names = names_column([change.group for change in changes], palette_of(audit))
    if len({tuple(change.group) for change in changes}) > 1:
        labels = [f"{' / '.join(change.group)}: {name_of(change.group)}" for change in changes]
        names = Column("Group", labels, text=True)
    columns = [
        names,
        Column("People", list(map(count, sizes)), detail=Detail.FULL),
        Column("Selected with\nno requirement", selected(row.selected_before for row in changes)),
        Column("With this\npolicy", selected(row.selected for row in changes)),
        Column("Change", [signed(count(-gain if audit.adverse else gain)) for gain in gains]),
        Column("Effect", ["gains" if gain > 0 else "loses" if gain else "" for gain in gains]),
    ]
    return Table("Who gains and who loses", columns, sizes=sizes, detail=Detail.FULL)


def _fitted_verdicts(optimum: Optimum, audit: AuditFindings) -> Iterator[Paragraph]:
    """The requirement that is nearest its limit, and those that the table cannot speak for."""
    later_checks = optimum.held_out.requirements if optimum.held_out else []
    held_out = {check.scoped_name: check for check in later_checks}
    checks = audit.requirements
    tightest = min(checks, key=lambda check: abs((check.value or 0) - check.limit), default=None)
    for fitted in checks:
        later = held_out.get(fitted.scoped_name)
        doubtful = fitted.broken_elsewhere or fitted.depends_on_blanks or (later and not later.met)
        sentences = [
            f"As fitted, the {figure_title(fitted.shown_name)} is {disparity_text(fitted)} "
            f"({limit_text(fitted.name, fitted.limit)} is required){where(fitted)}.",
            both_estimates(fitted, None),
            why_blanks_matter(fitted) if fitted.depends_on_blanks else "",
            *about_whom(fitted),
            _on_other_rows(later, audit.confidence) if later else "",
            why_blanks_matter(later) if later and later.depends_on_blanks else "",
        ]
        has_more = fitted.too_small or fitted.linear or (later and later.depends_on_blanks)
        if fitted is tightest or doubtful or has_more:
            yield Paragraph(joined(*sentences), "inconclusive" if doubtful else "plain")


def _on_other_rows(checked: Checked, confidence: float) -> str:
    opening = f"Held out, the {figure_title(checked.shown_name)} is"
    if checked.value is None:
        return f"{opening} undefined."
    value = with_interval(checked, confidence)
    if checked.estimate:
        value += f" by the {checked.estimate} estimate, the worse there"
    return f"{opening} {value}{', which misses the limit' if checked.met is False else ''}."


def _gain(more_selected: float, adverse: bool) -> float:
    """How many more people get the decision that is good for them."""
    return round(-more_selected if adverse else more_selected, 6) + 0.0


def _who_gains(optimum: Optimum, audit: AuditFindings) -> str:
    """Account for every change of decision, with the people who are in no group."""
    adverse, columns = audit.adverse, defaultdict(list)
    for change in sorted(optimum.changes, key=lambda row: -abs(row.selected - row.selected_before)):
        gain = _gain(change.selected - change.selected_before, adverse)
        columns[tuple(change.group)].append((gain, change))
    # The groups of different columns overlap, so only the column that moves least evenly is listed.
    gains = max(columns.values(), key=_unevenness, default=[])
    parts = [
        *_moved([pair for pair in gains if pair[0] > 0]),
        *_moved([pair for pair in gains if pair[0] < 0]),
    ]
    opening = f"Against that best, this policy {'spares' if adverse else 'selects'}"
    in_all = _gain(audit.overall.selected - optimum.unconstrained_selected, adverse)
    total = f"{_more(in_all)} in all" if in_all else "as many in all"
    shares = audit.membership
    if shares and shares.kind != "exact" and parts and shares.by in gains[0][1].group:
        # These groups do not divide the people, so what they leave over is no unknown group.
        how = WEIGHTED.capitalize() if shares.kind == "probabilities" else "In groups that overlap"
        return f"{opening} {total}. {how}, that is {listed(parts, 6)}."
    if not (unknown := round(in_all - sum(gain for gain, _ in gains), 3)):
        return f"{opening} {listed(parts, 6)}." if parts else ""
    if not gains:
        return f"{opening} {_more(in_all)}."
    return f"{opening} {total}: {listed([*parts, f'{_more(unknown)} of unknown group'], 7)}."


def _moved(gains: Sequence[tuple[float, Change]]) -> list[str]:
    """Name the groups that move one way, or count them if they are many."""
    if len(gains) <= _MOST_NAMED:
        return [f"{_more(gain)} in {quoted(change.group)}" for gain, change in gains]
    by, together = by_name(gains[0][1].group), _more(sum(gain for gain, _ in gains))
    return [f"{together} across {len(gains)} groups" + ("" if by == "group" else f" by {by}")]


def _unevenness(gains: Sequence[tuple[float, Change]]) -> float:
    """How many people the groups' gains are away from a share in proportion to their size."""
    each = sum(gain for gain, _ in gains) / sum(change.n for _, change in gains)
    return sum(abs(gain - each * change.n) for gain, change in gains)


def _more(gain: float) -> str:
    return f"{count(abs(gain))} {'more' if gain > 0 else 'fewer'}"
