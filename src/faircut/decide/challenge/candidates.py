"""Fit one candidate at a time, and judge it on held-out people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

import msgspec

from faircut.core.counts.ladder import PEOPLE, Ladder
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement, find_criterion
from faircut.core.scopes import compared_columns
from faircut.core.spelling import number_text
from faircut.decide.assumptions import Unsupported, check_supported, selected_blanks
from faircut.decide.challenge.choice import against_simpler
from faircut.decide.challenge.fitting import (
    STEPS,
    Challenge,
    Fitted,
    blended,
    cross_fitted,
    differences,
    fit_thresholds,
    fit_weights,
    price_of_margin,
    tradeoff_curve,
    widened,
)
from faircut.decide.challenge.paired import (
    Paired,
    PairedSums,
    ScoreCounts,
    profit_difference,
    swap_counts,
    swaps_by_group,
    swaps_in_blanks,
)
from faircut.decide.fit import if_worse
from faircut.decide.guarantee import best_policy
from faircut.decide.held_out import has_enough_for_folds, scaled
from faircut.decide.population import Population, Solution, Thresholds
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, Undecided
from faircut.decide.trend import WORSE_BY
from faircut.measure.decided import Decided
from faircut.measure.intervals import critical_z
from faircut.measure.judge import Judge
from faircut.measure.leakage import gives_outcome_away, revealed_share
from faircut.measure.notes import direction_notes
from faircut.options.goal import Goal
from faircut.policy import file
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.challenge import (
    AgainstSimpler,
    Candidate,
    HeldOutDifferences,
    Kind,
    MostProfitable,
    Pair,
    SameThreshold,
    Swap,
    Today,
)
from faircut.schema.common import Estimate, int_if_whole
from faircut.schema.optimize import Sensitivity

_CURVE_STEPS = 100
_BACKWARDS = (
    "The challenger {score:quoted} ranks people the other way round from the outcome, so it had "
    "no fair trial. If that is how it is meant to run, give it as a formula with a minus."
)
_REVEALING = (
    "The challenger {score:quoted} alone tells {share:.0%} of one outcome almost without error, "
    "far more than the champion. It may have been trained on these rows, or read what was "
    "recorded afterwards."
)
_FOLD_LACKS_PEOPLE = (
    "too_few_groups_to_limit",
    "limited_rate_undefined",
    "no_stratum_to_limit",
    "no_segment_known",
)


class Scores(Protocol):
    """This counts the rows for the search, which reads nothing itself."""

    @property
    def has_validation(self) -> bool: ...

    def count(
        self, score: str, other: Policy, exact_at: Sequence[float] = (), *, is_today: bool = False
    ) -> ScoreCounts:
        """Against today's policy, one pass counts all the challengers."""

    def if_worse(self, score: str, today: Policy, own: Policy) -> list[ScoreCounts]:
        """Count with the blank outcomes left blank, and then as assumed for each of WORSE_BY."""

    def validation(self, score: str, other: Policy, own: Policy) -> ScoreCounts:
        """Count the validation data, exactly at the thresholds of the score's `own` policy."""

    def sample(self, scores: Sequence[str], other: Policy) -> tuple[ScoreCounts, list[str]]:
        """Count combinations of the scores, and name the money column that holds each score."""

    def operand(self, score: str) -> str:
        """Return a score as a formula must spell it."""


@dataclass
class Trial:
    """This is a candidate, with what is needed to set it against another."""

    candidate: Candidate
    policy: Policy | None = None
    solution: Solution | None = None
    goal: Goal | None = None  # A guarantee tightens the limits in this.


# These are the people who were judged, their decisions, and the factor on a sample's profit.
_HeldOut: TypeAlias = tuple[Paired, PairedSums, float]


def new_trials(challenge: Challenge, segment: Sequence[str]) -> dict[str, list[Trial]]:
    """Return the candidates of each score, with the blend's last."""
    kinds: dict[str, Kind] = {challenge.champion: "champion"}
    kinds |= dict.fromkeys(challenge.challengers, "challenger")
    if challenge.blend:
        name = "blend"
        while name in kinds:
            name = f"new {name}"
        kinds[name] = "blend"

    def untried(score: str, by: Sequence[str]) -> Trial:
        candidate = Candidate(
            name=f"{score} by {' and '.join(by)}" if by else score,
            kind=kinds[score],
            strategy="per-segment" if by else "single",
            formula=None if kinds[score] == "blend" else score,
            profit=None,
            bound=None,
            impact_ratio=None,
            held_out=None,
            status="not_tried",
            held_out_status="not_tried",
            swaps=[],
            reason="not_judged",
            fitted_for=challenge.purpose,
        )
        return Trial(candidate)

    return {score: [untried(score, by) for by in dict.fromkeys([(), segment])] for score in kinds}


