"""Follow the impact ratio through the bands of a score, and through the steps of a decision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from faircut.core.counts.ladder import NEGATIVE, PEOPLE, POSITIVE
from faircut.core.counts.standing import INELIGIBLE, NEITHER
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.limits import FOUR_FIFTHS_RULE
from faircut.core.rates import REFUSED, SELECTED
from faircut.core.requirements import Requirement, named_criteria
from faircut.core.scopes import against_reference, resolve_scopes
from faircut.core.thresholds import Rules, Scale, rule_of
from faircut.measure.calibration import quantile_starts
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.measure.figures import Estimates
from faircut.measure.intervals import ConfidenceLevel
from faircut.measure.judge import Judge
from faircut.options.goal import Bands, Question
from faircut.schema.audit import Band, Checked, DecisionStep, OverrideGap, Overrides
from faircut.schema.common import Estimate, counts_of, finite_or_none, int_if_whole, no_estimate

_DIRECTIONS: tuple[Literal["up", "down"], ...] = ("up", "down")


def _ratios(tally: Tally, question: Question) -> Sequence[Requirement]:
    """Return the impact ratios that are required, or else one for each group column."""
    criterion, layout = named_criteria(question.adverse)["impact_ratio"], tally.layout
    asked = [limit for limit in question.requirements if limit.criterion.name == criterion.name]
    if asked or not layout.group:
        return asked
    each = resolve_scopes([Requirement(criterion, FOUR_FIFTHS_RULE.bound, "each")], layout)
    if question.reference is None:
        return each
    return against_reference(each, layout, dict(zip(layout.group, question.reference, strict=True)))


def _lowest(
    decided: Decided, question: Question, ratios: Sequence[Requirement]
) -> tuple[Checked, Requirement] | tuple[None, None]:
    judge = Judge(decided, question, quick=True)
    checks = [(judge.check(ratio), ratio) for ratio in ratios]
    defined = [pair for pair in checks if pair[0].value is not None]
    return min(defined, key=lambda pair: pair[0].value or 0) if defined else (None, None)


def _selection(
    decided: Decided, question: Question, ratios: Sequence[Requirement]
) -> dict[str, Any]:
    """Return the fields of a `Selection`."""
    total, (ratio, _) = decided.total, _lowest(decided, question, ratios)
    return {
        "selected": int_if_whole(total.selected[0]),
        "selection_rate": float(total["selection_rate"].value[0]),
        "impact_ratio": ratio and ratio.value,
        "impact_ratio_low": ratio and ratio.low,
        "impact_ratio_high": ratio and ratio.high,
        "group": ratio and ratio.lowest,
        "comparator": ratio and ratio.highest,
    }


def decision_steps(steps: Mapping[Any, Decided], question: Question) -> list[DecisionStep]:
    """A rule of eligibility comes first. All follow the comparison that is worst after the last."""
    *_, last = steps.values()
    if last.tally.layout.eligible:
        tally, scale = replace(last.tally, rules_bind=False), last.scale
        cuts = np.where(tally.standing(INELIGIBLE, NEITHER), scale.nobody, scale.everybody)[None]
        steps = {"eligible": Decided.at(tally, cuts, np.ones_like(cuts), scale), **steps}
    ratios = _ratios(last.tally, question)
    _, worst = _lowest(last, question, ratios)
    return [
        DecisionStep(name=name, **_selection(decided, question, [worst] if worst else ratios))
        for name, decided in steps.items()
    ]


def gains_table(tally: Tally, question: Question, bands: Bands) -> list[Band]:
    """List the bands from the lowest score. An edge belongs to the band that it selects."""
    if tally.layout.score is None:
        raise InputError("--bands cuts scores, and these are decisions: use --score.")
    scale, ratios = tally.scale(question.reverse), _ratios(tally, question)
    edges = _quantiles(tally, scale, bands) if isinstance(bands, int) else bands
    best_first = list(pairwise([None, *edges, None]))[:: 1 if scale.reverse else -1]
    has_outcomes, found, better = tally.layout.label is not None, [], 0
    for low, high in best_first:
        cutoff = high if scale.reverse else low
        decided = Decided.of(tally, ((scale.everybody if cutoff is None else cutoff, 1.0),), scale)
        total = decided.total
        selected = decided.counting(tally.fixed == 0).total.sums[PEOPLE][0, SELECTED]
        people, better = selected - better, selected
        bad_rate = total["for" if question.adverse else "fdr"].value[0]
        found.append(
            Band(
                **_selection(decided, question, ratios),
                low=low,
                high=high,
                n=int_if_whole(people.sum()),
                positive=int_if_whole(people[POSITIVE]) if has_outcomes else None,
                negative=int_if_whole(people[NEGATIVE]) if has_outcomes else None,
                bad_rate=finite_or_none(bad_rate) if has_outcomes else None,
                profit=float(earned(total, question.money)[0]) if question.money else None,
            )
        )
    if has_outcomes:
        _hide_unsupported(found, question.adverse)
    return found if scale.reverse else found[::-1]


def _hide_unsupported(best_first: Sequence[Band], adverse: bool) -> None:
    """A cutoff has no bad rate or profit if it favours a band whose outcomes are mostly blank.

    The few that are known there are those of exceptions, and would flatter it.
    """
    is_blank = [(band.positive or 0) + (band.negative or 0) < band.n / 2 for band in best_first]
    for taken, band in enumerate(best_first, 1):
        if any(is_blank[taken:] if adverse else is_blank[:taken]):
            band.bad_rate = band.profit = None


def _quantiles(tally: Tally, scale: Scale, bands: int) -> list[float]:
    """Return short edges that part the people as evenly as their ties allow."""
    ladder = tally.scored.overall
    above = quantile_starts(ladder.people.sum(axis=0), bands)
    sides = [(float(ladder.score[at]), float(ladder.highest[at - 1])) for at in above]
    return [scale.threshold_between(*(two[::-1] if scale.reverse else two)) for two in sides]


@dataclass(frozen=True)
class Overriding:
    """The `recorded` rules select all or none of each ladder, where a `policy` cuts its scores."""

    tally: Tally
    recorded: Rules
    policy: Rules
    scale: Scale

    @cached_property
    def directions(self) -> list[Decided]:
        """Return those whom the policy refuses, and then those whom it selects.

        In both, the people who were overridden stand as the selected. Those who are left to a draw
        are in neither, as it can go either way.
        """
        keys, scale = self.tally.packed, self.scale
        chosen = np.array([rule_of(self.recorded, key)[0][0] == scale.everybody for key in keys])
        rules, found = [rule_of(self.policy, key) for key in keys], []
        for side, step, overridden in ((REFUSED, -1, chosen), (SELECTED, 0, ~chosen)):
            cuts = np.array([[rule[step][0] for rule in rules]])
            decided = Decided.at(self.tally, cuts, np.ones_like(cuts), scale)
            sums = {}
            for key, values in decided.sums.items():
                sums[key] = np.zeros_like(values)
                sums[key][overridden, ..., SELECTED, :] = values[overridden, ..., side, :]
                sums[key][~overridden, ..., REFUSED, :] = values[~overridden, ..., side, :]
            found.append(replace(decided, sums=sums))
        return found

    @property
    def people(self) -> float:
        return int_if_whole(sum(decided.total.selected[0] for decided in self.directions))

    def by_period(self) -> dict[str, float]:
        periods = self.directions[0].by(self.tally.layout.period)
        up, down = (decided.sums[PEOPLE][:, SELECTED].sum(axis=1) for decided in self.directions)
        totals = counts_of(periods.totals(up + down))
        return {str(name): total for (name,), total in zip(periods, totals, strict=True)}

    def steps(self) -> dict[str, Decided]:
        unruled = replace(self.tally, rules_bind=False)
        return {
            "policy": Decided.of(self.tally, self.policy, self.scale),
            "decision": Decided.of(unruled, self.recorded, self.scale),
        }

    def rows(self, question: Question) -> Iterator[Overrides]:
        """Yield the groups of each column, or everybody if there are none."""
        level, nobody = ConfidenceLevel.of(question.confidence), (0, 0, no_estimate("no people"))
        for columns in [[name] for name in self.tally.layout.group] or [[]]:
            comparisons = [Comparison.by(decided, columns) for decided in self.directions]
            ups, downs = (_by_group(comparison, level) for comparison in comparisons)
            for group, label in enumerate(comparisons[0].blocks.labels):
                if group in ups or group in downs:
                    up, refused, up_rate = ups.get(group, nobody)
                    down, selected, down_rate = downs.get(group, nobody)
                    yield Overrides(
                        group=label or None,
                        up=int_if_whole(up),
                        down=int_if_whole(down),
                        policy_refuses=int_if_whole(refused),
                        policy_selects=int_if_whole(selected),
                        up_rate=up_rate,
                        down_rate=down_rate,
                    )

    def gaps(self, question: Question) -> Iterator[OverrideGap]:
        parity = named_criteria(adverse=False)["demographic_parity"]
        for column in self.tally.layout.group:
            for name, decided in zip(_DIRECTIONS, self.directions, strict=True):
                groups = Comparison.by(decided, [column]).without_small(question.min_group_size)
                (gap,) = groups.spread(parity, question.confidence).disparities(tested=True)
                yield OverrideGap(
                    name=name,
                    by=column,
                    gap=gap.as_estimate(),
                    p_value=gap.p_value,
                    lowest=gap.surest[0] if gap.surest else gap.lowest,
                    highest=gap.surest[1] if gap.surest else gap.highest,
                )


def _by_group(
    comparison: Comparison, level: ConfidenceLevel
) -> dict[int, tuple[float, float, Estimate]]:
    counts = comparison.counts
    rates = [row["selection_rate"] for row in Estimates(counts, ["selection_rate"], level).of()]
    rows = zip(counts.selected.tolist(), counts.people.tolist(), rates, strict=True)
    return dict(zip(comparison.blocks.group.tolist(), rows, strict=True))
