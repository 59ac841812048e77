"""Search for a less discriminatory policy among scores that never read the group."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from faircut.core.counts.ladder import PEOPLE, Ladder, merge
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.requirements import Requirement
from faircut.core.scopes import compared_columns
from faircut.decide.assumptions import treatment_of
from faircut.decide.challenge.candidates import Scores, Search, Trial, figures_of, new_trials
from faircut.decide.challenge.choice import choose, objection, rests_on_outcomes
from faircut.decide.challenge.fitting import MOST_SCORES, Challenge
from faircut.decide.challenge.paired import Paired, ScoreCounts
from faircut.decide.held_out import shared_level_notes
from faircut.decide.population import Population
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver, check_solvable
from faircut.measure.leakage import segment_notes, segment_overlaps
from faircut.measure.notes import direction_notes, option_warnings
from faircut.measure.shares import membership_notes
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.challenge import STILL_OPEN, Candidate, ChallengeFindings, Outcome, Scope, Today
from faircut.schema.common import Rows, int_if_whole

FORMAT = 1
_SEARCH_TIME = 0.8  # The rest is for a second search, and for the choice among qualifiers.
_MOST = 0.5  # A threshold for each group must mend this share of the disagreements.
# Chance mends fewer than about the root of the groups times the disagreements.
_BEYOND_CHANCE = 3


def find_alternative(
    tally: Tally, scores: Scores, challenge: Challenge, given: Policy | float | None, time: Deadline
) -> tuple[ChallengeFindings, Policy | None]:
    """Return the findings and the recommended policy, if any. `tally` counts the champion.

    Unless today's policy or threshold is `given`, it is taken to be the champion's best.
    """
    goal = challenge.goal
    check_solvable(replace(goal, strategy="single"), tally.layout)
    policy = _todays_policy(tally, given, challenge, time.part(0.2))
    counted = scores.count(challenge.champion, policy, is_today=True)
    paired = challenge.paired(counted, "single")
    challenge = _with_measures(challenge, paired)
    today, notes = _today(paired, given, policy, challenge)
    if tally.layout.membership and not scores.has_validation:
        followed = challenge.goal_for("single", reverse=goal.reverse)
        notes += shared_level_notes(Population(tally, followed))
    if not goal.requirements and today.impact_ratio is None:
        raise InputError(
            "Today's policy gives nobody in the compared groups the favourable decision, so it "
            "has no impact ratio to raise. Check --threshold, or give a limit with --require."
        )
    breaks = today.meets_requirements is False
    challenge = replace(challenge, purpose="profit" if breaks else "disparity")
    count = sum(map(len, new_trials(challenge, tally.layout.segment).values()))
    suits = tally.has_probabilities and rulebook(policy).file.rank_by == "score"
    same = today.threshold if suits and isinstance(today.threshold, float) else None
    search = Search(scores, challenge, today, policy, count, same)
    finding, chosen, trials = _decide(search, tally, counted, time)
    candidates = [trial.candidate for trial in trials.values()]
    if time.ran_out and (late := sum(map(_is_unfinished, candidates))):
        words = (
            "Time ran out before {count} of the {total} candidates {count:plural(was,were)} fully "
            "searched and judged. Raise --time-limit."
        )
        notes.append(Note("candidates_out_of_time", words, count=late, total=count))
    for candidate in candidates:
        if len(candidate.weights) == 1 and candidate.strategy == "single":
            words = "The best blend that was found is {score:quoted} alone."
            search.notes.append(
                Note("blend_is_one_score", words, score=next(iter(candidate.weights)))
            )
    if chosen and chosen.kind != "champion":
        notes += group_shift_notes(chosen.name, search.count(chosen))
    sensitivity = []
    if goal.assume == "trend" and tally.has_blanks:
        sensitivity = search.sensitivity(trials[(chosen or candidates[0]).name], time)
    by_segment = chosen is not None and chosen.strategy == "per-segment"
    is_capped = challenge.caps_loss or not (breaks and finding == "found")
    findings = ChallengeFindings(
        format=FORMAT,
        finding=finding,
        recommended=chosen.name if chosen and finding == "found" else None,
        closest=chosen.name if chosen and finding == "partial" else None,
        today=today,
        candidates=candidates,
        measure=challenge.criterion.name,
        sought="limits" if breaks else challenge.criterion.name,
        aim="money" if goal.money else "accuracy",
        tolerance=challenge.tolerance if is_capped else None,
        least_profit=challenge.least_profit(today.profit) if is_capped else None,
        limits={requirement.name: requirement.limit for requirement in goal.requirements},
        compared=list(_scopes(paired.population, challenge)),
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
        sensitivity=sensitivity,
    )
    return findings, trials[findings.recommended].policy if findings.recommended else None


def _decide(
    search: Search, tally: Tally, champion: ScoreCounts, time: Deadline
) -> tuple[Outcome, Candidate | None, dict[str, Trial]]:
    """Fit the candidates for one purpose and, if none qualifies, for the other."""
    first = search.challenge
    trials, qualifiers = _try_all(search, tally, champion, time.part(_SEARCH_TIME))
    chosen = _choice(search, trials, qualifiers, time)
    if not chosen:
        other = replace(first, purpose="disparity" if first.purpose == "profit" else "profit")
        search = replace(search, challenge=other, notes=[], is_first=False)
        again, qualifiers = _try_all(search, tally, champion, time.part(_SEARCH_TIME))
        chosen = _choice(search, again, qualifiers, time)
        for name, trial in again.items():
            old, new = trials[name].candidate, trial.candidate
            reopens = new.reason in STILL_OPEN and old.reason not in STILL_OPEN
            if (chosen and new in qualifiers) or (reopens and other.purpose == "disparity"):
                trials[name] = trial
                new.curve, new.same_threshold = old.curve, old.same_threshold
                if old.fitted_for == "profit" and old.impact_ratio and old.reason != "levels_down":
                    new.profit_within_limits = old.profit
    if chosen:
        return "found" if chosen.reason == "recommended" else "partial", chosen, trials
    # An assumption may hide a gain: the worst case does, and so does the trend of another score.
    for trial in trials.values() if first.assumes_outcomes else ():
        if rests_on_outcomes(trial.candidate, first):
            trial.candidate.reason = "not_judged"
    is_open = any(trial.candidate.reason in STILL_OPEN for trial in trials.values())
    return "inconclusive" if is_open else "not_found", None, trials


def _choice(
    search: Search, trials: dict[str, Trial], qualifiers: list[Candidate], time: Deadline
) -> Candidate | None:
    """Return the candidate to recommend or, if no qualifier keeps the limits, the closest."""

    def leads(candidate: Candidate, rival: Candidate, errors: float) -> bool:
        found = search.compare(trials[candidate.name], trials[rival.name], errors, time.part(0.5))
        candidate.against_simpler = found
        return found.clearly_better

    keeping = [candidate for candidate in qualifiers if _keeps_limits(candidate, search.challenge)]
    chosen = choose(keeping or qualifiers, [trial.candidate for trial in trials.values()], leads)
    for candidate in qualifiers:
        if chosen is None or candidate not in keeping:
            candidate.reason = "breaks_limits" if chosen else "unclear"
    if chosen and keeping:
        chosen.reason = "recommended"
    return chosen


def _keeps_limits(candidate: Candidate, challenge: Challenge) -> bool:
    """A policy that was fitted for less disparity was held only to the limits kept today."""
    asked = challenge.goal.requirements
    if candidate.fitted_for == "profit" or challenge.kept == asked:
        return True
    values = [(limit.as_limit, candidate.values[limit.name]) for limit in asked]
    checks = candidate.held_out.requirements if candidate.held_out else []
    return (
        not challenge.goal.guarantee
        and all(value is not None and limit.keeps(value) for limit, value in values)
        and all(check.verdict != "fail" for check in checks)
    )


def _is_unfinished(candidate: Candidate) -> bool:
    is_late = candidate.held_out_status in ("bounded", "out_of_time")
    is_cut_short = candidate.status == "bounded" and candidate.reason == "not_judged"
    return is_late or is_cut_short or candidate.status in ("not_tried", "out_of_time")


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


def _with_measures(challenge: Challenge, paired: Paired) -> Challenge:
    """Of several criteria, the measure is the one that today's policy has least room under."""
    population, decided, goal = paired.population, paired.by_other_policy, challenge.goal
    for requirement in (*goal.requirements, *challenge.ratios):
        population.check_defined(requirement)

    def excess(limit: Requirement) -> float:
        value = population.worst_value([limit], decided)
        return math.inf if value is None else limit.criterion.sign * (value - limit.limit)

    compared = [limit for limit in goal.requirements if limit.criterion.compares]
    tightest = max(compared or challenge.ratios, key=excess).criterion
    measures = tuple(replace(limit, limit=0) for limit in compared if limit.criterion == tightest)
    unbounded = replace(goal, capacity=None, budget=())
    alone = [replace(unbounded, requirements=(limit,)) for limit in goal.requirements]
    kept = tuple(own.requirements[0] for own in alone if population.allows(own, decided))
    return replace(challenge, measures=measures or challenge.ratios, kept=kept)


