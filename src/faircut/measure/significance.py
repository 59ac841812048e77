"""Test that a rate or an odds ratio is the same everywhere. Tables have a row for each stratum."""

import math
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, divide

_ENOUGH_EXPECTED, _ENOUGH_PEOPLE = 5, 40  # These are Cochran's conditions for a chi-square test.
_MOST_CELLS_TO_SHUFFLE = 120
_MOST_PEOPLE_TO_SHUFFLE = 10**9 - 1  # This is numpy's limit.
# Each batch of shuffles has a size, and a p-value above which no more are drawn.
_SHUFFLES = ((399, 0.25), (1_600, 0.08), (8_000, 0))
_WIDEST_FISHER = 2_000  # Beyond this standard deviation, Pearson's test is as good.
_LEAST_LOG = -700  # The exponential of less would lose its digits.
_FEW_TERMS = 200  # Up to here, Python adds the terms of a chi-square tail faster than numpy.
_NOTHING_TO_COMPARE = "no two groups can be compared"
# Small strata may shift the statistic by at most this many of its standard deviations.
_MOST_BIAS = 0.25
# The inverse variances of the strata's counts may average at most this.
_MOST_SPARSENESS = 2.0


class Significance(NamedTuple):
    statistic: float | None
    df: int | None
    p_value: float | None
    method: str | None = None
    reason: str | None = None


class Contingency(NamedTuple):
    hits: Floats
    trials: Floats

    @classmethod
    def of(cls, shares: Floats, trials: Floats) -> "Contingency":
        """Build a table from proportions, NaN where undefined. Whole counts stay whole."""
        trials = np.atleast_2d(np.where(np.isnan(shares), 0, trials))
        counts = np.array([np.fmax(shares, 0) * trials, trials])
        whole = np.rint(counts)
        return cls(*np.where(abs(counts - whole) <= 1e-11 * counts, whole, counts))

    @property
    def whole(self) -> bool:
        return not (np.array(self) % 1).any()

    def expected(self) -> tuple[Floats, Floats]:
        """Return each cell's hits and misses if the groups of a stratum had one rate."""
        rate = self.hits.sum(axis=1, keepdims=True) / self.trials.sum(axis=1, keepdims=True)
        return self.trials * rate, self.trials * (1 - rate)

    def informative(self) -> "Contingency":
        """Drop the strata in which no difference could show, and any group that is left empty."""
        hits, trials = self.hits.sum(axis=1), self.trials.sum(axis=1)
        rows = (hits > 0) & (hits < trials) & ((self.trials > 0).sum(axis=1) > 1)
        if rows.all() and self.trials.all():
            return self
        columns = self.trials[rows].any(axis=0)
        return Contingency(self.hits[rows][:, columns], self.trials[rows][:, columns])


def rejects(p_value: float | None, confidence: float) -> bool:
    return p_value is not None and p_value < 1 - confidence


def stack(tables: Sequence[Contingency]) -> Contingency:
    return Contingency(*map(np.concatenate, zip(*tables, strict=True)))


def any_stratum_test(given: Contingency, *, shuffle: bool = True) -> Significance:
    """Sum the strata's Pearson chi-squares. For one stratum this is Pearson's test."""
    table = given.informative()
    if not table.trials.size:
        return _without_variation(given)
    hits, misses = table.expected()
    present = table.trials > 0
    weights = table.trials / np.where(present, hits * misses, 1)

    def statistic(observed: Floats) -> Floats:
        return np.asarray(((observed - hits) ** 2 * weights).sum(axis=(-2, -1)))

    df = int(present.sum()) - len(present)
    enough = np.minimum(hits, misses)[present].min() >= _ENOUGH_EXPECTED - 1e-9
    starts = range(len(present))
    return _with_p_value(
        table, statistic, df, "Pearson's chi-square" if enough else None, starts, shuffle
    )


