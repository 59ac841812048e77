"""Say whether requirements are met, among whom, and whether the data are enough to tell."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec.structs import asdict

from faircut.core.counts.layout import LadderKey
from faircut.core.counts.tally import Group, Tally, group_name
from faircut.core.outcome import Verdict
from faircut.core.requirements import Requirement
from faircut.core.scopes import ComparedGroups, by_column, compared_columns, compared_groups
from faircut.measure.blanks import blanks_follow_decision
from faircut.measure.bounds import (
    Compared,
    criterion_range,
    depends_on_blanks,
    settle_within,
    verdict_within,
)
from faircut.measure.evidence import AmongGroups, Evidence, InEveryStratum, NoEvidence
from faircut.measure.group_counts import CellSums, CountGroup, GroupCounts, add_sums, int_if_whole
from faircut.measure.membership import people_among
from faircut.measure.membership_checks import is_estimated
from faircut.measure.metrics import GroupMetrics
from faircut.measure.strata.counts import Strata
from faircut.measure.strata.evidence import WithinStrata, judged_by_pairs
from faircut.options.goal import Question
from faircut.schema.audit import Checked, Disparity

_MOST_DOUBLINGS = 30


def counter(sums: Mapping[LadderKey, CellSums]) -> CountGroup:
    """Count any ladders from the decided sums of each. That serves every limit on a rate."""
    return lambda label, keys: GroupCounts.of(label, add_sums([sums[key] for key in keys]))


class _Extent(NamedTuple):
    """This says how many were compared."""

    people: float
    groups: int
    strata: int | None


@dataclass(frozen=True)
class Judge:
    """This gives the verdict on any resolved requirement, for one set of decisions.

    The tally says who is compared, and `count` how they were decided. A `quick` judge leaves out
    p-values, the rows that would settle a verdict, and the wider comparisons.
    """

    tally: Tally
    question: Question
    count: CountGroup
    quick: bool = False
    excluded: Container[Group] = ()  # These are left out as if under the minimum size.
    # With the strata already counted, the tally may be the pooled one.
    strata: Strata | None = None
    own_mix: bool = False  # An adjusted ratio uses the group's own mix of strata, as in `impact`.

    def check_all(self) -> list[Checked]:
        return [self.check(requirement) for requirement in self.question.requirements]

    def check(self, requirement: Requirement) -> Checked:
        tally, columns = self.tally, compared_columns(requirement, self.tally.layout)
        measure = self._by_pairs if judged_by_pairs(requirement) else self._by_groups
        evidence, too_small, compared = measure(requirement)
        found, stratum = evidence.found(self.question.confidence, tested=not self.quick)
        checked = Checked(
            **asdict(found),
            name=requirement.criterion.name,
            scope=requirement.scope,
            limit=requirement.limit,
            met=evidence.met(),
            verdict=_verdict_on(requirement, found),
            more_rows=None,
            stratum=stratum,
            by=list(columns),
            n=int_if_whole(math.fsum(one.people.sum() for one in tally.ladders.values())),
            n_compared=int_if_whole(compared.people),
            groups_compared=compared.groups,
            strata_compared=compared.strata,
        )
        if checked.verdict == "inconclusive" and not self.quick:
            checked.more_rows = self._more_rows(requirement, evidence, found)
        if requirement.reference is not None:
            checked.reference = dict(zip(columns, requirement.reference, strict=True))
        self._allow_for_blanks(requirement, checked)
        checked.too_small = [dict(zip(columns, group, strict=True)) for group in too_small]
        if not self.quick and checked.met is not False:
            checked.broken_elsewhere = [
                c for c in self._wider(requirement, checked) if c.met is False
            ]
            checked.broken_elsewhere += self._failed_within_strata(requirement)
        return checked

    def _more_rows(
        self, requirement: Requirement, evidence: Evidence, found: Disparity
    ) -> int | None:
        """Return how many more rows would settle a verdict, if any number would."""
        if found.low is None:
            return None
        growth = _growth_to_settle(requirement, evidence, self.question.confidence, found)
        rows = math.fsum(one.headcount for one in self.tally.ladders.values())
        return None if growth is None else _rounded_up(rows * (growth - 1))

    def _allow_for_blanks(self, requirement: Requirement, checked: Checked) -> None:
        """Keep a verdict on the known outcomes only if the blank ones could not overturn it."""
        criterion, tally = requirement.criterion, self.tally
        if tally.lost_rows:
            # Nothing is known of the people whom an old tally left out, so nothing can pass.
            settle_within(checked, "fail", "fail")
        if not (tally.has_blanks and criterion.needs_outcomes):
            return
        # Bounds need each stratum's own counts, and an adjusted figure has none.
        pooled = self.strata is not None and self.strata.tally is not tally
        by_pairs = judged_by_pairs(requirement) and (pooled or requirement.scope == "adjusted")
        compared = [
            Compared(list(map(self.count, one.labels, one.groups.values())), one.reference)
            for one in self._compared(replace(requirement, scope=None) if by_pairs else requirement)
        ]
        if not depends_on_blanks(criterion, compared):
            return
        unbounded = by_pairs or is_estimated(requirement, tally)  # The linear estimate has none.
        found = (
            None if unbounded else criterion_range(criterion, compared, self.question.confidence)
        )
        checked.bounds = found and (found.least, found.most)
        if not self.question.drop_missing or blanks_follow_decision(tally):
            observed = found and verdict_within(requirement, found.least, found.most)
            settle_within(
                checked, found and verdict_within(requirement, found.low, found.high), observed
            )

    def _compared(self, requirement: Requirement) -> list[ComparedGroups]:
        return compared_groups(self.tally, requirement, self.question.min_group_size, self.excluded)

    def _by_groups(self, requirement: Requirement) -> tuple[Evidence, Sequence[Group], _Extent]:
        """Return the evidence, the groups that are too small to be in it, and whom it covers."""
        metrics = requirement.criterion.metrics
        compared = self._compared(requirement)
        counts = [
            GroupMetrics(list(map(self.count, c.labels, c.groups.values()))) for c in compared
        ]
        judged = [
            group.for_metric(metrics[0])
            for by_group in counts
            for at, group in enumerate(by_group.groups)
            if not all(math.isnan(by_group[metric].value[at]) for metric in metrics)
        ]
        extent = _Extent(
            people_among(judged),
            len({tuple(group.label.values()) for group in judged}),
            len(compared) if requirement.scope == "strata" else None,
        )
        too_small = compared[0].too_small if compared else ()
        return self._evidence(requirement, compared, counts), too_small, extent

    def _by_pairs(self, requirement: Requirement) -> tuple[Evidence, Sequence[Group], _Extent]:
        (compared,) = self._compared(replace(requirement, scope=None))
        if requirement.reference is not None and compared.reference is None:
            return _without_reference(requirement), compared.too_small, _Extent(0, 0, 0)
        strata = self.strata or Strata.counted(self.tally, lambda key: self.count({}, [key]))
        counts = strata.counts(compared.labels)
        found = WithinStrata(requirement, counts, compared.reference, self.own_mix)
        return found, compared.too_small, _Extent(found.people, found.groups, found.strata)

    def _evidence(
        self,
        requirement: Requirement,
        compared: Sequence[ComparedGroups],
        counts: Sequence[GroupMetrics],
    ) -> Evidence:
        if not compared:
            return NoEvidence(requirement, "no stratum has groups to compare")
        if requirement.reference is not None and compared[0].reference is None:
            return _without_reference(requirement)
        each = [
            AmongGroups(requirement, by_group, one.reference)
            for one, by_group in zip(compared, counts, strict=True)
        ]
        if requirement.scope != "strata":
            return each[0]
        strata = [dict(zip(self.tally.layout.given, one.stratum, strict=True)) for one in compared]
        return InEveryStratum(requirement, list(zip(strata, each, strict=True)))

    def _wider(self, requirement: Requirement, checked: Checked) -> Iterator[Checked]:
        """Try the same limit on people whom the requirement leaves out."""
        quick = replace(self, quick=True)
        if not requirement.needs_strata and len(checked.by) > 1:
            asked = {one.name for one in self.question.requirements}
            for alone in by_column(requirement, checked.by):
                if alone.name not in asked:
                    yield quick.check(alone)
        if checked.too_small:
            everyone = replace(self.question, min_group_size=0)
            yield replace(quick, question=everyone, excluded=()).check(requirement)

    def _failed_within_strata(self, requirement: Requirement) -> list[Checked]:
        """Try the same limit within strata. Small ones break it by chance, so it must fail."""
        if self.strata is None or requirement.scope == "strata":
            return []
        asked = {one.name for one in self.question.requirements}
        for scope in ("strata",) if requirement.needs_strata else ("adjusted", "strata"):
            within = replace(requirement, scope=scope)
            if judged_by_pairs(within) and within.name not in asked:
                checked = replace(self, quick=True).check(within)
                if checked.verdict == "fail":
                    return [checked]
        return []


def _without_reference(requirement: Requirement) -> NoEvidence:
    name = group_name(requirement.reference or ())
    return NoEvidence(requirement, f"the reference group, {name}, has too few people")


def _verdict_on(requirement: Requirement, found: Disparity) -> Verdict:
    if found.low is None:
        return "inconclusive"
    high = math.inf if found.high is None else found.high
    return _verdict(requirement, found.low, high, complete=not found.left_out)


def _verdict(requirement: Requirement, low: float, high: float, *, complete: bool) -> Verdict:
    limit = requirement.limit
    if requirement.criterion.is_ceiling:
        all_keeps, none_keeps = high <= limit, low > limit
    else:
        all_keeps, none_keeps = low >= limit, high < limit
    if none_keeps:
        return "fail"
    return "pass" if all_keeps and complete else "inconclusive"


def _growth_to_settle(
    requirement: Requirement, evidence: Evidence, confidence: float, found: Disparity
) -> float | None:
    """Return how many times the data would give a verdict if every rate stayed as it is."""

    def settled(doublings: float) -> bool:
        low, high = evidence.interval(confidence, 2**doublings)
        return _verdict(requirement, low, high, complete=not found.left_out) != "inconclusive"

    too_few, enough = 0.0, float(_MOST_DOUBLINGS)
    if not settled(enough):
        return None
    while enough - too_few > max(min(enough, 1) / 50, 1e-4):
        middle = (too_few + enough) / 2
        too_few, enough = (too_few, middle) if settled(middle) else (middle, enough)
    return float(2**enough)


def _rounded_up(rows: float) -> int:
    """Round up to two significant digits, since the figure is only a guide."""
    unit: int = 10 ** max(math.floor(math.log10(max(rows, 1))) - 1, 0)
    return max(math.ceil(rows / unit), 1) * unit
