"""Choose the notes that go with a result, and warn of options and names that look like a slip."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice

import numpy as np

from faircut.core.counts.ladder import KNOWN
from faircut.core.counts.tally import Tally, group_in_message
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import TOTALS_WORDS, UNKNOWN_NAMES
from faircut.core.rates import METRIC_TITLES, RATES
from faircut.core.requirements import find_criterion, named_criteria
from faircut.core.scopes import MOST_GROUPS
from faircut.core.spelling import fold, is_named_like_ids
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.intervals import ConfidenceLevel
from faircut.measure.shares import membership_notes
from faircut.measure.significance import rejects
from faircut.options.goal import Goal, Question
from faircut.schema.audit import AuditFindings
from faircut.values.numbers import number_or_none

_HARM = re.compile(
    r"default|fraud|recid|reoffen|delinq|charge.?d?.?off|\bbad\b|toxic|spam|abusive|\bhate"
    r"|\b(den(y|ied|ial)|declin|reject|refus|flagged|fired|terminated|laid off|detained)"
)
_BENEFIT = re.compile(r"approv|accept|hire|admit|grant|offer|promot|book|pass|fund|released")
# A negation is a word before the harm, or is joined to it: not_defaulted, nondefault, fraud_free.
_NEGATION = re.compile(
    rf"\b(no|not|non|never|without)(\b.*)?({_HARM.pattern})|({_HARM.pattern})\w* ?free\b"
)
_NEGATIVE_CONDITION = re.compile(r"!=(?! *0\b)|<=? *[-0-9]|== *0\b|\bis +blank\b")
_MANY_NUMBERS = 15
_IN_THE_HEADLINE = ("demographic_parity", "impact_ratio", "equalized_odds")
COUNTS_ARE_EXPECTED = (
    "The policy decides some people by a draw, so the counts are expected values; those of a real "
    "run differ a little."
)
_Label = Mapping[str, str]
_MANY_STRATA, _FEW_WORDS = 20, 3
_POOR_AUC, _SURELY_POOR_AUC = 0.4, 0.48


def audit_notes(findings: AuditFindings, question: Question, groups: Comparison) -> list[Message]:
    tally = groups.tally
    notes = [
        *option_warnings(tally, question),
        *tally.notes,
        *membership_notes(tally),
        *too_many_intersections(tally),
        *_who_is_left_out(findings, question, groups),
        *_about_names(findings),
        *_about_the_scores(findings, tally, groups),
        *_about_strata(findings, tally),
    ]
    if groups.decided.is_mixed:
        notes.append(Note("counts_are_expected", COUNTS_ARE_EXPECTED))
    return list(dict.fromkeys(notes))


def _about_names(findings: AuditFindings) -> Iterator[Message]:
    criteria = [findings.criteria, *(attribute.criteria for attribute in findings.attributes)]
    gaps = [named[name] for named in criteria for name in _IN_THE_HEADLINE if name in named]
    leading = [end for gap in (*gaps, *findings.requirements) for end in (gap.lowest, gap.highest)]
    return doubtful_groups(leading, (row.group for row in findings.groups))


def _who_is_left_out(
    findings: AuditFindings, question: Question, compared: Comparison
) -> Iterator[Message]:
    if people := findings.rows.people:
        if people.unknown_group:
            yield Note(
                "people_of_unknown_group",
                "{people:amount} {people:plural(person has,people have)} an unknown group: "
                "counted in the overall figures, but in no gap or ratio.",
                people=people.unknown_group,
            )
    elif unknown := findings.rows.unknown_group:
        yield Note(
            "rows_of_unknown_group",
            "{rows:,} {rows:plural(row has,rows have)} an unknown group: counted in the overall "
            "figures, but in no gap or ratio.",
            rows=unknown,
        )
    if exempt := [group_in_message(group.group) for group in findings.groups if group.exempt]:
        yield Note(
            "small_groups_not_judged",
            "Fewer than {size:number} people are in {groups:few}: shown, but left out of gaps, "
            "ratios, tests and requirements.",
            size=question.min_group_size,
            groups=exempt,
        )
    criteria = [requirement.criterion for requirement in question.requirements]
    if findings.overall.tp is not None:
        criteria = [*named_criteria(findings.adverse).values(), *criteria]
    for name in dict.fromkeys(name for criterion in criteria for name in criterion.metrics):
        metric, about = compared.counts[name], {"metric": name, "title": METRIC_TITLES[name]}
        lacking = compress(compared.labels, compared.blocks.judged & np.isnan(metric.value))
        if findings.groups and (groups := list(map(group_in_message, lacking))):
            yield Note(
                "metric_undefined",
                "The {title} is undefined for {groups:few}, which {groups:plural(has,have)} "
                "{reason}. Its gaps leave {groups:plural(it,them)} out, and so cannot pass.",
                **about,
                groups=groups,
                reason=metric.lacks,
            )


def _about_the_scores(
    findings: AuditFindings, tally: Tally, groups: Comparison
) -> Iterator[Message]:
    metrics = findings.overall.metrics
    if "auc" not in metrics:
        return
    auc = metrics["auc"]
    if auc.value is not None and auc.high is not None:
        yield from auc_notes(tally, auc.value, auc.high, findings.reverse)
    if findings.reverse and "brier" in metrics:
        yield Note(
            "reversed_probabilities",
            "With --reverse=True, the Brier score and the calibration error take 1 minus the "
            "score as the probability of a positive outcome.",
        )
    yield from _about_base_rates(findings, groups)
    if tally.binned:
        # The 5% makes up for rounding to two digits, so that the figure shown is still a bound.
        errors = [
            Note(
                "binning_error",
                "the {title} by at most {error:.2g}",
                title=METRIC_TITLES[name],
                error=estimate.binning_error * 1.05,
            )
            for name, estimate in metrics.items()
            if estimate.binning_error
        ]
        note = Note(
            "scores_in_bins",
            "The scores were counted in bins. Counts and rates at the threshold are exact; curves "
            "and tests on the scores see only the bins.",
        )
        if errors:
            words = "{note} Overall, that can move {errors:list}; intervals allow for it."
            note = Note("binning_errors", words, note=note, errors=errors)
        yield note


def _about_base_rates(findings: AuditFindings, groups: Comparison) -> Iterator[Message]:
    rates = np.where(groups.blocks.judged, groups.counts["base_rate"].value, np.nan)
    if np.count_nonzero(~np.isnan(rates)) < 2:
        return
    criterion = find_criterion("base_rate_gap", findings.adverse)
    (p_value,) = groups.spread(criterion, findings.confidence).p_values()
    if rejects(p_value, findings.confidence):
        ends = np.nanargmin(rates), len(rates) - 1 - np.nanargmax(rates[::-1])
        low, high = (float(rates[at]) for at in ends)
        lowest, highest = (group_in_message(groups.labels[at]) for at in ends)
        yield Note(
            "base_rates_differ",
            "Base rates differ, from {low:.1%} in {lowest} to {high:.1%} in {highest}, so "
            "independence, separation and sufficiency cannot all hold: choose the one that "
            "matters for this decision.",
            low=low,
            lowest=lowest,
            high=high,
            highest=highest,
        )


def _about_strata(findings: AuditFindings, tally: Tally) -> Iterator[Message]:
    given = tally.layout.given
    yield from stray_words(tally)
    if findings.given and findings.given.unknown:
        yield Note(
            "unknown_stratum",
            "People whose {given:join( and )} is unknown take no part in the figures given "
            "{given:join( and )}.",
            given=given,
        )
    for name in findings.conditional:
        # These two criteria would repeat the notes about their own rates.
        if name not in ("impact_ratio", "equalized_odds"):
            yield from _about_criterion(findings, name, given)
    if findings.given and len(findings.strata) < findings.given.strata:
        yield Note(
            "largest_strata_listed",
            "Only the {listed:,} largest of the {strata:,} strata are listed one by one. The "
            "tests and the adjusted figures use them all.",
            listed=len(findings.strata),
            strata=findings.given.strata,
        )


def _about_criterion(findings: AuditFindings, name: str, given: Sequence[str]) -> Iterator[Message]:
    overall, found = findings.criteria[name], findings.conditional[name]
    about = {"criterion": name, "title": RATES[overall.metric].title, "given": given}
    if found.simpson and found.pair:
        within = Note("gap_reversed", "it is the other way round")
        if found.simpson == "removed":
            within = Note("gap_removed", "the average gap is too small to matter")
        yield Note(
            "simpsons_paradox",
            "Overall the {title} is higher for {highest} than for {lowest}, but among people with "
            "the same {given:join( and )} {within} (Simpson's paradox): the groups have different "
            "mixes of {given:join( and )}. That explains the gap only if {given:join( and )} is "
            "itself a legitimate ground.",
            **about,
            highest=group_in_message(found.pair.comparator),
            lowest=group_in_message(found.pair.group),
            within=within,
        )
    pooled, anywhere = found.pooled.p_value, found.any_stratum.p_value
    if rejects(anywhere, findings.confidence) and not rejects(pooled, findings.confidence):
        yield Note(
            "strata_disagree",
            "The {title} differs between groups within some strata of {given:join( and )}, "
            "although the strata do not agree on a direction: read them one by one.",
            **about,
        )


def option_warnings(tally: Tally, question: Question) -> Iterator[Message]:
    if tally.layout.group and not question.adverse and selection_harms(tally, question):
        yield Note(
            "selection_looks_adverse",
            "Being selected is taken as the good decision here, but the names or the money "
            "suggest a bad one. If those selected are refused or flagged, add --adverse=True: "
            "without it the impact ratio and the gains are those of being refused.",
        )
    if question.adverse and tally.layout.eligible:
        yield Note(
            "rule_spares",
            "With --adverse=True, those who fail --eligible get the good decision. For a rule that "
            "turns people down, make approval the selection: name the good outcome with "
            "--positive, and use --reverse=True in place of --adverse=True.",
        )
    if isinstance(question, Goal):
        budgeted = [column for column, _ in question.budget]
        if budgeted and question.adverse:
            yield Note(
                "budget_counts_the_harmed",
                "With --adverse=True, the budget adds up {columns:list} over the people who are "
                "refused or flagged. It does not limit what the approved get. For that, make "
                "approval the selection: name the good outcome with --positive, and use "
                "--reverse=True in place of --adverse=True.",
                columns=budgeted,
            )
        unused = [name for name in tally.layout.money if fold(name) not in map(fold, budgeted)]
        if unused and not question.money:
            yield Note(
                "tally_money_unused",
                "No money is counted. The tally holds {columns:list}, but to use that, give "
                "--payoff or --cost again.",
                columns=unused,
            )
    for column in tally.layout.group:
        values = {group[0] for group, _ in tally.keys_by([column])[0]} - {None}
        if len(values) > _MANY_NUMBERS and None not in map(number_or_none, map(str, values)):
            yield Note(
                "numeric_group_column",
                "Each of the {count:,} numbers in {column!r} is a group of its own. For ranges, "
                "use --bins.",
                count=len(values),
                column=column,
            )


def refuse_unclear_harm(tally: Tally, question: Question) -> None:
    """An impact ratio of the refusals can pass where that of the approvals fails."""
    asked = [limit for limit in question.requirements if limit.criterion.one_sided and limit.limit]
    if asked and not question.adverse and selection_harms(tally, question):
        raise InputError(
            "The names or the money suggest that the selected are refused or flagged, and "
            "{requirement} is a ratio of the good decision. If being selected is the harm, add "
            "--adverse=True. If it is the good decision, require selection_rate_ratio instead.",
            requirement=asked[0].asked_as,
        )


def selection_harms(tally: Tally, question: Question) -> bool:
    """Go by the money, then by the decision's own name, and then by what the score predicts."""
    layout = tally.layout
    if money := question.money:
        terms = money.terms
        if any(terms.tn.values()) and not any([*terms.tp.values(), *terms.fp.values()]):
            return True  # All of the money comes from those who are not selected.
    if layout.decision is not None:
        words = _meaning(layout.decision, layout.selected or layout.positives)
        if _is_harm(words) or _BENEFIT.search(words):
            return _is_harm(words)
    if layout.label is None:
        return not question.reverse and _is_harm(_meaning(layout.score or "", ()))
    return _is_harm(_meaning(layout.label, layout.positives))


