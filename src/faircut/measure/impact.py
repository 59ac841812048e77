"""Make adverse-impact tables, which set each category against a comparator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import compress, pairwise

import numpy as np
from msgspec import structs
from msgspec.structs import asdict

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.tally import Tally, group_in_message
from faircut.core.errors import InputError
from faircut.core.limits import FOUR_FIFTHS_RULE, Limit
from faircut.core.messages import Message, Note
from faircut.core.rates import SELECTED, favourable_rate
from faircut.core.requirements import named_criteria
from faircut.core.scopes import MOST_GROUPS, with_columns_alone
from faircut.core.thresholds import Scale
from faircut.measure.comparison import Comparison
from faircut.measure.counts import MetricValues
from faircut.measure.decided import Decided
from faircut.measure.doubts import uneven_drop_notes
from faircut.measure.intervals import ConfidenceLevel, ratio_lower
from faircut.measure.judge import Judge
from faircut.measure.notes import doubtful_groups, stray_words, too_many_intersections
from faircut.measure.shares import is_out_of_range, membership_notes, membership_summary
from faircut.measure.significance import Contingency, two_group_p_value
from faircut.measure.strata import adjusted_rates, agreement, strata_table, stratification
from faircut.options.goal import Question, SmallBase
from faircut.schema.common import GroupLabel, Rows, finite_or_none, int_if_whole
from faircut.schema.impact import (
    Adjusted,
    ImpactFindings,
    ImpactRow,
    ImpactTable,
    LinearImpact,
    Total,
)

FORMAT = 1
_ONE_IN = 50  # A category may be excluded if it holds under 2% of the people.
_ROUNDING = 1e-12


def impact_tally(
    tally: Tally,
    question: Question,
    threshold: float | None = None,
    exclude_small: SmallBase | None = None,
    *,
    cumulative: bool = False,
) -> ImpactFindings:
    """`exclude_small` says of whom a category must hold 2%. With None, all are compared."""
    columns = tally.layout.group
    if not columns:
        raise InputError("Impact ratios compare groups: name their column with --group.")
    for requirement in question.requirements:
        if requirement.criterion.needs_outcomes:
            raise InputError(
                "{requirement} needs outcomes, which impact does not read. Require impact_ratio "
                "or demographic_parity, or use audit with --label.",
                requirement=requirement.name,
            )
    chosen = selections(tally, threshold, reverse=question.reverse)
    reference = question.reference and dict(zip(columns, question.reference, strict=True))
    rows = tally.rows
    if cumulative:
        first = at_stage(tally, 0)
        people = first.sums[PEOPLE][:, SELECTED].sum(axis=1)
        rows = replace(rows, people=(people.sum(), people[first.by(columns).of_part < 0].sum()))
    findings = ImpactFindings(
        format=FORMAT,
        rows=Rows.of(rows),
        confidence=question.confidence,
        adverse=question.adverse,
        tables=[],
        notes=[
            *tally.notes,
            *stray_words(tally),
            *too_many_intersections(tally),
            *membership_notes(tally),
            *(selection.note for selection in chosen if selection.note),
        ],
        median=chosen[0].median,
        tiers=[] if tally.layout.staged else list(tally.layout.tiers),
        stages=list(tally.layout.tiers[::-1]) if tally.layout.staged else [],
        reference=reference or None,
        membership=membership_summary(tally),
    )
    for selection in chosen:
        decided = selection.decided(tally, cumulative)
        judge = Judge(decided, replace(question, min_group_size=0), own_mix=True)
        breakdowns: list[tuple[str, ...]] = [(column,) for column in columns]
        if len(columns) > 1 and tally.group_count <= MOST_GROUPS:
            breakdowns.append(columns)
        made = [_table(judge, by, findings.reference, exclude_small) for by in breakdowns]
        excluded = {
            tuple(table.by): {tuple(row.group.values()) for row in table.rows if row.excluded}
            for table in made
        }
        requirements = question.requirements
        if len(columns) > 1 and excluded.get(columns):
            requirements = with_columns_alone(requirements, columns)
        asked = replace(question, requirements=requirements)
        checks = replace(judge, question=asked, excluded=excluded).check_all()
        names = {"tier": selection.tier, "stage": selection.stage, "start": selection.start}
        findings.tables += [structs.replace(table, **names) for table in made]
        findings.requirements += [structs.replace(found, **names) for found in checks]
        findings.given = stratification(decided) if tally.layout.given else None
    findings.notes += uneven_drop_notes(judge.comparison(columns), 0)
    findings.notes += dict.fromkeys(_notes(findings, exclude_small))
    # Any category that really means "unknown" would make the count of the unknown wrong.
    categories = [row.group for table in findings.tables for row in table.rows]
    findings.notes += doubtful_groups(categories, categories)
    return findings


def _table(
    judge: Judge,
    columns: Sequence[str],
    references: GroupLabel | None,
    exclude_small: SmallBase | None,
) -> ImpactTable:
    decided, question, tally = judge.decided, judge.question, judge.decided.tally
    groups = judge.comparison(columns)
    # The groups of a membership share people, so the total is taken from the parts.
    is_known = decided.by(columns).of_part >= 0
    known, unknown = (float(decided.people[parts].sum()) for parts in (is_known, ~is_known))
    selected = float(decided.sums[PEOPLE][is_known, SELECTED].sum())
    base = {None: 0, "known": known, "all": known + unknown}[exclude_small]
    reference = references and {column: references[column] for column in columns}
    is_large = Limit("min", base / _ONE_IN).keeps(groups.counts.people)
    is_reference = np.array([label == reference for label in groups.labels], np.bool_)
    compared = list(compress(groups.labels, is_large | is_reference))
    if len(compared) < len(groups.labels):
        groups = groups.among(*compared)
    rows = _plain_rows(groups, question)
    weighted, *linear = groups.counts.estimates(favourable_rate(question.adverse), for_ratios=True)
    linear_rows = [row.linear for row in rows if row.linear]
    comparators = [
        _fill_ratios(rows, weighted, groups, reference, question),
        _fill_ratios(linear_rows, linear[0], groups, reference, question) if linear else None,
    ]
    if (comparator := comparators[0]) is not None:
        criterion = named_criteria(question.adverse)["impact_ratio"]
        looks = max(criterion.comparisons(len(compared), bool(reference)), 1)
        _fill_differences(rows, groups, comparator, looks, question)
        if tally.layout.given:
            within = judge.comparison(columns, tally.layout.given).among(*compared)
            judged = [row for row in rows if not row.excluded]
            _fill_adjusted(judged, within, compared.index(rows[comparator].group), looks, question)
        if tally.layout.score and (means := _standardised_means(groups)):
            for row, mean in zip(rows, means, strict=True):
                row.smd = None if row.excluded else mean - means[comparator]
    labels = [None if at is None else rows[at].group for at in comparators]
    # People of unknown category are reported even if they have no decision either.
    dropped = tally.remainder.dropped_unknown
    unknown += math.fsum(
        n for group, n in dropped if None in tally.layout.values((group, ()), columns)
    )
    return ImpactTable(
        by=list(columns),
        unknown=int_if_whole(unknown),
        comparator=labels[0],
        total=Total(
            n=int_if_whole(known),
            selected=int_if_whole(selected),
            rate=selected / known if known else None,
        ),
        rows=rows,
        linear_comparator=labels[1],
        empty=[label for label in _named(tally, columns) if label not in groups.labels],
    )


def _named(tally: Tally, columns: Sequence[str]) -> list[GroupLabel]:
    """Return categories that the data name, although they may count nobody in them."""
    if made := tally.layout.membership_among(columns):
        return [{made.name: column} for column in made.columns] if len(columns) == 1 else []
    names = dict.fromkeys(
        tally.layout.values((group, ()), columns) for group in tally.remainder.empty_groups
    )
    return [dict(zip(columns, map(str, name), strict=True)) for name in names if None not in name]


def _notes(findings: ImpactFindings, exclude_small: SmallBase | None) -> Iterator[Message]:
    if findings.adverse:
        yield Note(
            "ratios_of_rejection",
            "Being selected is adverse, so ratios compare the rates of not being selected.",
        )
    for table in findings.tables:
        if small := [group_in_message(row.group) for row in table.rows if row.excluded]:
            words = (
                "By {by:join( and )}, {groups:few} {groups:plural(holds,each hold)} under 2% of "
            )
            code, whom = "small_categories_excluded", "the people"
            if exclude_small == "known":
                code, whom = "small_among_the_known", "the people of known category"
            words += whom + ": shown, but left out of the ratios."
            yield Note(code, words, by=table.by, groups=small)
        compared = [row for row in table.rows if not row.excluded]
        if compared and table.comparator is None:
            yield Note(
                "nobody_in_reference",
                "By {by:join( and )}, nobody is in the reference, so there is no ratio.",
                by=table.by,
            )
        elif compared and compared[0].difference is None:
            yield Note(
                "no_favourable_decision",
                "By {by:join( and )}, no category has a favourable decision, so there is no ratio.",
                by=table.by,
            )
        elif len(compared) < 2:
            yield Note(
                "too_few_categories",
                "By {by:join( and )}, there are fewer than two categories to compare.",
                by=table.by,
            )
    if any(row.excluded for table in findings.tables for row in table.rows):
        yield Note(
            "exclusion_needs_a_reason",
            "For a New York City bias audit, 6 RCNY 5-301 asks for the auditor's reason for "
            "leaving a category out, which --about can record.",
        )
    if findings.given and findings.given.unknown:
        yield Note(
            "people_in_no_stratum",
            "{people:amount} {people:plural(person has,people have)} no known {given:join( and "
            ")}: counted in the pooled figures, but in no stratum.",
            people=findings.given.unknown,
            given=findings.given.by,
        )
    yield Note(
        "four_fifths_is_a_screen",
        "A ratio under four fifths is a screen for a closer look, not a legal finding; nor does a "
        "higher one rule out adverse impact.",
    )


def _plain_rows(groups: Comparison, question: Question) -> list[ImpactRow]:
    """Return the rows with their counts and rates, and no comparison yet."""
    counts, level = groups.counts, ConfidenceLevel.of(question.confidence)
    weighted, *linear = (
        np.transpose([rate.value, *rate.bounds(level)]).tolist()
        for rate in counts.estimates("selection_rate")
    )
    selected, sizes = counts.selected, counts.effective_people()
    rows = [
        ImpactRow(
            group=groups.labels[at],
            n=int_if_whole(counts.people[at]),
            effective_n=float(sizes[at]) if counts.is_uneven else None,
            selected=int_if_whole(selected[at]),
            rate=rate,
            impact_ratio=None,
            rate_low=low,
            rate_high=high,
            impact_ratio_low=None,
            impact_ratio_high=None,
            p_value=None,
            shortfall=None,
            below_four_fifths=None,
            excluded=not groups.blocks.judged[at],
            difference=None,
            z=None,
            shortfall_to_overall=None,
            favourable_rate=float(counts["rejection_rate"].value[at]) if question.adverse else None,
        )
        for at, (rate, low, high) in enumerate(weighted)
    ]
    for row, (rate, low, high) in zip(rows, linear[0] if linear else (), strict=False):
        row.linear = LinearImpact(
            rate=finite_or_none(rate),
            rate_low=finite_or_none(low),
            rate_high=finite_or_none(high),
            impact_ratio=None,
            impact_ratio_low=None,
            impact_ratio_high=None,
            below_four_fifths=None,
            out_of_range=bool(is_out_of_range(rate)),
        )
    return rows


def _fill_ratios(
    rows: Sequence[ImpactRow | LinearImpact],
    rate: MetricValues,
    groups: Comparison,
    reference: GroupLabel | None,
    question: Question,
) -> int | None:
    """Return the comparator: the reference, or else the most favoured by this estimate."""
    compared = np.flatnonzero(groups.blocks.judged & ~np.isnan(rate.value))
    candidates = [at for at in compared.tolist() if reference in (None, groups.labels[at])]
    if not candidates:
        return None
    comparator = max(candidates, key=lambda at: (rate.exact(at), groups.counts.people[at]))
    if not rate.value[comparator] > 0:
        return comparator if rate.outside is None else None
    # The most favoured category was picked by looking at every pair.
    criterion = named_criteria(question.adverse)["impact_ratio"]
    looks = criterion.comparisons(len(compared), reference is not None)
    intervals = rate.intervals(ConfidenceLevel.of(question.confidence, looks))
    lower = ratio_lower(intervals.take(compared[:, None]), intervals.take(compared[None]))
    np.fill_diagonal(lower, 1)
    # With no reference the truly highest category may be any, so a ratio is the least over all.
    against, base = np.isin(compared, candidates), np.full(len(compared), comparator)
    with np.errstate(divide="ignore"):
        lows, highs = lower[:, against].min(axis=1), 1 / lower[against].max(axis=0)
    ratios, keeping = rate.ratio(compared, base), rate.keep(FOUR_FIFTHS_RULE, compared, base)
    columns = compared, ratios, lows, highs, keeping
    for at, ratio, low, high, kept in zip(*(column.tolist() for column in columns), strict=True):
        rows[at].impact_ratio, rows[at].below_four_fifths = ratio, not kept
        rows[at].impact_ratio_low = min(low, ratio)
        rows[at].impact_ratio_high = finite_or_none(max(high, ratio))
    return comparator


def _fill_differences(
    rows: Sequence[ImpactRow], groups: Comparison, comparator: int, looks: int, question: Question
) -> None:
    rate, people = groups.counts[favourable_rate(question.adverse)], groups.counts.people
    if not rate.value[groups.blocks.judged].any():
        return
    binomial, base = np.array(rate.binomial), rate.exact(comparator)
    for at, row in enumerate(rows):
        if row.excluded:
            continue
        own, other = Fraction(people[at]), Fraction(people[comparator])
        shortfall = (base - rate.exact(at)) * own
        row.difference, row.shortfall = float(-shortfall / own), int_if_whole(float(shortfall))
        row.shortfall_to_overall = int_if_whole(float(shortfall * other / (other + own)))
        if at == comparator:
            continue
        table = Contingency.of(*binomial[:, [at, comparator]])
        if rate.overlap is None:
            row.z, row.p_value = _z(table), two_group_p_value(table)
        else:
            one, two = (rate.overlap.take(np.array([place])) for place in (at, comparator))
            row.z = _z(table, float(one.correlation(two)[0]))
            row.p_value = math.erfc(abs(row.z or 0) / math.sqrt(2))
        row.adjusted_p_value = min(row.p_value * looks, 1.0)


def _fill_adjusted(
    rows: Sequence[ImpactRow], within: Comparison, comparator: int, looks: int, question: Question
) -> None:
    """`rows` are those that are compared, and `comparator` is a position among them."""
    table = strata_table(within, favourable_rate(question.adverse))
    pairs = table.against(comparator)
    paired = adjusted_rates(table, pairs, comparator, own_mix=True)
    _, ratios = paired.compared(ConfidenceLevel.of(question.confidence, looks))
    by_group = dict(zip(paired.groups[0].tolist(), ratios.T.tolist(), strict=True))
    shortfalls, p_values = pairs.total(pairs.shortfalls), pairs.mantel_haenszel_p_values()
    for at, row in enumerate(rows):
        if at == comparator:
            continue
        found = agreement(within, pairs, at, (1 - question.confidence) / looks)
        row.adjusted = adjusted = Adjusted(
            **asdict(found), impact_ratio=None, low=None, high=None, shortfall=None, p_value=None
        )
        if at not in by_group:
            adjusted.reason = "no stratum holds both it and the comparator"
            continue
        adjusted.shortfall, adjusted.p_value = int_if_whole(shortfalls[at]), float(p_values[at])
        ratio, low, high = by_group[at]
        if math.isfinite(ratio):
            adjusted.impact_ratio, adjusted.low, adjusted.high = ratio, low, finite_or_none(high)
        else:
            adjusted.reason = "the comparator has no favourable decision in the strata they share"


def _standardised_means(groups: Comparison) -> list[float] | None:
    """Return each group's mean score in standard deviations of everybody, if the scores vary."""
    tally = groups.tally
    packed, (lowest, highest) = tally.packed, tally.score_range
    if lowest == highest or not tally.has_score.all():
        return None
    levels = packed.levels
    people = levels.people.sum(axis=0)
    unit = max(abs(lowest), abs(highest))  # Dividing by it keeps the squares from overflowing.
    means, inside_bins = levels.score / unit, 0.0
    if levels.top is not None:
        means, second = (sums.sum(axis=0) / people / unit for sums in levels.score_sums())
        inside_bins = float(people @ np.maximum(second / unit - means**2, 0))
    centred = means - people @ means / people.sum()
    deviation = math.sqrt((people @ centred**2 + inside_bins) / people.sum())
    if not deviation:
        return None

    def by_pool(key: str) -> Floats:
        return groups.rows.pooled(packed.totals(levels.sums[key].sum(axis=0) * centred))

    return list(map(float, groups.rows.own(by_pool) / groups.counts.people / deviation))


