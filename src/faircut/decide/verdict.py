"""Say whether a fitted policy has earned a recommendation, and what else would earn more."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Ints
from faircut.core.counts.ladder import PEOPLE, money_key
from faircut.core.errors import InfeasibleError, InputError
from faircut.core.limits import TOLERANCE
from faircut.core.messages import Message, Note
from faircut.core.outcome import Outcome, Verdict
from faircut.core.rates import Cells
from faircut.core.requirements import Requirement
from faircut.decide.guarantee import Best, best_policy
from faircut.decide.held_out import HeldOutCheck
from faircut.decide.infeasible import broken_by_rules, nearest_of_use
from faircut.decide.population import Population, Solution
from faircut.decide.problem import Deadline
from faircut.decide.solver import Solver
from faircut.options.goal import STRATEGIES, Goal
from faircut.schema.audit import Checked

# Besides the requirements, `optimize` is always asked for a policy that decides by the scores.
_POLICY = "policy"
# Any gap or ratio can be kept by leaving less than this share of those who would get a decision.
_ALMOST_NOBODY = 0.01
_SECONDS_FOR_ALTERNATIVES = 20


class _Doubt(NamedTuple):
    about: str
    reason: str  # This is a Message, or a template that may use the name of what it is about.
    verdict: Verdict = "inconclusive"


def outcome_of(
    population: Population,
    best: Best,
    unlimited: Solution,
    fitted: list[Checked],
    checked: HeldOutCheck,
    backwards: bool,
) -> tuple[Outcome, Message | None]:
    """Return the outcome and, unless it is a pass, the reason."""
    doubts = list(_about_the_policy(population, best, unlimited, backwards))
    for check in fitted:
        if check.depends_on_blanks and check.met is None:
            words = "Whether {name} is kept depends on outcomes that are not known."
            doubts.append(_Doubt(check.scoped_name, words))
        elif check.doubt:
            doubts.append(_Doubt(check.scoped_name, Message("{doubt}", doubt=check.doubt)))
        elif not check.met:
            doubts.append(_Doubt(check.scoped_name, "{name} could not be judged for everybody."))
    doubts += _about_other_people(checked)
    kept = [_POLICY, *(check.scoped_name for check in fitted if check.met)]
    judged: list[tuple[str, Verdict]] = [(name, "pass") for name in kept]
    judged += [(doubt.about, doubt.verdict) for doubt in doubts]
    asked = [_POLICY, *(requirement.name for requirement in population.goal.requirements)]
    outcome = Outcome.of(asked, judged)
    for name, reason, verdict in doubts:
        if verdict == outcome.verdict:
            return outcome, reason if isinstance(reason, Message) else Message(reason, name=name)
    return outcome, None


def _about_the_policy(
    population: Population, best: Best, unlimited: Solution, backwards: bool
) -> Iterator[_Doubt]:
    if best.given_up:
        yield _Doubt(_POLICY, "No policy that uses the scores could be guaranteed.")
    if backwards and _prefers_positives(population):
        yield _Doubt(_POLICY, "The scores rank people the wrong way round.")
    if whom := _treated_alike(best.solution, slice(None)):
        words = f"The best that was found is to select {whom}, which makes no use of the scores."
        yield _Doubt(_POLICY, words)
    for requirement in population.goal.requirements:
        whom = _treated_alike(best.solution, _parts_compared(population, requirement), unlimited)
        if whom and requirement.criterion.compares:
            words = f"{{name}} is kept only by selecting {whom} in the groups that it compares."
            yield _Doubt(requirement.name, words)


def _parts_compared(population: Population, requirement: Requirement) -> Ints:
    rows = population.compared(requirement).rows
    return np.flatnonzero(np.isin(rows.pool_of_part, rows.pool[population.rows(requirement)]))


def _treated_alike(
    solution: Solution, parts: Ints | slice, unlimited: Solution | None = None
) -> str | None:
    """Say whom a policy selects in some parts, if that is nobody or everybody, or almost so."""
    fixed = solution.decided.tally.fixed
    people, free = (
        found.decided.counting(fixed == 0).sums[PEOPLE][parts].sum(axis=(0, 2))
        for found in (solution, unlimited or solution)
    )
    words = (
        "nobody with a score" if (fixed > 0).any() else "nobody",
        "everybody whom the rules allow" if (fixed < 0).any() else "everybody",
    )
    for whom, others, usual in zip(words, people[::-1], free[::-1], strict=True):
        if others <= _ALMOST_NOBODY * usual:
            return f"almost {whom}" if others else whom
    return None


def _paid(population: Population) -> Cells[float] | None:
    """Return what everybody would earn in each cell that their outcome can put them in."""
    if population.money is None:
        return None
    total = population.nobody.total

    def of_outcome(column: str | None, cell: int) -> float:
        refused = total.cells(PEOPLE if column is None else money_key(column), known=True)[2:]
        return float(refused[cell % 2][0])

    return Cells(
        *(
            sum(factor * of_outcome(column, cell) for column, factor in terms.items())
            for cell, terms in enumerate(population.money.terms)
        )
    )


def _prefers_positives(population: Population) -> bool:
    """Say whether selecting a positive gains more, on average, than selecting a negative."""
    paid, people = _paid(population), population.nobody.total.cells(known=True)
    return not paid or bool((paid.tp - paid.fn) * people.tn[0] > (paid.fp - paid.tn) * people.fn[0])


def _about_other_people(checked: HeldOutCheck) -> Iterator[_Doubt]:
    """The best policy sits on its limit, so only a miss beyond chance counts against it."""
    if checked.held_out is None:
        return
    validated = not checked.held_out.folds
    for check in checked.held_out.requirements:
        if check.verdict == "fail":
            words = "On people whom the policy was not fitted to, {name} is clearly broken."
            # The folds try other policies than this one, so they can only cast doubt on it.
            yield _Doubt(check.scoped_name, words, "fail" if validated else "inconclusive")
        elif validated and check.doubt:
            words = Message("The validation data settle nothing. {doubt}", doubt=check.doubt)
            yield _Doubt(check.scoped_name, words)
        elif validated and (check.met is None or check.value is None):
            words = "The validation data cannot show whether {name} is kept."
            yield _Doubt(check.scoped_name, words)
    for note in checked.notes:
        if note.code == "validation_lacks_groups":
            yield _Doubt("validate", "The validation data lack some of the groups.")
        if note.code == "validation_repeats_fitting":
            yield _Doubt("validate", "The validation data seem to be the fitting data.")


def trivial_notes(
    solver: Solver, solution: Solution, unlimited: Solution, deadline: Deadline
) -> Iterator[Message]:
    """Say so when the best policy ignores the scores, and what the alternatives would earn."""
    population, goal = solver.population, solver.population.goal
    compared = [_parts_compared(population, requirement) for requirement in goal.requirements]
    parts = np.unique(np.concatenate(compared)) if compared else slice(None)
    if not (whom := _treated_alike(solution, parts)):
        return
    if _treated_alike(solution, slice(None)) != whom:
        whom = Note("in_compared_groups", "{whom} in the groups that are compared", whom=whom)
    if unlimited.optimal and unlimited.profit <= solution.profit:
        limits = {"capacity": goal.capacity is not None, "budget": bool(goal.budget)}
        yield Note(
            "trivial_without_requirements",
            "The best policy selects {whom}. With these {causes:few}, no threshold does better "
            "even with no requirement.",
            whom=whom,
            causes=["money", "scores", *(name for name, given in limits.items() if given)],
        )
        yield from _mistakes_that_pay(population)
        return
    if not goal.requirements:
        yield Note("trivial_found", "The best policy that was found selects {whom}.", whom=whom)
        return
    deadline = replace(deadline, seconds=min(deadline.seconds, _SECONDS_FOR_ALTERNATIVES))
    alternatives = list(broken_by_rules(population))
    if alternatives:
        alike = str(_treated_alike(solution, parts))
        alternatives += nearest_of_use(
            solver,
            lambda found: alike not in str(_treated_alike(found, parts, unlimited)),
            deadline.part(0.5),
        )
    alternatives += _alternatives(solver, solution, unlimited, deadline)
    code, best = "no_requirement_gives", "With no requirement the best"
    if not unlimited.optimal:
        code, best = "no_requirement_found", "With no requirement the best that was found"
    alternatives.append(Note(code, best + " is {profit:amount}.", profit=unlimited.profit))
    code, best = "trivial_under_requirements", "The best policy"
    if not solution.optimal:
        code, best = "trivial_with_alternatives", "The best policy that was found"
    words = best + " selects {whom}. {alternatives:sentences}"
    yield Note(code, words, whom=whom, alternatives=alternatives)


def _mistakes_that_pay(population: Population) -> Iterator[Message]:
    """A loss that was written without its minus sign makes the scores useless."""
    if paid := _paid(population):
        for cell, wrong, right in (("fp", paid.fp, paid.tn), ("fn", paid.fn, paid.tp)):
            if wrong > max(right, 0):
                yield Note(
                    "mistake_earns_money",
                    "As the money is written, the wrong decision {cell} earns more than the right "
                    "one would. A loss takes a minus sign in --payoff, and none in --cost.",
                    cell=cell,
                )


def _alternatives(
    solver: Solver, solution: Solution, unlimited: Solution, deadline: Deadline
) -> Iterator[Message]:
    """Fit looser limits and the other strategies just as the user would, guarantee included."""
    population, goal = solver.population, solver.population.goal

    def better_profit(other: Goal) -> float | None:
        if deadline.expired():
            return None
        time = deadline.part(0.5, gap=0 if goal.guarantee else 1e-6)
        with suppress(InputError, InfeasibleError):
            found = best_policy(solver, other, time)
            # A search that was cut short does not show what a full one would give.
            least = solution.profit + TOLERANCE * abs(unlimited.profit)
            if found and found.solution.profit > least and not time.ran_out:
                return found.solution.profit
        return None

    looser = tuple(_halfway(population, asked, unlimited) for asked in goal.requirements)
    is_looser = looser != goal.requirements
    profit = better_profit(replace(goal, requirements=looser)) if is_looser else None
    if profit is not None:
        words = "Loosening to {limits:join( and )} would give {profit:amount}."
        yield Note("looser_limits_give", words, limits=list(map(str, looser)), profit=profit)
    if goal.strategy in STRATEGIES and population.layout.group:
        for strategy in STRATEGIES[STRATEGIES.index(goal.strategy) + 1 :]:
            profit = better_profit(replace(goal, strategy=strategy))
            if profit is not None:
                words = "The {strategy} strategy would give {profit:amount}."
                yield Note("other_strategy_gives", words, strategy=strategy, profit=profit)


def _halfway(population: Population, asked: Requirement, unlimited: Solution) -> Requirement:
    """Move a limit halfway to the value that the policy with no requirement has."""
    value = population.worst_value([asked], unlimited.decided)
    if value is None or not asked.as_limit.broken_by(value):
        return asked
    return replace(asked, limit=round(asked.limit + (value - asked.limit) / 2, 2))
