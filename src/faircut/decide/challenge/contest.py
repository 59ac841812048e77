"""Run a whole challenge: today's policy, every candidate in turn, and the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Literal, NamedTuple

from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.scopes import compared_columns
from faircut.decide.assumptions import treatment_of
from faircut.decide.challenge.blend import MOST_SCORES
from faircut.decide.challenge.brief import Brief
from faircut.decide.challenge.choice import choose
from faircut.decide.challenge.group_shift import group_shift_notes
from faircut.decide.challenge.pairing import Paired, sums_by_part
from faircut.decide.challenge.ratio_pair import ratio_pair
from faircut.decide.challenge.search import (
    Counted,
    Entry,
    Scores,
    Search,
    estimates_of,
    new_entry,
    values_of,
)
from faircut.decide.fit import worst_value
from faircut.decide.notes import shared_level_notes
from faircut.decide.population import Population
from faircut.decide.refusals import check_defined, check_solvable
from faircut.decide.solution import Solution, Task
from faircut.decide.solver import Solver, solver_for
from faircut.decide.solvers.problem import Deadline
from faircut.measure.group_counts import cell_sums, int_if_whole
from faircut.measure.membership import people_among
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
from faircut.schema.common import Rows

FORMAT = 1
_SEARCH_TIME = 0.7  # The rest is for setting the best candidates against simpler ones.


class Entrants(NamedTuple):
    champion: str
    challengers: Sequence[str]
    blend: bool
    today: Policy | float | None  # Without a policy or a threshold, it is the champion's best.


def run_contest(
    tally: Tally, scores: Scores, entrants: Entrants, brief: Brief, time: Deadline
) -> tuple[ChallengeFindings, Policy | None]:
    """`tally` counts the champion. The policy is the recommended one, if there is one."""
    goal, segment = brief.goal, tally.layout.segment
    task = replace(Task.of(goal), strategy="per-segment" if segment else "single")
    check_solvable(task, tally.layout)
    policy = _todays_policy(tally, entrants.today, brief, time.part(0.2))
    counted = scores.count(entrants.champion, policy)
    today, compared, notes = _today(counted, entrants, policy, brief)
    if tally.layout.membership and not scores.has_validation:
        followed = brief.goal_for("single", reverse=goal.reverse)
        notes += shared_level_notes(Population.of(tally, followed), followed)
    sought: Sought = "impact_ratio"
    if goal.requirements:
        sought = "profit" if today.meets_requirements else "limits"
    elif today.impact_ratio is None:
        raise InputError(
            "Today's policy gives nobody in the compared groups the favourable decision, so it "
            "has no impact ratio to raise. Check --threshold, or give a limit with --require."
        )
    entries = _entries(entrants, segment)
    search = Search(scores, brief, today, policy, sum(map(len, entries.values())))
    same = today.threshold if isinstance(today.threshold, float) else None
    same = same if tally.has_probabilities and rulebook(policy).file.rank_by == "score" else None
    _try_all(search, entries, counted, same, time.part(_SEARCH_TIME))
    by_name = {entry.candidate.name: entry for listed in entries.values() for entry in listed}

    def duel(candidate: Candidate, rival: Candidate) -> AgainstSimpler | None:
        if time.progress:
            time.progress(f"Setting {candidate.name} against {rival.name}")
        return search.duel(by_name[candidate.name], by_name[rival.name], sought, time.part(0.7))

    candidates = [entry.candidate for entry in by_name.values()]
    finding, chosen = choose(candidates, today, sought, brief.tolerance, duel)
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
        tolerance=brief.tolerance,
        least_profit=None if brief.tolerance is None else brief.least_profit(today.profit),
        limits={one.name: one.limit for one in goal.requirements},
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
        or (candidate.reason == "not_judged" and candidate.held_out is not None)
    )


def _todays_policy(
    tally: Tally, given: Policy | float | None, brief: Brief, time: Deadline
) -> Policy:
    if isinstance(given, Policy):
        return given
    goal = replace(brief.goal, requirements=(), guarantee=None)
    if given is None:
        solver = solver_for(tally, goal)
        given = (solver.solve(Task.of(goal), time) or solver.nobody).threshold
    return make_policy(tally.layout, goal, given, {})


def _today(
    counted: Counted, entrants: Entrants, policy: Policy, brief: Brief
) -> tuple[Today, list[RatioScope], list[Message]]:
    goal = brief.goal
    paired = Paired.of(counted.split, brief.goal_for("single", reverse=counted.reverse))
    population, scale = paired.population, paired.population.scale
    solver = Solver(population, brief.money, "accuracy")
    for requirement in (*goal.requirements, *brief.ratios):
        check_defined(requirement, population.compared(requirement), solver.nobody.count)
    sums = {
        side: cell_sums(ladder, ((scale.everybody if side[1] else scale.nobody, 1.0),), scale)
        for side, ladder in paired.sides.items()
    }
    decided = replace(solver.nobody, sums=sums_by_part(sums))
    given = entrants.today
    today = Today(
        profit=solver.earned(decided, brief.money) + 0.0,
        impact_ratio=worst_value(population, brief.ratios, decided),
        given_as="best" if given is None else "policy" if given is policy else "threshold",
        score=rulebook(policy).file.columns.score,
        threshold=None if rulebook(policy).deciding_columns else policy.threshold,
        n=int_if_whole(solver.people),
        selected=int_if_whole(decided.selected),
        values=values_of(population, brief, decided),
        pair=ratio_pair(population, brief.ratios, decided),
        estimates=estimates_of(population, brief, decided),
        meets_requirements=solver.allows(Task("single", goal.requirements), decided)
        if goal.requirements
        else None,
    )
    over = not solver.allows(replace(Task.of(goal), requirements=()), decided)
    notes: list[Message] = [
        Note(
            "today_over_portfolio_limits",
            "Today's policy does not keep the capacity or budget, and every candidate must.",
        )
    ] * over
    return today, list(_ratio_scopes(population, brief, decided)), notes


def _ratio_scopes(population: Population, brief: Brief, decided: Solution) -> Iterator[RatioScope]:
    for ratio in brief.ratios:
        comparisons = population.compared(ratio)
        people = sum(people_among(decided.counts(one)) for one in comparisons)
        yield RatioScope(
            name=ratio.name,
            by=list(compared_columns(ratio, population.layout)),
            reference=group_name(ratio.reference) if ratio.reference else None,
            groups_compared=len({group for one in comparisons for group in one.groups}),
            n_compared=int_if_whole(people),
        )


def _entries(entrants: Entrants, segment: Sequence[str]) -> dict[str, list[Entry]]:
    """Return the candidates of each score, with the blend's last."""
    kinds: dict[str, Kind] = {entrants.champion: "champion"}
    kinds |= dict.fromkeys(entrants.challengers, "challenger")
    if entrants.blend:
        name = "blend"
        while name in kinds:
            name = f"new {name}"
        kinds[name] = "blend"
    strategies: dict[Literal["single", "per-segment"], str] = {"single": ""}
    if segment:
        strategies["per-segment"] = f" by {' and '.join(segment)}"
    return {
        name: [new_entry(name, suffix, kind, strategy) for strategy, suffix in strategies.items()]
        for name, kind in kinds.items()
    }


