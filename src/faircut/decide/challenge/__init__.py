"""Search for a less discriminatory policy among scores that never read the group."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal

import numpy as np

from faircut.core.counts.ladder import PEOPLE, Ladder, merge
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.scopes import compared_columns
from faircut.decide.assumptions import treatment_of
from faircut.decide.challenge.candidates import (
    Scores,
    Search,
    Trial,
    estimates_of,
    new_trial,
    ratio_pair,
    values_of,
)
from faircut.decide.challenge.choice import choose
from faircut.decide.challenge.fitting import MOST_SCORES, Challenge
from faircut.decide.challenge.paired import ScoreCounts
from faircut.decide.held_out import shared_level_notes
from faircut.decide.population import Population
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, check_solvable
from faircut.measure.membership_checks import membership_notes
from faircut.measure.notes import option_warnings
from faircut.measure.scores.direction import direction_notes
from faircut.measure.segments import segment_notes, segment_overlaps
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.challenge import (
    AgainstSimpler,
    Candidate,
    ChallengeFindings,
    Kind,
    RatioScope,
    Sought,
    Today,
)
from faircut.schema.common import Rows, int_if_whole

FORMAT = 1
_SEARCH_TIME = 0.7  # The rest is for setting the best candidates against simpler ones.
_MOST = 0.5  # A threshold for each group must mend this share of the disagreements.
# Chance mends fewer than about the root of the groups times the disagreements.
_BEYOND_CHANCE = 3


def find_alternative(
    tally: Tally, scores: Scores, challenge: Challenge, given: Policy | float | None, time: Deadline
) -> tuple[ChallengeFindings, Policy | None]:
    """Return the findings and the recommended policy, if any. `tally` counts the champion.

    Unless today's policy or threshold is `given`, it is taken to be the champion's best.
    """
    goal, segment = challenge.goal, tally.layout.segment
    check_solvable(replace(goal, strategy="per-segment" if segment else "single"), tally.layout)
    policy = _todays_policy(tally, given, challenge, time.part(0.2))
    counted = scores.count(challenge.champion, policy)
    today, compared, notes = _today(counted, given, policy, challenge)
    if tally.layout.membership and not scores.has_validation:
        followed = challenge.goal_for("single", reverse=goal.reverse)
        notes += shared_level_notes(Population(tally, followed))
    sought: Sought = "impact_ratio"
    if goal.requirements:
        sought = "profit" if today.meets_requirements else "limits"
    elif today.impact_ratio is None:
        raise InputError(
            "Today's policy gives nobody in the compared groups the favourable decision, so it "
            "has no impact ratio to raise. Check --threshold, or give a limit with --require."
        )
    trials = _trials(challenge, segment)
    search = Search(scores, challenge, today, policy, sum(map(len, trials.values())))
    same = today.threshold if isinstance(today.threshold, float) else None
    same = same if tally.has_probabilities and rulebook(policy).file.rank_by == "score" else None
    _try_all(search, trials, counted, same, time.part(_SEARCH_TIME))
    by_name = {trial.candidate.name: trial for listed in trials.values() for trial in listed}

    def compare(candidate: Candidate, rival: Candidate) -> AgainstSimpler | None:
        if time.progress:
            time.progress(f"Setting {candidate.name} against {rival.name}")
        return search.compare(by_name[candidate.name], by_name[rival.name], sought, time.part(0.7))

    candidates = [trial.candidate for trial in by_name.values()]
    finding, chosen = choose(candidates, today, sought, challenge.tolerance, compare)
    if time.ran_out and (late := sum(map(_is_unfinished, candidates))):
        notes.append(
            Note(
                "candidates_out_of_time",
                "Time ran out before {count} of the {total} candidates {count:plural(was,were)} "
                "fully searched and judged. Raise --time-limit.",
                count=late,
                total=len(candidates),
            )
        )
    if chosen and chosen.kind != "champion":
        notes += group_shift_notes(chosen.name, search.count(str(chosen.formula)))
    by_segment = chosen is not None and chosen.strategy == "per-segment"
    findings = ChallengeFindings(
        format=FORMAT,
        finding=finding,
        recommended=chosen.name if chosen else None,
        today=today,
        candidates=candidates,
        sought=sought,
        aim="money" if goal.money else "accuracy",
        tolerance=challenge.tolerance,
        least_profit=None if challenge.tolerance is None else challenge.least_profit(today.profit),
        limits={requirement.name: requirement.limit for requirement in goal.requirements},
        compared=compared,
        folds=0 if scores.has_validation else goal.folds,
        confidence=goal.confidence,
        rows=Rows.of(tally.rows),
        notes=[
            *option_warnings(tally, goal),
            *membership_notes(tally),
            *direction_notes(tally, goal.reverse, goal.confidence),
            *segment_notes(tally),
            *notes,
            *search.notes,
        ],
        segment_overlap=list(segment_overlaps(tally, goal.min_group_size)) if by_segment else [],
        blank_outcomes=treatment_of(tally, goal),
    )
    return findings, by_name[chosen.name].policy if chosen else None


def _is_unfinished(candidate: Candidate) -> bool:
    return (
        candidate.status in ("not_tried", "out_of_time")
        or candidate.held_out_status in ("bounded", "out_of_time")
        or (
            candidate.reason == "not_judged"
            and bool(candidate.held_out)
            and not candidate.runs_backwards
        )
    )


def _todays_policy(
    tally: Tally, given: Policy | float | None, challenge: Challenge, time: Deadline
) -> Policy:
    if isinstance(given, Policy):
        return given
    goal = replace(challenge.goal, requirements=(), guarantee=None)
    if given is None:
        best = Solver.of(tally, goal).solve(goal, time)
        given = best.threshold if best else tally.scale(goal.reverse).nobody
    return make_policy(tally.layout, goal, given, {})


def _today(
    counted: ScoreCounts, given: Policy | float | None, policy: Policy, challenge: Challenge
) -> tuple[Today, list[RatioScope], list[Message]]:
    goal = challenge.goal
    paired = challenge.paired(counted, "single")
    population, decided = paired.population, paired.by_other_policy
    for requirement in (*goal.requirements, *challenge.ratios):
        population.check_defined(requirement)
    today = Today(
        profit=paired.other_profit(challenge.money),
        impact_ratio=population.worst_value(challenge.ratios, decided),
        given_as="best" if given is None else "policy" if given is policy else "threshold",
        score=rulebook(policy).file.columns.score,
        threshold=None if rulebook(policy).deciding_columns else policy.threshold,
        n=int_if_whole(population.people),
        selected=int_if_whole(decided.total.selected[0]),
        values=values_of(population, challenge, decided),
        pair=ratio_pair(population, challenge.ratios, decided),
        estimates=estimates_of(population, challenge, decided),
        meets_requirements=population.allows(replace(goal, capacity=None, budget=()), decided)
        if goal.requirements
        else None,
    )
    notes: list[Message] = []
    if not population.allows(replace(goal, requirements=()), decided):
        notes.append(
            Note(
                "today_over_portfolio_limits",
                "Today's policy does not keep the capacity or budget, and every candidate must.",
            )
        )
    return today, list(_ratio_scopes(population, challenge)), notes


def _ratio_scopes(population: Population, challenge: Challenge) -> Iterator[RatioScope]:
    for ratio in challenge.ratios:
        people, groups = population.coverage(ratio)
        yield RatioScope(
            name=ratio.name,
            by=list(compared_columns(ratio, population.layout)),
            reference=group_name(ratio.reference) if ratio.reference else None,
            groups_compared=groups,
            n_compared=int_if_whole(people),
        )


def _trials(challenge: Challenge, segment: Sequence[str]) -> dict[str, list[Trial]]:
    """Return the candidates of each score, with the blend's last."""
    kinds: dict[str, Kind] = {challenge.champion: "champion"}
    kinds |= dict.fromkeys(challenge.challengers, "challenger")
    if challenge.blend:
        name = "blend"
        while name in kinds:
            name = f"new {name}"
        kinds[name] = "blend"
    strategies: dict[Literal["single", "per-segment"], str] = {"single": ""}
    if segment:
        strategies["per-segment"] = f" by {' and '.join(segment)}"
    return {
        name: [new_trial(name, suffix, kind, strategy) for strategy, suffix in strategies.items()]
        for name, kind in kinds.items()
    }


