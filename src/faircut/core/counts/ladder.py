"""The Ladder: a histogram of one group's people by score and outcome."""

from abc import abstractmethod
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import TypeAlias, TypeVar

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, run_sums
from faircut.core.counts.replicates import Replicates

# Keys of `Ladder.sums`. All but ROWS and WEIGHT_SQUARED are weighted by the count or weight.
PEOPLE = "people"
ROWS = "rows"  # with survey weights only
WEIGHT_SQUARED = "weight_squared"  # with survey weights only
SCORE = "score"  # in binned ladders only
SCORE_SQUARED = "score_squared"  # in binned ladders only

# The rows of each array in `Ladder.sums`, and the two of them that hold an outcome.
NEGATIVE, POSITIVE, BLANK = range(3)
KNOWN = slice(0, BLANK)

# The least count or weight above 0. Products of a few such numbers are still above 0.
FEWEST_PEOPLE = 1e-50
# From this many levels on, it pays to find out whether each holds one person.
LONG_LADDER = 2_000
_OUTLINE_LEVELS = 1 << 14
_Levels: TypeAlias = Ints | Bools | slice
_Result = TypeVar("_Result")


def money_key(column: str) -> str:
    return f"money:{column}"


def money_squared_key(column: str) -> str:
    return f"money_squared:{column}"


class _Implied(Mapping[str, Floats]):
    """Where levels hold single people, some sums take no memory until they are read."""

    @abstractmethod
    def take(self, levels: _Levels) -> "_Implied": ...

    def __contains__(self, key: object) -> bool:
        return any(key == own for own in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True, eq=False)
class Individuals(_Implied):
    """The only sum is the people, who follow from their outcomes."""

    positive: Bools
    made: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Floats:
        if key == PEOPLE and not self.made:
            self.made[key] = np.array([~self.positive, self.positive], np.float64)
        return self.made[key]

    def __iter__(self) -> Iterator[str]:
        yield PEOPLE

    def take(self, levels: _Levels) -> "Individuals":
        shared = _take(self.made, levels) if isinstance(levels, slice) else {}
        return Individuals(self.positive[levels], shared)


@dataclass(frozen=True, eq=False)
class WithProducts(_Implied):
    """For one person, the sum of a product of two shares is the product of their stored sums."""

    stored: Mapping[str, Floats]
    factors: Mapping[str, Sequence[str]]
    tied: Ints  # These levels hold several people, so their products are kept in `at_ties`.
    at_ties: Mapping[str, Floats]

    def __getitem__(self, key: str) -> Floats:
        if key in self.stored:
            return self.stored[key]
        one, other = (self.stored[factor] for factor in self.factors[key])
        product = one * other
        product[:, self.tied] = self.at_ties[key]
        return product

    def __iter__(self) -> Iterator[str]:
        return chain(self.stored, self.factors)

    def take(self, levels: _Levels) -> "WithProducts":
        size = self.stored[PEOPLE].shape[1]
        if isinstance(levels, slice):
            taken = np.arange(*levels.indices(size))
        else:
            taken = np.arange(size)[levels]
        tied = np.flatnonzero(np.isin(taken, self.tied))
        at_ties = _take(self.at_ties, self.tied.searchsorted(taken[tied]))
        return WithProducts(_take(self.stored, levels), self.factors, tied, at_ties)

    def in_runs(self, key: str, runs: Sequence[slice]) -> Floats:
        """Add up a product in a few runs that reach the last level, without making its array."""
        one, other = (self.stored[factor] for factor in self.factors[key])
        sums = np.transpose([np.einsum("ij,ij->i", one[:, run], other[:, run]) for run in runs])
        missed = self.at_ties[key] - one[:, self.tied] * other[:, self.tied]
        starts = self.tied.searchsorted([run.start for run in runs])
        return np.asarray(sums + run_sums(missed, starts))


def _take(sums: Mapping[str, Floats], levels: _Levels) -> dict[str, Floats]:
    def take(values: Floats) -> Floats:
        if isinstance(levels, slice) or levels.dtype.kind == "b":
            return values[:, levels]
        if values.flags.c_contiguous:
            return values.take(levels, axis=1)
        return np.array([row.take(levels) for row in values])  # numpy would first copy them all.

    return {key: take(values) for key, values in sums.items()}


