"""What changed and since when, what was not judged, and what the watched figures are called."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal

from faircut.core.counts.layout import Layout
from faircut.core.messages import Message
from faircut.core.outcome import Verdict
from faircut.core.rates import METRIC_TITLES
from faircut.core.spelling import number_text
from faircut.schema.audit import Checked
from faircut.schema.common import GroupLabel
from faircut.schema.monitor import (
    BUDGET_OF,
    PSI_THAT_MATTERS,
    Alarm,
    MonitorFindings,
    OutcomeCounts,
    PeriodSlice,
    Shift,
    Watched,
)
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
    outcome_names,
    people_text,
    percent,
    quoted,
)
from faircut.show.views.parts.groups import FEW_PEOPLE, size_hint
from faircut.show.views.parts.policies import defining
from faircut.show.views.parts.verdicts import BROKEN_IN_PART, broken_elsewhere, where_most_surely

DRIFT = ("scores", "outcomes", "groups", "overrides", "rules")
_MOST_SENTENCES = 4
_ERRORS = ("fpr", "fnr", "fdr", "for", "brier", "calibration_error")


def subject(watched: Watched | Alarm, findings: MonitorFindings) -> str:
    """A few words for what is watched, to stand in a list."""
    name = clipped(watched.name, 40)
    if watched.kind == "requirement":
        written = {
            check.scoped_name: check.shown_name for check in findings.last_measured.requirements
        }
        return figure_title(written.get(watched.name, watched.name))
    if watched.kind == "outcomes":
        return "outcomes" if watched.name == "base_rate" else "outcomes of the selected"
    by_kind = {"scores": "scores", "groups": f"mix of {name}", "budget": f"budget of {name}"}
    by_kind |= {"overrides": "share of overrides", "rules": f"share of the {name}"}
    return by_kind.get(watched.kind, name)


def outcome_share(name: str, layout: Layout) -> str:
    whom = "people" if name == "base_rate" else "the selected"
    return f"share of {whom} with {outcome_names(layout)[0]}"


def has_blanks(findings: MonitorFindings) -> bool:
    profiles = (period.profile for period in findings.periods if period.profile)
    return any(counts.blank for profile in profiles for counts in profile.outcomes.values())


def known_share(counts: OutcomeCounts) -> float | None:
    return counts.known / counts.people if counts.people else None


def psi_text(psi: float | None) -> str:
    if psi is not None and psi < 0.0005:
        return "0.000" if psi < 1e-12 else "<0.001"
    return decimal(psi, PSI_THAT_MATTERS)


def period_noun(findings: MonitorFindings) -> str:
    return findings.every or "period"


def stretch(periods: Sequence[str]) -> str:
    first, last = clipped(periods[0], 40), clipped(periods[-1], 40)
    if len(periods) == 1:
        return first
    return f"{first} {'and' if len(periods) == 2 else 'to'} {last}"


def without_repeats(alarms: Sequence[Alarm]) -> list[Alarm]:
    """An alarm about everybody's outcomes says all that one about the selected would."""
    everybody = any(alarm.key == "outcomes:base_rate" for alarm in alarms)
    return [alarm for alarm in alarms if not (everybody and alarm.key == "outcomes:ppv")]