def _try_all(
    search: Search,
    trials: dict[str, list[Trial]],
    champion: ScoreCounts,
    same: float | None,
    time: Deadline,
) -> None:
    """One threshold is quick to find, so those come first. Then the best scores go by segment."""
    total, done = sum(map(len, trials.values())), count(1)

    def may_start(trial: Trial) -> bool:
        if time.progress:
            time.progress(f"Trying candidate {next(done)} of {total}: {trial.candidate.name}")
        return not time.expired()

    first, *others = trials.values()
    may_start(first[0])  # The champion is tried however late it is.
    search.run(first[0], champion, time.part(1))
    for trial, *_ in others:
        if not may_start(trial):
            return
        if trial.candidate.kind == "blend":
            _fit_blend(search, trials, time.part(0.3))
        own = same if trial.candidate.kind == "challenger" else None
        search.run(trial, search.count(str(trial.candidate.formula), own), time.part(1), own)
    others.sort(key=lambda listed: _merit(search, listed[0]), reverse=True)
    by_segment = [trial for listed in (first, *others) for trial in listed[1:]]
    for trial in by_segment:
        if not may_start(trial):
            return
        counted = search.count(str(trial.candidate.formula))
        search.run(trial, counted, time.part(1 if trial is by_segment[-1] else 0.6))