def _today(
    paired: Paired, given: Policy | float | None, policy: Policy, challenge: Challenge
) -> tuple[Today, list[Message]]:
    population, decided, goal = paired.population, paired.by_other_policy, challenge.goal
    today = Today(
        profit=paired.other_profit(challenge.money),
        **figures_of(population, challenge, decided),
        given_as="best" if given is None else "policy" if given is policy else "threshold",
        score=rulebook(policy).file.columns.score,
        threshold=None if rulebook(policy).deciding_columns else policy.threshold,
        n=int_if_whole(population.people),
        meets_requirements=challenge.kept == goal.requirements if goal.requirements else None,
    )
    if population.allows(replace(goal, requirements=()), decided):
        return today, []
    words = "Today's policy does not keep the capacity or budget, and every candidate must."
    return today, [Note("today_over_portfolio_limits", words)]


def _scopes(population: Population, challenge: Challenge) -> Iterator[Scope]:
    for ratio in challenge.measures:
        people, groups = population.coverage(ratio)
        yield Scope(
            name=ratio.name,
            by=list(compared_columns(ratio, population.layout)),
            reference=group_name(ratio.reference) if ratio.reference else None,
            groups_compared=groups,
            n_compared=int_if_whole(people),
        )


def _try_all(
    search: Search, tally: Tally, champion: ScoreCounts, time: Deadline
) -> tuple[dict[str, Trial], list[Candidate]]:
    """Return the trials by name, and the candidates that serve their purpose."""
    trials = new_trials(search.challenge, tally.layout.segment)
    for done, trial in enumerate(_in_order(search, trials, tally)):
        candidate = trial.candidate
        if done and time.expired():  # The champion is tried however late it is.
            break
        if time.progress:
            time.progress(f"Trying candidate {done + 1} of {search.candidates}: {candidate.name}")
        if candidate.formula is None:
            _fit_blend(search, trials, time.part(0.3))
        counted = champion if candidate.kind == "champion" else search.count(candidate)
        shares = candidate.strategy == "per-segment" and done + 1 < search.candidates
        search.run(trial, counted, time.part(0.6 if shares else 1))
    by_name = {trial.candidate.name: trial for listed in trials.values() for trial in listed}
    qualifiers = []
    for trial in by_name.values():
        reason = objection(trial.candidate, search.today, search.challenge)
        trial.candidate.reason = reason or "outdone"
        qualifiers += [] if reason else [trial.candidate]
    return by_name, qualifiers


