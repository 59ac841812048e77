"""The Tally: everything that faircut knows about a table, and the notes that stay true of it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np
from msgspec import structs

from faircut.core import migrations
from faircut.core.arrays import Bools, Ints, stable_order
from faircut.core.counts.ladder import KNOWN, PEOPLE, POSITIVE, ROWS, Ladder, merge
from faircut.core.counts.layout import IGNORED, Key, LadderKey, Layout, Remainder, RowCounts
from faircut.core.counts.packed import KeyCodes, PackedLadders
from faircut.core.counts.standing import INELIGIBLE, NEITHER, OPEN, STANDING, UNSCORED
from faircut.core.counts.tally_file import StoredTally, write_tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.membership import ANY_GROUP, Member
from faircut.core.messages import Message, Note
from faircut.core.spelling import (
    bin_names,
    commonest_spellings,
    lookalikes,
    natural_order,
    plain_name,
    surely_differ,
)
from faircut.core.thresholds import Scale

Group: TypeAlias = tuple[str, ...]
_Part = TypeVar("_Part")
_USUAL_PAIRS = {"1", "0", "-1", "true", "false", "yes", "no"}  # These words may be mixed.


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """The weight and money of positive and negative rows for each group, stratum and score.

    Made by `faircut.tally`. Tallies of the same columns add with `+`. That and `save` are public;
    the other members are faircut's own, and may change.
    """

    layout: Layout
    # Decisions are held as the scores 0 and 1.
    ladders: Mapping[LadderKey, Ladder]
    rows: RowCounts
    # For each of the layout's categories, the people under each spelling that was met.
    spellings: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # The scores were float32, so each stands for its shortest decimal.
    float32: bool = False
    notes: tuple[Message, ...] = ()
    remainder: Remainder = field(default_factory=Remainder)
    # In validation data, the minimum size of a group is checked in these, the fitting data.
    sized_by: "Tally | None" = None
    rules_bind: bool = True  # Decisions that were recorded may have gone against the rules.

    def __repr__(self) -> str:
        return f"<faircut.Tally of {self.rows.used:,} rows in {self.group_count:,} groups>"

    def __post_init__(self) -> None:
        object.__setattr__(self, "ladders", PackedLadders.of(self.ladders))

    @property
    def packed(self) -> PackedLadders:
        """The ladders, which are held end to end however they were given."""
        return PackedLadders.of(self.ladders)

    def scale(self, reverse: bool) -> Scale:
        """How a threshold meets these scores. Decisions are never turned round."""
        return Scale(reverse and self.layout.score is not None, self.float32)

    def keys_by(self, columns: Sequence[str]) -> tuple[KeyCodes, Ints]:
        """The sorted keys that some categories make, and each ladder's place among them."""
        return self.packed.key_codes.distinct(list(map(self.layout.categories.index, columns)))

    def standing(self, *standings: str) -> Bools:
        """Say of each ladder whether its people have one of these standings."""
        if not self.layout.fixed:
            return np.full(len(self.packed), OPEN in standings)
        keys, at = self.packed.key_codes, self.layout.categories.index(STANDING)
        return np.asarray(np.take([name in standings for name in keys.names[at]], keys.codes[at]))

    @cached_property
    def fixed(self) -> Ints:
        """For each ladder, 1 if the rules select its people, -1 if they do not, and 0 if open."""
        selected = self.standing(UNSCORED) & (self.layout.unscored == "select")
        return np.where(self.standing(OPEN) | (not self.rules_bind), 0, 2 * selected - 1)

    @cached_property
    def has_score(self) -> Bools:
        """Say which ladders have scores. The others hold everybody at 0, which means nothing."""
        return self.standing(OPEN, INELIGIBLE)

    @property
    def scored(self) -> "Tally":
        """The people who have a score, for the figures that describe the scores."""
        if self.has_score.all() or not self.has_score.any():
            return self
        return replace(self, ladders=self.packed.take(np.flatnonzero(self.has_score)))

    @property
    def lumped(self) -> "Tally":
        """The same people, with one level for each fixed decision, which no threshold parts."""
        if not self.fixed.any():
            return self
        packed = self.packed
        is_first = self.fixed.repeat(packed.lengths) == 0
        is_first[packed.starts] = True
        firsts = np.flatnonzero(is_first)
        starts, levels = firsts.searchsorted(packed.starts), packed.levels.joined(firsts)
        return replace(self, ladders=replace(packed, starts=starts, levels=levels))

    def ranked(self, reverse: bool) -> "Tally":
        """The same people, with an infinite score on its own side for each fixed decision."""
        if not self.fixed.any():
            return self
        packed, beyond = self.lumped.packed, self.scale(reverse).nobody
        sides, levels = self.fixed.repeat(packed.lengths), packed.levels
        score, top = (
            np.where(sides, np.where(sides > 0, beyond, -beyond), ends)
            for ends in (levels.score, levels.highest)
        )
        levels = replace(levels, score=score, top=top if self.binned else None)
        return replace(self, ladders=replace(packed, levels=levels))

    @property
    def pooled(self) -> "Tally":
        """The same people with their strata unknown, for figures that need none."""
        return self._without_strata if self.layout.given else self

    @cached_property
    def _without_strata(self) -> "Tally":
        names = self.layout.categories
        # A column that also has another role keeps its values.
        strata = [names.index(name) for name in self.layout.given if names.count(name) == 1]
        return replace(self, ladders=self.packed.forgetting(strata)) if self.ladders else self

    def narrowed(self, layout: Layout) -> "Tally":
        """The same people under a layout that has only some of the key columns."""
        keys, places = self.keys_by(layout.categories)
        keys = replace(keys, group_columns=len(layout.group))
        return replace(self, layout=layout, ladders=self.packed.pooled(keys, places))

    @property
    def binned(self) -> bool:
        return self.packed.levels.top is not None

    @property
    def has_blanks(self) -> bool:
        """Whether the outcome of some people is blank."""
        return self.packed.levels.has_blanks

    @property
    def lost_rows(self) -> int:
        """The rows that an earlier release left out of a saved tally for their blank outcome."""
        return migrations.lost_rows(self.layout, self.rows.dropped)

    def known(self) -> "Tally":
        """The people whose outcome is known, who may be nobody. They give no selection rate."""
        if not self.has_blanks:
            return self
        levels = self.packed.levels
        known = replace(levels, sums={key: rows[KNOWN] for key, rows in levels.sums.items()})
        return replace(self, ladders=self.packed.keeping(known))

    @cached_property
    def score_range(self) -> tuple[float, float]:
        levels, starts = self.packed.levels, self.packed.starts
        lows, highs = levels.score[starts], levels.highest[starts + self.packed.lengths - 1]
        scored = self.has_score | ~self.has_score.any()
        return float(lows[scored].min()), float(highs[scored].max())

    @property
    def has_probabilities(self) -> bool:
        low, high = self.score_range
        is_plain_score = self.layout.score is not None and self.layout.probability is None
        return is_plain_score and low >= 0 and high <= 1

    @cached_property
    def overall(self) -> Ladder:
        """Everybody in one ladder. Merging millions of levels takes time: ask only if needed."""
        return self.packed.merged(np.arange(len(self.packed)))

    @cached_property
    def groups(self) -> dict[Group, Ladder]:
        """The intersections of all group columns, in display order; empty without groups."""
        return self.by(self.layout.group) if self.layout.group else {}

    @cached_property
    def group_count(self) -> int:
        """The number of `groups`, found without merging their ladders."""
        if self.layout.made_group:
            return len(self.sizes(self.layout.group))
        groups, _ = self.keys_by(self.layout.group)
        return int(groups.known.sum()) if self.layout.group else 0

    @cached_property
    def ungrouped(self) -> Ladder | None:
        """The people who are in none of `groups`."""
        groups, places = self.keys_by(self.layout.group)
        ladders = np.flatnonzero(~groups.known[places] | (not self.layout.group))
        return self.packed.merged(ladders) if len(ladders) else None

    def by(self, columns: Sequence[str]) -> dict[Group, Ladder]:
        """One ladder for each value of some categories, without rows unknown in one of them."""
        found = {}
        for group, ladders, member in self._groups_by(columns):
            ladder = self.packed.merged(ladders)
            found[group] = member.ladder(ladder) if member else ladder
        return {group: ladder for group, ladder in found.items() if len(ladder)}

    def sizes(self, columns: Sequence[str], *, heads: bool = False) -> dict[Group, float]:
        """The people of each group that `by` gives. Under survey weights, `heads` are the rows."""
        whole = ROWS if heads and ROWS in self.packed.levels.sums else PEOPLE
        keys: dict[Member | None, str] = {None: whole}
        if made := self.layout.membership_among(columns):
            keys |= zip(made.members, made.keys_for(whole), strict=False)
        totals = {member: self.packed.total_of(key).sum(axis=0) for member, key in keys.items()}
        return {
            group: size
            for group, ladders, member in self._groups_by(columns)
            if (size := math.fsum(totals[member][ladders]))
        }

    def _groups_by(self, columns: Sequence[str]) -> Iterator[tuple[Group, Ints, Member | None]]:
        """Yield the ladders of each known value. The groups of a membership share theirs."""
        made = self.layout.membership_among(columns)
        for group, ladders in _known(self._ladders_by(columns)).items():
            if made is None or group[at := columns.index(made.name)] != ANY_GROUP:
                yield group, ladders, None
            else:
                for member in made.members:
                    yield (*group[:at], member.column, *group[at + 1 :]), ladders, member

    def _ladders_by(self, columns: Sequence[str]) -> dict[Key, Ints]:
        keys, places = self.keys_by(columns)
        each = np.split(stable_order(places), np.bincount(places).cumsum()[:-1])
        found = {group + rest: ladders for (group, rest), ladders in zip(keys, each, strict=False)}
        return {values: found[values] for values in self.display_order(found, columns)}

    @cached_property
    def has_fractions(self) -> bool:
        """Whether the shares of a membership are probabilities, and not all 0 or 1."""
        made = self.layout.made_group
        return made is not None and made.has_fractions(self.packed.levels)

    @cached_property
    def has_overlap(self) -> bool:
        """Whether some people are in several groups of a membership for certain."""
        if (made := self.layout.made_group) is None or self.has_fractions:
            return False
        at = self.layout.group.index(made.name)
        inside = [group[at] == ANY_GROUP for group, _ in self.packed]
        people = self.packed.total_of()[:, inside].sum()
        return made.has_pairs(self.packed.levels, float(people))

    def without_membership(self) -> "Tally":
        """The same people, with only the group columns that sort them into ladders."""
        if (made := self.layout.made_group) is None:
            return self
        at = self.layout.group.index(made.name)

        def others(group: tuple[_Part, ...]) -> tuple[_Part, ...]:
            return group[:at] + group[at + 1 :]

        levels = self.packed.levels.without({share.key for share in self.layout.share_sums})
        plain = replace(self, ladders=self.packed.keeping(levels))
        columns = others(self.layout.group)
        narrowed = plain.narrowed(structs.replace(self.layout, group=columns, membership={}))
        groups = {group for group, _ in narrowed.ladders}
        return replace(narrowed, remainder=self.remainder.regrouped(others, groups))

    def split(self, columns: Sequence[str]) -> dict[Key, "Tally"]:
        """One tally for each value of some categories, in display order with the unknown last.

        `rows` stays that of the whole.
        """
        return {
            values: replace(self, ladders=self.packed.take(ladders))
            for values, ladders in self._ladders_by(columns).items()
        }

    def strata(self) -> dict[Group, "Tally"]:
        """One tally for each known stratum."""
        return _known(self.split(self.layout.given)) if self.layout.given else {}

    def segments(self) -> dict[Key, "Tally"]:
        return self.split(self.layout.segment)

    def periods(self) -> dict[Key, "Tally"]:
        return self.split(self.layout.period)

    def save(self, path: PathLike) -> None:
        """Write a file that is accepted wherever data is."""
        ladders = dict(self.in_fixed_order())
        parts = self.layout, ladders, self.rows, self.spellings, self.float32, self.notes
        write_tally(StoredTally(*parts, self.remainder), path)

    def with_true_notes(self) -> "Tally":
        """The same tally, without the notes that no longer hold and with those that now do."""
        notes = [
            *notes_still_true(self.notes, self.layout, self._has_positives),
            *spelling_notes(self.spellings),
            *lookalike_notes(self.layout, self.spellings),
            *ignored_notes(self.layout, self.rows, self.remainder),
            *self._standing_notes(),
        ]
        if self.lost_rows:
            notes.append(
                Note(
                    "blank_outcomes_lost",
                    "An earlier faircut left {rows:,} {rows:plural(row,rows)} with a blank "
                    "{column!r} out of this tally, so its selection rates and ratios may be far "
                    "off, and no requirement can pass. Count the data again.",
                    rows=self.lost_rows,
                    column=self.layout.label,
                )
            )
        return replace(self, notes=tuple(notes))

    def _standing_notes(self) -> Iterator[Message]:
        if not self.layout.fixed:
            return
        people = self.packed.total_of().sum(axis=0)
        if self.layout.eligible:
            failing = math.fsum(people[self.standing(INELIGIBLE, NEITHER)])
            yield Note(
                "ineligible",
                "{people:amount} {people:plural(person fails,people fail)} the rule {rule}. No "
                "threshold selects them, and they count in every rate."
                if failing
                else "Nobody in these data fails the rule {rule}.",
                people=failing,
                rule=self.layout.eligible,
            )
        if self.layout.unscored:
            fates = {
                "reject": "no threshold selects them",
                "select": "every threshold selects them",
                "review": "go to review, so no threshold selects them",
            }
            unscored = math.fsum(people[self.standing(UNSCORED)])
            yield Note(
                "unscored",
                "{people:amount} {people:plural(person has,people have)} no score. They count in "
                "every rate, and {fate}."
                if unscored
                else "Nobody in these data lacks a score.",
                people=unscored,
                fate=fates[self.layout.unscored],
            )

    def _has_positives(self) -> bool:
        """Whether anybody has the positive outcome or, without a label, the positive decision."""
        if self.layout.label is None:
            return self.score_range[1] > 0
        return bool(self.packed.levels.people[POSITIVE].any())

    def without_replicates(self) -> "Tally":
        """The same rows, each taken as one person."""
        if self.packed.levels.replicates is None:
            return self
        packed = replace(self.packed, levels=replace(self.packed.levels, replicates=None))
        return replace(self, ladders=packed, rows=replace(self.rows, repeated=False, ids=None))

    def counting_people(self) -> "Tally":
        """The same tally, whose `rows` also say how many people a count column stands for."""
        if self.layout.count is None:
            return self
        groups, places = self.keys_by(self.layout.group)
        sizes = self.packed.total_of().sum(axis=0)
        people = math.fsum(sizes), math.fsum(sizes[~groups.known[places]])
        return replace(self, rows=replace(self.rows, people=people))

    def __add__(self, other: "Tally") -> "Tally":
        if not isinstance(other, Tally):
            return NotImplemented
        for name in Layout.__struct_fields__:
            mine, theirs = getattr(self.layout, name), getattr(other.layout, name)
            if mine != theirs:
                raise InputError(
                    "These tallies cannot be added: {part} is {one!r} in one and {other!r} in the "
                    "other. Count both with the same options.",
                    part=name,
                    one=mine,
                    other=theirs,
                )
        self._refuse_exact_groups(other)
        other._refuse_exact_groups(self)
        spellings: dict[str, dict[str, float]] = defaultdict(dict)
        for column, people in [*self.spellings.items(), *other.spellings.items()]:
            for spelling, amount in people.items():
                spellings[column][spelling] = spellings[column].get(spelling, 0) + amount
        _refuse_third_value(self.layout, spellings)
        names = {column: commonest_spellings(people) for column, people in spellings.items()}

        def respell(key: Key, columns: Sequence[str]) -> Key:
            return tuple(
                value if value is None else names.get(column, {}).get(value, value)
                for column, value in zip(columns, key, strict=True)
            )

        float32 = self.float32 and other.float32
        found: dict[tuple[Key, Key], list[Ladder]] = defaultdict(list)
        for tally in (self, other):
            for (group, stratum), ladder in tally.ladders.items():
                key = respell(group, self.layout.group), respell(stratum, self.layout.splits)
                found[key].append(_as_decimals(ladder) if tally.float32 != float32 else ladder)
        ladders = {key: merge(parts) for key, parts in found.items()}
        # A text that one tally's rows lacked is absent from the sum only if both say so.
        notes = tuple(
            note
            for note in dict.fromkeys(self.notes + other.notes)
            if note.code != "text_absent" or (note in self.notes and note in other.notes)
        )
        remainder = (self.remainder + other.remainder).regrouped(
            lambda group: respell(group, self.layout.group), {group for group, _ in ladders}
        )
        rows = self.rows + other.rows
        total = Tally(self.layout, ladders, rows, dict(spellings), float32, notes, remainder)
        return total.with_true_notes()

    def _refuse_exact_groups(self, other: "Tally") -> None:
        """Probabilities cannot be added to what only exact groups have."""
        made = self.layout.made_group
        if not (made and self.has_fractions):
            return
        if other.has_overlap or (made.rest,) in other.sizes([made.name]):
            raise InputError(
                "These tallies do not add: in one the columns of {name:quoted} are probabilities, "
                "and in the other they are groups that overlap or leave some people in none. If "
                "those people are unknown, count both with --unknown={rest!r}.",
                name=made.name,
                rest=made.rest,
            )

    def in_fixed_order(self) -> list[tuple[tuple[Key, Key], Ladder]]:
        # Sums of fractions depend on the order of addition, and row order must change nothing.
        return sorted(self.ladders.items(), key=lambda item: repr(item[0]))

    def display_order(self, keys: Iterable[Key], columns: Sequence[str]) -> list[Key]:
        ranks = {
            (column, name): rank
            for column, edges in self.layout.bins.items()
            for rank, name in enumerate(bin_names(edges))
        }
        return sorted(
            keys,
            key=lambda key: [
                (value is None, ranks.get((column, value or ""), 0), natural_order(value or ""))
                for column, value in zip(columns, key, strict=True)
            ],
        )


