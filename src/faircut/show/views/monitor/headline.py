"""What changed and since when, and what the alarms do not cover."""

from collections.abc import Iterator, Sequence

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message
from faircut.core.requirements import FRACTIONAL_SLACK, find_criterion
from faircut.core.spelling import number_text
from faircut.schema.audit import Checked
from faircut.schema.common import GroupLabel
from faircut.schema.monitor import BUDGET_OF, Alarm, MonitorFindings, PeriodSlice, Shift, Watched
from faircut.show.document import Paragraph
from faircut.show.formats import (
    amount,
    clipped,
    count,
    decimal,
    disparity_text,
    figure_title,
    level,
    limit_text,
    listed,
    people_text,
    percent,
    quoted,
)
from faircut.show.views.monitor.words import (
    DRIFT,
    alarm_of,
    known_share,
    outcome_share,
    period_noun,
    psi_text,
    stretch,
    subject,
    without_repeats,
)
from faircut.show.views.parts.breakdowns import FEW_PEOPLE, size_hint
from faircut.show.views.parts.verdict_sentences import (
    BROKEN_IN_PART,
    broken_elsewhere,
    where_most_surely,
)

_MOST_SENTENCES = 4


def monitor_headline(findings: MonitorFindings, layout: Layout) -> list[Paragraph]:
    latest = findings.periods[-1]
    alarms = sorted(without_repeats(latest.alarms), key=lambda it: latest.period not in it.periods)
    lead = [_alarm_sentence(one, findings, layout) for one in alarms[:_MOST_SENTENCES]]
    if more := alarms[_MOST_SENTENCES:]:
        lead.append(f"Alarms also stand for: {', '.join(map(subject, more))}.")
    paragraphs = [Paragraph(text, "fail") for text in lead] or [Paragraph(_no_alarm(findings))]
    if doubts := " ".join([*_open_requirements(findings), *_unproven_moves(findings)]):
        paragraphs.append(Paragraph(doubts, "inconclusive"))
    context = [*_earlier_alarms(findings), *_what_is_missing(findings)]
    paragraphs.append(Paragraph(" ".join([*context, *_baseline(findings)])))
    if layout.group and not findings.not_watched and not latest.requirements:
        paragraphs.append(
            Paragraph(
                Message(
                    "No requirement is watched, so a gap between the groups raises no alarm. Add "
                    "one with --require."
                )
            )
        )
    return [one for one in paragraphs if one.text]


def _no_alarm(findings: MonitorFindings) -> str:
    latest, periods = clipped(findings.periods[-1].period, 40), len(findings.periods)
    names = [
        subject(one) for one in _looked_at(findings) if subject(one) != "outcomes of the selected"
    ]
    if not names:
        alone = f"the data hold only {latest}, and " * bool(findings.watched)
        return f"Nothing was watched: {alone}there is no limit to keep."
    which = f"the latest of {periods:,} {period_noun(findings, periods)}"
    if periods == 1:
        which = f"the only {period_noun(findings)} in the data"
    return f"No alarm stands in {latest}, {which}. Watched: {listed(names, 8)}."


def _looked_at(findings: MonitorFindings) -> list[Watched]:
    """A period that is its own baseline was compared with nothing."""
    return [one for one in findings.watched if one.baseline != findings.periods[-1].period]


def _alarm_sentence(alarm: Alarm, findings: MonitorFindings, layout: Layout) -> str:
    latest = findings.periods[-1]
    when = f"in {stretch(alarm.periods)}" + " together" * (len(alarm.periods) > 1)
    if alarm.shift is not None:
        watched = next(
            it for it in findings.watched if (it.kind, it.name) == (alarm.kind, alarm.name)
        )
        text = _drift(alarm, alarm.shift, when, watched.baseline, layout)
    elif alarm.kind == "requirement" and alarm.requirement is not None:
        text = _broken_requirement(alarm, alarm.requirement, when, findings.periods)
    elif alarm.kind == "budget":
        text = (
            f"{clipped(alarm.name, 40)} adds up to {amount(alarm.value)} among the selected "
            f"{when}, over the budget of {amount(alarm.limit)}."
        )
    elif alarm.limit > 1:
        text = f"{count(alarm.value)} people are selected {when}, over the capacity of "
        text += f"{count(alarm.limit)}."
    else:
        share = disparity_text(alarm.requirement) if alarm.requirement else percent(alarm.value)
        text = f"{share} of the people are selected {when}, over the capacity of "
        text += f"{level(alarm.limit)}."
    if alarm.periods[-1] != latest.period:
        text += f" {_why_it_still_stands(alarm, findings)}"
    return f"Alarm since {clipped(alarm.since, 40)}: {text}"