@dataclass
class Search:
    scores: Scores
    challenge: Challenge
    today: Today
    today_policy: Policy
    candidates: int  # The simultaneous intervals hold for so many.
    same: float | None  # This is today's threshold, if a challenger could take it over.
    is_first: bool = True  # A second search has no need to describe the scores again.
    blend_of: list[str] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    _champion: Ladder | None = None  # These are its known outcomes, in steps.

    def count(self, candidate: Candidate) -> ScoreCounts:
        exact_at = [] if self.same is None else [self.same]
        return self.scores.count(str(candidate.formula), self.today_policy, exact_at, is_today=True)

    def run(self, trial: Trial, counted: ScoreCounts, time: Deadline) -> None:
        candidate = trial.candidate
        paired = self.challenge.paired(counted, candidate.strategy)
        describes = self.is_first and candidate.strategy == "single"
        if describes and candidate.kind == "challenger" and self.same is not None:
            candidate.same_threshold = self._at_same_threshold(counted, paired, self.same)
        try:
            self._fit(trial, counted, paired, time.part(0.5))
        except Undecided as error:
            candidate.status = error.status
        except Unsupported:
            candidate.status = "unsupported"
        if trial.policy and self._is_worth_judging(trial, paired):
            self._judge(trial, paired, time)
        if describes:
            self._describe(candidate, paired)

    def _is_worth_judging(self, trial: Trial, paired: Paired) -> bool:
        """A policy that offers only more profit must clearly have it on the fitting data."""
        if self.challenge.purpose == "disparity" or self.today.meets_requirements is False:
            return True
        assert trial.solution
        (gain,) = profit_difference(paired.decided(trial.solution), self.challenge.money, [self._z])
        return (gain.low or 0) > 0

    def _describe(self, candidate: Candidate, paired: Paired) -> None:
        """Trace a score's thresholds, and note if it seems to be the wrong column."""
        coarse = paired.stepped(paired.edges(_CURVE_STEPS)).population
        candidate.curve = tradeoff_curve(coarse, self.challenge)
        tally, name = coarse.tally, candidate.name
        ladder, reverse = tally.overall.known(), coarse.scale.reverse
        if candidate.kind == "champion":
            self._champion = ladder
        elif candidate.kind == "challenger" and self._champion is not None:
            if any(direction_notes(tally, reverse, self.challenge.goal.confidence)):
                candidate.runs_backwards = True
                self.notes.append(Note("challenger_runs_backwards", _BACKWARDS, score=name))
            elif gives_outcome_away(ladder, self._champion):
                values = {"score": name, "share": revealed_share(ladder)}
                self.notes.append(Note("challenger_reveals_outcome", _REVEALING, **values))

    def fit_blend(self, trials: Sequence[Trial], time: Deadline) -> None:
        counted, columns = self.scores.sample(self.blend_of, self.today_policy)
        paired = self.challenge.paired(counted, "single")
        share = paired.people / self.today.n
        if share < 1 - 1e-9:
            words = (
                "The blend's weights were fitted, and checked in folds, on a sample of "
                "{people:amount} people. Its profit, ratio and swaps count everybody."
            )
            self.notes.append(Note("blend_on_sample", words, people=paired.people))
        goal = scaled(self._held_to(self.challenge.goal), share)
        today = paired.other_profit(self.challenge.money)
        fitted = fit_weights(paired, columns, self.challenge, goal, today, time).tolist()
        weights = {name: by for name, by in zip(self.blend_of, fitted, strict=True) if by}
        terms = [f"{number_text(by)}*{self.scores.operand(name)}" for name, by in weights.items()]
        for trial in trials:
            trial.candidate.weights, trial.candidate.formula = weights, " + ".join(terms)

    def compare(self, trial: Trial, rival: Trial, z: float, time: Deadline) -> AgainstSimpler:
        """Set a candidate against a simpler one, on the same people."""
        candidate, challenge = trial.candidate, self.challenge
        assert trial.goal and trial.policy and trial.solution and rival.policy  # noqa: PT018
        counted = self.scores.count(str(candidate.formula), rival.policy)
        paired = challenge.paired(counted, candidate.strategy)
        goal = trial.goal
        if candidate.fitted_for == "disparity":
            goal = challenge.at_parity(goal, challenge.parity(candidate.disparity))
        stepped = paired.stepped(paired.edges(STEPS[candidate.strategy]))
        price = price_of_margin(stepped, goal, time.part(0.3, 1e-3)) / self.today.n
        if self.scores.has_validation:
            paired, sums, _ = self._validated(trial.policy, candidate, rival.policy)
        else:
            sums = paired.decided(trial.solution)
        (found,) = differences(paired, challenge, sums, [z])
        return against_simpler(candidate, rival.candidate, found, price * paired.people, z)

    def sensitivity(self, trial: Trial, time: Deadline) -> list[Sensitivity]:
        """Say what a candidate and today's policy earn if the refused are worse."""
        candidate, challenge, solution = trial.candidate, self.challenge, trial.solution
        if not (trial.policy and solution):
            return []
        real, *assumed = self.scores.if_worse(
            str(candidate.formula), self.today_policy, trial.policy
        )
        everybody = challenge.paired(real, candidate.strategy).population
        total, rows = everybody.evaluate(solution).decided.total, []
        blanks = selected_blanks(total, spared=everybody.goal.adverse)
        goal = replace(challenge.goal, strategy=candidate.strategy)
        for worse_by, counted in zip(WORSE_BY, assumed, strict=True):
            paired = challenge.paired(counted, candidate.strategy)
            row = if_worse(worse_by, Solver(paired.population), goal, solution, blanks, time)
            row.today_profit = paired.other_profit(challenge.money)
            rows.append(row)
        return rows

    def _held_to(self, goal: Goal) -> Goal:
        """Return the goal with the limits that a policy of this purpose must keep."""
        challenge = self.challenge
        if challenge.purpose == "profit":
            return challenge.at_parity(goal, challenge.parity(self.today.disparity))
        names = {limit.name for limit in challenge.kept}
        kept = tuple(limit for limit in goal.requirements if limit.name in names)
        return replace(goal, requirements=kept)

    def _floors(self, trial: Trial, paired: Paired) -> list[Requirement]:
        """A better score may earn most by refusing more, so it is kept from levelling down."""
        challenge, pair, floors = self.challenge, self.today.pair, []
        is_ratio = challenge.criterion.name == "impact_ratio"
        is_other = trial.candidate.kind != "champion"
        if not (pair and is_ratio and is_other and challenge.purpose == "profit"):
            return []
        rate = find_criterion(f"{challenge.criterion.metrics[0]}_min", challenge.goal.adverse)
        for measure in challenge.measures:
            if compared_columns(measure, paired.population.layout) == tuple(pair.group):
                floor = replace(measure, criterion=rate, reference=None)
                today = paired.population.worst_value([floor], paired.by_other_policy) or 0
                floors.append(replace(floor, limit=min(today + 0.5 / pair.n, 1)))
        return floors

    def _fitted(self, trial: Trial, paired: Paired, goal: Goal, time: Deadline) -> Fitted:
        """Fit the thresholds. A guarantee tightens the limits first, and checks the result."""
        challenge, solver, tightened = self.challenge, Solver(paired.population), goal
        if challenge.purpose == "disparity":
            goal = tightened = self._held_to(goal)
        guarantees = goal.guarantee and goal.requirements
        if guarantees:
            best = best_policy(solver, goal, time.part(0.5))
            if best is None:
                return Fitted(None)
            tightened = best.goal
        trial.goal = self._held_to(tightened)
        fitted = fit_thresholds(paired, challenge, trial.goal, self.today.profit, time)
        if fitted.solution and (floors := self._floors(trial, paired)):
            lifted = replace(trial.goal, requirements=(*trial.goal.requirements, *floors))
            is_lower = not paired.population.allows(lifted, fitted.solution.decided)
            if is_lower and (best := best_policy(solver, replace(lifted, guarantee=None), time)):
                trial.goal, fitted = lifted, Fitted.of(best.solution)
        if guarantees and fitted.solution:
            best = best_policy(solver, goal, time, fitted.solution)
            if best and best.solution is not fitted.solution:
                return Fitted(best.solution, proven=False)
        return fitted

    @property
    def _z(self) -> float:
        return critical_z(self.challenge.goal.confidence, self.candidates)

    def _fit(self, trial: Trial, counted: ScoreCounts, paired: Paired, time: Deadline) -> None:
        candidate, challenge, population = trial.candidate, self.challenge, paired.population
        goal = replace(challenge.goal, strategy=candidate.strategy, reverse=counted.reverse)
        goal = replace(goal, reverse_probability=challenge.goal.reverse and not counted.reverse)
        fitted = self._fitted(trial, paired, goal, time)
        candidate.bound, candidate.disparity_bound = fitted.bound, fitted.disparity_bound
        if challenge.measures == challenge.ratios:
            candidate.impact_ratio_bound = fitted.disparity_bound
        solution = fitted.solution
        if solution is None:
            candidate.status = "infeasible"
            if fitted.most_profitable:
                candidate.most_profitable = self._most_profitable(paired, fitted.most_profitable)
            return
        status: Literal["optimal", "bounded"] = "optimal" if fitted.proven else "bounded"
        figures = figures_of(population, challenge, solution.decided)
        kept = {limit.name: figures["values"][limit.name] for limit in goal.requirements}
        bound = solution.bound if fitted.bound is None else fitted.bound
        facts = file.Fitted(self.today.n, solution.selected, solution.profit, bound, status, kept)
        layout = next(iter(counted.split.values())).layout
        rules = population.listed_rules(goal.strategy, solution)
        policy = make_policy(layout, goal, solution.threshold, rules, facts)
        check_supported(population.tally, goal, solution.on(population.layout))
        sums = paired.decided(solution)
        if swaps_in_blanks(sums):
            candidate.status = "unsupported"
            return
        trial.policy, trial.solution = policy, solution
        for name, figure in {**figures, "status": status, "profit": solution.profit}.items():
            setattr(candidate, name, figure)
        candidate.threshold, candidate.segments = policy.threshold, rulebook(policy).written_rules
        candidate.swaps, candidate.swapped_in, candidate.swapped_out = self._swaps(paired, sums)

    def _as_fitted(self, paired: Paired, sums: PairedSums) -> dict[str, Any]:
        """Return the fields of the differences on the fitting data."""
        z = critical_z(self.challenge.goal.confidence)
        return msgspec.structs.asdict(differences(paired, self.challenge, sums, [z])[0])

    def _most_profitable(self, paired: Paired, solution: Solution) -> MostProfitable:
        figures = figures_of(paired.population, self.challenge, solution.decided)
        own = {name: figures[name] for name in ("impact_ratio", "disparity")}
        changes = self._as_fitted(paired, paired.decided(solution))
        return MostProfitable(**changes, **own, profit=solution.profit)

    def _swaps(self, paired: Paired, sums: PairedSums) -> tuple[list[Swap], float, float]:
        population, followed = paired.population, (*self.challenge.ratios, *self.challenge.measures)
        by = dict.fromkeys(compared_columns(ratio, population.layout) for ratio in followed)
        swaps = [swap for columns in by for swap in swaps_by_group(population, sums, columns)]
        _, _, swapped_in, swapped_out = swap_counts(sums[PEOPLE].sum(axis=0))
        return swaps, swapped_in, swapped_out

    def _at_same_threshold(
        self, counted: ScoreCounts, paired: Paired, threshold: float
    ) -> SameThreshold | None:
        if not all(tally.has_probabilities for tally in counted.split.values()):
            return None
        sums = paired.decided(Thresholds((), threshold, {}))
        if swaps_in_blanks(sums):
            return None
        swaps, swapped_in, swapped_out = self._swaps(paired, sums)
        figures = self._as_fitted(paired, sums)
        return SameThreshold(**figures, swapped_in=swapped_in, swapped_out=swapped_out, swaps=swaps)

    def _judge(self, trial: Trial, paired: Paired, time: Deadline) -> None:
        candidate, goal = trial.candidate, self.challenge.goal
        candidate.held_out_status = "too_few_data"
        if not (self.scores.has_validation or has_enough_for_folds(paired.population, goal.folds)):
            return
        try:
            judged, sums, growth = self._held_out(trial, paired, time)
        except InputError as error:
            if isinstance(error, Undecided):
                candidate.held_out_status = error.status
            elif error.message.code not in _FOLD_LACKS_PEOPLE:
                raise
            return
        if swaps_in_blanks(sums):
            return
        levels = critical_z(goal.confidence), self._z
        alone, together = differences(judged, self.challenge, sums, levels, growth)
        if trial.solution and not self.scores.has_validation:
            fitted = differences(paired, self.challenge, paired.decided(trial.solution), levels)
            alone, together = map(widened, (alone, together), fitted)
        judge = Judge(judged.by_this_policy(sums), goal, quick=True)
        candidate.held_out_status = "bounded" if time.ran_out else "done"
        candidate.held_out = HeldOutDifferences(
            **msgspec.structs.asdict(alone),
            n=int_if_whole(judged.people),
            today_profit=judged.other_profit(self.challenge.money) * growth,
            simultaneous=together,
            requirements=judge.check_all(),
        )

    def _validated(self, policy: Policy, candidate: Candidate, other: Policy) -> _HeldOut:
        counted = self.scores.validation(str(candidate.formula), other, policy)
        later = self.challenge.paired(counted, candidate.strategy)
        # Other data may spell a segment otherwise, so the policy itself finds each rule.
        scale = later.population.scale
        rules = rulebook(policy).rules_in(later.population.layout, fallback=True)
        sides = [(chosen, Decided.of(side, rules, scale)) for chosen, side in later.sides.items()]
        return later, later.gathered(sides), 1

    def _held_out(self, trial: Trial, paired: Paired, time: Deadline) -> _HeldOut:
        candidate, challenge, goal = trial.candidate, self.challenge, trial.goal
        assert trial.policy and goal  # noqa: PT018
        if self.scores.has_validation:
            return self._validated(trial.policy, candidate, self.today_policy)
        if candidate.kind != "blend":
            return paired, cross_fitted(paired, challenge, goal, time), 1
        counted, columns = self.scores.sample(self.blend_of, self.today_policy)

        def scoring(
            outside: Paired, own_goal: Goal, today: float, own_time: Deadline
        ) -> Callable[[Paired], Paired]:
            weights = fit_weights(outside, columns, challenge, own_goal, today, own_time)
            return lambda people: blended(people, columns, weights)

        sample = challenge.paired(counted, candidate.strategy)
        share = sample.people / self.today.n
        sums = cross_fitted(sample, challenge, scaled(goal, share), time, scoring)
        return sample, sums, 1 / share