def any_stratum_p_values(tables: Contingency, *, shuffle: bool = True) -> list[float | None]:
    """Run `any_stratum_test` on each table of the first axis. Only exact tests go one by one."""
    hits, people = (counts.sum(axis=2, keepdims=True) for counts in tables)
    informative = (hits > 0) & (hits < people) & ((tables.trials > 0).sum(2, keepdims=True) > 1)
    rate, trials = np.where(informative, divide(hits, people), 0.5), tables.trials * informative
    present, expected = trials > 0, trials * rate
    terms = (tables.hits - expected) ** 2 / np.where(present, expected * (1 - rate), np.inf)
    statistics = terms.sum(axis=(1, 2))
    freedom = present.sum(axis=(1, 2)) - informative.sum(axis=(1, 2))
    is_rare = present & (trials * np.minimum(rate, 1 - rate) < _ENOUGH_EXPECTED - 1e-9)
    is_small = is_rare.any(axis=(1, 2)) | (trials.sum(axis=(1, 2)) < _ENOUGH_PEOPLE)
    cells = informative.sum(axis=(1, 2)) * present.any(axis=1).sum(axis=1)
    sparse = is_small & (cells > (_MOST_CELLS_TO_SHUFFLE if shuffle else 2))
    if sparse.any():
        usable, *moments = _partitioned((tables.hits * informative)[sparse], trials[sparse])
        varies = moments[1] > 1e-9
        terms = np.zeros(varies.shape)
        terms[varies] = _squared_deviates(*(values[varies] for values in moments))
        statistics[sparse], freedom[sparse] = terms.sum(axis=(1, 2)), varies.sum(axis=(1, 2))
        is_small[sparse] = ~usable.any(axis=(1, 2))
    found: list[float | None] = list(map(chi_square_tail, statistics.tolist(), freedom.tolist()))
    for at in np.flatnonzero(is_small).tolist():
        table = Contingency(tables.hits[at], tables.trials[at])
        if cells[at] == 2:
            found[at] = two_group_p_value(Contingency(*(own[present[at]][None] for own in table)))
        else:
            found[at] = any_stratum_test(table, shuffle=shuffle).p_value
    return found


def pooled_test(blocks: Sequence[Contingency]) -> Significance:
    """Run the Cochran-Mantel-Haenszel test, summed over blocks that share no people."""
    given = stack(blocks)
    parts, starts, df, enough = [], [0], 0, True
    kept = []
    for block in blocks:
        sizes, hits = block.trials.sum(axis=1), block.hits.sum(axis=1)
        several_groups = block.trials.max(axis=1, initial=0) < sizes
        rows = (hits > 0) & (hits < sizes) & (sizes > 1 + 1e-9) & several_groups
        if rows.any():
            block = Contingency(block.hits[rows], block.trials[rows])
            expected, misses = block.expected()
            whitening = _whitening(block)
            fewest = np.minimum(expected, misses).sum(axis=0)[block.trials.any(axis=0)].min()
            enough = enough and fewest >= _ENOUGH_EXPECTED - 1e-9
            df += whitening.shape[1]
            starts.append(starts[-1] + len(expected))
            parts.append((slice(*starts[-2:]), expected.sum(axis=0), whitening))
            kept.append(block)
    if not df:
        return _without_variation(given)

    def statistic(observed: Floats) -> Floats:
        excesses = [(observed[..., at, :].sum(axis=-2) - mean) @ by for at, mean, by in parts]
        return np.asarray(sum((excess**2).sum(axis=-1) for excess in excesses))

    method = "Cochran-Mantel-Haenszel" if enough else None
    return _with_p_value(stack(kept), statistic, df, method, starts[:-1])


def _whitening(table: Contingency) -> Floats:
    """Return the matrix that turns the groups' excess hits into independent standard deviates."""
    sizes = table.trials.sum(axis=1, keepdims=True)
    rate = table.hits.sum(axis=1, keepdims=True) / sizes
    scaled = table.trials * (rate * (1 - rate) / (sizes - 1))
    shared = np.einsum("sg,sh->gh", scaled, table.trials)  # This starts no threads, unlike `@`.
    np.fill_diagonal(shared, 0)
    variances = shared.sum(axis=1)
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    values, vectors = np.linalg.eigh((np.diag(variances) - shared) / np.outer(spread, spread))
    real = values > 1e-10
    return np.asarray(vectors[:, real] / np.sqrt(values[real]) / spread[:, None])


def _without_variation(table: Contingency) -> Significance:
    if ((table.trials > 0).sum(axis=1) > 1).any():
        return Significance(statistic=0.0, df=0, p_value=1.0, method="no variation")
    return Significance(statistic=None, df=None, p_value=None, reason=_NOTHING_TO_COMPARE)


