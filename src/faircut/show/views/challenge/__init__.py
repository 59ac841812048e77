"""The view of `challenge`: the record of a search, in tables and a chart."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from msgspec import structs

from faircut.core.counts.layout import Layout
from faircut.options.goal import Goal
from faircut.policy.policy import Policy
from faircut.schema.challenge import Candidate, ChallengeFindings, Differences, Swap
from faircut.schema.common import Estimate
from faircut.schema.report_data import Provenance
from faircut.show.charts.plots import FAINT, GREY, INK, Axis, Line, LinePlot, Point, round_axis
from faircut.show.document import (
    Badge,
    Block,
    Bullets,
    Cell,
    Chart,
    Column,
    Deferred,
    Detail,
    Document,
    Paragraph,
    Section,
    Table,
)
from faircut.show.formats import (
    AIM_TITLES,
    UNDEFINED,
    achieved,
    as_shown,
    as_written,
    capital,
    clipped,
    count,
    criterion_value,
    level,
    listed,
    only_largest,
    or_blank,
    percent,
    rough_interval,
    rules_text,
    shown_aim,
)
from faircut.show.tables import Columns
from faircut.show.views.challenge.headline import (
    REASONS,
    Measure,
    chosen_in,
    compared_sentence,
    finding_paragraphs,
    limits_in_words,
    money_change,
    named,
    result_word,
    searched,
    swap_name,
)
from faircut.show.views.parts import method
from faircut.show.views.parts.caveats import (
    BACKGROUND,
    blank_sentences,
    sensitivity_sentences,
    warnings_among,
)
from faircut.show.views.parts.membership import WEIGHTED
from faircut.show.views.parts.policies import (
    overlap_paragraphs,
    portfolio_limits,
    selected_at,
    selected_by,
)

_SHORT_GROUPS = 10
_MOST_SWAP_TABLES = 5
SHORT_ROWS = 7
_RECOMMENDED = "#009e73"
_COLOURS = ("#0072b2", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#332288")


def challenge_view(
    findings: ChallengeFindings,
    policy: Policy | None,
    today: Policy | None,
    goal: Goal,
    layout: Layout,
    provenance: Provenance,
) -> Document:
    """`policy` is the recommended one, and `today` the policy that the user gave, if any."""
    findings = _as_asked(findings, goal)
    context = [
        f"Today's policy {_todays_rule(findings, today, goal)}.",
        compared_sentence(findings),
    ]
    if limits := portfolio_limits(goal):
        context.append(f"Every candidate keeps within {listed(limits)}.")
    candidates = [
        candidates_table(findings, short=True),
        candidates_table(findings, short=False),
        policies_table(findings),
    ]
    evidence = [Bullets([*_search(findings), *_rules(findings)]), *evidence_tables(findings)]
    return Document(
        kind="Search for a less discriminatory alternative",
        data_name=provenance.data_name,
        about=method.about_data(findings.rows, layout, adverse=goal.adverse),
        confidence=findings.confidence,
        headline=[
            *finding_paragraphs(findings, policy, goal),
            *_assumed_outcomes(findings, goal),
            Paragraph(" ".join(context)),
            *overlap_paragraphs(findings.segment_overlap),
            *warnings_among(findings.notes),
        ],
        picture=[Deferred(lambda: _chart(findings))],
        sections=[
            Section(candidates, anchor="candidates", link="Candidates", title="What was tried"),
            Section(list(_swaps(findings)), anchor="swaps", link="Swaps", title="Who is swapped"),
            Section(evidence, anchor="evidence", link="Evidence", title="How the choice was made"),
            method.method_section(provenance, findings.rows, findings.confidence, layout),
        ],
        notes=findings.notes,
        background=BACKGROUND,
    )


def _as_asked(findings: ChallengeFindings, goal: Goal) -> ChallengeFindings:
    """Put the findings in the user's own words: a cost, and a limit such as `bad_rate_max`."""
    return structs.replace(
        findings,
        aim="cost" if shown_aim(goal) == "cost" else findings.aim,
        measure=as_written(findings.measure, goal),
        limits={as_written(name, goal): limit for name, limit in findings.limits.items()},
    )