def figures_of(population: Population, challenge: Challenge, decided: Decided) -> dict[str, Any]:
    """Return the fields that today's policy and a candidate's have in common."""
    asked = {limit.name: limit for limit in (*challenge.ratios, *challenge.goal.requirements)}
    return {
        "impact_ratio": population.worst_value(challenge.ratios, decided),
        "disparity": population.worst_value(challenge.measures, decided),
        "selected": int_if_whole(decided.total.selected[0]),
        "values": {name: population.worst_value([limit], decided) for name, limit in asked.items()},
        "pair": _worst_pair(population, challenge, decided),
        "estimates": _estimates(population, challenge, decided),
    }


def _estimates(
    population: Population, challenge: Challenge, decided: Decided
) -> dict[str, Estimate]:
    """Return the lowest impact ratio by each estimate, where the groups are probabilities."""
    ratios = [
        population.compared(ratio, decided).disparity(ratio.criterion, challenge.goal.confidence)
        for ratio in challenge.ratios
        if population.compared(ratio).rows.membership
    ]
    found = {}
    for name in ("weighted", "linear"):
        if each := [getattr(ratio, name) for ratio in ratios if getattr(ratio, name)]:
            lowest = min(each, key=lambda estimate: estimate.value or 0)
            found[name] = Estimate(value=lowest.value, low=lowest.low, high=lowest.high)
    return found