def _why_it_still_stands(alarm: Alarm, findings: MonitorFindings) -> str:
    """The evidence is from earlier periods, and the later ones lack outcomes or days."""
    names = [one.period for one in findings.periods]
    later = findings.periods[names.index(alarm.periods[-1]) + 1 :]
    blanks = any(it.blank for one in later if one.profile for it in one.profile.outcomes.values())
    about_outcomes = alarm.kind == "outcomes"
    if alarm.requirement is not None:
        about_outcomes = find_criterion(alarm.requirement.name, findings.adverse).needs_outcomes
    if blanks and about_outcomes:
        return "Too many later outcomes are blank to say that this has ended."
    return f"It is too early in {clipped(names[-1], 40)} to say that this has ended."


def _broken_requirement(
    alarm: Alarm, checked: Checked, when: str, periods: Sequence[PeriodSlice]
) -> str:
    latest, evidence = periods[-1], [one for one in periods if one.period in alarm.periods]
    text = (
        f"the {subject(alarm)} must be {limit_text(checked.name, checked.limit)}, but is "
        f"{disparity_text(checked)} {when}{_whom(checked, evidence)}.{where_most_surely(checked)}"
    )
    alone = next(one for one in latest.requirements if one.scoped_name == checked.scoped_name)
    if len(alarm.periods) > 1 and alarm.periods[-1] == latest.period:
        fewer = ", where fewer groups can be judged," * (
            bool(checked.by) and alone.groups_compared < checked.groups_compared
        )
        text += f" In {clipped(latest.period, 40)} alone{fewer} it is {disparity_text(alone)}."
    return text


def _named(group: GroupLabel, periods: Sequence[PeriodSlice]) -> str:
    """A small group is given with its size, since a figure can rest on a handful of people."""
    parts = [one for period in periods for one in period.groups if one.group == group]
    return clipped(quoted(group), 60) + size_hint(parts)


def _whom(checked: Checked, periods: Sequence[PeriodSlice]) -> str:
    lowest, highest = (
        group and _named(group, () if checked.stratum else periods)
        for group in (checked.lowest, checked.highest)
    )
    text = ""
    if checked.kind in ("gap", "ratio") and lowest and highest:
        text = f", between {lowest} and {highest}"
    elif checked.kind in ("min", "max") and (group := lowest if checked.kind == "min" else highest):
        text = f", for {group}"
    text += ", among the known outcomes" * (checked.bounds is not None)
    return text + (f", within {clipped(quoted(checked.stratum), 60)}" if checked.stratum else "")


def _drift(alarm: Alarm, shift: Shift, when: str, first: str | None, layout: Layout) -> str:
    before, after = percent(shift.before), percent(shift.after)
    if shift.bounded:
        rose = shift.after > shift.before
        after = f"{'at least' if rose else 'at most'} {after}"
        before = f"{'at most' if rose else 'at least'} {before}"
    name = clipped(alarm.name, 40)
    if shift.edge is not None:
        moved, share = "the scores have", f"share who score {number_text(shift.edge)} or more"
    elif alarm.kind == "outcomes":
        moved, share = f"the {subject(alarm)} have", outcome_share(alarm.name, layout)
    else:
        group = "unknown" if shift.group is None else f'"{clipped(shift.group, 40)}"'
        moved, share = f"the mix of {name} has", f"share whose {name} is {group}"
    then = "when the policy was fitted" if first is None else f"in {clipped(first, 40)}"
    size = f"PSI {'at least ' * shift.bounded}{psi_text(alarm.value)}"
    return f"{moved} moved ({size}). The {share} is {after} {when}, against {before} {then}."


def _open_requirements(findings: MonitorFindings) -> Iterator[str]:
    """No alarm is not a pass, so say where the latest period breaks a limit or cannot judge it."""
    latest = findings.periods[-1]
    name = clipped(latest.period, 40)
    alarmed = {one.name for one in latest.alarms if one.kind == "requirement"}
    quiet = [one for one in latest.requirements if one.scoped_name not in alarmed]
    broken = [one for one in quiet if one.met is False]
    for one in broken[:_MOST_SENTENCES]:
        yield (
            f"In {name}, {_figure(one)} is {disparity_text(one)}{_whom(one, [latest])}, and "
            f"must be {limit_text(one.name, one.limit)}."
        )
        if one.value is None:
            yield BROKEN_IN_PART
    if more := broken[_MOST_SENTENCES:]:
        yield f"Also past the limit: {listed(list(map(_figure, more)))}."
    if broken:
        yield "That is not enough evidence for an alarm."
    for one in [it for it in quiet if it.broken_elsewhere][:_MOST_SENTENCES]:
        yield f"In {name}, {_figure(one)} is {disparity_text(one)}."
        yield from (broken_elsewhere(wider, one) for wider in one.broken_elsewhere)
    if undecided := [_figure(one) for one in quiet if one.met is None]:
        yield f"The data of {name} cannot say whether {listed(undecided)} {_is_within(undecided)}."
    small = dict.fromkeys(clipped(quoted(it), 60) for one in quiet for it in one.too_small)
    if small:
        yield f"Too small to be judged in {name} alone: {listed(list(small))}."
    if limits := findings.not_watched:
        names = [it if it.startswith(BUDGET_OF) else f"the {figure_title(it)}" for it in limits]
        yield f"Not watched, for a column that the data lack: {listed(names, 8)}."


