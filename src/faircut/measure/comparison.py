"""The Comparison: which parts make up each group, and which groups are set against each other.

Scopes, references, strata and periods only change the rows that the parts are added up in.
"""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, slot_sums
from faircut.core.counts.ladder import KNOWN, PEOPLE, ROWS, WEIGHT_SQUARED
from faircut.core.counts.replicates import replicates_key
from faircut.core.counts.tally import Group, Tally
from faircut.core.limits import Limit
from faircut.core.membership import ANY_GROUP, Membership
from faircut.core.requirements import Criterion, Requirement
from faircut.core.scopes import compared_columns, groups_outside, large_groups
from faircut.core.spelling import fold
from faircut.measure.counts import Counts
from faircut.measure.decided import Decided, Values
from faircut.measure.ranking import RowScores
from faircut.measure.shares import Shares
from faircut.measure.spread import Blocks, Spread, rows_held, worse_of
from faircut.schema.audit import Disparity
from faircut.schema.common import GroupLabel


@dataclass(frozen=True, eq=False)
class Rows:
    """A pool is the parts of one block that agree in the group columns. A row is a pool's people.

    Under a membership a pool has a row for each member, which holds that member's share. The
    people who are in none of its groups have pools of their own, whose one row comes after those.
    """

    decided: Decided
    pool_of_part: Ints  # This is -1 for a part that is in no row.
    pool: Ints
    membership: Membership | None
    member: Ints

    def pooled(self, by_part: Floats) -> Floats:
        return slot_sums(by_part, self.pool_of_part, self.pool_of_part.max(initial=-1) + 1)

    def own(self, by_pool: Callable[[str], Floats], key: str = PEOPLE) -> Floats:
        """Return each row's share of one of the sums, given each of the sums for the pools."""
        keys = self.membership.keys_for(key) if self.membership else [key]
        return np.asarray(np.array(list(map(by_pool, keys)))[self.member, self.pool])

    @cached_property
    def counts(self) -> Counts:
        decided, tally = self.decided, self.decided.tally
        pooled = {key: self.pooled(values) for key, values in decided.sums.items()}
        shares, members = None, []
        if self.membership:
            shares = Shares(self.membership, pooled, self.pool, self.member)
            listed = [*self.membership.members, None]
            members = [listed[at] for at in self.member.tolist()]
            keys = [key for key in (PEOPLE, ROWS, WEIGHT_SQUARED) if key in pooled]
            sums = {key: self.own(pooled.__getitem__, key) for key in keys}
            if tally.rows.repeated:
                sums[replicates_key(PEOPLE)] = self.own(lambda key: pooled[replicates_key(key)])
            if WEIGHT_SQUARED not in sums and tally.has_fractions:  # A share acts as a weight does.
                squares = np.array([pooled[member.square_key] for member in listed if member])
                sums[WEIGHT_SQUARED] = squares[self.member, self.pool]
        else:
            is_each = len(self.pool) == len(pooled[PEOPLE])
            sums = {key: values if is_each else values[self.pool] for key, values in pooled.items()}
        scores = None
        if tally.layout.score is not None:
            parts = np.flatnonzero((self.pool_of_part >= 0) & tally.has_score[decided.ladders])
            ladders = decided.ladders[parts], self.pool_of_part[parts], self.pool, members
            scored = sums
            if decided.people[~tally.has_score[decided.ladders]].any():
                scored = dict(replace(self, decided=decided.counting(tally.has_score)).counts.sums)
            sizes = scored[PEOPLE], scored.get(WEIGHT_SQUARED)
            scores = RowScores(tally, decided.scale.reverse, *ladders, *sizes)
        return Counts(sums, decided.total, shares, scores)

    @property
    def keys(self) -> list[str]:
        """Return the keys of the sums that a row may be made of."""
        members = self.membership.members if self.membership else ()
        return [PEOPLE, *(member.key for member in members)]