def _worst_pair(population: Population, challenge: Challenge, decided: Decided) -> Pair | None:
    """Return None if the disparity is undefined, or if the rates are equal."""
    values = {limit: population.worst_value([limit], decided) for limit in challenge.measures}
    if not (defined := {ratio: value for ratio, value in values.items() if value is not None}):
        return None
    worst = min(defined, key=lambda measure: challenge.parity(defined[measure]))
    comparison = population.compared(worst, decided)
    found, blocks = comparison.disparity(worst.criterion, 0.95), comparison.blocks
    if found.lowest is None or found.highest is None:
        return None
    spreads = comparison.spreads(worst.criterion, 0.95)
    block = spreads[found.estimate == "linear"].worst_blocks[0] or 0
    first = int(blocks.block.searchsorted(block))
    group, comparator = (
        comparison.labels.index(end, first) for end in (found.lowest, found.highest)
    )
    # A rate that follows the threshold shows who is behind. Otherwise the selection rate does.
    rates, trend = comparison.counts["selection_rate"].value, RATES[found.metric].trend
    is_less_selected = trend > 0 if trend else rates[group] <= rates[comparator]
    is_behind = is_less_selected != challenge.goal.adverse
    if worst.criterion.one_sided and blocks.is_reference is not None:
        is_behind = not blocks.is_reference[group]
    if not is_behind:
        group, comparator = comparator, group
    return Pair(
        group=comparison.labels[group],
        comparator=comparison.labels[comparator],
        n=int_if_whole(comparison.counts.people[group]),
        comparator_n=int_if_whole(comparison.counts.people[comparator]),
        stratum=comparison.stratum(block),
    )