def _try_all(
    search: Search,
    entries: dict[str, list[Entry]],
    champion: Counted,
    same: float | None,
    time: Deadline,
) -> None:
    """One threshold is quick to find, so those come first. Then the best scores go by segment."""
    total, done = sum(map(len, entries.values())), count(1)

    def may_start(entry: Entry) -> bool:
        if time.progress:
            time.progress(f"Trying candidate {next(done)} of {total}: {entry.candidate.name}")
        return not time.expired()

    first, *others = entries.values()
    may_start(first[0])  # The champion is tried however late it is.
    search.try_entry(first[0], champion, time.part(1))
    for entry, *_ in others:
        if not may_start(entry):
            return
        if entry.candidate.kind == "blend":
            _fit_blend(search, entries, time.part(0.3))
        own = same if entry.candidate.kind == "challenger" else None
        search.try_entry(entry, search.count(str(entry.candidate.formula), own), time.part(1), own)
    others.sort(key=lambda listed: _merit(search, listed[0]), reverse=True)
    by_segment = [entry for listed in (first, *others) for entry in listed[1:]]
    for entry in by_segment:
        if not may_start(entry):
            return
        counted = search.count(str(entry.candidate.formula))
        search.try_entry(entry, counted, time.part(1 if entry is by_segment[-1] else 0.6))


def _merit(search: Search, entry: Entry) -> tuple[bool, float]:
    return entry.candidate.merit(by_profit=bool(search.brief.goal.requirements))


def _fit_blend(search: Search, entries: dict[str, list[Entry]], time: Deadline) -> None:
    *scores, name = entries
    best = sorted(scores[1:], key=lambda score: _merit(search, entries[score][0]), reverse=True)
    best = best[: MOST_SCORES - 1]
    search.blend_of = [scores[0], *(score for score in scores if score in best)]
    weights = search.fit_blend(time)
    for entry in entries[name]:
        entry.candidate.weights, entry.candidate.formula = weights, search.blend_formula(weights)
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
