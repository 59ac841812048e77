"""The verdicts on requirements: the value against its limit, and whom it compared or left out."""

import dataclasses
from collections.abc import Iterable, Sequence
from itertools import product

from msgspec.structs import replace

from faircut.core.messages import Message
from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import Criterion
from faircut.schema.audit import AuditFindings, Checked, Disparity
from faircut.schema.common import GroupLabel
from faircut.schema.impact import ImpactFindings
from faircut.show.document import Badge, Block, Cell, Column, Detail, Paragraph, Table, paragraphs
from faircut.show.formats import (
    against,
    capital,
    clipped,
    count,
    counted,
    criterion_heading,
    decimal,
    disparity_interval,
    disparity_text,
    figure_title,
    joined,
    level,
    limit_text,
    listed,
    percent,
    quoted,
    requirement_title,
    step_name,
    with_interval,
)
from faircut.show.views.parts.caveats import (
    disparity_bounds,
    warnings_among,
    why_blanks_matter,
)
from faircut.show.views.parts.groups import by_name, share_of_people
from faircut.show.views.parts.membership import both_estimates
from faircut.show.views.parts.policies import defining

# Equalized odds can be undefined for one of its two rates, and broken by the other.
BROKEN_IN_PART = "The rates that are defined already break the limit."
_VERDICT_WORDS = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive"}


def verdict_sentences(
    findings: AuditFindings | ImpactFindings, *, observed: bool
) -> list[Paragraph]:
    """One paragraph for each requirement, whose style is its verdict."""
    return [_in_full(check, findings, observed) for check in findings.requirements]


def opening(
    findings: AuditFindings | ImpactFindings,
    finding: Sequence[str],
    meaning: str,
    comparators: Iterable[GroupLabel | None],
    *,
    observed: bool,
) -> list[Paragraph]:
    """The answer, and the warnings that a reader must not miss.

    The `finding` is a sentence and then how sure it is. With requirements, the verdict that decides
    comes before it, with what a table of several would leave unsaid.
    """
    checks, warnings = findings.requirements, warnings_among(findings.notes)
    if not checks:
        first = defining(finding[0], meaning, findings.adverse)
        return [Paragraph(first), *warnings, *paragraphs(*finding[1:])]
    order = ["fail", "inconclusive", "pass"]
    worst = min(checks, key=lambda check: order.index(check.verdict_for(observed)))
    if len(checks) > 1 and worst.verdict_for(observed) == "pass":
        kept = f"Pass: {'both' if len(checks) == 2 else f'all {len(checks)}'} limits are kept."
        verdict, others = Paragraph(defining(kept, meaning, findings.adverse), "pass"), checks
    else:
        verdict = _in_full(worst, findings, observed, meaning)
        others = [check for check in checks if check is not worst]
    unsaid = [*map(_beyond_the_table, others), other_comparator(checks, comparators)]
    return [verdict, *warnings, *paragraphs(*unsaid, joined(*finding))]


def _beyond_the_table(check: Checked) -> str:
    if not (check.doubt or check.broken_elsewhere or check.too_small):
        return ""
    value = f"The {figure_title(check.shown_name)} is {disparity_text(check)}."
    return joined(value, check.doubt or "", *about_whom(check))


def other_comparator(checks: Sequence[Checked], comparators: Iterable[GroupLabel | None]) -> str:
    """Say so if a limit's worst pair lacks the group that the tables set the others against."""
    of_any_pair = [
        check
        for check in checks
        if check.kind in ("gap", "ratio") and check.lowest and not check.reference
    ]
    for comparator, check in product(filter(None, comparators), of_any_pair):
        if check.by == list(comparator) and comparator not in (check.lowest, check.highest):
            return Message(
                "The limit compares any two groups, while the other ratios here are against "
                "{comparator}. To set each group only against the reference, add [[--versus "
                "reference|versus='reference']].",
                comparator=quoted(comparator),
            )
    return ""


def verdicts_at_a_glance(
    findings: AuditFindings | ImpactFindings, *, observed: bool
) -> list[Block]:
    """Several verdicts take the place of a page's first picture."""
    if len(checks := findings.requirements) < 2:
        return []
    names = [capital(requirement_title(check.shown_name)) + _selection(check) for check in checks]
    values = [
        Cell(disparity_text(check), remark=limit_text(check.name, check.limit)) for check in checks
    ]
    verdicts = [Cell(badge=verdict_cell(check, observed=observed).badge) for check in checks]
    columns = [
        Column("Requirement", names, text=True),
        Column("Value", values),
        Column("Verdict", verdicts),
    ]
    return [Table("", columns, detail=Detail.PAGE)]


def _selection(checked: Checked) -> str:
    """The tier or the step that a requirement judges, to follow its name."""
    if checked.stage:
        return f" from {step_name(checked.start, checked.stage)}"
    return f' for "{clipped(checked.tier)}" or above' if checked.tier else ""


