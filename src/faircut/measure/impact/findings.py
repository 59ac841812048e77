"""Make the tables of `impact`: one for each group column and tier, and for the intersections."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

from faircut.core.counts.tally import Group, Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import Requirement
from faircut.core.scopes import compared_columns, with_columns_alone
from faircut.core.thresholds import Scale
from faircut.measure.group_counts import (
    GroupCounts,
    add_sums,
    decided_sums,
    group_in_message,
    int_if_whole,
)
from faircut.measure.group_names import doubtful_groups
from faircut.measure.impact.linear import fill_linear
from faircut.measure.impact.mean_scores import standardised_means
from faircut.measure.impact.rows import AgainstComparator, plain_rows
from faircut.measure.impact.selection import DECIDED, Selection, decided, selections
from faircut.measure.membership_checks import membership_notes, membership_summary
from faircut.measure.strata.counts import Strata
from faircut.measure.strata.evidence import judged_by_pairs
from faircut.measure.strata.notes import stray_words
from faircut.measure.verdicts import Judge, counter
from faircut.options.decisions import SmallBase
from faircut.options.goal import Question
from faircut.schema.audit import Checked
from faircut.schema.common import GroupLabel, Rows
from faircut.schema.impact import ImpactFindings, ImpactRow, ImpactTable, Total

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
            *membership_notes(tally),
            *(one.note for one in chosen if one.note),
        ],
        median=chosen[0].median,
        tiers=list(tally.layout.tiers),
        reference=reference or None,
        membership=membership_summary(tally),
    )
    for selection in chosen:
        tables = _Tables(tally, selection, question, exclude_small, findings.reference)
        breakdowns = dict.fromkeys([*((column,) for column in columns), columns])
        made = list(map(tables.by, breakdowns))
        findings.tables += made
        requirements = question.requirements
        if len(columns) > 1 and any(row.excluded for row in made[-1].rows):
            requirements = with_columns_alone(requirements, columns)
        findings.requirements += [tables.check(one, made, requirements) for one in requirements]
        findings.given = tables.strata.description() if tables.strata else None
    findings.notes += dict.fromkeys(_notes(findings, exclude_small))
    findings.notes += _rate_for_count(findings.tables[0], tally)
    # Any category that really means "unknown" would make the count of the unknown wrong.
    categories = [row.group for table in findings.tables for row in table.rows]
    findings.notes += doubtful_groups(categories, categories)
    return findings


@dataclass
class _Tables:
    """This makes the tables for one way of selecting people."""

    tally: Tally
    selection: Selection
    question: Question
    exclude_small: SmallBase | None
    reference: GroupLabel | None

    def __post_init__(self) -> None:
        self._decisions = decisions = decided(self.tally, self.selection)
        self.pooled = decisions.pooled
        self.strata = (
            Strata.decided(decisions, DECIDED, Scale()) if decisions.layout.given else None
        )
        self._sums = decided_sums(self.pooled, DECIDED, Scale())

    def by(self, columns: Sequence[str]) -> ImpactTable:
        members = self.pooled.keys_by(columns)
        groups = [
            GroupCounts.of(_label(columns, name), add_sums([self._sums[key] for key in keys]))
            for name, keys in members.items()
        ]
        others = self._sums.keys() - {key for keys in members.values() for key in keys}
        unknown = math.fsum(GroupCounts.of({}, self._sums[key]).people for key in others)
        # The groups of a membership share people, so the total is taken from the ladders.
        counted = [GroupCounts.of({}, self._sums[key]) for key in self._sums.keys() - others]
        known = math.fsum(part.people for part in counted)
        base = {None: 0, "known": known, "all": known + unknown}[self.exclude_small]
        reference = self.reference and {column: self.reference[column] for column in columns}
        excluded = [
            group.people * _ONE_IN < base * (1 - 1e-13) and group.label != reference
            for group in groups
        ]
        rows = plain_rows(groups, excluded, self.question)
        compared = [not row.excluded for row in rows]
        selected = math.fsum(part.cells.selected for part in counted)
        return ImpactTable(
            by=list(columns),
            tier=self.selection.tier,
            unknown=int_if_whole(unknown + self._dropped_unknown(columns)),
            comparator=self._compare(
                list(compress(rows, compared)), list(compress(groups, compared)), reference
            ),
            total=Total(
                n=int_if_whole(known),
                selected=int_if_whole(selected),
                rate=selected / known if known else None,
            ),
            rows=rows,
            linear_comparator=fill_linear(rows, groups, reference, self.question),
            empty=[_label(columns, name) for name in self._empty(columns) if name not in members],
        )

    def check(
        self,
        requirement: Requirement,
        tables: Sequence[ImpactTable],
        asked: tuple[Requirement, ...],
    ) -> Checked:
        """Judge a limit on the categories that the tables compare."""
        by_ladder = requirement.scope == "strata" and not judged_by_pairs(requirement)
        tally = self._decisions if by_ladder else self.pooled
        sums = decided_sums(tally, DECIDED, Scale()) if by_ladder else self._sums
        columns = list(compared_columns(requirement, tally.layout))
        rows = [row for table in tables if table.by == columns for row in table.rows]
        excluded = {tuple(row.group.values()) for row in rows if row.excluded}
        question = replace(self.question, requirements=asked)
        judge = Judge(
            tally, question, counter(sums), excluded=excluded, strata=self.strata, own_mix=True
        )
        checked = judge.check(requirement)
        checked.tier = self.selection.tier
        return checked

    def _compare(
        self, rows: Sequence[ImpactRow], groups: Sequence[GroupCounts], reference: GroupLabel | None
    ) -> GroupLabel | None:
        """Fill in the comparisons, and return the comparator."""
        labels = [group.label for group in groups]
        if not labels or (reference and reference not in labels):
            return None
        position = labels.index(reference) if reference else None
        comparison = AgainstComparator(groups, position, self.question)
        comparison.fill(rows)
        if self.strata:
            comparison.fill_adjusted(rows, self.strata.counts(labels))
        if self.tally.layout.score and (means := standardised_means(self.tally, labels)):
            for row, mean in zip(rows, means, strict=True):
                row.smd = mean - means[comparison.comparator]
        return labels[comparison.comparator]

    def _dropped_unknown(self, columns: Sequence[str]) -> float:
        """People of unknown category are reported even if they have no decision either."""
        layout, dropped = self.tally.layout, self.tally.remainder.dropped_unknown
        return math.fsum(n for group, n in dropped if None in layout.values((group, ()), columns))

    def _empty(self, columns: Sequence[str]) -> list[Group]:
        layout, empty = self.tally.layout, self.tally.remainder.empty_groups
        if made := layout.membership_among(columns):
            return [(column,) for column in made.columns] if len(columns) == 1 else []
        names = dict.fromkeys(layout.values((group, ()), columns) for group in empty)
        return [tuple(map(str, name)) for name in names if None not in name]


def _label(columns: Sequence[str], group: Group) -> GroupLabel:
    return dict(zip(columns, group, strict=True))


def _rate_for_count(table: ImpactTable, tally: Tally) -> Iterator[Message]:
    """Warn of fractions among the selected, since a column of rates may have been named."""
    column, rows = tally.layout.count_selected, table.rows
    if column and any(row.selected % 1 for row in rows) and not any(row.n % 1 for row in rows):
        yield Note(
            "selected_are_not_whole",
            "{column!r} holds fractions of people. If it is a rate, these figures are wrong: give "
            "--count-selected the number who were selected.",
            column=column,
        )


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
            "leaving a category out (see docs/law.md), which --about can record.",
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
        "higher one rule out adverse impact (see docs/law.md).",
    )
