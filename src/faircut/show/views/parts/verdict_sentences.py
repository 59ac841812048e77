"""A verdict in words: the value against its limit, whom it compared, and whom it left out."""

from msgspec.structs import replace

from faircut.schema.audit import AuditFindings, Checked, Disparity
from faircut.schema.common import GroupLabel
from faircut.schema.impact import ImpactFindings
from faircut.show.document import Paragraph
from faircut.show.formats import (
    clipped,
    count,
    counted,
    disparity_interval,
    disparity_text,
    figure_title,
    joined,
    level,
    limit_text,
    listed,
    quoted,
)
from faircut.show.views.parts.breakdowns import by_name, share_of_people
from faircut.show.views.parts.membership import both_estimates
from faircut.show.views.parts.outcomes import why_blanks_matter

# Equalized odds can be undefined for one of its two rates, and broken by the other.
BROKEN_IN_PART = "The rates that are defined already break the limit."


def verdict_sentences(
    findings: AuditFindings | ImpactFindings, *, observed: bool
) -> list[Paragraph]:
    """One paragraph for each requirement, whose style is its verdict."""
    return [
        Paragraph(
            " ".join([_verdict(check, findings.confidence, observed), *about_whom(check)]),
            check.verdict_for(observed),
        )
        for check in findings.requirements
    ]


def _verdict(checked: Checked, confidence: float, observed: bool) -> str:
    verdict = checked.verdict_for(observed)
    limit = limit_text(checked.name, checked.limit)
    tier = f' for "{clipped(checked.tier)}" or above' if checked.tier else ""
    figure = figure_title(checked.scoped_name)
    needed = f"{verdict.capitalize()}: the {figure}{tier} must be {limit}"
    if checked.value is None:
        kept = "is not broken, though it is" if verdict == "pass" else "is"
        rest = [why_undefined(checked), BROKEN_IN_PART * (checked.met is False)]
        return joined(f"{needed}, but {kept} undefined.", *rest)
    basis = f"{level(confidence)} interval {disparity_interval(checked)}"
    found = f"is {disparity_text(checked)} ({'as observed' if observed else basis}){where(checked)}"
    found = f"{found}. {both_estimates(checked, None if observed else confidence)}".strip()
    if verdict == "inconclusive":
        return f"{needed}, and {found} {what_would_settle(checked)}"
    if verdict == "pass":
        return f"{needed}, and {found}"
    return f"{needed}, but {found}{'' if observed else where_most_surely(checked)}"


def where_most_surely(checked: Checked) -> str:
    """A further sentence, if other groups than those that give the value prove the failure."""
    if checked.surest is None:
        return ""
    surest = replace(checked, lowest=checked.surest[0], highest=checked.surest[1], stratum=None)
    return f" It is most surely broken{where(surest).removeprefix(',')}."


def where(checked: Checked) -> str:
    """The groups and the stratum that give the value, to follow it in a sentence."""
    lowest, highest = checked.lowest, checked.highest
    if lowest is None or highest is None:
        return ""
    if checked.kind in ("min", "max"):
        words = f", for {_name(lowest if checked.kind == 'min' else highest)}"
    elif checked.reference is None:
        words = f", between {_name(lowest)} and {_name(highest)}"
    else:
        other = highest if lowest == checked.reference else lowest
        words = f", for {_name(other)} against {_name(checked.reference)}"
    return words + (
        f" in {by_name(checked.stratum)} {_name(checked.stratum)}" if checked.stratum else ""
    )


def about_whom(checked: Checked) -> list[str]:
    """Whom a requirement judged, whom it left out, and where that would change the verdict."""
    sentences = [coverage(checked)]
    if checked.too_small:
        small = checked.too_small
        names = listed(list(map(_name, small))) if len(small) < 4 else f"{len(small):,} groups"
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
        groups += f", against {_name(checked.reference)}"
    return f"It covers {groups}, with {people}."


def broken_elsewhere(wider: Checked, asked: Checked) -> str:
    within = {"strata": "Within strata", "adjusted": "Like with like"}
    whom = within.get(wider.scope or "", f"By {by_name(wider.by)} alone")
    if wider.scope == asked.scope:
        whom = "With the small groups"
    if wider.value is None:
        return f"{whom} it is undefined. {BROKEN_IN_PART}"
    return f"{whom} it is {disparity_text(wider)}{where(wider)}, which breaks the limit."


def _name(group: GroupLabel) -> str:
    return clipped(quoted(group))


def why_undefined(found: Disparity) -> str:
    """The reason may start with a group's name, which must keep its case."""
    return f"The reason: {found.reason.rstrip('.')}." if found.reason else ""


def what_would_settle(checked: Checked) -> str:
    if checked.depends_on_blanks:
        return why_blanks_matter(checked)
    if checked.left_out:
        return f"It cannot pass while it is undefined for {quoted(checked.left_out[0])}."
    if checked.more_rows is not None:
        return f"About {count(checked.more_rows)} more people would settle it."
    return "The data cannot tell on which side of the limit it lies."