def _assumed_outcomes(findings: ChallengeFindings, goal: Goal) -> list[Paragraph]:
    sentences, chosen = blank_sentences(findings.blank_outcomes, searched=True), chosen_in(findings)
    policy = "That policy" if chosen else f"The candidate {named(findings.candidates[0].name)}"
    sentences += sensitivity_sentences(findings.sensitivity, findings.aim, policy, goal.adverse)
    treatment = findings.blank_outcomes.treatment if findings.blank_outcomes else None
    if treatment in ("worst", "trend") and findings.finding == "inconclusive":
        sentences.append("Assumed outcomes cannot rule a candidate out.")
    if treatment == "trend" and any(row.kind != "champion" for row in findings.candidates):
        sentences.append(
            "The trend is the champion's, so it gives another score no credit for what it knows "
            "of these people."
        )
    return [Paragraph(" ".join(sentences))] if sentences else []


def _todays_rule(findings: ChallengeFindings, policy: Policy | None, goal: Goal) -> str:
    today = findings.today
    if policy is not None or today.threshold is None:
        return f"selects {selected_by(policy)}" if policy else "has several thresholds"
    whom = selected_at(today.threshold, goal.reverse, f"whose {clipped(today.score, 40)} is")
    if today.given_as == "best":
        return f"is taken to be the champion at its best threshold, which selects {whom}"
    return f"selects {whom}"


def _search(findings: ChallengeFindings) -> Iterator[str]:
    aim, tolerance = AIM_TITLES[findings.aim], level(findings.tolerance or 0)
    purposes = {
        "profit": f"the {'least' if aim == 'cost' else 'most'} {aim} with no more disparity",
        "disparity": f"the least disparity within {tolerance} of today's {aim}",
    }
    each = ", or ".join(dict.fromkeys(purposes[row.fitted_for] for row in findings.candidates))
    yield f"{searched(findings)} No candidate reads a group column. Each was fitted for {each}."
    for candidate in findings.candidates:
        if candidate.kind == "blend" and candidate.formula:
            yield f"The blend is {candidate.formula}. Its weights were found, not proven the best."
    folds = f"{findings.folds} folds, each decided by a policy fitted on the others"
    yield f"The held-out people are {folds if findings.folds else 'the validation data'}."


def _chart(findings: ChallengeFindings) -> list[Block]:
    plot = tradeoff_plot(findings)
    height = "Lower" if findings.aim == "cost" else "Higher"
    side = "right" if Measure(findings).sign > 0 else "left"
    caption = (
        "Each point is a policy on the fitting data, and a line follows a score through its other "
        f"thresholds. {height} and further {side} is better."
    )
    return [Chart(plot, caption)] if plot else []


def _swaps(findings: ChallengeFindings) -> Iterator[Block]:
    if chosen := chosen_in(findings):
        yield swaps_table(chosen, Detail.SHORT, _SHORT_GROUPS)
    swapping = [
        candidate for candidate in ranked(findings) if candidate.swapped_in or candidate.swapped_out
    ]
    for candidate in swapping[:_MOST_SWAP_TABLES]:
        yield swaps_table(candidate, Detail.FULL)
    if len(swapping) > _MOST_SWAP_TABLES:
        more = f"The JSON has the swaps of the other {len(swapping) - _MOST_SWAP_TABLES} too."
        yield Paragraph(more, detail=Detail.FULL)


def _rules(findings: ChallengeFindings) -> Iterator[str]:
    gain = "clearly lessen the disparity, or clearly earn more with no more of it"
    if findings.sought == "limits":
        gain = "keep the limits, with no more disparity than today's policy"
    yield (
        f"To qualify, a candidate must {gain}, and the group that is behind must gain. That is "
        "judged on people who had no part in fitting it, each decided by both policies."
    )
    if findings.tolerance is not None:
        yield (
            f"Its {AIM_TITLES[findings.aim]} may be {level(findings.tolerance)} worse than "
            "today's on the fitting data, and not clearly worse than that on the held-out people."
        )
    if findings.limits:
        yield (
            f"It must keep the limits ({limits_in_words(findings)}) on the fitting data, and not "
            "clearly break one held out."
        )
    yield (
        "The qualifier that did best on the held-out people is taken, unless a simpler one is "
        "within a standard error of it. From the simplest, the order is the champion, a challenger "
        "and a blend, first with one threshold and then with one for each segment. The best of "
        "many scores leads by luck, so it must lead the champion by that much more."
    )
    yield "The scores are taken as given. If a model was trained on these rows, it is flattered."


