"""faircut.challenge and its result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from faircut.api.baseline import fitted_on
from faircut.api.challenge_scores import ChallengeScores, check_reads
from faircut.api.fields import ChallengeFields
from faircut.api.optimize import Validation, score_notes
from faircut.api.policies import against_policy_reference, source_under, under_policy
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import check_assumed, check_scale, for_tally, goal_for
from faircut.api.recorded import fitting_source
from faircut.api.result import Charts, Result
from faircut.api.source import Data, Source, on_solving
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.formula import has_formula_symbols
from faircut.core.requirements import Requirement, RequireOption, find_criterion, parse_requirements
from faircut.core.scopes import resolve_scopes
from faircut.core.spelling import fold, plain_name
from faircut.decide.challenge import find_alternative
from faircut.decide.challenge.fitting import Challenge
from faircut.decide.held_out import absent_group_notes, validation_notes
from faircut.decide.problem import Deadline
from faircut.decide.trend import Bands
from faircut.options.data import Amounts, Bins, Budget, Column, Keys, Shares
from faircut.options.goal import Goal
from faircut.options.settings import Settings, documented
from faircut.policy.policy import Policy, revised, rulebook
from faircut.read.columns import columns_behind
from faircut.read.source import can_reread, input_paths
from faircut.schema.challenge import ChallengeFindings
from faircut.schema.common import to_json
from faircut.show.document import Document
from faircut.show.tables import Columns
from faircut.show.views.challenge import candidate_columns, challenge_charts, challenge_view

MOST_CHALLENGERS = 200


class ChallengeResult(Result, ChallengeFields):
    """What `faircut.challenge` found. Its main table has one row for each candidate."""

    def __init__(
        self,
        findings: ChallengeFindings,
        policy: Policy | None,
        today: Policy | None,
        goal: Goal,
        layout: Layout,
        origin: Origin,
    ) -> None:
        self._findings, self._policy, self._today = findings, policy, today
        self._goal, self._layout, self._origin = goal, layout, origin

    @property
    def policy(self) -> Policy | None:
        """The recommended policy, if there is one."""
        return self._policy

    def _content(self) -> object:
        policy = self._policy.to_dict() if self._policy else None
        return {**to_json(self._findings), "policy": policy}

    def _columns(self) -> Columns:
        return candidate_columns(self._findings)

    def _document(self) -> Document:
        policies, provenance = (self._policy, self._today), self._origin.provenance
        return challenge_view(self._findings, *policies, self._goal, self._layout, provenance)

    def _charts(self) -> Iterator[Charts]:
        yield challenge_charts(self._findings, self._goal)


def run_challenge(settings: Settings) -> ChallengeResult:
    time, today = Deadline(settings.goal.time_limit, progress=on_solving.get()), None
    if settings.was_given("policy"):
        today, settings = under_policy(settings)
        source = fitting_source(settings, partial(source_under, today))
        settings = settings.changed(require=_with_requirements_of(today, settings, source.layout))
    else:
        source = fitting_source(settings)
    goal = goal_for(settings, source)
    _check(settings, source, goal, today)
    champion, threshold = str(source.layout.score), settings.threshold
    for score in (champion, *source.challengers):
        check_reads(score, source.layout)
    expected = tuple(name for name in source.challengers if not has_formula_symbols(name))
    tally = source.read(expected=expected)
    if today:
        book = rulebook(today)
        cuts = () if book.file.columns.probability else book.thresholds
        check_scale(book.file.probabilities, tally, cuts)
    goal, ratios = _resolved(goal, tally, settings, today)
    if today and settings.was_given("score"):
        today = _on_score(today, tally.layout)
    scores = ChallengeScores(replace(source, layout=tally.layout), goal, tally, settings.validate)
    scores.note(tally)
    later = None
    if scores.has_validation:
        later = Validation.read(source, scores.later, tally, goal, expected).tally
        _refuse_same_people(tally, later)
    if goal.assume == "trend":
        scores.bands, scores.later_bands = (
            Bands.of_champion(own, scores.operand(str(tally.layout.score)), goal)
            if own and own.has_blanks
            else None
            for own in (tally, later)
        )
    terms = Challenge(
        champion,
        source.challengers,
        settings.blend,
        goal,
        ratios,
        settings.tolerance,
        caps_loss=settings.was_given("tolerance"),
        assumes_outcomes=bool(goal.assume)
        and (tally.has_blanks or bool(later and later.has_blanks)),
    )
    findings, policy = find_alternative(tally, scores, terms, today or threshold, time)
    if findings.today.given_as == "best":
        assumed = "the most profitable one was taken for today's"
        check_assumed(findings.today.selected / findings.today.n, assumed)
    if later:
        compared = (*ratios, *goal.requirements)
        findings.notes += absent_group_notes(tally, later, compared, goal.min_group_size)
    if policy is not None:
        chosen = next(row for row in findings.candidates if row.name == findings.recommended)
        own, own_goal = scores.by_score(str(chosen.formula))
        counted = own.read(exact_at=rulebook(policy).thresholds)
        policy = fitted_on(policy, counted)
        findings.notes[:0] = score_notes(own, counted.layout)
        if later:
            later = replace(own, data=scores.later).read(exact_at=rulebook(policy).thresholds)
            findings.notes += validation_notes(later, policy, own_goal)
    return ChallengeResult(findings, policy, today, goal, tally.layout, origin_of(settings))


def _with_requirements_of(policy: Policy, settings: Settings, layout: Layout) -> dict[str, float]:
    """The policy's requirements bind its successor, unless the call sets one of the same name."""
    adverse = settings.goal.adverse
    asked = parse_requirements(settings.require, adverse)
    replaced = {fold(limit.name) for limit in resolve_scopes(asked, layout)}
    own = parse_requirements(rulebook(policy).file.requirements, adverse)
    kept = [limit for limit in own if fold(limit.name) not in replaced]
    return {limit.name: limit.limit for limit in (*asked, *kept)}