def _z(table: Contingency, correlation: float = 0) -> float | None:
    """Return the pooled two-proportion z, which is undefined if all or none are favoured."""
    (hits,), (trials,) = table
    rate = hits.sum() / trials.sum()
    variance = rate * (1 - rate) * ((1 / trials).sum() - 2 * correlation / math.sqrt(trials.prod()))
    difference = float(hits[0] / trials[0] - hits[1] / trials[1])
    return difference / math.sqrt(variance) if variance > 0 else None


@dataclass(frozen=True)
class Selection:
    threshold: float
    scale: Scale
    tier: str | None = None
    median: float | None = None
    note: Message | None = None
    stage: str | None = None
    start: str | None = None
    floor: int = 0  # Those under this rank never reached `start`, and are left out.

    def decided(self, tally: Tally, cumulative: bool) -> Decided:
        if cumulative:
            return at_stage(tally, self.threshold).among(at_stage(tally, self.floor))
        found = Decided.of(tally, ((self.threshold, 1.0),), self.scale)
        if not self.floor:
            return found
        return found.among(Decided.of(tally, ((self.floor, 1.0),), self.scale))


def at_stage(tally: Tally, rank: float) -> Decided:
    """Select the people who are counted at one stage. The other cells mean nothing."""
    here, later = (Decided.of(tally, ((start, 1.0),), Scale()) for start in (rank, rank + 1))
    return here.short_of(later)