@dataclass(frozen=True, eq=False)
class Ladder:
    """Score levels in ascending order, none of them empty.

    Each array in `sums` has a row for negative outcomes and a row for positive ones. Where some
    outcomes are blank it has a third row for those, so the sum of the rows is always everybody.
    Data without a label sit in the first row. In a binned ladder a level covers the scores from
    `score` to `top`, both of which occur in the data, and levels do not overlap.
    """

    score: Floats
    sums: Mapping[str, Floats]
    top: Floats | None = None
    replicates: Replicates | None = None  # These are kept where a person may have several rows.

    @classmethod
    def of_individuals(cls, score: Floats, positive: Bools) -> "Ladder":
        """One person at each of these scores."""
        return cls(score, Individuals(positive))

    def __len__(self) -> int:
        return len(self.score)

    @property
    def people(self) -> Floats:
        return self.sums[PEOPLE]

    @cached_property
    def outcomes(self) -> Bools | None:
        """Which levels are positive, if the ladder is long and each level is one known person.

        That is usual for a model's scores, and these bytes add up much faster than `people`.
        """
        if len(self) < LONG_LADDER or self.top is not None or self.has_blanks:
            return None
        if isinstance(self.sums, Individuals):
            return self.sums.positive
        if (self.people[:, :LONG_LADDER].sum(axis=0) != 1).any():  # This spares a look at them all.
            return None
        positive: Bools = self.people[POSITIVE] == 1
        alone = np.array_equal(self.people[NEGATIVE], ~positive)
        return positive if alone and np.array_equal(self.people[POSITIVE], positive) else None

    @cached_property
    def ranks(self) -> Ints:
        """The rank of each level's score, and after them that of each bin's top."""
        ends = self.score if self.top is None else np.append(self.score, self.top)
        return np.unique(ends, return_inverse=True)[1]

    @cached_property
    def outline(self) -> "Ladder":
        """The people alone, with neighbouring levels added up if there are very many."""
        if (step := len(self) // _OUTLINE_LEVELS) < 2:
            return Ladder(self.score, {PEOPLE: self.people})
        return Ladder(self.score[::step], {PEOPLE: self.sums_from(np.arange(0, len(self), step))})

    def remembered(self, work: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """Call `work(*arguments, ladder)` only once, as a ladder may be in several rows."""
        known: dict[Hashable, _Result] = vars(self).setdefault("_known", {})
        if (work, arguments) not in known:
            known[work, arguments] = work(*arguments, self)
        return known[work, arguments]

    def people_in(self, levels: slice) -> Floats:
        """The people of each outcome in a run of levels."""
        if self.outcomes is None:
            return np.asarray(self.people[:, levels].sum(axis=1))
        positives = np.count_nonzero(run := self.outcomes[levels])
        return np.array([len(run) - positives, positives], np.float64)

    @cached_property
    def _positive_levels(self) -> Ints:
        return np.flatnonzero(self.people[POSITIVE] if self.outcomes is None else self.outcomes)

    def sums_from(self, starts: Ints, key: str = PEOPLE) -> Floats:
        """One of the sums of each outcome, from each of some rising levels up to the next."""
        ends, is_long = np.append(starts, len(self)), len(starts) * LONG_LADDER < len(self)
        runs = [slice(*run) for run in pairwise(ends.tolist())] if is_long else []
        if runs and isinstance(self.sums, WithProducts) and key in self.sums.factors:
            return self.sums.in_runs(key, runs)
        if key != PEOPLE or self.outcomes is None:
            return run_sums(self.sums[key], starts)
        if runs:
            positives = np.array([np.count_nonzero(self.outcomes[run]) for run in runs])
        else:
            positives = np.diff(self._positive_levels.searchsorted(ends))
        return np.array([np.diff(ends) - positives, positives], np.float64)

    @property
    def heads(self) -> Floats:
        """The people who were seen: under survey weights, the rows."""
        return self.sums.get(ROWS, self.people)

    @property
    def headcount(self) -> float:
        return float(self.heads.sum())

    @property
    def has_blanks(self) -> bool:
        return not isinstance(self.sums, Individuals) and len(self.people) > BLANK

    def known(self) -> "Ladder":
        """The people whose outcome is known. If there are none, it has no levels."""
        if not self.has_blanks:
            return self
        known = Ladder(self.score, {key: rows[KNOWN] for key, rows in self.sums.items()}, self.top)
        return known.take(np.flatnonzero(known.people.any(axis=0)))

    def filled(self, positive: Floats | float) -> "Ladder":
        """Everybody, with this share of each level's blank outcomes taken to be positive."""
        if not self.has_blanks:
            return self
        positive = np.broadcast_to(positive, len(self))
        shares = np.stack([1 - positive, positive, np.full(len(self), -1)])
        sums = {key: rows[KNOWN] + shares[KNOWN] * rows[BLANK] for key, rows in self.sums.items()}
        if found := self.replicates:
            own = shares[:, found.level]
            found = found.changed(lambda rows: rows + own * rows[BLANK])
        return Ladder(self.score, sums, self.top, found)

    def with_replicates(self, replicates: Replicates | None) -> "Ladder":
        return replace(self, replicates=replicates)

    def renamed(self, names: Mapping[str, str]) -> "Ladder":
        """Keep only some of the sums, under new keys."""

        def kept(sums: Mapping[str, Floats]) -> dict[str, Floats]:
            return {new: sums[old] for old, new in names.items() if old in sums}

        found = self.replicates and replace(self.replicates, sums=kept(self.replicates.sums))
        return replace(self, sums=kept(self.sums), replicates=found)

    def without(self, keys: Container[str]) -> "Ladder":
        return self.renamed({key: key for key in self.sums if key not in keys})

    def with_blank_row(self) -> "Ladder":
        if self.has_blanks:
            return self
        sums = {key: np.vstack([rows, np.zeros(len(self))]) for key, rows in self.sums.items()}
        return replace(self, sums=sums)

    @property
    def highest(self) -> Floats:
        """The highest score of each level."""
        return self.score if self.top is None else self.top

    def score_sums(self) -> tuple[Floats, Floats]:
        """The sums of the score and of its square, exact whether binned or not."""
        if self.top is not None:
            return self.sums[SCORE], self.sums[SCORE_SQUARED]
        first = self.people * self.score
        return first, first * self.score

    def score_totals(self) -> Floats:
        """The sum of the scores of each outcome."""
        if self.top is not None:
            return np.asarray(self.sums[SCORE].sum(axis=1))
        return np.asarray(np.einsum("ij,j->i", self.people, self.score))

    def take(self, levels: _Levels) -> "Ladder":
        own = self.sums
        sums = own.take(levels) if isinstance(own, _Implied) else _take(own, levels)
        top = None if self.top is None else self.top[levels]
        replicates = self.replicates and self.replicates.take(levels, len(self))
        taken = Ladder(self.score[levels], sums, top, replicates)
        if (outcomes := vars(self).get("outcomes")) is not None and len(taken) >= LONG_LADDER:
            vars(taken)["outcomes"] = outcomes[levels]
        return taken

    def as_binned(self) -> "Ladder":
        first, second = self.score_sums()
        sums = {**self.sums, SCORE: first, SCORE_SQUARED: second}
        return replace(self, sums=sums, top=self.highest)

    def joined(self, starts: Ints) -> "Ladder":
        """Neighbouring levels added up; each new level begins at one of `starts`."""
        if len(starts) == len(self):
            return self
        sums = {key: np.add.reduceat(values, starts, axis=1) for key, values in self.sums.items()}
        top = None if self.top is None else np.maximum.reduceat(self.top, starts)
        if found := self.replicates:
            found = found.moved(starts.searchsorted(found.level, "right") - 1)
        return Ladder(self.score[starts], sums, top, found)

    def in_order(self, order: Ints) -> "Ladder":
        """Put levels in order of score. Equal scores, and bins that overlap, become one level."""
        taken = self.take(order)
        reach = taken.score if taken.top is None else np.maximum.accumulate(taken.top)
        is_new = taken.score[1:] > reach[:-1]
        return taken if is_new.all() else taken.joined(np.flatnonzero(np.append(True, is_new)))


def end_to_end(ladders: Sequence[Ladder]) -> Ladder:
    """The levels of one or more ladders, one ladder after another."""
    if len(ladders) == 1:
        return ladders[0]
    top = None
    if any(ladder.top is not None for ladder in ladders):
        ladders = [ladder.as_binned() for ladder in ladders]
        top = np.concatenate([ladder.highest for ladder in ladders])
    if any(len(rows) > BLANK for ladder in ladders for rows in ladder.sums.values()):
        ladders = [ladder.with_blank_row() for ladder in ladders]
    sums = {
        key: np.concatenate([ladder.sums[key] for ladder in ladders], axis=1)
        for key in ladders[0].sums
    }
    each = [ladder.replicates for ladder in ladders if ladder.replicates]
    replicates = None
    if len(each) == len(ladders):
        replicates = Replicates.end_to_end(each, list(map(len, ladders)))
    return Ladder(np.concatenate([ladder.score for ladder in ladders]), sums, top, replicates)


def merge(ladders: Sequence[Ladder]) -> Ladder:
    """The sum of one or more ladders."""
    if len(ladders) == 1:
        return ladders[0]
    levels = end_to_end(ladders)
    return levels.in_order(np.argsort(levels.score, kind="stable"))  # This merges the sorted runs.
