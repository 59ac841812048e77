"""Give each stratum's own figures, with the slow steps done for all strata at once."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from faircut.core.arrays import Ints
from faircut.core.counts.layout import LadderKey
from faircut.core.counts.packed import KeyCodes, PackedLadders
from faircut.core.counts.tally import Group
from faircut.core.requirements import named_criteria
from faircut.measure.disparities import Spread
from faircut.measure.group_counts import GroupCounts, ScoreMetric, int_if_whole
from faircut.measure.metrics import GroupMetrics
from faircut.measure.scores.calibration import Calibrator
from faircut.measure.scores.ranking import ranking_metrics_of_each
from faircut.measure.slices import Slicer, Subset
from faircut.measure.stats.significance import any_stratum_test, stack
from faircut.measure.strata.counts import FEW_STRATA, Strata, positions_among
from faircut.schema.audit import Stratum
from faircut.schema.common import GroupLabel

LARGEST_LISTED = 100  # This many are listed where there are too many to list them all.
_MOST_CELLS_SHUFFLED = 2_000


class _SpreadWithoutShuffles(Spread):
    """Permutation tests in thousands of cells would take minutes."""

    def p_value(self) -> float | None:
        tables = [metric.table for metric in self.metrics if metric.table is not None]
        return any_stratum_test(stack(tables), shuffle=False).p_value


def list_strata(
    strata: Strata,
    slicer: Slicer,
    groups: Sequence[GroupLabel],
    exempt: Container[Group],
    pair: Sequence[GroupLabel],
) -> list[Stratum]:
    """`pair` holds the two groups that the finding is about, if there are two."""
    parity = named_criteria(slicer.question.adverse)["demographic_parity"]
    sizes = strata.sizes()
    rows = np.arange(len(sizes))
    if len(rows) > FEW_STRATA:
        rows = np.argsort(-sizes.astype(np.float32), kind="stable")[:LARGEST_LISTED]
    row_of = {strata.keys.values(row): row for row in rows.tolist()}
    names = strata.tally.display_order(row_of, strata.tally.layout.given)
    places = np.full(len(sizes) + 1, -1)  # The last place is that of an unknown stratum.
    places[[row_of[name] for name in names]] = np.arange(len(names))
    place, column = places[strata.rows], positions_among(strata.tally, groups)
    slots = np.where((place >= 0) & (column >= 0), place * len(groups) + column, -1)
    cells, subsets = _subsets(strata, slicer, slots, groups)
    by_cell = GroupMetrics([one.counts for one in subsets])
    slices = slicer.slices(subsets, by_cell, exempt) if subsets else []
    ends = cells.searchsorted(np.arange(len(names) + 1) * len(groups)).tolist()
    spread = Spread if len(cells) <= _MOST_CELLS_SHUFFLED else _SpreadWithoutShuffles
    listed = []
    for name, start, stop in zip(names, ends, ends[1:], strict=False):
        judged = [subsets[at].counts for at in range(start, stop) if not slices[at].exempt]
        two = GroupMetrics([counts for counts in judged if counts.label in pair])
        listed.append(
            Stratum(
                stratum=dict(zip(strata.tally.layout.given, map(str, name), strict=True)),
                n=int_if_whole(sizes[row_of[name]]),
                groups=slices[start:stop],
                criteria=slicer.criteria(GroupMetrics(judged), spread),
                pair_gap=spread.of(parity, two).tested(slicer.question.confidence)
                if pair and len(groups) > 2
                else None,
            )
        )
    return listed


def _subsets(
    strata: Strata, slicer: Slicer, slots: Ints, groups: Sequence[GroupLabel]
) -> tuple[Ints, list[Subset]]:
    """Add up the ladders of each slot, which is one group in one stratum or else -1."""
    ladders = np.flatnonzero(slots >= 0)
    cells, owners = np.unique(slots[ladders], return_inverse=True)
    if slicer.tally is strata.tally:  # The ladders are few, and the slicer has summed them all.
        members: dict[int, list[LadderKey]] = {cell: [] for cell in cells.tolist()}
        for key, slot in zip(strata.tally.packed, slots.tolist(), strict=True):
            members.get(slot, []).append(key)
        return cells, [
            slicer.subset(groups[at % len(groups)], keys) for at, keys in members.items()
        ]
    sums = strata.cell_sums(ladders, owners)
    counts = [
        GroupCounts.of(groups[cell % len(groups)], its_sums)
        for cell, its_sums in zip(cells.tolist(), sums, strict=True)
    ]
    if slicer.has_outcomes and slicer.has_scores and counts:
        packed = strata.tally.packed
        levels = np.flatnonzero(slots[packed.owners] >= 0)
        owners = cells.searchsorted(slots[packed.owners[levels]])
        unnamed = KeyCodes([], np.empty((0, len(cells)), np.intp), 0)
        by_cell = PackedLadders.from_levels(unnamed, owners, packed.levels.take(levels))
        metrics = _score_metrics(by_cell, counts, slicer)
        counts = [replace(one, score_metrics=it) for one, it in zip(counts, metrics, strict=True)]
    return cells, [Subset(one, [], it, None) for one, it in zip(counts, sums, strict=True)]


def _score_metrics(
    packed: PackedLadders, counts: Sequence[GroupCounts], slicer: Slicer
) -> list[dict[str, ScoreMetric]]:
    reverse = slicer.scale.reverse
    found = ranking_metrics_of_each(packed, [one.known for one in counts], reverse)
    if slicer.tally.has_probabilities:
        calibrator = Calibrator(slicer.tally, [], reverse)
        calibration = calibrator.score_metrics_of_each(calibrator.sums_of_each(packed))
        for metrics, more in zip(found, calibration, strict=True):
            metrics |= more
    return found