def _on_score(policy: Policy, layout: Layout) -> Policy:
    """Return the same rules for a score that these data hold under another name."""
    book, score = rulebook(policy), str(layout.score)
    if book.file.rank_by == "score":
        formula = layout.formulas.get(score)
        columns = msgspec.structs.replace(book.file.columns, score=score)
    else:
        ranking = book.score_among(score, columns_behind(layout, score))
        formula, columns = getattr(ranking, "text", None), book.file.columns
    return revised(policy, columns=columns, formula=formula)


def _check(settings: Settings, source: Source, goal: Goal, today: Policy | None) -> None:
    layout, challengers = source.layout, source.challengers
    for data in (source.data, settings.validate):
        # The reader has the right words for a file that is not there.
        if all(path.exists() for path in input_paths(data)) and not can_reread(data):
            raise InputError(
                "A challenge reads the rows more than once, so it cannot take a saved tally "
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
    for name in challengers:
        if names.count(plain_name(name)) > 1:
            raise InputError(
                "The score {score:quoted} is named twice among --score and --challenger.",
                score=name,
            )
    if today and settings.was_given("threshold"):
        raise InputError("Today's policy is either --threshold or --policy: give only one.")
    if today and rulebook(today).draws:
        raise InputError(
            "Today's policy decides some people by a draw, so nobody can say whom a candidate "
            "would swap. Give a policy with plain thresholds, or --threshold."
        )
    if goal.objective != "accuracy":
        raise InputError(
            "A challenge adds up what each swapped person earns, which the objective {objective} "
            "does not do. Give --payoff or --cost.",
            objective=goal.objective,
        )
    if goal.assume == "score":
        raise InputError(
            "With --assume='score', each challenger would be judged by its own predictions. Use "
            "the assumption worst or trend."
        )
    if settings.blend and not challengers:
        raise InputError("A blend needs at least one --challenger beside --score.")
    if settings.blend and goal.rank_by != "score":
        raise InputError("A blend is a sum of plain scores, so it cannot go with --rank-by.")
    if settings.validate is None and not goal.folds:
        raise InputError(
            "A challenge judges its candidates on held-out people: give 2 or more --folds, or "
            "--validate."
        )


def _refuse_same_people(fitted: Tally, later: Tally) -> None:
    ours, theirs = dict(fitted.pooled.ladders), dict(later.pooled.ladders)
    if ours.keys() == theirs.keys() and all(
        np.array_equal(ladder.score, theirs[key].score)
        and np.array_equal(ladder.people, theirs[key].people)
        for key, ladder in ours.items()
    ):
        raise InputError(
            "The data of --validate hold the same people as the fitting data, so they can check "
            "nothing. Give other data, or leave it out to use folds."
        )


def _resolved(
    goal: Goal, tally: Tally, settings: Settings, today: Policy | None
) -> tuple[Goal, tuple[Requirement, ...]]:
    """Return the goal, and the impact ratios to follow: in the scopes that its limits compare."""
    ratio = find_criterion("impact_ratio", goal.adverse)
    compared = [limit for limit in goal.requirements if limit.criterion.compares]
    scopes = [limit.scope for limit in compared if limit.criterion == ratio]
    scopes = scopes or [limit.scope for limit in compared]
    scopes = scopes or ["each" if len(tally.layout.group) > 1 else None]

    def resolved(question: Goal) -> Goal:
        if today:
            return against_policy_reference(today, question, tally, settings)
        return for_tally(question, tally, settings.reference)

    followed = tuple(Requirement(ratio, 0, scope) for scope in dict.fromkeys(scopes))
    default = replace(goal, requirements=followed)
    if not (compared or settings.was_given("versus")) and settings.was_given("reference"):
        default = replace(default, versus="reference")
    ratios = resolved(default)
    goal = resolved(goal) if goal.requirements else replace(ratios, requirements=())
    return goal, ratios.requirements


@documented
def challenge(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    challenger: Column = None,
    group: Column = None,
    membership: Shares = None,
    threshold: float | None = None,
    policy: Policy | PathLike | None = None,
    tolerance: float | None = None,
    blend: bool = False,
    segment: Column = None,
    given: Column = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    budget: Budget = None,
    objective: str | None = None,
    require: RequireOption = None,
    capacity: float | None = None,
    rank_by: str | None = None,
    assume: str | None = None,
    worse_by: float | None = None,
    decision: str | None = None,
    selected: object = None,
    guarantee: float | None = None,
    folds: int | None = None,
    validate: Data = None,
    time_limit: float | None = None,
    id: Column = None,
    seed: int | None = None,
    reference: object = None,
    versus: str | None = None,
    min_group_size: float | None = None,
    confidence: float | None = None,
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
    eligible: str | None = None,
    unscored: str | None = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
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
    return run_challenge(Settings.of("challenge", locals()))