@dataclass(frozen=True, eq=False)
class Comparison:
    """There is a row for each group that has people, in each stratum of each set."""

    columns: tuple[str, ...]  # With none, everybody is the one group ().
    groups: list[Group]  # These are in display order.
    sets: Values
    strata: Values
    stratum_of_block: Ints
    rows: Rows
    blocks: Blocks
    sizes: Floats  # These people were seen in each set and group, even in an unknown stratum.

    @classmethod
    def of(
        cls,
        decided: Decided,
        requirement: Requirement,
        min_group_size: float = 0,
        *,
        apart: Sequence[str] = (),
    ) -> "Comparison":
        """Return whom a resolved requirement judges."""
        layout = decided.tally.layout
        within = layout.given if requirement.needs_strata else ()
        found = cls.by(decided, compared_columns(requirement, layout), within=within, apart=apart)
        return found.without_small(min_group_size).against(requirement.reference)

    @classmethod
    def by(
        cls,
        decided: Decided,
        columns: Sequence[str],
        *,
        within: Sequence[str] = (),
        apart: Sequence[str] = (),
    ) -> "Comparison":
        """Compare the groups of some columns `within` strata. Each value `apart` is a set."""
        sets, strata, keys = decided.by(apart), decided.by(within), decided.by(columns)
        set_of_block, stratum_of_block, block_of_part = _pairs(
            sets.of_part, strata.of_part, len(sets), len(strata)
        )
        block_of_pool, key_of_pool, pool_of_part = _pairs(
            block_of_part, keys.of_part, len(set_of_block), len(keys)
        )
        groups = [tuple(map(str, key)) for key in keys]
        seen = ROWS if ROWS in decided.sums else PEOPLE
        made = decided.tally.layout.membership_among(columns)
        seen_keys = made.keys_for(seen) if made else [seen]
        heads = np.array(list(map(decided.totals, seen_keys))).T
        if made:
            at = columns.index(made.name)
            is_rest = np.array([*(key[at] != ANY_GROUP for key in groups), False])
            heads[:, -1] *= is_rest[keys.of_part]
            groups = [
                (*key[:at], name, *key[at + 1 :])
                for key in groups
                for name in (*made.columns, key[at])
            ]
        pool, member = np.nonzero(slot_sums(heads, pool_of_part, len(key_of_pool)))
        is_known = (sets.of_part >= 0) & (keys.of_part >= 0)
        slots = np.where(is_known, sets.of_part * len(keys) + keys.of_part, -1)
        sizes = slot_sums(heads, slots, len(sets) * len(keys)).reshape(len(sets), len(groups))
        blocks = Blocks(
            labels=[dict(zip(columns, group, strict=True)) for group in groups],
            group=key_of_pool[pool] * len(seen_keys) + member,
            block=block_of_pool[pool],
            judged=np.ones(len(pool), np.bool_),
            set_of_block=set_of_block,
            expected=sizes > 0,
            given=tuple(within),
        )
        rows = Rows(decided, pool_of_part, pool, made, member)
        return cls(tuple(columns), groups, sets, strata, stratum_of_block, rows, blocks, sizes)

    def recounted(self, decided: Decided) -> "Comparison":
        """Compare other decisions about the same parts."""
        return replace(self, rows=replace(self.rows, decided=decided))

    def without_small(self, min_group_size: float, excluded: Container[Group] = ()) -> "Comparison":
        """Judge no group that is under a size in its set, nor one that is `excluded`."""
        if not (self.columns and (min_group_size or excluded)):
            return self
        large = Limit("min", min_group_size).keeps(self.sizes)
        if min_group_size and (fitted := self.tally.sized_by) is not None:
            small = groups_outside(self.groups, large_groups(fitted, min_group_size, self.columns))
            large = np.array([group not in small for group in self.groups], np.bool_)
        included = np.array([group not in excluded for group in self.groups], np.bool_)
        return self.only(large & included)

    def only(self, groups: Bools) -> "Comparison":
        """Judge only these groups, which may be given for each set."""
        expected = self.blocks.expected & groups
        judged = expected[self.blocks.set_of_row, self.blocks.group]
        return replace(self, blocks=replace(self.blocks, expected=expected, judged=judged))

    def among(self, *labels: GroupLabel) -> "Comparison":
        return self.only(np.array([label in labels for label in self.blocks.labels], np.bool_))

    def against(self, reference: Group | None) -> "Comparison":
        """Set each group against one, in any spelling. With None, every pair is compared."""
        if reference is None:
            return self
        is_reference = self.is_group(reference)[self.blocks.group]
        return replace(self, blocks=replace(self.blocks, is_reference=is_reference))

    def is_group(self, wanted: Group) -> Bools:
        folded = tuple(map(fold, wanted))
        return np.array([tuple(map(fold, group)) == folded for group in self.groups], np.bool_)

    @property
    def decided(self) -> Decided:
        return self.rows.decided

    @property
    def tally(self) -> Tally:
        return self.rows.decided.tally

    @property
    def counts(self) -> Counts:
        return self.rows.counts

    @property
    def judged_labels(self) -> list[GroupLabel]:
        return list(compress(self.labels, self.blocks.judged))

    @cached_property
    def labels(self) -> list[GroupLabel]:
        """Return the group of each row."""
        return [self.blocks.labels[group] for group in self.blocks.group.tolist()]

    @property
    def too_small(self) -> Bools:
        """Say, by set and group, who has people and is not judged."""
        return (self.sizes > 0) & ~self.blocks.expected

    def compared(self, criterion: Criterion) -> Bools:
        """Say which rows a criterion judges. In a stratum, a row needs others to be set against."""
        blocks = self.blocks
        held = rows_held(blocks.block, len(blocks.set_of_block), blocks.judged, blocks.is_reference)
        fewest = 2 if criterion.compares and blocks.given else 1
        return np.asarray(blocks.judged & (held >= fewest)[blocks.block])

    def stratum(self, block: int) -> GroupLabel:
        return self.strata.label(int(self.stratum_of_block[block]))

    def people_in(self, rows: Bools, *, known: bool = False) -> Floats:
        """Count each set's people in some rows, and only once where rows share them.

        Who is in at least one of several overlapping groups is not stored. If some of the groups
        are left out, this is therefore the most that the others can hold.
        """
        counts, pool = self.counts, self.rows.pool
        own = counts.known_people if known else counts.people
        people = own * rows
        if counts.shares:
            everybody = counts.shares.sums[PEOPLE][..., KNOWN if known else slice(None)].sum((1, 2))
            listed = np.bincount(pool, people, len(everybody))
            complete = np.bincount(pool, (own > 0) & ~rows, len(everybody)) == 0
            in_pool = np.where(complete, everybody, np.minimum(everybody, listed))
            people = in_pool[pool] * (np.diff(pool, prepend=-1) > 0)
        return self.blocks.totals(people)

    def spreads(self, criterion: Criterion, confidence: float) -> list[Spread]:
        """Return a spread for each estimate. Groups that are probabilities have two."""
        return self.spreads_of([criterion], confidence)

    def spreads_of(self, criteria: Sequence[Criterion], confidence: float) -> list[Spread]:
        """Several criteria must be of one kind, and about proportions."""
        names = [name for criterion in criteria for name in criterion.metrics]
        is_ratio = criteria[0].kind == "ratio"
        each = [self.counts.estimates(name, for_ratios=is_ratio) for name in names]
        return [
            Spread(criteria, metrics, self.blocks, confidence)
            for metrics in zip(*each, strict=True)
        ]

    def spread(self, criterion: Criterion, confidence: float, looks: Ints | None = None) -> Spread:
        """Return the spread of the usual estimate alone."""
        metrics = [self.counts[name] for name in criterion.metrics]
        return Spread([criterion], metrics, self.blocks, confidence, comparisons=looks)

    def disparities(self, criterion: Criterion, confidence: float) -> list[Disparity]:
        """Return each set's value and interval, by the worse of the estimates."""
        each = [spread.disparities() for spread in self.spreads(criterion, confidence)]
        return worse_of(criterion, each)

    def disparity(self, criterion: Criterion, confidence: float) -> Disparity:
        (found,) = self.disparities(criterion, confidence)
        return found

    def met(self, requirement: Requirement) -> bool | None:
        """Say whether the values of the one set keep a limit. None if an undefined one may not."""
        (found,) = met_by_all(self.spreads(requirement.criterion, 0.95), requirement.as_limit)
        return found

    def range_with_blanks(self, criterion: Criterion, confidence: float) -> Floats:
        """Bound each set's criterion whatever the blank outcomes are, as `range_up_to` does."""
        each = list(filter(None, map(self.counts.with_any_blanks, criterion.metrics)))
        if not each:
            return np.full((4, self.blocks.sets), np.nan)
        least, most = zip(*each, strict=True)
        return Spread([criterion], least, self.blocks, confidence).range_up_to(most)

    @property
    def has_blanks(self) -> Bools:
        """Say of each set whether somebody who is judged has a blank outcome."""
        rows = self.counts.has_blanks & self.blocks.judged
        return np.bincount(self.blocks.set_of_row[rows], minlength=self.blocks.sets) > 0


def met_by_all(spreads: Sequence[Spread], limit: Limit) -> list[bool | None]:
    """Say whether each set keeps a limit under every estimate."""
    if limit == Limit("ratio", 0):  # Any ratio keeps it, so a linear estimate need not exist.
        spreads = spreads[:1]
    each = zip(*(spread.met(limit) for spread in spreads), strict=True)
    return [False if False in met else None if None in met else True for met in each]


def _pairs(first: Ints, second: Ints, *sizes: int) -> tuple[Ints, Ints, Ints]:
    """Return the distinct pairs of two codes in order, and each item's place. -1 stays -1."""
    codes = np.where((first >= 0) & (second >= 0), first * sizes[1] + second, -1)
    if math.prod(sizes) > 8 * len(codes):
        distinct = np.unique(codes[codes >= 0])
        return *np.divmod(distinct, sizes[1]), np.where(codes < 0, -1, distinct.searchsorted(codes))
    places = np.zeros(math.prod(sizes) + 1, np.intp)
    places[codes] = 1
    distinct = places[:-1].nonzero()[0]
    places[distinct], places[-1] = np.arange(len(distinct)), -1
    return *np.divmod(distinct, sizes[1] or 1), places[codes]