def ranked(findings: ChallengeFindings) -> list[Candidate]:
    """The chosen comes first, and then the others by what they achieve."""
    chosen, sign = chosen_in(findings), Measure(findings).sign

    def merit(candidate: Candidate) -> tuple[bool, bool, str, float]:
        purpose, figure = candidate.fitted_for, candidate.profit or candidate.bound or 0
        if purpose == "disparity" and candidate.disparity is not None:
            figure = sign * candidate.disparity
        return candidate is not chosen, candidate.profit is None, purpose, -figure

    return sorted(findings.candidates, key=merit)


def _change(estimate: Estimate, write: Callable[[float | None], str]) -> Cell:
    return Cell(write(estimate.value), interval=rough_interval(estimate, write))


def _change_columns(
    findings: ChallengeFindings,
    found: Sequence[Differences | None],
    intervals: Detail = Detail.SHORT,
    prefix: str = "",
) -> list[Column]:
    measure, aim = Measure(findings), AIM_TITLES[findings.aim]
    disparities = [
        _change(measure.change(row), measure.change_text) if row else "" for row in found
    ]
    profits = [_change(measure.earnings_change(row), money_change) if row else "" for row in found]
    return [
        Column(
            capital(f"{prefix}change in {name}"),
            cells,
            short=capital(f"{prefix.strip()}\n{name}" if prefix else f"change in\n{name}"),
            intervals=intervals,
        )
        for name, cells in ((measure.word, disparities), (aim, profits))
    ]


def candidates_table(findings: ChallengeFindings, *, short: bool) -> Table:
    shown, today, aim = ranked(findings), findings.today, AIM_TITLES[findings.aim]
    legend = ["Held-out figures are changes from today's policy, for the same people."]
    if short and len(shown) > SHORT_ROWS:
        champion = findings.candidates[0]
        best = [candidate for candidate in shown if candidate is not champion][: SHORT_ROWS - 1]
        legend.append(f"This shows {SHORT_ROWS} of the {len(shown)} candidates.")
        shown = [candidate for candidate in shown if candidate is champion or candidate in best]
    words, measure = [result_word(findings, candidate) for candidate in shown], Measure(findings)
    if not short:
        explained = [(word, meaning) for word, meaning in REASONS.values() if meaning]
        legend += [f"{capital(word)}: {meaning}." for word, meaning in explained if word in words]
    results = [Cell(badge=Badge(word, "pass")) if word == "recommended" else word for word in words]
    names = [
        Cell(clipped(candidate.name), short=clipped(candidate.name, 20) if short else "")
        for candidate in shown
    ]
    figures = [candidate.most_profitable or candidate for candidate in shown]
    profits = [
        "" if figure.profit is None else measure.earnings(figure.profit) for figure in figures
    ]
    disparities = [
        "" if figure.profit is None else measure.text(figure.disparity)
        for figure in (today, *figures)
    ]
    heading = "Impact\nratio" if measure.name == "impact_ratio" else capital(measure.word)
    if any(candidate.most_profitable for candidate in shown):
        legend.insert(1, "A score that cannot earn enough is shown where it earns the most.")
    columns = [
        Column("Candidate", ["(today)", *names], text=True),
        Column(capital(measure.title), disparities, short=heading),
        Column(capital(aim), [measure.earnings(today.profit), *profits]),
        *_change_columns(
            findings, [None, *(candidate.held_out for candidate in shown)], Detail.FULL, "held-out "
        ),
        Column("Result", ["", *results], text=True),
    ]
    detail, up_to = (Detail.SHORT, Detail.SHORT) if short else (Detail.FULL, Detail.PAGE)
    return Table("Candidates", columns, legend, detail=detail, up_to=up_to)


