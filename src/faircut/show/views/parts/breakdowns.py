"""The ways in which an audit divides the people, and which of them its finding is about."""

from collections.abc import Sequence

from faircut.schema.audit import Attribute, AuditFindings, GroupSlice
from faircut.schema.common import GroupLabel
from faircut.schema.impact import ImpactRow
from faircut.show.formats import clipped, count, listed, people_text, percent, quoted

FEW_PEOPLE = 100


def intersections(findings: AuditFindings) -> Attribute:
    """The groups of all the group columns together, in the form of one column's."""
    return Attribute(
        by=by_name(findings.groups[0].group) if findings.groups else "",
        reference=findings.reference,
        groups=findings.groups,
        criteria=findings.criteria,
        pair=findings.pair,
    )


def breakdowns(findings: AuditFindings) -> list[Attribute]:
    """Those that the finding speaks of, with the surest gap first.

    Intersections are often tiny, so they are among these only if they surely show a wider gap than
    any column's that is more than chance. Strata compare the intersections, which then come first.
    """
    together = [intersections(findings)] if findings.criteria else []
    alone = sorted(
        findings.attributes, key=lambda breakdown: (-_least_gap(breakdown), -_gap(breakdown))
    )
    if findings.conditional or not alone:
        return together + alone
    widest = max((_gap(breakdown) for breakdown in alone if _least_gap(breakdown)), default=0)
    return [breakdown for breakdown in together if _least_gap(breakdown) > widest] + alone


def _gap(breakdown: Attribute) -> float:
    return breakdown.pair.gap.value or 0 if breakdown.pair else 0


def _least_gap(breakdown: Attribute) -> float:
    return breakdown.pair.gap.low or 0 if breakdown.pair else 0


def by_name(columns: GroupLabel | list[str]) -> str:
    return clipped(listed(list(columns), 6))


def slice_of(breakdown: Attribute, group: GroupLabel | None) -> GroupSlice:
    return next(member for member in breakdown.groups if member.group == group)


def size_hint(parts: Sequence[GroupSlice | ImpactRow]) -> str:
    """The size of a group's parts together if it is small, since the extremes often are.

    Survey weights can make a handful of respondents stand for thousands, or hundreds for one.
    """
    people = sum(part.n for part in parts)
    squares = sum(part.n * (part.n / part.effective_n) for part in parts if part.effective_n)
    size = round(people * (people / squares), 1) if squares else people
    if not 0 < size < FEW_PEOPLE:
        return ""
    return f" ({'effective size ' + count(size) if squares else people_text(size)})"


def sized_name(group: GroupSlice | ImpactRow) -> str:
    return quoted(group.group) + size_hint([group])


def share_of_people(some: float, everybody: float) -> str:
    if some >= everybody * (1 - 1e-9):
        return f"all {count(everybody)} people" if everybody != 1 else "the one person"
    return f"{count(some)} of the {count(everybody)} people ({percent(some / everybody)})"
