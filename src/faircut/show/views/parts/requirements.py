"""The verdicts on requirements, as a table."""

from collections.abc import Sequence

from msgspec.structs import replace

from faircut.core.rates import METRIC_TITLES
from faircut.core.requirements import Criterion
from faircut.schema.audit import Checked, Disparity
from faircut.show.document import Badge, Cell, Column, Table
from faircut.show.formats import (
    capital,
    clipped,
    criterion_heading,
    disparity_interval,
    disparity_text,
    figure_title,
    joined,
    level,
    limit_text,
    listed,
    quoted,
    requirement_title,
)
from faircut.show.views.parts.outcomes import bounds_text
from faircut.show.views.parts.verdict_sentences import coverage, what_would_settle

_VERDICT_WORDS = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive"}


def verdict_cell(checked: Checked, *, observed: bool = False, fitted: bool = False) -> Cell:
    """The verdict, with the reason if it is inconclusive."""
    verdict, remark = checked.verdict_for(observed), ""
    if verdict == "inconclusive":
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
    ends = bounds_text(found, lambda end: disparity_text(replace(found, value=end)))
    return Cell(
        disparity_text(found),
        interval=disparity_interval(found),
        reason=found.reason or "",
        remark=ends and f"with the blanks, {ends}",
    )


def extremes_text(found: Disparity) -> str:
    """Which groups make the gap, and which are left out of it."""
    if found.value is None:
        return ""
    sentences = []
    if found.lowest and found.highest and isinstance(found, Checked) and found.reference:
        sentences.append(
            f"The {METRIC_TITLES[found.metric]} is higher for {quoted(found.highest)} than for "
            f"{quoted(found.lowest)}."
        )
    elif found.lowest and found.highest and found.lowest != found.highest:
        sentences.append(
            f"The {METRIC_TITLES[found.metric]} is highest for {quoted(found.highest)} "
            f"and lowest for {quoted(found.lowest)}."
        )
    if found.left_out:
        sentences.append(
            f"Left out, for an undefined rate: {listed([*map(quoted, found.left_out)])}."
        )
    return " ".join(sentences)


def _requirement_cell(checked: Checked) -> Cell:
    remark = joined(extremes_text(checked), coverage(checked))
    name = checked.scoped_name
    return Cell(capital(requirement_title(name)), short=clipped(name, 40), remark=remark)


def requirement_columns(checks: Sequence[Checked]) -> list[Column]:
    tiers = [check.tier or "" for check in checks]
    return [
        Column("Requirement", [_requirement_cell(check) for check in checks], text=True),
        *([Column("Down to tier", tiers, text=True)] if any(tiers) else []),
        Column("Limit", [limit_text(check.name, check.limit) for check in checks]),
    ]


def verdicts_table(
    title: str, checks: Sequence[Checked], confidence: float, *, observed: bool, legend: str = ""
) -> Table:
    columns = [
        *requirement_columns(checks),
        Column("Value", [disparity_cell(check) for check in checks]),
        Column("Verdict", [verdict_cell(check, observed=observed) for check in checks], text=True),
    ]
    rule = (
        f"A requirement passes when all of its {level(confidence)} interval keeps the limit, "
        "and fails when none of it does."
    )
    left_open = [
        f"the {figure_title(check.scoped_name)}" for check in checks if check.depends_on_blanks
    ]
    blanks = f"The blank outcomes could overturn {listed(left_open)}." if left_open else ""
    return Table(title, columns, ["" if observed else rule, blanks, legend])