def _with_p_value(
    table: Contingency,
    statistic: Callable[[Floats], Floats],
    df: int,
    large_sample_method: str | None,
    starts: Sequence[int],
    shuffle: bool = True,
) -> Significance:
    observed = float(statistic(table.hits))
    if large_sample_method and table.trials.sum() >= _ENOUGH_PEOPLE:
        p_value, method = chi_square_tail(observed, df), large_sample_method
    elif table.trials.shape == (1, 2) and table.whole:
        p_value, method = fisher_p_value(table), "Fisher's exact test"
    elif (
        shuffle
        and table.whole
        and table.trials.size <= _MOST_CELLS_TO_SHUFFLE
        and table.trials.sum() <= _MOST_PEOPLE_TO_SHUFFLE
    ):
        p_value, method = _shuffled_p_value(table, statistic, observed), "permutation"
    else:
        return partition_test(*table, np.array(starts))
    return Significance(statistic=observed, df=df, p_value=p_value, method=method)


def _shuffled_p_value(
    table: Contingency, statistic: Callable[[Floats], Floats], observed: float
) -> float:
    trials, hits = table.trials.astype("<i8"), table.hits.sum(axis=1).astype("<i8")
    random = np.random.default_rng(zlib.crc32(trials.tobytes() + hits.tobytes()))
    as_large = drawn = 1  # The table itself is one of the arrangements.
    for size, settled in _SHUFFLES:
        draws = [
            random.multivariate_hypergeometric(row, total, size)
            for row, total in zip(trials, hits, strict=True)
        ]
        shuffled = statistic(np.stack(draws, axis=1, dtype=np.float64))
        as_large += int((shuffled >= observed * (1 - 1e-9) - 1e-12).sum())
        drawn += size
        if as_large > drawn * settled:
            break
    return as_large / drawn


def fisher_p_value(table: Contingency) -> float:
    """Run Fisher's two-sided test on one stratum of two groups with whole counts."""
    (observed, other), (first, second) = table.hits[0].tolist(), table.trials[0].tolist()
    hits, people = observed + other, first + second
    mean = first * hits / people
    deviation = math.sqrt(mean * (1 - hits / people) * second / people)
    if deviation > _WIDEST_FISHER or people > 2**53:
        return chi_square_tail(((observed - mean) / deviation) ** 2, 1) if deviation else 1.0
    reach = 40 * deviation + 200  # Further out, a probability is too small for a float.
    least = max(0, hits - second, math.floor(mean - reach))
    most = min(first, hits, math.ceil(mean + reach))
    if not least <= observed <= most:
        return 0.0
    count = np.arange(least, most)
    steps = np.log((first - count) * (hits - count) / ((count + 1) * (second - hits + count + 1)))
    logs = np.concatenate([[0], steps.cumsum()])
    chances = np.exp(logs - logs.max())
    as_rare = logs <= logs[int(observed - least)] + 1e-7
    return min(float(chances[as_rare].sum() / chances.sum()), 1.0)


def two_group_p_value(table: Contingency) -> float:
    """Test one stratum of two groups, exactly if the counts are whole."""
    p_value = fisher_p_value(table) if table.whole else any_stratum_test(table).p_value
    return 1.0 if p_value is None else p_value


def partition_test(hits: Floats, trials: Floats, starts: Ints) -> Significance:
    """Test that the rate of hits is the same for every group (column) in each stratum (row).

    This chi-square test suits sparse tables. Each group is set against all the larger groups
    together (Lancaster's partition), which makes the comparisons independent.
    Neighbouring strata are pooled in blocks that begin at `starts`. Differences add up within a
    block, and may point another way in the next.
    """
    usable, *moments = _partitioned(hits, trials)
    if not usable.any():
        return Significance(statistic=None, df=None, p_value=None, reason=_NOTHING_TO_COMPARE)
    excess, variance, third = (np.add.reduceat(values, starts, axis=0) for values in moments)
    varies = variance > 1e-9
    statistic = float(_squared_deviates(excess[varies], variance[varies], third[varies]).sum())
    df = int(varies.sum())
    p_value = chi_square_tail(statistic, df) if df else 1.0
    return Significance(
        statistic=statistic, df=df, p_value=p_value, method="partitioned chi-square"
    )