def _refuse_third_value(layout: Layout, spellings: Mapping[str, Mapping[str, float]]) -> None:
    """One table may hold only one value besides the positive one, and so may a sum of tallies."""
    for column in sorted(spellings.keys() - set(layout.categories)):
        values = sorted(spellings[column])
        if len(values) > 1 and not set(values) <= _USUAL_PAIRS:
            is_decision = column == layout.decision and layout.selected
            raise InputError(
                "These tallies cannot be added: besides {positive!r}, column {column!r} holds "
                "{values:join( and )}, and there may be only two values. Recode the third, or "
                "leave it blank if it means that the outcome is not known, and count that part "
                "again.",
                column=column,
                values=values,
                positive=", ".join(layout.selected if is_decision else layout.positives),
            )


def group_name(group: Key) -> str:
    """A group or stratum as it is written in a sentence or a table."""
    return " / ".join("(unknown)" if value is None else value for value in group)


def group_in_message(label: Mapping[str, str]) -> str:
    """Name a group in a note or an error. Without group columns, that is all the data."""
    return group_name(tuple(label.values())) or "the data"


def _known(parts: Mapping[Key, _Part]) -> dict[Group, _Part]:
    return {tuple(map(str, values)): part for values, part in parts.items() if None not in values}


def _as_decimals(ladder: Ladder) -> Ladder:
    """Float32 scores rewritten as the decimals they stand for."""
    score, top = (
        values.astype(np.float32).astype(str).astype(np.float64)
        for values in (ladder.score, ladder.highest)
    )
    return replace(ladder, score=score, top=None if ladder.top is None else top)