def _in_order(search: Search, trials: dict[str, list[Trial]], tally: Tally) -> Iterator[Trial]:
    """One threshold is quick to find, so those come first. Then the best scores go by segment."""
    first, *others = trials.values()
    yield from (listed[0] for listed in trials.values())
    goal = replace(search.challenge.goal, strategy=first[-1].candidate.strategy)
    try:
        check_solvable(goal, tally.layout)
    except InputError as error:
        words = "Only one threshold for everybody was tried. {cause}"
        search.notes.append(Note("segments_not_tried", words, cause=error.message))
        return
    others.sort(key=lambda listed: _merit(search, listed[0]), reverse=True)
    yield from (trial for listed in (first, *others) for trial in listed[1:])


def _merit(search: Search, trial: Trial) -> tuple[bool, float]:
    """Order the candidates by what they were fitted for. Those with no policy come lowest."""
    candidate = trial.candidate
    if candidate.profit is None or candidate.fitted_for == "profit":
        return candidate.profit is not None, candidate.profit or candidate.bound or 0
    return True, search.challenge.parity(candidate.disparity)


def _fit_blend(search: Search, trials: dict[str, list[Trial]], time: Deadline) -> None:
    *scores, name = trials
    best = sorted(scores[1:], key=lambda score: _merit(search, trials[score][0]), reverse=True)
    best = best[: MOST_SCORES - 1]
    search.blend_of = [scores[0], *(score for score in scores if score in best)]
    if len(best) < len(scores) - 1:
        words = "The blend draws on the champion and the {count} challengers that did best alone."
        search.notes.append(Note("blend_of_best_scores", words, count=len(best)))
    search.fit_blend(trials[name], time)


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