def monitor_headline(findings: MonitorFindings, layout: Layout, meaning: str) -> list[Paragraph]:
    latest, verdict = findings.periods[-1], findings.outcome.verdict
    alarms = without_repeats(latest.alarms)
    alarms.sort(key=lambda alarm: latest.period not in alarm.periods)
    lead: list[tuple[list[str], Verdict | Literal["plain"]]] = [
        (_alarm_sentences(alarm, findings, layout), "fail") for alarm in alarms[:_MOST_SENTENCES]
    ]
    if more := alarms[_MOST_SENTENCES:]:
        names = ", ".join(subject(alarm, findings) for alarm in more)
        lead.append(([f"Alarms also stand for: {names}."], "fail"))
    if verdict == "pass":
        lead.append((_no_alarm(findings), "plain"))
    lead += [([sentence], "inconclusive") for sentence in _not_judged(findings)]
    opening = lead[0][0]
    if not isinstance(opening[0], Message):  # One that names an option has two wordings.
        opening[0] = defining(opening[0], meaning, findings.adverse)
    if verdict == "inconclusive":
        opening.insert(0, "Inconclusive.")
    paragraphs = [Paragraph(Message("{said:sentences}", said=said), style) for said, style in lead]
    doubts = [*_open_requirements(findings), *_unproven_moves(findings)]
    paragraphs.append(Paragraph(" ".join(doubts), "inconclusive"))
    context = [
        *_whose_decisions(findings),
        *_earlier_alarms(findings),
        *_what_is_missing(findings),
        *_baseline(findings),
    ]
    paragraphs.append(Paragraph(" ".join(context)))
    if layout.group and not findings.not_watched and not findings.last_measured.requirements:
        advice = Message(
            "No requirement is watched, so a gap between the groups raises no alarm. Add one with "
            "--require."
        )
        paragraphs.append(Paragraph(advice))
    return [paragraph for paragraph in paragraphs if paragraph.text]


def _no_alarm(findings: MonitorFindings) -> list[str]:
    latest, periods = clipped(findings.periods[-1].period, 40), len(findings.periods)
    which = f"the latest of {periods:,} {period_noun(findings)}s"
    if periods == 1:
        which = f"the only {period_noun(findings)} in the data"
    quiet = [watched for watched in findings.watched if watched.status == "no_alarm"]
    names = _subjects(quiet, findings)
    return [f"No alarm stands in {latest}, {which}.", f"Watched: {listed(names, 8)}."]


def _subjects(watched: Sequence[Watched], findings: MonitorFindings) -> list[str]:
    return [subject(figure, findings) for figure in watched if figure.key != "outcomes:ppv"]


def _not_judged(findings: MonitorFindings) -> Iterator[str]:
    """Give a sentence for each reason that leaves something open in the latest period."""
    latest, by_reason = clipped(findings.periods[-1].period, 40), defaultdict(list)
    for watched in findings.watched:
        if watched.status == "not_judged":
            by_reason[watched.reason].append(watched)
    for reason, figures in list(by_reason.items())[:_MOST_SENTENCES]:
        names = [f"the {name}" for name in _subjects(figures, findings)]
        said = Message(
            "In {latest}, {names} could not be judged: {reason}.",
            latest=latest,
            names=listed(names, 8),
            reason=reason,
        )
        yield said if isinstance(reason, Message) else str(said)
    if findings.not_watched:
        names = [
            name if name.startswith(BUDGET_OF) else f"the {figure_title(name)}"
            for name in findings.not_watched
        ]
        limits = listed(names, 8)
        yield f"Not watched, for lack of a column that the policy was fitted with: {limits}."
    elif all(watched.status == "baseline" for watched in findings.watched):
        yield "Nothing was watched: there is no limit to keep, and no drift can show yet."


def _whose_decisions(findings: MonitorFindings) -> Iterator[str]:
    if findings.decision is not None:
        yield f'The decisions are those recorded in "{clipped(findings.decision, 40)}".'
    elif findings.by_policy:
        yield "The data record no decisions, so they were worked out from the scores."
    if findings.overridden:
        rule = "policy's" if findings.by_policy else "threshold's"
        yield f"They differ from the {rule} for {people_text(findings.overridden)}."


def _alarm_sentences(alarm: Alarm, findings: MonitorFindings, layout: Layout) -> list[str]:
    more: list[str] = []
    when = f"in {stretch(alarm.periods)}{' together' if len(alarm.periods) > 1 else ''}"
    if alarm.shift is not None:
        text, *more = _drift(alarm, alarm.shift, when, findings, layout)
    elif alarm.kind == "requirement" and alarm.requirement is not None:
        text, *more = _broken_requirement(alarm, alarm.requirement, when, findings)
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
    if alarm.waits_for:
        more.append(_why_it_still_stands(alarm, findings.periods[-1]))
    return [f"Alarm since {clipped(alarm.since, 40)}: {text}", *filter(None, more)]