def gate_table(findings: AuditFindings | ImpactFindings, *, observed: bool) -> Table:
    """The short text has it only for several requirements."""
    checks = findings.requirements
    table = verdicts_table("Requirements", checks, findings.confidence, observed=observed)
    return dataclasses.replace(table, detail=Detail.SHORT if len(checks) > 1 else Detail.FULL)


def _in_full(
    checked: Checked, findings: AuditFindings | ImpactFindings, observed: bool, meaning: str = ""
) -> Paragraph:
    verdict, confidence = checked.verdict_for(observed), findings.confidence
    figure, limit = figure_title(checked.shown_name), limit_text(checked.name, checked.limit)
    first = f"{verdict.capitalize()}: the {figure}{_selection(checked)} must be {limit}"
    if checked.value is None:
        first += ", but is undefined."
        rest = [why_undefined(checked), BROKEN_IN_PART if checked.met is False else ""]
    else:
        value = with_interval(checked, confidence)
        if observed:
            value = f"{disparity_text(checked)} (as observed)"
        first += f", {'but' if verdict == 'fail' else 'and'} is {value}{where(checked)}."
        rest = [both_estimates(checked, None if observed else confidence)]
        if verdict == "inconclusive":
            rest.append(what_would_settle(checked))
        elif verdict == "fail" and not observed:
            rest.append(where_most_surely(checked))
    first = defining(first, meaning, findings.adverse)
    return Paragraph(joined(first, *rest, *about_whom(checked)), verdict)


def where_most_surely(checked: Checked) -> str:
    """A further sentence, if other groups than those that give the value prove the failure."""
    if checked.surest is None:
        return ""
    surest = replace(
        checked, value=None, lowest=checked.surest[0], highest=checked.surest[1], stratum=None
    )
    if checked.kind == "gap":
        return f"It is most surely broken for {against(*checked.surest)}."
    return f"It is most surely broken{where(surest).removeprefix(',')}."


def where(checked: Checked) -> str:
    """The groups and the stratum that give the value, to follow it in a sentence."""
    lowest, highest = checked.lowest, checked.highest
    if lowest is None or highest is None:
        return ""
    if checked.kind in ("min", "max"):
        words = f", for {quoted(lowest if checked.kind == 'min' else highest)}"
    elif checked.kind == "gap":
        words = f", lower for {quoted(lowest)} than for {quoted(highest)}"
    elif lowest != checked.reference:
        words = f", for {against(lowest, highest)}"
    elif checked.name == "impact_ratio":  # It alone may be over 1.
        words = f", for {against(highest, lowest)}"
    else:
        turned = f" ({decimal(1 / checked.value)} the other way round)" if checked.value else ""
        words = f", for {against(lowest, highest)}{turned}"
    return words + (
        f" in {by_name(checked.stratum)} {quoted(checked.stratum)}" if checked.stratum else ""
    )


def about_whom(checked: Checked) -> list[str]:
    """Whom a requirement judged, whom it left out, and where that would change the verdict."""
    sentences = [coverage(checked)]
    if checked.too_small:
        small = checked.too_small
        names = listed(list(map(quoted, small))) if len(small) < 4 else f"{len(small):,} groups"
        sentences.append(f"It leaves out {names} as too small.")
    sentences += [broken_elsewhere(wider, checked) for wider in checked.broken_elsewhere]
    scopes = {wider.scope for wider in checked.broken_elsewhere} - {checked.scope}
    if "strata" in scopes:
        sentences.append(f"To hold every stratum to the limit, require strata:{checked.name}.")
    if scopes - {"strata", "adjusted"}:
        sentences.append(f"To hold each column to the limit, require each:{checked.name}.")
    return sentences


def coverage(checked: Checked) -> str:
    people = share_of_people(checked.n_compared, checked.n)
    if not checked.by:
        return f"It judges {people} together."
    groups = counted(checked.groups_compared, "group")
    groups += "" if checked.by == ["group"] else f" by {by_name(checked.by)}"
    if (strata := checked.strata_compared) is not None:
        how = "like with like over" if checked.scope == "adjusted" else "inside"
        groups += f" {how} {counted(strata, 'stratum', 'strata')}"
    if checked.reference is not None and checked.reference not in (checked.lowest, checked.highest):
        groups += f", against {quoted(checked.reference)}"
    return f"It covers {groups}, with {people}."


def broken_elsewhere(wider: Checked, asked: Checked) -> str:
    within = {"strata": "Within strata", "adjusted": "Like with like"}
    whom = within.get(wider.scope or "", f"By {by_name(wider.by)} alone")
    if wider.scope == asked.scope:
        whom = "With the small groups"
    if wider.value is None:
        return f"{whom} it is undefined. {BROKEN_IN_PART}"
    return f"{whom} it is {disparity_text(wider)}{where(wider)}, which breaks the limit."


