"""Reasons why a limit that the counted people keep has still not earned a pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from faircut.core.arrays import Bools, Floats, divide, slot_sums
from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.tally import Group, group_name
from faircut.core.limits import Limit
from faircut.core.messages import Note
from faircut.core.rates import RATES, REFUSED, SELECTED
from faircut.core.requirements import Criterion, Requirement
from faircut.measure.comparison import Comparison
from faircut.measure.intervals import critical_z, shares_differ

# Rows that are dropped at random are taken for uneven in one data set in a hundred.
_SURELY_UNEVEN = 0.99


def doubts(
    requirement: Requirement, comparison: Comparison, min_group_size: float
) -> list[str | None]:
    """Give each set of a comparison the sentence that bars a pass, or None."""
    dropped = _Dropped.among(comparison, min_group_size)
    tally, cause = comparison.tally, dropped and dropped.unevenness
    if tally.rows.where and tally.rows.where.blank:  # Nobody has said that these are random.
        cause = cause or "Some people were dropped for a blank cell that leaves the condition open."
    if dropped and cause and not dropped.surely_keeps(requirement):
        doubt = f"{cause} Their decisions could break the limit."
        if f"blank {tally.layout.score}" in tally.rows.dropped:
            doubt += " Say what people with no score get with the option unscored."
        return [doubt]
    both = zip(
        _mostly_unseen(requirement, comparison),
        _decided_alike(requirement, comparison),
        strict=True,
    )
    return [unseen or alike for unseen, alike in both]


def uneven_drop_notes(comparison: Comparison, min_group_size: float) -> Iterator[Note]:
    dropped = _Dropped.among(comparison, min_group_size)
    if dropped and dropped.unevenness:
        yield Note("dropped_unevenly", "{finding}", finding=dropped.unevenness)


def follows_decisions(criterion: Criterion) -> bool:
    return ({*RATES, "balanced_accuracy"} - {"base_rate"}).issuperset(criterion.metrics)


def _mostly_unseen(requirement: Requirement, comparison: Comparison) -> list[str | None]:
    """People whose group is on record under one decision, but not half as often under the other,
    are not typical. That happens where the groups come from a file of those who were hired.
    """
    decided, sets = comparison.decided, comparison.sets
    found: list[str | None] = [None] * len(sets)
    if not (comparison.columns and follows_decisions(requirement.criterion)):
        return found
    unknown = np.all([decided.by([name]).of_part < 0 for name in comparison.columns], axis=0)
    # In a membership, the unknown may be those whom the user set aside for being in no group.
    if comparison.rows.membership or not unknown.any():
        return found
    by_decision = decided.sums[PEOPLE].sum(axis=2)
    people = sets.totals(by_decision).T
    shares = divide(sets.totals(by_decision * unknown[:, None]).T, people)
    sizes = people * _heads_per_person(comparison)
    known = 1 - shares
    for at in np.flatnonzero(known.min(axis=0) < known.max(axis=0) / 2).tolist():
        if shares_differ(shares[:, at], sizes[:, at], critical_z(_SURELY_UNEVEN, 1)):
            found[at] = (
                f"The group is unknown for {shares[SELECTED, at]:.1%} of the selected and "
                f"{shares[REFUSED, at]:.1%} of the others, so those who were compared are not "
                "typical."
            )
    return found


def _decided_alike(requirement: Requirement, comparison: Comparison) -> list[str | None]:
    """One decision for all keeps any parity, and comes of a wrong threshold or a failed export.

    A record in which everybody was selected is believed, unless the others may have been dropped,
    or the decision is a condition, which a misspelt text makes true for all.
    """
    blocks, counts, tally = comparison.blocks, comparison.counts, comparison.tally
    if not follows_decisions(requirement.criterion):
        return [None] * blocks.sets
    whose = ""
    if tally.fixed.any():
        counts = comparison.recounted(comparison.decided.counting(tally.fixed == 0)).counts
        whose = " whom the score decides"
    believed = tally.layout.score is None and not tally.remainder.dropped_in_periods
    believed &= tally.layout.decision not in tally.layout.conditions
    people, selected = (
        blocks.totals(people * blocks.judged) for people in (counts.people, counts.selected)
    )
    found: list[str | None] = [None] * blocks.sets
    for at in np.flatnonzero(people).tolist():
        if selected[at] == 0 or (selected[at] == people[at] and not believed):
            whom = "Everybody" if selected[at] else "Nobody"
            cause = "decisions" if tally.layout.score is None else "threshold and the scores"
            found[at] = (
                f"{whom}{whose} is selected, so keeping the limit shows nothing. Check the {cause}."
            )
    return found


@dataclass(frozen=True)
class _Dropped:
    """The people of each group who were dropped for a blank cell, and those who were kept."""

    comparison: Comparison
    groups: list[Group]  # After the comparison's own come those that lost everybody.
    kept: Floats
    lost: Floats
    judged: Bools

    @classmethod
    def among(cls, comparison: Comparison, min_group_size: float) -> "_Dropped | None":
        """A membership's dropped rows have no known group, and `monitor` judges its own."""
        tally, columns = comparison.tally, comparison.columns
        layout, dropped = tally.layout, tally.remainder.dropped_in_periods
        if not dropped or comparison.sets.columns or layout.membership_among(columns):
            return None
        by_group = dict.fromkeys(comparison.groups, 0.0)
        for key, _, people in dropped:
            values = [key[layout.group.index(column)] for column in columns]
            if None not in values:
                group = tuple(map(str, values))
                by_group[group] = by_group.get(group, 0) + people
        lost = np.array(list(by_group.values()))
        kept = slot_sums(comparison.counts.people, comparison.blocks.group, len(lost))
        judged = Limit("min", min_group_size).keeps((kept + lost) * _heads_per_person(comparison))
        return cls(comparison, list(by_group), kept, lost, judged & (kept + lost > 0))

    @property
    def unevenness(self) -> str | None:
        """Name the group that lost the largest share, if that is more than chance explains."""
        lost, people = self.lost[self.judged], (self.kept + self.lost)[self.judged]
        if len(people) < 2:
            return None
        sizes = np.array([people, people.sum() - people])
        shares = np.array([lost, lost.sum() - lost]) / sizes
        z = critical_z(_SURELY_UNEVEN, len(people))
        if not shares_differ(shares, sizes * _heads_per_person(self.comparison), z).any():
            return None
        most = shares[0].argmax()
        name = group_name(self.groups[np.flatnonzero(self.judged)[most]])
        return (
            f'The rows that were dropped for a blank cell hold {shares[0, most]:.1%} of "{name}", '
            f"against {shares[1, most]:.1%} of the others."
        )

    def surely_keeps(self, requirement: Requirement) -> bool:
        """Say whether the limit holds whatever cells, and whatever strata, the dropped are in."""
        blocks, limit = self.comparison.blocks, requirement.as_limit
        if (self.judged & (self.kept == 0)).any():
            return False
        rows = self.judged[blocks.group]
        lost = self.lost[blocks.group[rows]]
        starts = np.flatnonzero(np.diff(blocks.block[rows], prepend=-1))
        for metric in requirement.criterion.metrics:
            if (parts := self.comparison.counts[metric].parts) is None:
                return False
            top, bottom = (part[rows] for part in parts)
            least = np.minimum.reduceat(divide(top, bottom + lost), starts)
            most = np.maximum.reduceat(divide(top + lost, bottom + lost), starts)
            if not limit.kept_between(least, most).all():
                return False
        return True


def _heads_per_person(comparison: Comparison) -> float:
    """Under survey weights, this turns weighted people into rows."""
    everybody = comparison.decided.total
    return float(everybody.heads[0] / everybody.people[0])