def may_be_cumulative(tally: Tally) -> bool:
    """Say whether some people pass the first stage, and no stage has more than the one before."""
    stages = range(len(tally.layout.tiers))
    people = np.array([at_stage(tally, rank).sums[PEOPLE][:, SELECTED] for rank in stages])
    return bool(people[1:].any() and (people[1:] <= people[:-1] * (1 + 1e-9)).all())


def selections(tally: Tally, threshold: float | None, *, reverse: bool) -> list[Selection]:
    """There is one for each step or for each tier but the last, and otherwise only one."""
    if tally.layout.staged:
        stages, furthest = tally.layout.tiers[::-1], tally.score_range[1]
        steps = dict.fromkeys([*pairwise(range(len(stages))), (0, len(stages) - 1)])
        return [
            Selection(end, Scale(), stage=stages[end], start=stages[start], floor=start)
            for start, end in steps
            if start <= furthest
        ]
    if tiers := tally.layout.tiers:
        return [Selection(len(tiers) - 1 - at, Scale(), tier) for at, tier in enumerate(tiers[:-1])]
    if tally.layout.score is None:
        return [Selection(1, Scale())]
    if threshold is None:
        median, beyond = _beyond_median(tally, reverse)
        side = "below" if reverse else "above"
        note = Note(
            "selected_beyond_median",
            "Selected means scoring strictly {side} {median:number}, the median of everybody, "
            "unknown categories included.",
            side=side,
            median=median,
        )
        return [Selection(beyond, Scale(reverse), median=median, note=note)]
    side = "less" if reverse else "more"
    note = Note(
        "selected_at_threshold",
        "Selected means scoring {threshold:number} or {side}.",
        threshold=threshold,
        side=side,
    )
    is_cut = math.isfinite(threshold)
    return [Selection(threshold, tally.scale(reverse), note=note if is_cut else None)]