def policies_table(findings: ChallengeFindings) -> Table:
    shown = [candidate for candidate in ranked(findings) if candidate.status != "not_tried"]
    rules = [clipped(rules_text(row.segments, row.threshold), 400) for row in shown]
    columns = [
        Column("Candidate", [clipped(row.name) for row in shown], text=True),
        Column("Threshold", rules, text=True),
    ]
    for name in findings.today.values if len(findings.today.values) > 1 else ():
        heading, criterion = clipped(name, 40), name.rpartition(":")[2]
        values = [
            criterion_value(criterion, row.values[name]) if row.values else "" for row in shown
        ]
        columns.append(Column(heading, values, short=heading.replace(":", ":\n")))
    bounds = or_blank([row.bound for row in shown], lambda bound: achieved(bound, findings.aim))
    columns += [
        Column("Selected", or_blank([row.selected for row in shown], count)),
        Column("In", or_blank([row.swapped_in for row in shown], count)),
        Column("Out", or_blank([row.swapped_out for row in shown], count)),
        Column("Bound", bounds),
        Column("Status", [row.status.replace("_", " ") for row in shown], text=True),
    ]
    legend = ["The bound is the best that the score could do under what it was fitted for."]
    return Table("The policy of each candidate", columns, legend, detail=Detail.FULL)


def evidence_tables(findings: ChallengeFindings) -> Iterator[Table]:
    def table(title: str, rows: Mapping[str, Differences], legend: str, *others: Column) -> Table:
        names = Column("Candidate", [clipped(name) for name in rows], text=True)
        changes = _change_columns(findings, list(rows.values()))
        return Table(title, [names, *others, *changes], [legend], detail=Detail.FULL)

    candidates = ranked(findings)
    if len(candidates) > 1:
        yield table(
            "Against today's policy, allowing for the choice",
            {row.name: row.held_out.simultaneous for row in candidates if row.held_out},
            f"These {level(findings.confidence)} intervals are widened to hold for all "
            f"{len(candidates)} candidates at once. The finding rests on them.",
        )
    same = {row.name: row.same_threshold for row in candidates if row.same_threshold}
    yield table(
        "Each challenger at today's threshold",
        same,
        "The score is replaced and the threshold is kept. These are not candidates.",
        Column("In", [count(found.swapped_in) for found in same.values()]),
        Column("Out", [count(found.swapped_out) for found in same.values()]),
    )


def _some(people: float | None) -> str:
    return count(people) if people else "nobody"


def swaps_table(candidate: Candidate, detail: Detail, most: int | None = None) -> Table:
    """With `most`, it lists only so many of the largest groups, and only in the short text."""
    swaps: Sequence[Swap] = candidate.swaps
    with_column = len({tuple(swap.group) for swap in swaps}) > 1
    legend = [
        f"In all, it selects {_some(candidate.swapped_in)} whom today's policy does not, and "
        f"leaves out {_some(candidate.swapped_out)} whom it does."
    ]
    if candidate.estimates:
        legend.append(f"Where the groups are probabilities, these are {WEIGHTED}.")
    if most and len(swaps) > most:
        known = [swap for swap in swaps if None not in swap.group.values()]
        largest = sorted(known, key=lambda swap: -swap.n)[:most]
        legend.append(only_largest(most, len(known), "groups"))
        swaps = [swap for swap in swaps if swap in largest]

    def rate(selected: float, swap: Swap) -> str:
        return percent(selected / swap.n) if swap.n else UNDEFINED

    after = [rate(swap.selected_today + swap.swapped_in - swap.swapped_out, swap) for swap in swaps]
    columns = [
        Column("Group", [swap_name(swap, with_column=with_column) for swap in swaps], text=True),
        Column("People", [count(swap.n) for swap in swaps]),
        Column("Swapped in", [count(swap.swapped_in) for swap in swaps], short="In"),
        Column("Swapped out", [count(swap.swapped_out) for swap in swaps], short="Out"),
        Column("Selected today", [rate(swap.selected_today, swap) for swap in swaps]),
        Column("Selected then", after),
    ]
    return Table(
        f"Who is swapped by {named(candidate.name)}",
        columns,
        legend,
        sizes=[swap.n for swap in swaps],
        detail=detail,
        up_to=Detail.SHORT if most else Detail.PAGE,
    )