def why_undefined(found: Disparity) -> str:
    """The reason may start with a group's name, which must keep its case."""
    return f"The reason: {found.reason.rstrip('.')}." if found.reason else ""


def what_would_settle(checked: Checked) -> str:
    if checked.doubt:
        return checked.doubt
    if checked.depends_on_blanks:
        return why_blanks_matter(checked)
    if checked.left_out:
        return f"It cannot pass while it is undefined for {quoted(checked.left_out[0])}."
    if checked.more_rows is not None:
        return f"About {count(checked.more_rows)} more people would settle it."
    return "The data cannot tell on which side of the limit it lies."


def verdict_cell(checked: Checked, *, observed: bool = False, fitted: bool = False) -> Cell:
    """The verdict, with the reason if it is inconclusive."""
    verdict, remark = checked.verdict_for(observed), ""
    if checked.doubt:
        remark = checked.doubt
    elif verdict == "inconclusive":
        remark = what_would_settle(checked)
        if fitted and checked.met:  # More rows would only move the policy up to the limit again.
            remark = "The policy was fitted to keep the limit in these data. New data may break it."
        elif checked.met is not None and not checked.depends_on_blanks:
            remark = (
                f"The limit is {'kept' if checked.met else 'broken'} in these data, but by less "
                f"than chance could change. {remark}"
            )
    return Cell(badge=Badge(_VERDICT_WORDS[verdict], verdict), remark=remark)


def asks(criterion: Criterion) -> str:
    """What a criterion asks for, worded so that it cannot be taken for a finding."""
    return f"asks that {criterion.meaning[0].lower()}{criterion.meaning[1:]}"


def criterion_cell(name: str, found: Disparity | None = None) -> Cell:
    """A terminal shows the name that `--require` takes."""
    return Cell(criterion_heading(name), short=name, remark=extremes_text(found) if found else "")


def disparity_cell(found: Disparity) -> Cell:
    ends = disparity_bounds(found)
    remark, reason = ends and f"with the blanks, {ends}", found.reason or ""
    return Cell(
        disparity_text(found), interval=disparity_interval(found), reason=reason, remark=remark
    )


def extremes_text(found: Disparity) -> str:
    """Which groups make the gap, and which are left out of it."""
    if found.value is None:
        return ""
    high, low, ends = quoted(found.highest), quoted(found.lowest), ""
    if found.lowest and found.highest and isinstance(found, Checked) and found.reference:
        ends = f"The {METRIC_TITLES[found.metric]} is higher for {high} than for {low}."
    elif found.lowest and found.highest and found.lowest != found.highest:
        ends = f"The {METRIC_TITLES[found.metric]} is highest for {high} and lowest for {low}."
    left_out = f"Left out, for an undefined rate: {listed([*map(quoted, found.left_out)])}."
    return joined(ends, left_out if found.left_out else "")


def _requirement_cell(checked: Checked) -> Cell:
    remark = joined(extremes_text(checked), coverage(checked))
    name = checked.shown_name
    return Cell(capital(requirement_title(name)), short=clipped(name, 40), remark=remark)


def requirement_columns(checks: Sequence[Checked]) -> list[Column]:
    tiers = [check.tier or "" for check in checks]
    steps = [step_name(check.start, check.stage) for check in checks if check.stage]
    return [
        Column("Requirement", [_requirement_cell(check) for check in checks], text=True),
        *([Column("Down to tier", tiers, text=True)] if any(tiers) else []),
        *([Column("Step", steps, text=True)] if steps else []),
        Column("Limit", [limit_text(check.name, check.limit) for check in checks]),
    ]


def covers_column(checks: Sequence[Checked], detail: Detail = Detail.SHORT) -> list[Column]:
    """The share of the people that each requirement judges, unless they all judge everybody."""
    shares = [percent(check.n_compared / check.n) for check in checks]
    return [] if set(shares) <= {percent(1)} else [Column("Covers", shares, detail=detail)]


def verdicts_table(
    title: str, checks: Sequence[Checked], confidence: float, *, observed: bool, legend: str = ""
) -> Table:
    by_step = any(check.stage for check in checks)  # Its name takes the room of two columns.
    further = Detail.FULL if by_step else Detail.SHORT
    columns = [
        *requirement_columns(checks),
        Column("Value", [disparity_cell(check) for check in checks], intervals=further),
        *covers_column(checks, further),
        Column("Verdict", [verdict_cell(check, observed=observed) for check in checks], text=True),
    ]
    rule = (
        f"A requirement passes when all of its {level(confidence)} interval keeps the limit, "
        "and fails when none of it does."
    )
    left_open = [
        f"the {figure_title(check.shown_name)}" for check in checks if check.depends_on_blanks
    ]
    blanks = f"The blank outcomes could overturn {listed(left_open)}." if left_open else ""
    return Table(
        title, columns, ["" if observed else rule, blanks, legend], naming_columns=1 + by_step
    )