def _meaning(column: str, values: Sequence[str]) -> str:
    """The words for what counts as 1: the values that were named, or else the column's name."""
    named = " ".join(values)
    text = column if fold(named) in ("", "1", "true", "yes") else named
    text = f"not {text}" if _NEGATIVE_CONDITION.search(text) else text
    return fold(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", text))


def _is_harm(words: str) -> bool:
    return bool(_HARM.search(words)) and not _NEGATION.search(words)


def doubtful_groups(leading: Iterable[_Label | None], every: Iterable[_Label]) -> Iterator[Message]:
    """`leading` has the groups at the ends of the gaps that are reported."""
    for column, name in dict.fromkeys(pair for group in leading if group for pair in group.items()):
        if fold(name) in UNKNOWN_NAMES:
            yield Note(
                "group_may_be_unknown",
                "This rests on {name!r} being a real group of {column!r}. If it means that the "
                "group is not known, pass --unknown={name!r}.",
                column=column,
                name=name,
            )
    for column, name in dict.fromkeys(pair for group in every for pair in group.items()):
        if re.match(TOTALS_WORDS, name) or fold(name) in ("all", "overall"):
            yield Note(
                "group_may_be_totals",
                "{name!r} is counted as a group of {column!r}. If its rows are the totals of "
                "others, remove them, or those people count twice.",
                column=column,
                name=name,
            )


def too_many_intersections(tally: Tally) -> Iterator[Message]:
    if tally.group_count > MOST_GROUPS:
        yield Note(
            "intersections_not_compared",
            "The group columns make {count:,} intersections, which are too many to compare. Each "
            "column is shown and judged alone.",
            count=tally.group_count,
        )


def stray_words(tally: Tally) -> Iterator[Message]:
    """A few words in a column of numbers keep it from being cut into ranges."""
    for column in tally.layout.given:
        values = tally.spellings.get(column, ())
        if len(values) <= _MANY_STRATA or is_named_like_ids(column):
            continue
        texts = (value for value in values if number_or_none(value) is None)
        words = list(islice(texts, _FEW_WORDS + 1))
        if 0 < len(words) <= _FEW_WORDS and (numbers := len(values) - len(words)) > _MANY_STRATA:
            yield Note(
                "numbers_and_a_word",
                "{column!r} holds {numbers:,} different numbers and also {word:quoted}, so each "
                "value is a stratum of its own. If that word means unknown, add "
                "--unknown={word:quoted}, and the numbers will be cut into ranges.",
                column=column,
                numbers=numbers,
                word=min(words),
            )


def auc_notes(tally: Tally, auc: float, high: float, reverse: bool) -> Iterator[Message]:
    """Judge a tally's AUC, whose interval ends at `high`."""
    if tally.layout.rank_by:  # An expected value may rightly put large, risky amounts first.
        return
    if auc < _POOR_AUC or (high < 0.5 and auc < _SURELY_POOR_AUC):
        if reverse:
            yield Note(
                "reversed_worse_than_chance",
                "The AUC is {auc:.2f}, worse than chance: the scores rank the wrong way round. If "
                "high scores mean a positive outcome, leave out --reverse=True; or name the other "
                "label value with --positive.",
                auc=auc,
            )
        else:
            yield Note(
                "worse_than_chance",
                "The AUC is {auc:.2f}, worse than chance: the scores rank the wrong way round. If "
                "low scores mean a positive outcome, use --reverse=True; or name the other label "
                "value with --positive.",
                auc=auc,
            )


def direction_notes(tally: Tally, reverse: bool, confidence: float) -> Iterator[Message]:
    """Judge a tally. The AUC is slow, so it is measured only if the mean scores look wrong."""
    levels = tally.scored.packed.levels
    people, scores = levels.people_in(slice(None))[KNOWN], levels.score_totals()[KNOWN]
    if not people.all():
        return
    negative, positive = scores / people
    if positive <= negative if reverse else positive >= negative:
        return
    auc = Comparison.by(Decided.nobody(tally, reverse=reverse), ()).counts["auc"]
    _, high = auc.bounds(ConfidenceLevel.of(confidence))
    yield from auc_notes(tally, float(auc.value[0]), float(high[0]), reverse)