def _partitioned(hits: Floats, trials: Floats) -> tuple[Bools, Floats, Floats, Floats]:
    """Say which groups can be set against the larger ones, with the moments of their excess."""
    # In single precision equal groups stay equal, however their weights were rounded.
    sizes = trials.sum(axis=-2, keepdims=True).astype(np.float32)
    order = np.argsort(-sizes, kind="stable")
    hits, trials = (np.take_along_axis(counts, order, -1) for counts in (hits, trials))
    pool_hits, pool = hits.cumsum(axis=-1)[..., 1:], trials.cumsum(axis=-1)[..., 1:]
    hits, trials = hits[..., 1:], trials[..., 1:]
    usable = (pool > 1 + 1e-9) & (trials > 0) & (trials < pool)
    pool = np.where(usable, pool, 2)
    rate = np.minimum(pool_hits / pool, 1) * usable
    variance = trials * (pool - trials) / (pool - 1) * rate * (1 - rate)
    third = variance * (1 - 2 * rate) * (pool - 2 * trials) / np.maximum(pool - 2, 1)
    return usable, (hits - trials * rate) * usable, variance, third


def _squared_deviates(excess: Floats, variance: Floats, third: Floats) -> Floats:
    """Return Pearson's terms or, in a long tail, the deviance of a Poisson of the same skew."""
    lean = excess * third / variance**2
    long_tail = lean > 1e-5
    lean = np.where(long_tail, lean, 1)
    discount = 2 * ((1 + lean) * np.log1p(lean) - lean) / lean**2
    return np.asarray(excess**2 / variance * np.where(long_tail, discount, 1))


def chi_square_tail(statistic: float, df: int) -> float:
    """Return the upper tail of chi-square as a finite sum, which spares importing scipy."""
    half = statistic / 2
    if half <= 0:
        return 1.0
    first_power = df % 2 / 2
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    first = first_power * math.log(half) - half - math.lgamma(first_power + 1)
    if df > 1 and (df > _FEW_TERMS or first < _LEAST_LOG):
        steps = np.log(half / (first_power + np.arange(1, df // 2)))
        return min(tail + math.exp(first) + float(np.exp(first + steps.cumsum()).sum()), 1.0)
    term = math.exp(first)
    for step in range(1, df // 2 + 1):
        tail += term
        term *= half / (first_power + step)
    return min(tail, 1.0)


class Homogeneity(NamedTuple):
    p_value: float | None
    strata: int  # This many were large enough to be tested.


def breslow_day(hits: Floats, trials: Floats) -> Homogeneity:
    """Run Breslow and Day's test. The arrays have a row for each group and a column for a stratum.

    In thousands of tiny strata the test always rejects, so it takes only as many as it can bear.
    """
    used = _large_enough(hits, trials)
    if len(used) < 2:
        return Homogeneity(None, 0)
    (first, second), (size, other) = hits[:, used], trials[:, used]
    people, total = size + other, first + second
    agree = (first * (other - second) / people).sum()
    disagree = (second * (size - first) / people).sum()
    if not (agree > 0 and disagree > 0):  # The odds ratio is 0 in all strata, or infinite in all.
        return Homogeneity(1.0, len(used))
    expected = _expected_hits(size, other, total, agree / disagree)
    cells = np.array([expected, size - expected, total - expected, other - total + expected])
    statistic = ((first - expected) ** 2 * (1 / np.maximum(cells, 1e-300)).sum(axis=0)).sum()
    return Homogeneity(chi_square_tail(float(statistic), len(used) - 1), len(used))


def _large_enough(hits: Floats, trials: Floats) -> Ints:
    """Return the most informative strata, as many as the chi-square approximation allows.

    The choice looks only at the margins, so it does not bias the test.
    """
    people = trials.sum(axis=0)
    rate = hits.sum(axis=0) / people
    variance = trials.prod(axis=0) / people * rate * (1 - rate) * (people > 1 + 1e-9)
    order = np.argsort(-variance, kind="stable")[: np.count_nonzero(variance > 0)]
    count = np.arange(1, len(order) + 1)
    # A stratum of n people adds n / (n - 1) to the statistic on average, where 1 is assumed.
    unbiased = np.cumsum(1 / (people[order] - 1)) <= _MOST_BIAS * np.sqrt(2 * count)
    dense = np.cumsum(1 / variance[order]) <= _MOST_SPARSENESS * count
    return order[: count[unbiased & dense].max(initial=0)]


def _expected_hits(size: Floats, other: Floats, total: Floats, odds_ratio: float) -> Floats:
    """Return the first group's hits that give each stratum this odds ratio, within its margins."""
    linear = other - total + odds_ratio * (size + total)
    constant = odds_ratio * size * total
    root = np.sqrt(np.maximum(linear**2 - 4 * (odds_ratio - 1) * constant, 0))
    return np.asarray(2 * constant / (linear + root))
