"""Refuse, by name, a requirement that no solver handles or that no threshold gives a value."""

from collections.abc import Callable, Iterable, Sequence

from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.tally import group_name
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.rates import METRIC_TITLES, RATES, lacks_among
from faircut.core.requirements import Requirement, scoped_name
from faircut.core.scopes import ComparedGroups, is_plain
from faircut.decide.population import can_be_judged
from faircut.decide.solution import Task
from faircut.measure.group_counts import GroupCounts, group_in_message
from faircut.measure.membership import linear_fit
from faircut.options.goal import Strategy
from faircut.schema.common import GroupLabel


def check_scopes_solved(requirements: Sequence[Requirement]) -> None:
    for one in requirements:
        if one.scope == "adjusted":
            name, nearest = one.name, scoped_name("strata", one.criterion.name)
            raise InputError(
                "The optimiser cannot keep {requirement}, an average over the strata. Ask for "
                "{nearest}, which keeps the limit inside every stratum, or check the fitted "
                "policy with [[audit --policy|audit(policy=...)]].",
                requirement=name,
                nearest=nearest,
            )


def usable_strategies(strategies: Iterable[Strategy], layout: Layout) -> list[Strategy]:
    """A policy never reads a membership, so its groups cannot have thresholds of their own."""
    return [one for one in strategies if one in ("single", "per-segment") or not layout.membership]


def check_solvable(task: Task, layout: Layout) -> None:
    """This needs only the names of the columns, so it can run before the data are read."""
    check_scopes_solved(task.requirements)
    if task.strategy not in usable_strategies([task.strategy], layout):
        raise InputError(
            "The strategy {strategy} gives each group its own threshold, and a policy never reads "
            "the columns of --membership. Use one threshold, or --segment for one in each value "
            "of another column.",
            strategy=task.strategy,
        )
    for requirement in task.requirements:
        criterion, name = requirement.criterion, requirement.name
        for metric in criterion.metrics:
            if metric not in RATES:
                title = METRIC_TITLES[metric]
                raise InputError(
                    "The optimiser limits rates, and the {title} is not one. Check {criterion} "
                    "with [[audit --require|audit(require=...)]].",
                    criterion=name,
                    title=title,
                )
        is_curved = criterion.compares and not RATES[criterion.metrics[0]].fixed_denominator
        if task.strategy != "single" and is_curved:
            _check_not_coupled(task, requirement, layout)


def _check_not_coupled(task: Task, curved: Requirement, layout: Layout) -> None:
    """A gap in precision is solved for several thresholds only if each group is on its own."""
    scoped = [one for one in task.requirements if not is_plain(one, layout)]
    if task.strategy == "per-segment":
        cause = Message("with a threshold for each segment")
    elif task.budget:
        cause = Message("under the {strategy} strategy with a --budget", strategy=task.strategy)
    elif any(one.reference is not None for one in scoped):
        cause = Message(
            "under the {strategy} strategy with --versus='reference'", strategy=task.strategy
        )
    elif scoped and all(requirement.implied for requirement in scoped):
        cause = Message(
            "under the {strategy} strategy in each column alone (only joint:{criterion} does "
            "without the people whom the intersections leave out)",
            strategy=task.strategy,
            criterion=scoped[0].criterion.name,
        )
    elif scoped:
        cause = Message(
            "under the {strategy} strategy with the scope of {requirement}",
            strategy=task.strategy,
            requirement=scoped[0].name,
        )
    else:
        return
    metric = curved.criterion.metrics[0]
    raise InputError(
        "No solver keeps {requirement} {cause}, because the people whom the {title} describes "
        "change with the thresholds. Ask for {nearest}, or for one threshold for everybody, which "
        "takes any limit.",
        requirement=curved.name,
        title=METRIC_TITLES[metric],
        cause=cause,
        nearest=scoped_name(curved.column or curved.scope, _floor_or_ceiling(metric)),
    )


def _floor_or_ceiling(metric: str) -> str:
    """Name the limit to suggest in place of a gap. A rate of mistakes needs a ceiling."""
    return f"{metric}_{'max' if metric in ('fdr', 'for') else 'min'}"


def check_defined(
    requirement: Requirement,
    comparisons: Sequence[ComparedGroups],
    count: Callable[[Sequence[LadderKey], GroupLabel], GroupCounts],
) -> None:
    """Refuse a requirement that has too few groups, or a group without the people it needs."""
    name = requirement.name
    if not comparisons:
        raise InputError(
            "{requirement} has nothing to limit: no stratum of --given holds the groups to "
            "compare.",
            code="no_stratum_to_limit",
            requirement=name,
        )
    for compared in comparisons:
        if not can_be_judged(requirement, compared):
            if not compared.columns:
                raise InputError(
                    "{criterion} has too few groups to compare: no --group was given.",
                    criterion=name,
                )
            size = len(compared.groups)
            raise InputError(
                "{criterion} has too few groups to compare: {count} of the groups are known and "
                "at least --min-group-size large.",
                code="too_few_groups_to_limit",
                criterion=name,
                count=size,
            )
    counts = [list(map(count, one.groups.values(), one.labels)) for one in comparisons]
    for metric in requirement.criterion.metrics:
        if not (rate := RATES[metric]).fixed_denominator:
            continue
        lacking = [
            repr(group_name(group + compared.stratum) or "the data")
            for compared, counted in zip(comparisons, counts, strict=True)
            for group, one in zip(compared.groups, counted, strict=True)
            if not rate.parts(one.for_metric(metric).cells)[1]
        ]
        if groups := lacking[:10] + ["..."] * (len(lacking) > 10):
            blanks = any(one.for_metric(metric) is not one for each in counts for one in each)
            reason = lacks_among(rate.lacks, known_only=blanks)
            raise InputError(
                "{criterion} needs the {title} of every group, but {groups:list} "
                "{groups:plural(has,have)} {reason}. Free small groups with --min-group-size, or "
                "choose a requirement on the selection rate.",
                code="limited_rate_undefined",
                criterion=name,
                title=rate.title,
                groups=groups,
                reason=reason,
            )
    for counted in counts:
        _check_linear_estimate(requirement, counted)


def _check_linear_estimate(requirement: Requirement, groups: Sequence[GroupCounts]) -> None:
    """A fitted denominator that moves with the threshold could pass through 0."""
    metrics = requirement.criterion.metrics
    if not (shared := linear_fit(metrics[0], groups)):
        return
    if not RATES[metrics[0]].fixed_denominator:
        raise InputError(
            "{requirement} cannot be kept on groups that are probabilities, since the linear "
            "estimate of the {title} divides by a fit that moves with the threshold. Ask for "
            "equalized_odds, or for overall:{nearest}.",
            requirement=requirement.name,
            title=METRIC_TITLES[metrics[0]],
            nearest=_floor_or_ceiling(metrics[0]),
        )
    fitted = zip(groups, shared.linear_cells([RATES[name] for name in metrics]), strict=True)
    if lacking := [group_in_message(group.label) for group, cells in fitted if not any(cells)]:
        raise InputError(
            "{requirement} cannot be kept under the linear estimate, which has too little to go "
            "on for {groups:few}. Leave small groups out with --min-group-size, or judge each "
            "column alone with the scope each.",
            requirement=requirement.name,
            groups=lacking,
        )
