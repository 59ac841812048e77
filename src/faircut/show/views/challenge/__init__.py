"""The view of `challenge`: the record of a search, in tables and a chart."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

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
    Facts,
    Grid,
    Paragraph,
    Section,
    Table,
    Tiles,
)
from faircut.show.formats import (
    AIM_TITLES,
    UNDEFINED,
    amount,
    capital,
    clipped,
    count,
    criterion_value,
    label_name,
    level,
    listed,
    percent,
    ratio_text,
    rough_interval,
    rule_text,
    threshold_text,
)
from faircut.show.tables import Columns
from faircut.show.views.challenge.headline import (
    compared_sentence,
    finding_paragraphs,
    limits_in_words,
    meanings,
    merit,
    money,
    money_change,
    named,
    ratio_change,
    recommended,
    result_word,
    searched,
    swap_name,
)
from faircut.show.views.parts import method
from faircut.show.views.parts.caveats import BACKGROUND, blank_sentences, warnings_among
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
    todays_rule = _todays_rule(findings, today, goal)
    context = [
        f"Today's policy {todays_rule}.",
        compared_sentence(findings),
        *blank_sentences(findings.blank_outcomes, searched=True),
    ]
    if limits := portfolio_limits(goal):
        context.append(f"Every candidate keeps within {listed(limits)}.")
    candidates = [
        Deferred(lambda: _chart_and_search(findings, todays_rule)),
        candidates_table(findings, short=True),
        candidates_table(findings, short=False),
        policies_table(findings),
    ]
    evidence = [Bullets(list(_rules(findings))), *evidence_tables(findings)]
    return Document(
        kind="Search for a less discriminatory alternative",
        data_name=provenance.data_name,
        about=method.about_data(findings.rows, layout, adverse=goal.adverse),
        confidence=findings.confidence,
        headline=[
            *finding_paragraphs(findings, policy, goal),
            Paragraph(" ".join(context)),
            *overlap_paragraphs(findings.segment_overlap),
            *warnings_among(findings.notes),
        ],
        summary=[tiles(findings)],
        sections=[
            Section(candidates, anchor="candidates", link="Candidates", title="What was tried"),
            Section(list(_swaps(findings)), anchor="swaps", link="Swaps", title="Who is swapped"),
            Section(evidence, anchor="evidence", link="Evidence", title="How the choice was made"),
            method.method_section(provenance, findings.rows, findings.confidence, layout),
        ],
        notes=findings.notes,
        background=BACKGROUND,
    )


def _todays_rule(findings: ChallengeFindings, policy: Policy | None, goal: Goal) -> str:
    today = findings.today
    if policy is not None or today.threshold is None:
        return f"selects {selected_by(policy)}" if policy else "has several thresholds"
    whom = selected_at(today.threshold, goal.reverse, f"whose {clipped(today.score, 40)} is")
    if today.given_as == "best":
        return f"is taken to be the champion at its best threshold, which selects {whom}"
    return f"selects {whom}"


def _chart_and_search(findings: ChallengeFindings, todays_rule: str) -> Iterator[Block]:
    aim = AIM_TITLES[findings.aim]
    each = f"The most {aim} within the limits: {limits_in_words(findings)}"
    if not findings.limits:
        each = f"The highest impact ratio within {level(findings.tolerance or 0)} of today's {aim}"
    judged = f"{findings.folds} folds, each decided by a policy fitted on the others"
    facts = {
        "Today's policy": f"It {todays_rule}.",
        "Candidates": searched(findings),
        "Each was fitted for": f"{each}.",
        "Judged on": f"{judged}." if findings.folds else "The validation data.",
        "Groups": "No candidate reads a group column.",
    }
    for candidate in findings.candidates:
        if candidate.kind == "blend" and candidate.formula:
            facts["The blend"] = (
                f"{candidate.formula}. Its weights were found, not proven the best."
            )
    plot = tradeoff_plot(findings)
    caption = (
        "Each point is a policy on the fitting data, and a line follows a score through its other "
        "thresholds. Higher and further right is better."
    )
    yield Grid([*([Chart(plot, caption)] if plot else []), Facts("The search", facts)], "pair")


def _swaps(findings: ChallengeFindings) -> Iterator[Block]:
    if chosen := recommended(findings):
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
    aim = AIM_TITLES[findings.aim]
    gain = {
        "impact_ratio": "a higher impact ratio than today's policy",
        "limits": f"more margin on the limit that today's policy breaks, or more {aim}",
        "profit": f"more {aim} than today's policy, which keeps the limits",
    }
    yield (
        f"To be recommended, a candidate must clearly have {gain[findings.sought]}. That is "
        "judged on people who had no part in fitting it, each decided by both policies."
    )
    if findings.tolerance is not None:
        yield (
            f"It may lose {level(findings.tolerance)} of today's {aim} on the fitting data, and "
            "must not clearly lose more on the held-out people."
        )
    if findings.limits:
        yield "It must keep the limits on the fitting data, and not clearly break one held out."
    yield (
        "A more complicated candidate must also be clearly better than the simpler one in the "
        "lead. From the simplest, the order is the champion, a challenger and a blend, first "
        "with one threshold and then with one for each segment. Of equally simple candidates, "
        "the one that did best on the held-out people goes first."
    )
    yield "The scores are taken as given. If a model was trained on these rows, it is flattered."


def ranked(findings: ChallengeFindings) -> list[Candidate]:
    """The recommended comes first, and then the others by what they achieve."""
    return sorted(
        findings.candidates,
        key=lambda candidate: (candidate.reason == "recommended", merit(findings, candidate)),
        reverse=True,
    )


def _change(estimate: Estimate, write: Callable[[float | None], str]) -> Cell:
    return Cell(write(estimate.value), interval=rough_interval(estimate, write))


def _change_columns(
    found: Sequence[Differences | None], aim: str, intervals: Detail, prefix: str = ""
) -> list[Column]:
    ratios = [
        _change(change.impact_ratio_difference, ratio_change) if change else "" for change in found
    ]
    profits = [
        _change(change.profit_difference, money_change) if change else "" for change in found
    ]
    return [
        Column(
            capital(f"{prefix}change in {name}"),
            cells,
            short=capital(f"{prefix.strip()}\n{name}" if prefix else f"change in\n{name}"),
            intervals=intervals,
        )
        for name, cells in (("ratio", ratios), (aim, profits))
    ]


def tiles(findings: ChallengeFindings) -> Tiles:
    today, chosen = findings.today, recommended(findings)
    aim, tried = (
        AIM_TITLES[findings.aim],
        [candidate.status != "not_tried" for candidate in findings.candidates],
    )
    ratio, profit = ratio_text(today.impact_ratio), money(today.profit)
    figures = {"Today's impact ratio": Cell(ratio), f"Today's {aim}": Cell(profit)}
    if chosen:
        swapped = count(chosen.swapped_in), f"and {count(chosen.swapped_out)} swapped out"
        figures = {
            "Impact ratio": Cell(ratio_text(chosen.impact_ratio), remark=f"{ratio} today"),
            capital(aim): Cell(money(chosen.profit), remark=f"{profit} today"),
            "Swapped in": Cell(swapped[0], remark=swapped[1]),
        }
    remark = "none reads a group column" if all(tried) else f"of {len(tried)}"
    return Tiles(figures | {"Candidates tried": Cell(count(sum(tried)), remark=remark)})


def candidates_table(findings: ChallengeFindings, *, short: bool) -> Table:
    shown, today, aim = ranked(findings), findings.today, AIM_TITLES[findings.aim]
    legend = ["Held-out figures are changes from today's policy, for the same people."]
    if short and len(shown) > SHORT_ROWS:
        champion = findings.candidates[0]
        best = [candidate for candidate in shown if candidate is not champion][: SHORT_ROWS - 1]
        legend.append(f"This shows {SHORT_ROWS} of the {len(shown)} candidates.")
        shown = [candidate for candidate in shown if candidate is champion or candidate in best]
    words = [result_word(candidate) for candidate in shown]
    if not short:
        explained = meanings(findings).items()
        legend += [f"{capital(word)}: {meaning}." for word, meaning in explained if word in words]
    results = [Cell(badge=Badge(word, "pass")) if word == "recommended" else word for word in words]
    names = [
        Cell(clipped(candidate.name), short=clipped(candidate.name, 20) if short else "")
        for candidate in shown
    ]
    figures = [candidate.most_profitable or candidate for candidate in shown]
    profits = ["" if figure.profit is None else money(figure.profit) for figure in figures]
    ratios = [
        "" if figure.profit is None else ratio_text(figure.impact_ratio) for figure in figures
    ]
    if any(candidate.most_profitable for candidate in shown):
        legend.insert(1, "A score that cannot earn enough is shown where it earns the most.")
    columns = [
        Column("Candidate", ["(today)", *names], text=True),
        Column("Impact ratio", [ratio_text(today.impact_ratio), *ratios], short="Impact\nratio"),
        Column(capital(aim), [money(today.profit), *profits]),
        *_change_columns(
            [None, *(candidate.held_out for candidate in shown)], aim, Detail.FULL, "held-out "
        ),
        Column("Result", ["", *results], text=True),
    ]
    detail, up_to = (Detail.SHORT, Detail.SHORT) if short else (Detail.FULL, Detail.PAGE)
    return Table("Candidates", columns, legend, detail=detail, up_to=up_to)


def policies_table(findings: ChallengeFindings) -> Table:
    shown = [candidate for candidate in ranked(findings) if candidate.status != "not_tried"]

    def thresholds(candidate: Candidate) -> str:
        rules = [f"{label_name(rule.group)}: {rule_text(rule)}" for rule in candidate.segments]
        single = "" if candidate.threshold is None else threshold_text(candidate.threshold)
        return clipped("; ".join(rules), 400) or single

    def figures(
        read: Callable[[Candidate], float | None], write: Callable[[float], str]
    ) -> list[str]:
        return ["" if (value := read(candidate)) is None else write(value) for candidate in shown]

    columns = [
        Column("Candidate", [clipped(candidate.name) for candidate in shown], text=True),
        Column("Threshold", list(map(thresholds, shown)), text=True),
        Column("Selected", figures(lambda candidate: candidate.selected, count)),
        Column("In", figures(lambda candidate: candidate.swapped_in, count)),
        Column("Out", figures(lambda candidate: candidate.swapped_out, count)),
        Column("Bound", figures(lambda candidate: candidate.bound, amount)),
        Column("Status", [candidate.status.replace("_", " ") for candidate in shown], text=True),
    ]
    if len(findings.today.values) > 1:
        columns[2:2] = [
            Column(
                clipped(name, 40),
                [
                    criterion_value(name.rpartition(":")[2], candidate.values[name])
                    if candidate.values
                    else ""
                    for candidate in shown
                ],
                short=clipped(name, 40).replace(":", ":\n"),
            )
            for name in findings.today.values
        ]
    limit = "within the limits" if findings.limits else "at that impact ratio or a higher one"
    legend = [f"The bound is the most that any threshold on the same score could earn {limit}."]
    if not findings.limits and any(candidate.status == "infeasible" for candidate in shown):
        legend.append("For an infeasible candidate, it is the most at any ratio.")
    return Table("The policy of each candidate", columns, legend, detail=Detail.FULL)


def evidence_tables(findings: ChallengeFindings) -> Iterator[Table]:
    aim, candidates = AIM_TITLES[findings.aim], ranked(findings)
    together = (
        f"These {level(findings.confidence)} intervals are widened to hold for all "
        f"{len(candidates)} candidates at once. The recommendation rests on them."
    )
    if len(candidates) > 1:
        judged = [
            (candidate.name, candidate.held_out.simultaneous)
            for candidate in candidates
            if candidate.held_out
        ]
        columns = [Column("Candidate", [clipped(name) for name, _ in judged], text=True)]
        columns += _change_columns([found for _, found in judged], aim, Detail.SHORT)
        title = "Against today's policy, allowing for the choice"
        yield Table(title, columns, [together], detail=Detail.FULL)
    compared = [
        (candidate.name, candidate.against_simpler)
        for candidate in candidates
        if candidate.against_simpler
    ]
    yield Table(
        "Against a simpler candidate",
        [
            Column("Candidate", [clipped(name) for name, _ in compared], text=True),
            Column("Against", [clipped(found.name) for _, found in compared], text=True),
            *_change_columns([found for _, found in compared], aim, Detail.SHORT),
            Column("Net gain", [_change(found.net_gain, money_change) for _, found in compared]),
            Column(
                "Clearly better", ["yes" if found.clearly_better else "no" for _, found in compared]
            ),
        ],
        [
            f"The net gain is the change in {aim} if the candidate were moved to the same "
            f"{'margin' if findings.limits else 'impact ratio'} as the simpler one.",
            together,
        ],
        naming_columns=2,
        detail=Detail.FULL,
    )
    same = [
        (candidate.name, candidate.same_threshold)
        for candidate in candidates
        if candidate.same_threshold
    ]
    yield Table(
        "Each challenger at today's threshold",
        [
            Column("Challenger", [clipped(name) for name, _ in same], text=True),
            Column("In", [count(found.swapped_in) for _, found in same]),
            Column("Out", [count(found.swapped_out) for _, found in same]),
            *_change_columns([found for _, found in same], aim, Detail.SHORT),
        ],
        ["The score is replaced and the threshold is kept. These are not candidates."],
        detail=Detail.FULL,
    )


def swaps_table(candidate: Candidate, detail: Detail, most: int | None = None) -> Table:
    """With `most`, it lists only so many of the largest groups, and only in the short text."""
    swaps: Sequence[Swap] = candidate.swaps
    with_column = len({tuple(swap.group) for swap in swaps}) > 1
    legend = [
        f"In all, it selects {count(candidate.swapped_in)} whom today's policy does not, and "
        f"leaves out {count(candidate.swapped_out)} whom it does."
    ]
    if candidate.estimates:
        legend.append(f"Where the groups are probabilities, these are {WEIGHTED}.")
    if most and len(swaps) > most:
        known = [swap for swap in swaps if None not in swap.group.values()]
        largest = sorted(known, key=lambda swap: -swap.n)[:most]
        legend += (
            [f"The {most} largest of {len(known):,} groups are shown."] if len(known) > most else []
        )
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
        for name in [*names.split(), "swapped_out", "reason"]
    }
    for name in ("profit_difference", "impact_ratio_difference"):
        found = [getattr(candidate.held_out, name, None) for candidate in findings.candidates]
        for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high")):
            columns[name + suffix] = [getattr(estimate, end, None) for estimate in found]
    return columns


def tradeoff_plot(findings: ChallengeFindings) -> LinePlot | None:
    """A few candidates are named one by one, and many by their kind."""
    today, aim = findings.today, capital(AIM_TITLES[findings.aim])
    placed = [
        (candidate, (shown.impact_ratio, shown.profit))
        for candidate in findings.candidates
        if (shown := candidate.most_profitable or candidate).impact_ratio is not None
        and shown.profit is not None
    ]
    if not placed and today.impact_ratio is None:
        return None

    def label(candidate: Candidate) -> str:
        if candidate.reason == "recommended":
            return f"{clipped(candidate.name, 40)} (recommended)"
        if len(placed) <= len(_COLOURS):
            return clipped(candidate.name, 40)
        kind = "Challengers" if candidate.kind == "challenger" else capital(candidate.kind)
        return kind + (" by segment" if candidate.strategy == "per-segment" else "")

    series: dict[str, list[Point]] = {}
    for candidate, point in sorted(placed, key=lambda item: item[0].reason == "recommended"):
        series.setdefault(label(candidate), []).append(point)
    colours = [*_COLOURS, FAINT][: len(series)]
    if findings.recommended:
        colours[-1] = _RECOMMENDED
    lines = [
        Line(name, colour, points, None, dots=True)
        for (name, points), colour in zip(series.items(), colours, strict=True)
    ]
    if today.impact_ratio is not None:
        point = today.impact_ratio, today.profit
        lines.append(Line("Today's policy", INK, [point], None, dots=True, triangles=True))
    limits = sorted({it for name, it in findings.limits.items() if name.endswith("impact_ratio")})
    floors = [] if findings.least_profit is None else [findings.least_profit]
    points = [point for line in lines for point in line.points]
    across = round_axis("Impact ratio", _padded([*(x for x, _ in points), *limits], 0.01))
    peaks = [
        y
        for candidate, _ in placed
        if candidate.reason == "recommended"
        for _, y in candidate.curve
    ]
    heights = [*(y for _, y in points), *floors, *sorted(peaks)[-1:]]
    up = round_axis(aim, _padded(heights, 0.02 * max(map(abs, heights))))
    guides = [
        Line(f"Limit, {limit:g}", GREY, [(limit, y) for y in up.knots], "dashed")
        for limit in limits
    ]
    less = f"Today's {aim.lower()} less {level(findings.tolerance or 0)}"
    guides += [Line(less, GREY, [(x, floor) for x in across.knots], "dotted") for floor in floors]
    colour_of = dict(zip(series, colours, strict=True))
    guides[:0] = [
        Line("", colour_of[label(candidate)], piece)
        for candidate, _ in placed
        if len(placed) <= len(_COLOURS)
        or candidate.kind == "champion"
        or candidate.reason == "recommended"
        for piece in _inside(candidate.curve, across, up)
    ]
    return LinePlot(f"{aim} against impact ratio", across, up, lines, guides)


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


def challenge_charts(findings: ChallengeFindings) -> dict[str, list[LinePlot]]:
    plot = tradeoff_plot(findings)
    return {"candidates": [plot] if plot else []}