def _why_it_still_stands(alarm: Alarm, latest: PeriodSlice) -> str:
    if alarm.waits_for == "outcomes":
        return "Too many later outcomes are blank to say that this has ended."
    if latest.complete:
        return f"Too much of {clipped(latest.period, 40)} is missing to say that this has ended."
    return f"It is too early in {clipped(latest.period, 40)} to say that this has ended."


def _broken_requirement(
    alarm: Alarm, checked: Checked, when: str, findings: MonitorFindings
) -> Iterator[str]:
    evidence = [period for period in findings.periods if period.period in alarm.periods]
    whom = _whom(checked, evidence, adverse=findings.adverse, among_known=alarm.among_known)
    yield (
        f"the {subject(alarm, findings)} must be {limit_text(checked.name, checked.limit)}, but is "
        f"{disparity_text(checked)} {when}{whom}."
    )
    yield where_most_surely(checked)
    latest = findings.periods[-1]
    if len(evidence) > 1 and evidence[-1] is latest:
        alone = next(own for own in latest.requirements if own.scoped_name == checked.scoped_name)
        has_fewer = checked.by and alone.groups_compared < checked.groups_compared
        fewer = ", where fewer groups can be judged," if has_fewer else ""
        yield f"In {clipped(latest.period, 40)} alone{fewer} it is {disparity_text(alone)}."
    yield _handover(alarm, findings)


def _named(group: GroupLabel, periods: Sequence[PeriodSlice]) -> str:
    """A small group is given with its size, since a figure can rest on a handful of people."""
    parts = [part for period in periods for part in period.groups if part.group == group]
    return quoted(group) + size_hint(parts)


def worse_off(checked: Checked | None, adverse: bool) -> GroupLabel | None:
    """Return the group that a broken limit is about."""
    if checked is None:
        return None
    harm = "selection_rate" if adverse else "rejection_rate"
    is_highest = {"min": False, "max": True}.get(checked.kind, checked.metric in (harm, *_ERRORS))
    return checked.highest if is_highest else checked.lowest


def _whom(
    checked: Checked, periods: Sequence[PeriodSlice], *, adverse: bool, among_known: bool
) -> str:
    text, group = "", worse_off(checked, adverse)
    other = checked.highest if group == checked.lowest else checked.lowest
    periods = () if checked.stratum else periods
    if group and other and checked.kind in ("gap", "ratio"):
        side = "lower" if group == checked.lowest else "higher"
        does = f"has a {side} {METRIC_TITLES[checked.metric]}"
        if checked.metric in ("selection_rate", "rejection_rate"):
            does = f"is selected {'more' if adverse else 'less'} often"
        text = f", where {_named(group, periods)} {does} than {_named(other, periods)}"
    elif group:
        text = f", for {_named(group, periods)}"
    if among_known:
        text += ", among the known outcomes"
    return text + (f", within {quoted(checked.stratum)}" if checked.stratum else "")


def _drift(
    alarm: Alarm, shift: Shift, when: str, findings: MonitorFindings, layout: Layout
) -> list[str]:
    watched = next(figure for figure in findings.watched if figure.key == alarm.key)
    before, after = percent(shift.before), percent(shift.after)
    if shift.bounded:
        rose = shift.after > shift.before
        after = f"{'at least' if rose else 'at most'} {after}"
        before = f"{'at most' if rose else 'at least'} {before}"
    name = clipped(alarm.name, 40)
    if shift.edge is not None:
        moved, share = "the scores have", f"share who score {number_text(shift.edge)} or more"
    elif shift.new_scores:
        moved, share = "the scores have", "share whose score lies outside the baseline's"
    elif alarm.kind == "outcomes":
        moved, share = f"the {subject(alarm, findings)} have", outcome_share(alarm.name, layout)
    elif alarm.kind in ("overrides", "rules"):
        state = name if alarm.kind == "rules" else "overridden"
        moved, share = f"the {subject(alarm, findings)} has", f"share of people who are {state}"
    else:
        group = "unknown" if shift.group is None else f'"{clipped(shift.group, 40)}"'
        moved, share = f"the mix of {name} has", f"share whose {name} is {group}"
    if shift.among_known:
        share += ", among the known outcomes,"
    then = f"in {_baseline_periods(watched)}" if watched.baseline else "when the policy was fitted"
    size = f"PSI {'at least ' if shift.bounded else ''}{psi_text(alarm.value)}"
    if shift.doubled:
        size = "the rarer one has at least doubled"
    return [f"{moved} moved ({size}).", f"The {share} is {after} {when}, against {before} {then}."]