def _beyond_median(tally: Tally, reverse: bool) -> tuple[float, float]:
    """Return the median score, and a threshold on the stored scores just beyond it."""
    ladder = tally.scored.overall
    people = ladder.people.sum(axis=0)
    # The sums run from both ends, so that two halves which mirror each other come out equal.
    up_to, onwards = people.cumsum(), people[::-1].cumsum()[::-1]
    above = np.r_[onwards[1:], 0]
    whole = tally.layout.weight is None and not (people % 1).any()
    slack = 0 if whole else _ROUNDING * up_to[-1]
    level = int(np.argmax(up_to >= above - slack))
    lowest, highest = float(ladder.score[level]), float(ladder.highest[level])
    if up_to[level] <= above[level] + slack:  # Half of the people end here.
        lower, upper = highest, float(ladder.score[level + 1])
    elif lowest == highest or (whole and not reverse and up_to[level] == above[level] + 1):
        lower = upper = highest
    elif whole and reverse and onwards[level] == up_to[level] - people[level] + 1:
        lower = upper = lowest
    else:
        raise InputError(
            "The median score falls inside a bin of this tally, so the people beyond it cannot be "
            "counted exactly. Give impact the data itself."
        )
    threshold = math.nextafter(upper, -math.inf) if reverse else math.nextafter(lower, math.inf)
    written = (str(np.float32(score)) if tally.float32 else repr(score) for score in (lower, upper))
    return float(sum(map(Fraction, written)) / 2), threshold
