"""Make the tables of `impact`: one for each group column and tier, and for the intersections."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.tally import Tally, group_in_message
from faircut.core.errors import InputError
from faircut.core.limits import Limit
from faircut.core.messages import Message, Note
from faircut.core.rates import SELECTED, favourable_rate
from faircut.core.requirements import named_criteria
from faircut.core.scopes import MOST_GROUPS, with_columns_alone
from faircut.measure.conditional import stratification
from faircut.measure.decided import Decided
from faircut.measure.doubts import uneven_drop_notes
from faircut.measure.group_names import doubtful_groups, too_many_intersections
from faircut.measure.impact.rows import (
    fill_adjusted,
    fill_differences,
    fill_ratios,
    plain_rows,
    standardised_means,
)
from faircut.measure.impact.selection import selections
from faircut.measure.judge import Judge
from faircut.measure.membership_checks import membership_notes, membership_summary
from faircut.measure.strata.notes import stray_words
from faircut.options.goal import Question, SmallBase
from faircut.schema.common import GroupLabel, Rows, int_if_whole
from faircut.schema.impact import ImpactFindings, ImpactTable, Total

FORMAT = 1
_ONE_IN = 50  # A category may be excluded if it holds under 2% of the people.


def impact_tally(
    tally: Tally,
    question: Question,
    threshold: float | None = None,
    exclude_small: SmallBase | None = None,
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
    findings = ImpactFindings(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        confidence=question.confidence,
        adverse=question.adverse,
        tables=[],
        notes=[
            *tally.notes,
            *stray_words(tally),
            *too_many_intersections(tally),
            *membership_notes(tally),
            *(one.note for one in chosen if one.note),
        ],
        median=chosen[0].median,
        tiers=list(tally.layout.tiers),
        reference=reference or None,
        membership=membership_summary(tally),
    )
    for selection in chosen:
        decided = Decided.of(tally, ((selection.threshold, 1.0),), selection.scale)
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
        findings.tables += [structs.replace(table, tier=selection.tier) for table in made]
        findings.requirements += [structs.replace(found, tier=selection.tier) for found in checks]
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
    compared = [
        label
        for label, large in zip(groups.labels, is_large, strict=True)
        if large or label == reference
    ]
    if len(compared) < len(groups.labels):
        groups = groups.among(*compared)
    rows = plain_rows(groups, question)
    weighted, *linear = groups.counts.estimates(favourable_rate(question.adverse), for_ratios=True)
    linear_rows = [row.linear for row in rows if row.linear]
    comparators = [
        fill_ratios(rows, weighted, groups, reference, question),
        fill_ratios(linear_rows, linear[0], groups, reference, question) if linear else None,
    ]
    if (comparator := comparators[0]) is not None:
        looks = max(
            named_criteria(question.adverse)["impact_ratio"].comparisons(
                len(compared), bool(reference)
            ),
            1,
        )
        fill_differences(rows, groups, comparator, looks, question)
        if tally.layout.given:
            within = judge.comparison(columns, tally.layout.given).among(*compared)
            judged = [row for row in rows if not row.excluded]
            fill_adjusted(judged, within, compared.index(rows[comparator].group), looks, question)
        if tally.layout.score and (means := standardised_means(groups)):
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
            entry = partial(
                Note,
                "small_categories_excluded",
                "By {by:join( and )}, {groups:few} {groups:plural(holds,each hold)} under 2% of "
                "the people: shown, but left out of the ratios.",
            )
            if exclude_small == "known":
                entry = partial(
                    Note,
                    "small_among_the_known",
                    "By {by:join( and )}, {groups:few} {groups:plural(holds,each hold)} under 2% "
                    "of the people of known category: shown, but left out of the ratios.",
                )
            yield entry(by=table.by, groups=small)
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
        people, given = findings.given.unknown, findings.given.by
        yield Note(
            "people_in_no_stratum",
            "{people:amount} {people:plural(person has,people have)} no known {given:join( and "
            ")}: counted in the pooled figures, but in no stratum.",
            people=people,
            given=given,
        )
    yield Note(
        "four_fifths_is_a_screen",
        "A ratio under four fifths is a screen for a closer look, not a legal finding; nor does a "
        "higher one rule out adverse impact.",
    )
