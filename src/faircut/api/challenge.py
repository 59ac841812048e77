"""faircut.challenge."""

from dataclasses import replace

import msgspec
import numpy as np

from faircut.api.inputs.ranking import score_notes
from faircut.api.inputs.source import Data, Source, as_policy, make_source, reading_validation_data
from faircut.api.optimize import fitted_on
from faircut.api.policy_audit import REVERSE_AGAINST_POLICY, fitted_reference
from faircut.api.progress import on_solving
from faircut.api.provenance import origin_of
from faircut.api.question import check_assumed, check_scale, check_scopes, for_tally, goal_for
from faircut.api.results import ChallengeResult
from faircut.api.signatures import implemented_by
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import has_formula_symbols
from faircut.core.messages import Message
from faircut.core.requirements import Requirement, RequireOption, find_criterion
from faircut.core.spelling import plain_name
from faircut.options.call import Call
from faircut.options.checks import several
from faircut.options.data import Amounts, Bins, Budget, Column, Shares
from faircut.options.goal import Goal
from faircut.policy.policy import (
    Policy,
    policy_numbers,
    policy_requirements,
    rulebook,
    thresholds_of,
)
from faircut.read.columns import columns_behind
from faircut.read.source import can_reread, input_paths

MOST_CHALLENGERS = 200


def run_challenge(asked: Call) -> ChallengeResult:
    from faircut.api.inputs.challenge_scores import ChallengeScores, check_reads
    from faircut.decide.challenge import find_alternative
    from faircut.decide.challenge.fitting import Challenge
    from faircut.decide.solvers.problem import Deadline
    from faircut.decide.validation.held_out import absent_group_notes, validation_notes

    time = Deadline(asked.goal.time_limit, progress=on_solving.get())
    today = None if asked.decisions.policy is None else as_policy(asked.decisions.policy)
    call = _with_policy_defaults(asked, today) if today else asked
    source = make_source(
        call.data, call.columns, call.files, policy_numbers(today) if today else ()
    )
    # The impact ratio is always compared, so `versus` needs no requirement here.
    written = {name: value for name, value in call.as_written.items() if name != "versus"}
    goal = goal_for(replace(call, as_written=written), source.money)
    _check(call, source, goal, today)
    champion, threshold = str(source.layout.score), call.decisions.threshold
    for score in (champion, *source.challengers):
        check_reads(score, [score], source.layout)
    check_scopes(goal, source)
    expected = tuple(name for name in source.challengers if not has_formula_symbols(name))
    tally = source.read(expected=expected)
    if today:
        file = rulebook(today).file
        check_scale(
            file.probabilities, tally, () if file.columns.probability else thresholds_of(today)
        )
    goal, ratios = _resolved(goal, tally, call, today)
    if today and asked.columns.score is not None:
        today = _on_score(today, tally.layout)
    scores = ChallengeScores(
        replace(source, layout=tally.layout), goal, tally, call.decisions.validate
    )
    scores.note(tally)
    later = None
    if scores.has_validation:
        later = _checked_validation(replace(scores.source, data=scores.later), tally, expected)
    applies = call.was_given("tolerance") or not goal.requirements
    tolerance = call.decisions.tolerance if applies else None
    terms = Challenge(champion, source.challengers, call.decisions.blend, goal, ratios, tolerance)
    findings, policy = find_alternative(tally, scores, terms, today or threshold, time)
    if findings.today.given_as == "best":
        assumed = "the most profitable one was taken for today's"
        check_assumed(assumed, findings.today.selected / findings.today.n)
    if later:
        compared = (*ratios, *goal.requirements)
        findings.notes += absent_group_notes(tally, later, compared, goal.min_group_size)
    if policy is not None:
        chosen = next(one for one in findings.candidates if one.name == findings.recommended)
        own, own_goal = scores.by_score(str(chosen.formula))
        counted = own.read(exact_at=thresholds_of(policy))
        policy = fitted_on(policy, counted)
        findings.notes[:0] = score_notes(own, counted.layout)
        if later:
            later = replace(own, data=scores.later).read(exact_at=thresholds_of(policy))
            findings.notes += validation_notes(later, policy, own_goal)
    return ChallengeResult(findings, policy, today, goal, tally.layout, origin_of(asked))