def candidate_columns(findings: ChallengeFindings) -> Columns:
    """The main table, as raw values."""
    names = "name kind strategy formula status profit bound impact_ratio selected swapped_in"
    columns: Columns = {
        name: [getattr(candidate, name) for candidate in findings.candidates]
        for name in [*names.split(), "swapped_out", "reason", "disparity"]
    }
    for name in ("profit_difference", "impact_ratio_difference"):
        found = [getattr(candidate.held_out, name, None) for candidate in findings.candidates]
        for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
            columns[name + suffix] = [getattr(estimate, end, None) for estimate in found]
    return columns


def tradeoff_plot(findings: ChallengeFindings) -> LinePlot | None:
    """Each score has its curve and its policies. Those beyond the first few share a colour."""

    def drawn(points: Sequence[Point]) -> list[Point]:
        return [(disparity, as_shown(profit, findings.aim)) for disparity, profit in points]

    today, aim, measure = findings.today, capital(AIM_TITLES[findings.aim]), Measure(findings)
    chosen, lines, curves = chosen_in(findings), [], []
    colours, rest = iter(_COLOURS), Line("Other candidates", FAINT, [], None, dots=True)
    # The frame holds each score's peak as well as its policy.
    framed: list[Point] = []
    for candidate in ranked(findings):
        name, colour = clipped(candidate.name, 40), _RECOMMENDED
        if candidate is chosen:
            name += f" ({result_word(findings, candidate)})"
        else:
            colour = next(colours, FAINT)
        curves.append((colour, drawn(candidate.curve)))
        peak = drawn(sorted(candidate.curve, key=lambda point: point[1])[-1:])
        shown = candidate.most_profitable or candidate
        points = [] if shown.disparity is None else drawn([(shown.disparity, shown.profit or 0)])
        points = points or peak
        framed += peak + points
        if colour == FAINT:
            rest = replace(rest, points=[*rest.points, *points])
        elif points:
            lines.append(Line(name, colour, points, None, dots=True))
    lines += [rest] if rest.points else []
    if today.disparity is not None:
        framed += drawn([(today.disparity, today.profit)])
        lines.append(Line("Today's policy", INK, framed[-1:], None, dots=True, triangles=True))
    if not framed:
        return None
    floors = (
        [] if findings.least_profit is None else [as_shown(findings.least_profit, findings.aim)]
    )
    heights = [*(y for _, y in framed), *floors]
    disparities = _padded([*(x for x, _ in framed), *measure.limits], 0.02)
    across = round_axis(capital(measure.title), [max(end, 0) for end in disparities])
    up = round_axis(aim, _padded(heights, 0.05 * max(map(abs, heights))))
    guides = [
        Line("", colour, piece) for colour, curve in curves for piece in _inside(curve, across, up)
    ]
    for limit in measure.limits:
        guides.append(Line(f"Limit, {limit:g}", GREY, [(limit, y) for y in up.knots], "dashed"))
    side = "plus" if findings.aim == "cost" else "less"
    less = f"Today's {aim.lower()} {side} {level(findings.tolerance or 0)}"
    guides += [Line(less, GREY, [(x, floor) for x in across.knots], "dotted") for floor in floors]
    return LinePlot(f"{aim} against {measure.title}", across, up, lines, guides)


def _inside(curve: Sequence[Point], across: Axis, up: Axis) -> Iterator[list[Point]]:
    """Yield the stretches of a curve that lie within the frame."""

    def is_inside(point: Point) -> bool:
        axes = zip((across, up), point, strict=True)
        return all(axis.knots[0] <= value <= axis.knots[-1] for axis, value in axes)

    return (list(points) for inside, points in groupby(curve, is_inside) if inside)


def _padded(values: list[float], least: float) -> list[float]:
    """Leave room around the points, so that none lies on the frame."""
    room = max((max(values) - min(values)) / 20, least)
    return [min(values) - room, max(values) + room]


def challenge_charts(findings: ChallengeFindings, goal: Goal) -> dict[str, list[LinePlot]]:
    plot = tradeoff_plot(_as_asked(findings, goal))
    return {"candidates": [plot] if plot else []}
