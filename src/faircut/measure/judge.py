"""Say whether requirements are met, among whom, and whether the data are enough to tell."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import asdict

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.layout import Key
from faircut.core.counts.tally import Group, group_name
from faircut.core.limits import Limit
from faircut.core.outcome import Verdict
from faircut.core.requirements import Requirement
from faircut.core.scopes import by_column, compared_columns
from faircut.measure.blanks import blanks_follow_decision
from faircut.measure.comparison import Comparison, met_by_all
from faircut.measure.decided import Decided
from faircut.measure.doubts import doubts
from faircut.measure.spread import Spread, undefined, worse_of
from faircut.measure.strata import LikeWithLike
from faircut.options.goal import Question
from faircut.schema.audit import Checked, Disparity
from faircut.schema.common import int_if_whole

_MOST_DOUBLINGS = 30


@dataclass(frozen=True)
class Judge:
    """This gives the verdict on any resolved requirement, for one set of decisions.

    A `quick` judge leaves out p-values, the rows that would settle a verdict, and the wider
    comparisons. The people of each value of the columns `apart`, such as each period, are judged
    as if there were no others.
    """

    decided: Decided
    question: Question
    quick: bool = False
    apart: tuple[str, ...] = ()
    # For some columns, these groups are left out as if under the minimum size.
    excluded: Mapping[tuple[str, ...], Container[Group]] = field(default_factory=dict)
    own_mix: bool = False  # An adjusted ratio uses the group's own mix of strata, as in `impact`.
    _counted: dict[tuple[tuple[str, ...], ...], Comparison] = field(default_factory=dict)

    def comparison(self, columns: Sequence[str], within: Sequence[str] = ()) -> Comparison:
        """Return the groups of some columns, of which those that are large enough are judged."""
        asked = tuple(columns), tuple(within), self.apart
        if asked not in self._counted:
            found = Comparison.by(self.decided, columns, within=within, apart=self.apart)
            self._counted[asked] = found
        excluded = self.excluded.get(tuple(columns), ())
        return self._counted[asked].without_small(self.question.min_group_size, excluded)

    def check_all(self) -> list[Checked]:
        return [self.check(requirement) for requirement in self.question.requirements]

    def check(self, requirement: Requirement) -> Checked:
        (checked,) = self._check(requirement)
        return checked

    def check_each(self, requirement: Requirement) -> dict[Key, Checked]:
        """Return a verdict for each value of the columns that are kept apart."""
        return dict(zip(self.decided.by(self.apart), self._check(requirement), strict=True))

    def _check(self, requirement: Requirement) -> list[Checked]:
        criterion, limit = requirement.criterion, requirement.as_limit
        layout = self.decided.tally.layout
        within = layout.given if requirement.needs_strata else ()
        comparison = self.comparison(compared_columns(requirement, layout), within)
        comparison = comparison.against(requirement.reference)
        spreads = comparison.spreads(criterion, self.question.confidence)
        coverage = _coverage(comparison, spreads[0])
        if requirement.scope == "adjusted":
            adjusted = LikeWithLike(comparison, own_mix=self.own_mix)
            spreads = [adjusted.spread(criterion, self.question.confidence)]
        each = [spread.disparities(tested=not self.quick, limit=limit) for spread in spreads]
        found = worse_of(criterion, each)
        reference = None
        if requirement.reference is not None:
            reference = dict(zip(comparison.columns, requirement.reference, strict=True))
            judged = comparison.blocks.expected[:, comparison.is_group(requirement.reference)]
            reason = f"the reference group, {group_name(requirement.reference)}, has too few people"
            for at in np.flatnonzero(~judged.any(axis=1)).tolist():
                found[at] = undefined(criterion, reason)
        checks = [
            Checked(
                **asdict(disparity),
                **covered,
                name=criterion.name,
                written=criterion.written,
                scope=requirement.scope,
                limit=requirement.limit,
                met=met,
                verdict=_verdict(limit, disparity, disparity.low, disparity.high),
                by=list(comparison.columns),
                n=int_if_whole(people),
                reference=reference,
            )
            for disparity, covered, met, people in zip(
                found, coverage, met_by_all(spreads, limit), self._people.tolist(), strict=True
            )
        ]
        if requirement.scope == "strata":
            for checked, block in zip(checks, spreads[0].worst_blocks, strict=True):
                checked.stratum = None if block is None else comparison.stratum(block)
        if not self.quick:
            self._add_more_rows(limit, spreads, checks)
        self._settle(requirement, comparison, checks)
        self._add_doubts(requirement, comparison, checks)
        if not self.quick:
            self._add_broken_elsewhere(requirement, checks)
        return checks

    @cached_property
    def _people(self) -> Floats:
        return self.decided.by(self.apart).totals(self.decided.people)

    def _add_more_rows(
        self, limit: Limit, spreads: Sequence[Spread], checks: list[Checked]
    ) -> None:
        """Say how many more rows would settle each open verdict, if every rate stayed as it is."""
        worst = np.fmax if limit.is_ceiling else np.fmin

        def settled(doublings: Floats, wanted: Bools) -> Bools:
            growth = np.where(wanted, 2**doublings, np.nan)
            ends = worst.reduce([spread.interval(growth) for spread in spreads]).T.tolist()
            verdicts = [_verdict(limit, own, *two) for own, two in zip(checks, ends, strict=True)]
            return np.asarray(wanted & (np.array(verdicts) != "inconclusive"))

        wanted = np.array([own.verdict == "inconclusive" and own.low is not None for own in checks])
        if not wanted.any():
            return
        too_few, enough = np.zeros(len(checks)), np.full(len(checks), float(_MOST_DOUBLINGS))
        wanted = settled(enough, wanted)
        while (unsure := wanted & (enough - too_few > np.clip(enough / 50, 1e-4, 1 / 50))).any():
            middle = (too_few + enough) / 2
            is_enough = settled(middle, unsure)
            too_few = np.where(unsure & ~is_enough, middle, too_few)
            enough = np.where(is_enough, middle, enough)
        rows = self.comparison(()).counts.heads * (2**enough - 1)
        for at in np.flatnonzero(wanted).tolist():
            checks[at].more_rows = _rounded_up(float(rows[at]))

    def _settle(
        self, requirement: Requirement, comparison: Comparison, checks: list[Checked]
    ) -> None:
        """Keep a verdict only if what the data leave unknown could not overturn it."""
        tally, limit = self.decided.tally, requirement.as_limit
        if tally.lost_rows:
            # Nothing is known of the people whom an old tally left out, so nothing can pass.
            for checked in checks:
                _leave_open_unless(checked, "fail", "fail")
        if not (tally.has_blanks and requirement.criterion.needs_outcomes):
            return
        ranges = np.full((4, len(checks)), np.nan)
        # An adjusted figure and a linear estimate have no bounds.
        if requirement.scope != "adjusted" and not comparison.counts.is_estimated:
            ranges = comparison.range_with_blanks(requirement.criterion, self.question.confidence)
        for at in np.flatnonzero(comparison.has_blanks).tolist():
            least, most, low, high = ranges[:, at].tolist()
            checks[at].bounds = None if math.isnan(least) else (least, most)
            if not self._blanks_are_random(at):
                sampled, observed = limit.verdict(low, high), limit.verdict(least, most)
                _leave_open_unless(checks[at], sampled, observed)

    def _add_doubts(
        self, requirement: Requirement, comparison: Comparison, checks: list[Checked]
    ) -> None:
        found = doubts(requirement, comparison, self.question.min_group_size)
        for checked, doubt in zip(checks, found, strict=True):
            if doubt and checked.met and checked.value is not None:
                checked.verdict, checked.doubt, checked.more_rows = "inconclusive", doubt, None

    def _blanks_are_random(self, at: int) -> bool:
        """Say whether the user holds that they are, and the people of one set bear that out."""
        if not self.question.drop_missing:
            return False
        tally = self.decided.tally
        if self.apart:
            ladders = self.decided.ladders[self.decided.by(self.apart).of_part == at]
            tally = replace(tally, ladders=tally.packed.take(np.unique(ladders)))
        return not blanks_follow_decision(tally)

    def _add_broken_elsewhere(self, requirement: Requirement, checks: list[Checked]) -> None:
        if all(checked.met is False for checked in checks):
            return
        for wider in self._wider(requirement, checks):
            for checked, found in zip(checks, wider, strict=True):
                if checked.met is not False and found.met is False:
                    checked.broken_elsewhere.append(found)
        if self.decided.tally.layout.given and not self.apart:
            checks[0].broken_elsewhere += self._failed_within_strata(requirement)

    def _is_asked(self, requirement: Requirement) -> bool:
        return any(asked.name == requirement.name for asked in self.question.requirements)

    def _wider(self, requirement: Requirement, checks: list[Checked]) -> Iterator[list[Checked]]:
        """Try the same limit on people whom the requirement leaves out."""
        quick = replace(self, quick=True)
        if not requirement.needs_strata and len(columns := checks[0].by) > 1:
            for alone in by_column(requirement, columns):
                if not self._is_asked(alone):
                    yield quick._check(alone)
        if any(checked.too_small for checked in checks):
            everyone = replace(self.question, min_group_size=0)
            yield replace(quick, question=everyone, excluded={})._check(requirement)

    def _failed_within_strata(self, requirement: Requirement) -> list[Checked]:
        """Try the same limit within strata. Small ones break it by chance, so it must fail."""
        if requirement.scope == "strata" or not requirement.criterion.compares_proportions:
            return []
        for scope in ("strata",) if requirement.needs_strata else ("adjusted", "strata"):
            if not self._is_asked(within := replace(requirement, scope=scope)):
                checked = replace(self, quick=True).check(within)
                if checked.verdict == "fail":
                    return [checked]
        return []


def _coverage(comparison: Comparison, spread: Spread) -> list[dict[str, Any]]:
    """Say whom each set's verdict covers, as fields of a `Checked`."""
    blocks, criterion, (rows, strata) = comparison.blocks, spread.criterion, spread.coverage()
    parts = comparison.counts[criterion.metrics[0]].parts
    if blocks.given and criterion.compares_proportions and parts:
        people = blocks.totals(parts[1] * rows)
    else:
        people = comparison.people_in(rows, known=criterion.needs_outcomes)
    groups = np.zeros_like(blocks.expected)
    groups[blocks.set_of_row[rows], blocks.group[rows]] = True
    counted = np.bincount(blocks.set_of_block[strata], minlength=blocks.sets)
    columns = people, groups.sum(axis=1), counted, comparison.too_small
    each = zip(*(values.tolist() for values in columns), strict=True)
    return [
        {
            "n_compared": int_if_whole(people),
            "groups_compared": groups,
            "strata_compared": strata if blocks.given else None,
            "too_small": list(compress(blocks.labels, small)),
        }
        for people, groups, strata, small in each
    ]


def _verdict(limit: Limit, found: Disparity, low: float | None, high: float | None) -> Verdict:
    if found.value is None:
        return "inconclusive"
    return limit.verdict(low, high, complete=not found.left_out)


def _leave_open_unless(checked: Checked, sampled: Verdict, observed: Verdict) -> None:
    """Leave a requirement open where the verdicts within its bounds differ from its own.

    `sampled` allows for sampling error, and `observed` does not.
    """
    if checked.verdict not in ("inconclusive", sampled):
        checked.verdict, checked.depends_on_blanks = "inconclusive", True
    if checked.met is not None and observed != ("pass" if checked.met else "fail"):
        checked.met, checked.depends_on_blanks = None, True
    checked.more_rows = None  # That figure allows for sampling error alone.


def _rounded_up(rows: float) -> int:
    """Round up to two significant digits, since the figure is only a guide."""
    unit: int = 10 ** max(math.floor(math.log10(max(rows, 1))) - 1, 0)
    return max(math.ceil(rows / unit), 1) * unit
