"""Say whether a fitted policy has earned a recommendation."""

from collections.abc import Iterator
from typing import NamedTuple

from faircut.core.counts.ladder import PEOPLE
from faircut.core.messages import Message
from faircut.core.outcome import Outcome, Verdict
from faircut.core.rates import Cells
from faircut.decide.solution import Solution
from faircut.decide.solver import Solver
from faircut.decide.validation.guarantee import Best
from faircut.decide.validation.held_out import HeldOutCheck
from faircut.measure.group_counts import known_sums
from faircut.measure.verdicts import Judge, counter
from faircut.options.goal import Goal

# Besides the requirements, `optimize` is always asked for a policy that decides by the scores.
_POLICY = "policy"
# Any gap or ratio can be kept by leaving less than this share of those who would get a decision.
_ALMOST_NOBODY = 0.01


class _Doubt(NamedTuple):
    about: str
    reason: Message
    verdict: Verdict = "inconclusive"


def judge(
    solver: Solver,
    goal: Goal,
    best: Best,
    unlimited: Solution,
    checked: HeldOutCheck,
    backwards: bool,
) -> tuple[Outcome, Message | None]:
    """Return the outcome and, unless it is a pass, the reason."""
    sums = best.solution.sums
    fitted = Judge(solver.population.tally, goal, counter(sums), quick=True).check_all()
    doubts = [
        *_about_the_policy(solver, goal, best, unlimited, backwards),
        *(
            _Doubt(
                check.scoped_name,
                Message(
                    "Whether {name} is kept depends on outcomes that are not known.",
                    name=check.scoped_name,
                ),
            )
            for check in fitted
            if check.met is None and check.depends_on_blanks
        ),
        *_about_other_people(checked),
    ]
    judged: list[tuple[str, Verdict]] = [(_POLICY, "pass")]
    judged += [(check.scoped_name, check.verdict_for(observed=True)) for check in fitted]
    judged += [(doubt.about, doubt.verdict) for doubt in doubts]
    outcome = Outcome.of([_POLICY, *(limit.name for limit in goal.requirements)], judged)
    reasons = (doubt.reason for doubt in doubts if doubt.verdict == outcome.verdict)
    unjudged = Message("{names:list} could not be judged.", names=outcome.unsettled)
    return outcome, None if outcome.verdict == "pass" else next(reasons, unjudged)


def _about_the_policy(
    solver: Solver, goal: Goal, best: Best, unlimited: Solution, backwards: bool
) -> Iterator[_Doubt]:
    population, solution = solver.population, best.solution
    if best.given_up:
        yield _Doubt(_POLICY, Message("No policy that uses the scores could be guaranteed."))
    if backwards and _prefers_positives(solver):
        yield _Doubt(_POLICY, Message("The scores rank people the wrong way round."))
    if whom := _treated_alike(solution.total[PEOPLE]):
        reason = "The best that was found is to select {whom}, which makes no use of the scores."
        yield _Doubt(_POLICY, Message(reason, whom=whom))
    for requirement in goal.requirements:
        if requirement.criterion.compares:
            comparisons = population.compared(requirement)
            parts = {part for one in comparisons for own in one.groups.values() for part in own}
            cells, free = (found.count(parts).cells for found in (solution, unlimited))
            if whom := _treated_alike(cells, free):
                reason = "{name} is kept only by selecting {whom} in the groups that it compares."
                yield _Doubt(requirement.name, Message(reason, name=requirement.name, whom=whom))


def _treated_alike(cells: Cells[float], unlimited: Cells[float] | None = None) -> str | None:
    free = unlimited or cells
    sides = {
        "nobody": (cells.selected, free.selected),
        "everybody": (cells.fn + cells.tn, free.fn + free.tn),
    }
    for whom, (others, with_no_requirement) in sides.items():
        if others <= _ALMOST_NOBODY * with_no_requirement:
            return f"almost {whom}" if others else whom
    return None


def _prefers_positives(solver: Solver) -> bool:
    """Say whether selecting a positive gains more, on average, than selecting a negative."""
    if solver.money is None:
        return True
    everybody = solver.evaluate("single", solver.population.scale.everybody, {})
    sums = known_sums(everybody.total)
    positives = {key: Cells(cells.tp, 0, -cells.tp, 0) for key, cells in sums.items()}
    negatives = {key: Cells(0, cells.fp, 0, -cells.fp) for key, cells in sums.items()}
    people = sums[PEOPLE]
    return solver.money.total(positives) * people.fp > solver.money.total(negatives) * people.tp


def _about_other_people(checked: HeldOutCheck) -> Iterator[_Doubt]:
    """The best policy sits on its limit, so only a miss beyond chance counts against it."""
    if checked.held_out is None:
        return
    validated = not checked.held_out.folds
    for check in checked.held_out.requirements:
        name = check.scoped_name
        if check.verdict == "fail":
            reason = "On people whom the policy was not fitted to, {name} is clearly broken."
            # The folds try other policies than this one, so they can only cast doubt on it.
            yield _Doubt(name, Message(reason, name=name), "fail" if validated else "inconclusive")
        elif validated and check.met is None:
            reason = "The validation data cannot show whether {name} is kept."
            yield _Doubt(name, Message(reason, name=name))
    for note in checked.notes:
        if note.code == "validation_lacks_groups":
            yield _Doubt("validate", Message("The validation data lack some of the groups."))
        if note.code == "validation_repeats_fitting":
            yield _Doubt("validate", Message("The validation data seem to be the fitting data."))