def _with_policy_defaults(call: Call, policy: Policy) -> Call:
    """Today's policy fills in the columns and options that the call leaves out."""
    file = rulebook(policy).file
    columns, given = file.columns, call.as_written
    reverse = file.reverse or file.reverse_probability
    defaults: dict[str, object] = {"reverse": reverse, "adverse": file.adverse}
    defaults |= {"min_group_size": file.min_group_size}
    defaults |= {"capacity": file.capacity, "budget": file.budget, "rank_by": file.rank_by}
    defaults |= {"ignore": file.ignore}
    if "positive" not in given:
        defaults |= {"positive": file.positive, "negative": file.negative}
    if call.data is not None:
        score = columns.probability or file.formula or columns.score
        defaults |= {"label": columns.label, "score": score}
        if not given.keys() & {"group", "membership"}:
            group = [name for name in columns.group if name not in columns.membership]
            defaults |= {"group": group, "membership": columns.membership}
        if not given.keys() & {"count", "weight"}:
            defaults |= {"count": columns.count, "weight": columns.weight}
    if not given.keys() & {"payoff", "cost", "objective"}:
        defaults |= {"payoff": file.payoff, "cost": file.cost}
    if call.goal.reverse and not reverse:
        raise InputError(REVERSE_AGAINST_POLICY)
    arguments = {name: value for name, value in defaults.items() if value} | dict(given)
    groups = [*map(str, several(arguments.get("group")))]
    groups += columns.membership if defaults.get("membership") else call.columns.membership or ()
    if reference := fitted_reference(policy, groups):
        arguments = {"versus": file.versus, "reference": reference} | arguments
    # The policy decides by its own blanks, so those that are given only add to them.
    for name in ("unknown", "missing"):
        if own := getattr(file, name):
            arguments[name] = sorted({*own, *getattr(call.columns, name)})
    named = [
        str(it) for role in ("group", "segment", "given") for it in several(arguments.get(role))
    ]
    edges = {plain_name(name): it for name, it in file.bins.items()}
    for name in call.columns.bins or {}:
        edges.pop(plain_name(name), None)
    bins = {name: edges[plain_name(name)] for name in named if plain_name(name) in edges}
    return Call.of(call.command, arguments | {"bins": bins | dict(call.columns.bins or {}) or None})


def _on_score(policy: Policy, layout: Layout) -> Policy:
    """Return the same rules for a score that these data hold under another name."""
    book, score = rulebook(policy), str(layout.score)
    if book.file.rank_by == "score":
        formula = layout.formulas.get(score)
        columns = msgspec.structs.replace(book.file.columns, score=score)
    else:
        ranking = book.score_among(score, columns_behind(layout, score))
        formula, columns = getattr(ranking, "text", None), book.file.columns
    file = msgspec.structs.replace(book.file, columns=columns, formula=formula)
    return Policy(replace(book, file=file))