def notes_still_true(
    notes: Iterable[Message], layout: Layout, has_positives: Callable[[], bool]
) -> Iterator[Message]:
    """Leave out the notes that no longer hold, and those that are worked out afresh."""
    cut = {plain_name(repr(column)) for column in layout.bins}
    afresh = "spellings_merged", "spellings_alike", "blank_outcomes_lost", "rows_ignored"
    for note in notes:
        if note.code in (*afresh, "ineligible", "unscored"):
            continue
        if note.code == "positive_never_occurs" and has_positives():
            continue
        if note.code == "cut_into_quantiles" and not plain_name(note).startswith(tuple(cut)):
            continue
        yield note


def spelling_notes(spellings: Mapping[str, Mapping[str, float]]) -> Iterator[Message]:
    for column, people in spellings.items():
        if surely_differ(people):
            continue
        merged = [pair for pair in commonest_spellings(people).items() if pair[0] != pair[1]]
        if pairs := [f"{met!r} as {name!r}" for met, name in sorted(merged)]:
            shown = pairs if len(pairs) <= 5 else [*pairs[:5], f"and {len(pairs) - 5:,} more"]
            yield Note(
                "spellings_merged",
                "Different spellings of one name count as one group in {column!r}: "
                "{spellings:list}.",
                column=column,
                spellings=shown,
            )