def _merit(search: Search, trial: Trial) -> tuple[bool, float]:
    return trial.candidate.merit(by_profit=bool(search.challenge.goal.requirements))


def _fit_blend(search: Search, trials: dict[str, list[Trial]], time: Deadline) -> None:
    *scores, name = trials
    best = sorted(scores[1:], key=lambda score: _merit(search, trials[score][0]), reverse=True)
    best = best[: MOST_SCORES - 1]
    search.blend_of = [scores[0], *(score for score in scores if score in best)]
    weights = search.fit_blend(time)
    for trial in trials[name]:
        trial.candidate.weights, trial.candidate.formula = weights, search.blend_formula(weights)
    if len(best) < len(scores) - 1:
        search.notes.append(
            Note(
                "blend_of_best_scores",
                "The blend draws on the champion and the {count} challengers that did best alone.",
                count=len(best),
            )
        )
    if search.sampled is not None:
        search.notes.append(
            Note(
                "blend_on_sample",
                "The blend's weights were fitted, and checked in folds, on a sample of "
                "{people:amount} people. Its profit, ratio and swaps count everybody.",
                people=search.sampled,
            )
        )
    if len(weights) == 1:
        search.notes.append(
            Note(
                "blend_is_one_score",
                "The best blend that was found is {score:quoted} alone.",
                score=next(iter(weights)),
            )
        )


def group_shift_notes(name: str, counted: ScoreCounts) -> Iterator[Message]:
    """Try to give back today's decisions with one threshold, and with one for each group."""
    for column in next(iter(counted.split.values())).layout.group:
        sides = defaultdict(list)
        for chosen, tally in counted.split.items():
            for group, ladder in tally.by([column]).items():
                people = np.zeros((2, len(ladder)))
                people[int(chosen != counted.reverse)] = ladder.heads.sum(axis=0)
                sides[group].append(Ladder(ladder.score, {PEOPLE: people}))
        if len(groups := [merge(both) for both in sides.values()]) < 2:
            continue
        together, apart = _fewest_missed(merge(groups)), sum(map(_fewest_missed, groups))
        chance = _BEYOND_CHANCE * math.sqrt(len(groups) * together)
        if together - apart > max(_MOST * together, chance):
            yield Note(
                "challenger_differs_by_group",
                "Most of what {score:quoted} changes is a shift by {column}. One threshold on it "
                "can give back today's decisions for all but {together:amount} people, and one "
                "for each group for all but {apart:amount}. So either it or today's policy may "
                "read {column} under another name: find out which.",
                score=name,
                column=column,
                together=round(together),
                apart=round(apart),
            )


def _fewest_missed(ladder: Ladder) -> float:
    """The rows hold those who belong under the cut, and those who belong over it."""
    under, over = ladder.people
    return float(under.sum() + np.cumsum(over - under).min(initial=0))