def _check(call: Call, source: Source, goal: Goal, today: Policy | None) -> None:
    layout, challengers, decisions = source.layout, source.challengers, call.decisions
    for data in (source.data, decisions.validate):
        # The reader has the right words for a file that is not there.
        if all(path.exists() for path in input_paths(data)) and not can_reread(data):
            raise InputError(
                "A challenge reads the rows once for each score, so it cannot take a saved tally "
                "or standard input. Give a file or a frame."
            )
    for option in ("label", "score", "group"):
        if not getattr(layout, option):
            raise InputError("A challenge needs {option:option}.", option=option)
    if (count := len(challengers)) > MOST_CHALLENGERS:
        raise InputError(
            "A challenge takes at most {limit} challengers, and {count} were given.",
            count=count,
            limit=MOST_CHALLENGERS,
        )
    names = [plain_name(name) for name in (str(layout.score), *challengers)]
    refusals = [
        (
            Message(
                "The score {score:quoted} is named twice among --score and --challenger.",
                score=name,
            ),
            names.count(plain_name(name)) > 1,
        )
        for name in challengers
    ]
    refusals += [
        (
            Message("Today's policy is either --threshold or --policy: give only one."),
            bool(today) and call.was_given("threshold"),
        ),
        (
            Message(
                "Today's policy decides some people by a draw, so nobody can say whom a candidate "
                "would swap. Give a policy with plain thresholds, or --threshold."
            ),
            today is not None and rulebook(today).draws,
        ),
        (
            Message(
                "A challenge adds up what each swapped person earns, which the objective "
                "{objective} does not do. Give --payoff or --cost.",
                objective=goal.objective,
            ),
            goal.objective != "accuracy",
        ),
        (
            Message(
                "With --assume='score', each challenger would be judged by its own predictions. "
                "Use the assumption worst."
            ),
            goal.assume == "score",
        ),
        (
            Message("A blend needs at least one --challenger beside --score."),
            decisions.blend and not challengers,
        ),
        (
            Message("A blend is a sum of plain scores, so it cannot go with --rank-by."),
            decisions.blend and goal.rank_by != "score",
        ),
    ]
    if decisions.validate is None:
        refusals.append(
            (
                Message(
                    "A challenge judges its candidates on held-out people: give 2 or more "
                    "--folds, or --validate."
                ),
                not goal.folds,
            )
        )
    elif call.was_given("folds"):
        refusals.append(
            (
                Message("--validate takes the place of --folds: give only one of them."),
                goal.folds > 0,
            )
        )
    for message, applies in refusals:
        if applies:
            raise InputError(message)


def _checked_validation(later: Source, fitted: Tally, expected: tuple[str, ...]) -> Tally:
    """Read the validation data at once, so that a fault in them shows before the search."""
    with reading_validation_data():
        tally = later.read(expected=expected)
        check_scale(fitted.has_probabilities, tally)
    ours, theirs = (dict(one.pooled.ladders) for one in (fitted, tally))
    if ours.keys() == theirs.keys() and all(
        np.array_equal(one.score, theirs[key].score)
        and np.array_equal(one.people, theirs[key].people)
        for key, one in ours.items()
    ):
        raise InputError(
            "The data of --validate hold the same people as the fitting data, so they can check "
            "nothing. Give other data, or leave it out to use folds."
        )
    return tally


def _resolved(
    goal: Goal, tally: Tally, call: Call, today: Policy | None
) -> tuple[Goal, tuple[Requirement, ...]]:
    """Return the goal, and the impact ratios to follow: in the scopes that its limits compare."""
    ratio = find_criterion("impact_ratio", goal.adverse)
    own = policy_requirements(today, tally.layout, goal.adverse) if today else ()
    compared = [one for one in goal.requirements or own if one.criterion.compares]
    scopes = [one.scope for one in compared if one.criterion == ratio]
    scopes = scopes or [one.scope for one in compared] or [None]
    followed = tuple(Requirement(ratio, 0, scope) for scope in dict.fromkeys(scopes))
    ratios = for_tally(replace(goal, requirements=followed), tally, call.comparisons)
    if not goal.requirements:
        return replace(ratios, requirements=()), ratios.requirements
    return for_tally(goal, tally, call.comparisons), ratios.requirements


@implemented_by(run_challenge)
def challenge(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    challenger: Column = None,
    group: Column = None,
    membership: Shares = None,
    threshold: float | None = None,
    policy: object = None,
    tolerance: float = 0.01,
    blend: bool = False,
    segment: Column = None,
    given: Column = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    budget: Budget = None,
    objective: str | None = None,
    require: RequireOption = None,
    capacity: float | None = None,
    rank_by: str = "score",
    assume: str | None = None,
    guarantee: float | None = None,
    folds: int = 5,
    validate: Data = None,
    time_limit: float = 60,
    id: str | None = None,
    seed: int = 0,
    reference: object = None,
    versus: str = "all",
    min_group_size: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    negative: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> ChallengeResult:
    """Search for a less discriminatory policy that earns as much, and never reads the group.

    Examples
    --------
    >>> result = faircut.challenge("loans.csv", label="repaid", score="score", threshold=0.83,
    ...                            challenger=["no_region", "cash_flow"], group="region",
    ...                            payoff={"tp": 200, "fp": -1000})
    >>> if result.finding == "found":
    ...     result.policy.save("alternative.json")
    """