def _open_requirements(findings: MonitorFindings) -> Iterator[str]:
    """No alarm is not a pass, so say where the latest period breaks a limit or cannot judge it."""
    latest = findings.periods[-1]
    name = clipped(latest.period, 40)
    watched = {figure.key: figure for figure in findings.watched if figure.status != "alarm"}
    quiet = [checked for checked in latest.requirements if checked.scoped_name in watched]
    broken = [
        checked
        for checked in quiet
        if checked.met is False or watched[checked.scoped_name].unproven is not None
    ]
    for checked in broken[:_MOST_SENTENCES]:
        among_known = checked.bounds is not None
        whom = _whom(checked, [latest], adverse=findings.adverse, among_known=among_known)
        yield (
            f"In {name}, {_figure(checked)} is {disparity_text(checked)}{whom}, and must be "
            f"{limit_text(checked.name, checked.limit)}."
        )
        if checked.value is None:
            yield BROKEN_IN_PART
    if more := broken[_MOST_SENTENCES:]:
        yield f"Also past the limit: {listed(list(map(_figure, more)))}."
    if broken:
        yield "That is not enough evidence for an alarm."
    for checked in [checked for checked in quiet if checked.broken_elsewhere][:_MOST_SENTENCES]:
        yield f"In {name}, {_figure(checked)} is {disparity_text(checked)}."
        yield from (broken_elsewhere(wider, checked) for wider in checked.broken_elsewhere)
    waiting = [
        checked
        for checked in quiet
        if checked.met is None and checked not in broken and not watched[checked.scoped_name].reason
    ]
    if waiting:
        within = "is within its limit" if len(waiting) == 1 else "are within their limits"
        figures = listed(list(map(_figure, waiting)))
        yield f"The data of {name} cannot say whether {figures} {within}."
    small = [quoted(group) for checked in quiet for group in checked.too_small]
    if small:
        yield f"Too small to be judged in {name} alone: {listed(list(dict.fromkeys(small)))}."


def _unproven_moves(findings: MonitorFindings) -> Iterator[str]:
    """Name the other figures that are past their mark in the latest period, with no alarm."""
    figures = []
    for watched in findings.watched:
        if watched.unproven is None:
            continue
        if watched.kind in DRIFT:
            figures.append(
                f"the PSI of the {subject(watched, findings)} is {psi_text(watched.unproven)}"
            )
        elif watched.kind == "capacity":
            selected = decimal(100 * watched.unproven, round(100 * watched.limit, 11), 1)
            figures.append(f"{selected}% are selected against a capacity of {level(watched.limit)}")
    if figures:
        name = clipped(findings.periods[-1].period, 40)
        yield f"In {name}, {listed(figures)}, but the evidence is too weak for an alarm."


def _figure(checked: Checked) -> str:
    return f"the {figure_title(checked.shown_name)}"


def _runs(findings: MonitorFindings) -> dict[tuple[str, str], dict[str, Alarm]]:
    """Return each unbroken run of an alarm, by its key and start, with the alarm of each period."""
    runs: dict[tuple[str, str], dict[str, Alarm]] = defaultdict(dict)
    for period in findings.periods:
        for alarm in without_repeats(period.alarms):
            runs[alarm.key, alarm.since][period.period] = alarm
    return runs


def _groups_in(run: Mapping[str, Alarm], adverse: bool) -> dict[str, str]:
    """Return the group that is worse off in each period of a run, where there is one."""
    groups = {period: worse_off(alarm.requirement, adverse) for period, alarm in run.items()}
    return {period: quoted(group) for period, group in groups.items() if group}