def lookalike_notes(
    layout: Layout, spellings: Mapping[str, Mapping[str, float]]
) -> Iterator[Message]:
    for column in layout.group + layout.segment:
        if alike := lookalikes(spellings.get(column, ())):
            yield Note(
                "spellings_alike",
                "Some names in {column!r} look alike but count as different groups: {names:few}. "
                "If they mean the same, correct them in the data.",
                column=column,
                names=[" / ".join(map(repr, names)) for names in alike],
            )


def ignored_notes(layout: Layout, rows: RowCounts, remainder: Remainder) -> Iterator[Message]:
    """Say who was ignored, with the groups that lost most first."""
    if not remainder.ignored:
        return
    values = [why.removeprefix(IGNORED) for why in rows.dropped if why.startswith(IGNORED)]
    groups = [
        Note("ignored_in_group", "{people:amount} in {group}", group=group_name(key), people=n)
        for key, n in sorted(remainder.ignored, key=lambda pair: -pair[1])
    ]
    total = sum(people for _, people in remainder.ignored)
    by_group = [Note("ignored_by_group", ": {groups:few}", groups=groups)] if layout.group else []
    yield Note(
        "rows_ignored",
        "Ignored {people:amount} {people:plural(person,people)} ({values:few}), who "
        "{people:plural(counts,count)} in no rate{by_group:list}.",
        people=total,
        values=values,
        by_group=by_group,
    )
