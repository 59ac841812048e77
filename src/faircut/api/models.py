"""Set other scores beside an audit's, on the same people."""

from dataclasses import replace

import msgspec

from faircut.api.challenge_scores import ChallengeScores
from faircut.api.source import Source
from faircut.core.counts.ladder import PEOPLE
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.requirements import Requirement, find_criterion, named_criteria
from faircut.core.scopes import resolve_scopes
from faircut.core.thresholds import top_of
from faircut.decide.challenge.paired import (
    Margins,
    Paired,
    PairedSums,
    margin_difference,
    profit_difference,
    swap_counts,
    swaps_in_blanks,
)
from faircut.decide.population import Thresholds
from faircut.measure.decided import Decided
from faircut.measure.figures import slices, without_group
from faircut.measure.intervals import critical_z
from faircut.measure.judge import Judge
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, rulebook
from faircut.read.source import can_reread
from faircut.schema.audit import Model
from faircut.schema.common import Estimate, no_estimate

_RATES = ("selection_rate", "accuracy", "tpr", "fpr")


def side_by_side(source: Source, tally: Tally, goal: Goal, audited: Policy) -> list[Model]:
    """Cut each challenger at the audit's threshold, or fill the same capacity with it."""
    if not can_reread(source.data) or tally.layout.label is None:
        raise InputError("--challenger needs --label, and the rows as a file or a frame.")
    scale, capacity = tally.scale(goal.reverse), goal.capacity
    threshold = scale.read(audited.threshold)
    followed = _followed(tally, goal)
    # As in any audit, a figure that needs outcomes describes the people who have one.
    goal = replace(goal, requirements=sum(followed.values(), ()), capacity=None, drop_missing=True)
    scores = ChallengeScores(replace(source, layout=tally.layout), goal, tally)
    scores.note(tally)
    own = Decided.of(tally, ((threshold, 1.0),), scale)
    models = [_model(str(tally.layout.score), threshold, Judge(own, goal), followed)]
    z = critical_z(goal.confidence, len(source.challengers))
    for name in source.challengers:
        paired = Paired.of(
            scores.count(name, audited, rulebook(audited).thresholds, is_today=True).split, goal
        )
        theirs = paired.population.tally
        if capacity is not None:
            threshold = top_of(
                theirs.ranked(goal.reverse).overall, capacity, paired.population.scale
            ).threshold
        sums = paired.decided(Thresholds((), threshold, {}))
        model = _model(name, threshold, Judge(paired.by_this_policy(sums), goal), followed)
        is_one_sided = model.overall.selection_rate.value in (0, 1)
        if capacity is None and (
            is_one_sided or theirs.has_probabilities != tally.has_probabilities
        ):
            raise InputError(
                "The scores of {name:quoted} are on another scale than those of --score, so one "
                "threshold cannot serve both. Give --capacity, or a formula that rescales them.",
                name=name,
            )
        *_, model.swapped_in, model.swapped_out = swap_counts(sums[PEOPLE].sum(axis=0))
        model.differences = _differences(paired, sums, followed, z)
        models.append(model)
    return models


def _followed(tally: Tally, goal: Goal) -> dict[str, tuple[Requirement, ...]]:
    """Write each figure as limits of 0, whose margin is then the figure or its negative."""
    asked = {
        rate: Requirement(find_criterion(f"{rate}_min", goal.adverse), 0, "overall")
        for rate in _RATES
    }
    for name, criterion in named_criteria(goal.adverse).items() if tally.layout.group else ():
        asked[name] = Requirement(criterion, 0, "each")
    return {name: resolve_scopes([limit], tally.layout) for name, limit in asked.items()}


def _model(
    name: str, threshold: float, judge: Judge, followed: dict[str, tuple[Requirement, ...]]
) -> Model:
    criteria = {}
    for figure, limits in followed.items():
        if (criterion := limits[0].criterion).compares:
            each = [
                judge.comparison([str(limit.column)]).disparity(
                    criterion, judge.question.confidence
                )
                for limit in limits
            ]
            criteria[figure] = max(
                each, key=lambda found: (found.value is None, criterion.sign * (found.value or 0))
            )
    return Model(
        score=name,
        threshold=judge.decided.scale.written(threshold),
        overall=without_group(slices(judge.comparison(()), judge.question)[0]),
        criteria=criteria,
    )


def _differences(
    paired: Paired, sums: PairedSums, followed: dict[str, tuple[Requirement, ...]], z: float
) -> dict[str, Estimate]:
    population, found = paired.population, {}
    unknown = no_estimate("most of those whom it alone selects have no outcome")
    for name, limits in followed.items():
        criterion = limits[0].criterion
        (change,) = margin_difference(population, Margins(population, limits), sums, [z])
        if criterion.is_ceiling and change.value is not None:
            ends = (0.0 - (end or 0) for end in (change.value, change.high, change.low))
            change = msgspec.structs.replace(
                change, **dict(zip(("value", "low", "high"), ends, strict=True))
            )
        found[name] = unknown if criterion.needs_outcomes and swaps_in_blanks(sums) else change
    if money := population.goal.money:
        found["profit"] = (
            unknown if swaps_in_blanks(sums) else profit_difference(sums, money, [z])[0]
        )
    return found