def _handover(alarm: Alarm, findings: MonitorFindings) -> str:
    groups = _groups_in(_runs(findings)[alarm.key, alarm.since], findings.adverse)
    changes = [next(periods) for _, periods in groupby(groups, groups.get)]
    if len(changes) < 2:
        return ""
    first, now, since = groups[changes[0]], groups[changes[-1]], clipped(changes[-1], 40)
    return f"It began for {first}, and has been about {now} since {since}."


def _earlier_alarms(findings: MonitorFindings) -> Iterator[str]:
    standing = {(alarm.key, alarm.since) for alarm in findings.periods[-1].alarms}
    ended = []
    for start, run in _runs(findings).items():
        if start not in standing:
            groups = list(dict.fromkeys(_groups_in(run, findings.adverse).values()))
            whom = f" for {listed(groups)}" if groups else ""
            ended.append(
                f"{subject(next(iter(run.values())), findings)}{whom} ({stretch(list(run))})"
            )
    if ended:
        yield f"Earlier alarms that no longer stand: {listed(ended[::-1])}."


def _what_is_missing(findings: MonitorFindings) -> Iterator[str]:
    latest = findings.periods[-1]
    name = clipped(latest.period, 40)
    if not latest.complete:
        yield f"{name} is not complete: its data end on {latest.last_day}."
    if empty := [period.period for period in findings.periods if not (period.n or period.dropped)]:
        yield f"There are no data for {listed(empty)}."
    if emptied := [period.period for period in findings.periods[:-1] if period.dropped > period.n]:
        yield f"Most or all of the rows of {listed(emptied)} were dropped."
    if latest.profile and (outcomes := latest.profile.outcomes.get("base_rate")) and outcomes.blank:
        yield (
            f"Outcomes are known for {count(outcomes.known)} of the {people_text(latest.n)} of "
            f"{name}, and a change that late ones could explain raises no alarm."
        )
    compared = {column for checked in latest.requirements for column in checked.by}
    for column, mix in (latest.profile.groups if latest.profile else {}).items():
        if mix.unknown and column in compared:
            yield (
                f"The {people_text(mix.unknown)} of {name} whose {clipped(column, 40)} is unknown "
                f"{'is' if mix.unknown == 1 else 'are'} in no comparison by it."
            )


def _baseline_periods(watched: Watched) -> str:
    names = filter(None, [watched.baseline_from, watched.baseline])
    return " to ".join(clipped(name, 40) for name in names)


def _baseline(findings: MonitorFindings) -> Iterator[str]:
    drifts = [watched for watched in findings.watched if watched.kind in DRIFT]
    by_first = [watched for watched in drifts if watched.baseline is not None]
    if len(by_first) < len(drifts):
        people = count(findings.baseline.people)
        yield f"Drift is measured against the {people} people that the policy was fitted on."
    if not by_first:
        return
    # Outcomes come late, so their baseline may end later than the others.
    usual = min(by_first, key=lambda watched: watched.kind == "outcomes")
    noun, first = period_noun(findings), _baseline_periods(usual)
    if usual.baseline == findings.periods[0].period:
        first = f"the first {noun}, {first}"
    if len(by_first) < len(drifts):
        parts = listed([subject(watched, findings) for watched in by_first])
        yield f"The policy holds no baseline for the {parts}, so the baseline for that is {first}."
    elif findings.by_policy:
        yield f"The policy holds no baseline for these columns, so their baseline is {first}."
    else:
        yield f"Drift is measured against {first}."
    sizes = [period.effective_n or period.n for period in findings.periods]
    if not usual.baseline_from and sizes[0] < min(FEW_PEOPLE, max(sizes) / 2):
        size = people_text(sizes[0])
        if findings.periods[0].effective_n:
            size = f"an effective {size}"
        yield f"That {noun} holds only {size}, so only a large drift can show."
    if usual.status == "baseline":
        yield f"Drift from it can show only once there is a later {noun}."