def _unproven_moves(findings: MonitorFindings) -> Iterator[str]:
    """Name the other figures that are past their mark in the latest period, with no alarm."""
    latest, figures = findings.periods[-1], []
    for one in findings.watched:
        size = {"scores": latest.psi, "groups": latest.group_psi.get(one.name)}.get(one.kind)
        share = latest.selected / latest.n
        if alarm_of(latest, one):
            continue
        if size is not None and size >= one.limit:
            figures.append(f"the PSI of the {subject(one)} is {psi_text(size)}")
        elif one.kind == "capacity" and share > one.limit + FRACTIONAL_SLACK:
            selected = decimal(100 * share, round(100 * one.limit, 11), 1)
            figures.append(f"{selected}% are selected against a capacity of {level(one.limit)}")
    if figures:
        name = clipped(latest.period, 40)
        yield f"In {name}, {listed(figures)}, but the evidence is too weak for an alarm."


def _figure(checked: Checked) -> str:
    return f"the {figure_title(checked.scoped_name)}"


def _is_within(figures: list[str]) -> str:
    return "is within its limit" if len(figures) == 1 else "are within their limits"


def _earlier_alarms(findings: MonitorFindings) -> Iterator[str]:
    standing = set(map(subject, findings.periods[-1].alarms))
    last_seen = {
        subject(alarm): clipped(period.period, 40)
        for period in findings.periods
        for alarm in without_repeats(period.alarms)
        if subject(alarm) not in standing
    }
    if ended := [f"{name} (last in {period})" for name, period in last_seen.items()]:
        yield f"Earlier alarms that no longer stand: {listed(ended)}."


def _what_is_missing(findings: MonitorFindings) -> Iterator[str]:
    latest = findings.periods[-1]
    name = clipped(latest.period, 40)
    if not latest.complete:
        yield f"{name} is not complete: its data end on {latest.last_day}."
    if empty := [one.period for one in findings.periods if not one.n]:
        yield f"There are no data for {listed(empty)}."
    if latest.profile and (outcomes := latest.profile.outcomes.get("base_rate")) and outcomes.blank:
        yield (
            f"Outcomes are known for {count(outcomes.known)} of the {people_text(latest.n)} of "
            f"{name}, and a change that the blanks could explain raises no alarm."
        )
    compared = {column for checked in latest.requirements for column in checked.by}
    for column, mix in (latest.profile.groups if latest.profile else {}).items():
        if mix.unknown and column in compared:
            yield (
                f"The {people_text(mix.unknown)} of {name} whose {clipped(column, 40)} is unknown "
                f"{'is' if mix.unknown == 1 else 'are'} in no comparison by it."
            )


def _baseline(findings: MonitorFindings) -> Iterator[str]:
    drifts = [one for one in findings.watched if one.kind in DRIFT]
    by_first = [one for one in drifts if one.baseline is not None]
    first = f"the first {period_noun(findings)}, {clipped(findings.periods[0].period, 40)}"
    if len(by_first) < len(drifts):
        people = count(findings.baseline.people)
        yield f"Drift is measured against the {people} people that the policy was fitted on."
        if by_first:
            parts = listed(list(map(subject, by_first)))
            yield f"The policy holds no baseline for the {parts}, so {first}, serves as one."
    elif by_first and findings.by_policy:
        yield f"The policy holds no baseline for these columns, so {first}, serves as one."
    elif by_first:
        yield f"Drift is measured against {first}."
    sizes = [one.effective_n or one.n for one in findings.periods]
    if by_first and sizes[0] < min(FEW_PEOPLE, max(sizes) / 2):
        size = people_text(sizes[0])
        if findings.periods[0].effective_n:
            size = f"an effective {size}"
        yield (
            f"That {period_noun(findings)} holds only {size}, which can hide drift: "
            "start the data later."
        )
    outcomes = next((one for one in drifts if one.kind == "outcomes"), None)
    profile = findings.periods[0].profile if outcomes in by_first else findings.baseline
    if outcomes and profile and len(_looked_at(findings)) == len(findings.watched):
        counts = profile.outcomes[outcomes.name]
        if counts.blank:
            known = percent(known_share(counts))
            yield f"Only {known} of the baseline's outcomes are known, which can hide their drift."
    if by_first and len(findings.periods) == 1:
        yield f"Drift from it can show only once there is a later {period_noun(findings)}."
