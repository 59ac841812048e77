"""What is asked, and where the decisions come from. `measure` and `decide` take these objects."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from faircut.options.declaration import (
    ANALYSES,
    ASKING,
    AUDITING,
    FITTING,
    REPORTING,
    Section,
    integer_that,
    invalid,
    is_array,
    number,
    number_that,
    numbers,
    one_of,
    option,
    probability,
    rising_edges,
    some_of,
    switch,
    text,
)

if TYPE_CHECKING:
    from faircut.core.money import Money
    from faircut.core.requirements import Requirement, RequireOption

Strategy: TypeAlias = Literal["single", "per-group", "randomized", "per-segment"]
Objective: TypeAlias = Literal["accuracy", "balanced_accuracy", "f1"]
Versus: TypeAlias = Literal["all", "reference"]
Assumption: TypeAlias = Literal["worst", "score", "trend"]
Ranking: TypeAlias = Literal["score", "value", "return"]
# Each strategy can do all that those before it can.
STRATEGIES: tuple[Strategy, ...] = ("single", "per-group", "randomized")
ALL_STRATEGIES: tuple[Strategy, ...] = ("single", "per-segment", "per-group", "randomized")
MOST_FOLDS = 100
DEFAULT_THRESHOLD = 0.5
MOST_BANDS = 100
Bands: TypeAlias = int | tuple[float, ...]  # This is how many there are, or their edges.
SmallBase: TypeAlias = Literal["all", "known"]


@dataclass(frozen=True, kw_only=True)
class Question:
    """What audit and optimize are both asked."""

    requirements: tuple["Requirement", ...] = ()
    money: "Money | None" = None
    # The group that the others are set against, as one value for each group column.
    reference: tuple[str, ...] | None = None
    # This is the reading option, which also says that outcomes are blank at random.
    drop_missing: bool = False

    versus: Versus = option(
        "WHOM",
        "What a requirement compares each group with: all (every other group) or reference.",
        Section.MONEY,
        ANALYSES,
        default="all",
        check=one_of(get_args(Versus)),
        details="Against the reference, impact_ratio is one-sided, and all else binds both ways. "
        "For impact, --reference implies it.",
    )
    reverse: bool = switch(
        "Select low scores and not high ones.",
        Section.DECISIONS,
        REPORTING,
        details="A score at or below the threshold is selected.",
    )
    adverse: bool = switch(
        "Being selected harms the person, as a fraud flag does.",
        Section.DECISIONS,
        REPORTING,
        details="Impact ratios then use the rate of not being selected.",
    )
    min_group_size: float = option(
        "N",
        "Leave groups of under this many people out of gaps and requirements. A scan takes 30 in "
        "place of the default.",
        Section.MONEY,
        (*ASKING, "scan"),
        default=0,
        check=number_that(lambda people: people >= 0, "0 or more"),
        details="Other commands still show them. With --weight, it counts rows.",
    )
    confidence: float = option(
        "P",
        "The confidence level of intervals and verdicts.",
        Section.STATISTICS,
        REPORTING,
        default=0.95,
        check=probability,
    )
    seed: int = option(
        "N",
        "The seed of the folds, and of a randomized policy's draws.",
        Section.SEARCH,
        FITTING,
        default=0,
        check=integer_that(lambda seed: 0 <= seed < 2**32, f"a whole number from 0 to {2**32 - 1}"),
    )


def _capacity(option: str, given: object) -> float:
    def holds(size: float) -> bool:
        return 0 <= size <= 1 or (size > 1 and size.is_integer() and "%" not in str(given))

    wanted = "a share of the people from 0 to 1, such as 0.25 or 25%, or a whole number of people"
    return number_that(holds, wanted)(option, given)


@dataclass(frozen=True, kw_only=True)
class Goal(Question):
    """What to maximise, and how to search. Money, if there is any, replaces the objective."""

    # Each of these columns may add up to at most its amount over the selected.
    budget: tuple[tuple[str, float], ...] = ()
    # An expected value is never reversed, but the probability that it starts from may be.
    reverse_probability: bool = False

    objective: Objective = option(
        "NAME",
        "What to maximise in place of money: accuracy, balanced_accuracy or f1.",
        Section.MONEY,
        FITTING,
        default="accuracy",
        check=one_of(get_args(Objective)),
    )
    capacity: float | None = option(
        "N",
        "Select at most this share of the people or, above 1, this number of them.",
        Section.MONEY,
        ANALYSES,
        check=_capacity,
        details="In audit and impact it selects the top scores, in place of --threshold.",
    )
    rank_by: Ranking = option(
        "NAME",
        "What to cut on: score, value (the expected gain from selecting a person) or return (that "
        "gain for each unit of the --budget).",
        Section.SEARCH,
        FITTING,
        default="score",
        check=one_of(get_args(Ranking)),
        details="Both value and return need a score that is a probability.",
    )
    strategy: Strategy = option(
        "NAME",
        "single gives one threshold, per-segment one for each segment, per-group one for each "
        "group, and randomized a mix for each group.",
        Section.SEARCH,
        ("optimize",),
        default="single",
        check=one_of(ALL_STRATEGIES),
        details="--segment makes it per-segment.",
    )
    assume: Assumption | None = option(
        "NAME",
        "What to take a blank outcome for: worst (the one that earns less when selected), score "
        "(the score is its probability) or trend (it follows the known outcomes by score).",
        Section.MONEY,
        FITTING,
        check=one_of(get_args(Assumption)),
    )
    worse_by: float | None = option(
        "K",
        "Under --assume trend, give the refused this many times the odds of the bad outcome.",
        Section.MONEY,
        FITTING,
        check=number_that(lambda times: 1 <= times <= 1000, "from 1 to 1,000"),
        details="Without --decision, everybody with a blank outcome counts as refused.",
    )
    guarantee: float | None = option(
        "P",
        "Keep the requirements on new data with this probability.",
        Section.SEARCH,
        FITTING,
        check=probability,
    )
    folds: int = option(
        "K",
        "The folds of optimize's held-out check, or 0 for none.",
        Section.SEARCH,
        FITTING,
        default=5,
        check=integer_that(
            lambda folds: folds == 0 or 2 <= folds <= MOST_FOLDS,
            f"0 (no check) or 2 to {MOST_FOLDS}",
        ),
        details="It has no effect on compare.",
    )
    time_limit: float = option(
        "SECONDS",
        "After this many seconds, give the best policy found, with its bound.",
        Section.SEARCH,
        FITTING,
        default=60,
        check=number_that(lambda seconds: seconds > 0, "above 0 seconds"),
    )
    id: str | None = None  # A randomized policy will draw by this column.

    @property
    def aim(self) -> Literal["money"] | Objective:
        return "money" if self.money else self.objective


def _bands(option: str, given: object) -> Bands:
    """A lone whole number counts the bands, unless it is too large for that or is in a list."""
    is_list = is_array(given) or bool(re.search("[,;]", str(given)))
    found = rising_edges(option, "the score", given if is_list else [given])
    if not is_list and found[0].is_integer() and 2 <= found[0] <= MOST_BANDS:
        return int(found[0])
    if len(found) >= MOST_BANDS:
        raise invalid(option, f"at most {MOST_BANDS} bands", given)
    return found


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """Options that need the data, or each other, before they mean something."""

    threshold: float | None = option(
        "T",
        "Select those who score this or more.",
        Section.DECISIONS,
        (*AUDITING, "impact", "challenge", "scan"),
        check=number,
        details="Without it, audit and scan use 0.5 if all scores lie from 0 to 1, impact "
        "selects those above the median, and challenge takes the most profitable threshold for "
        "today's. That is refused if it selects under 1% or over 99% of the people.",
    )
    bands: Bands | None = option(
        "N|EDGES",
        "Add a gains table, for this many equal bands of the score or for these edges: "
        "[[0.7,0.8,0.9|(0.7, 0.8, 0.9)]].",
        Section.DECISIONS,
        ("audit",),
        check=_bands,
    )
    exact_at: tuple[float, ...] = option(
        "T",
        "Keep the counts exact at this threshold, should a large file need bins.",
        Section.DECISIONS,
        ("tally",),
        default=(),
        check=numbers,
        name="threshold",
        repeatable=True,
    )
    # A Policy or a path, which `api.policies` checks.
    policy: object = option(
        "FILE",
        "Decide by a saved policy. Its columns and options become the defaults.",
        Section.DECISIONS,
        (*AUDITING, "challenge", "apply", "export"),
        argument_of=("apply", "export"),
    )
    fallback: bool = switch(
        "Give blank and unseen groups the policy's single threshold.",
        Section.DECISIONS,
        (*AUDITING, "apply", "export"),
        details="Otherwise they are refused.",
    )
    strategies: tuple[Strategy, ...] = option(
        "NAME",
        "A strategy to price: single, per-segment, per-group or randomized. Without it, all that "
        "the columns allow are priced.",
        Section.SEARCH,
        ("compare",),
        default=(),
        check=some_of(ALL_STRATEGIES),
        name="strategy",
        repeatable=True,
    )
    validate: object = option(
        "DATA",
        "Check the fitted policy on these other data, such as later months, in place of folds.",
        Section.SEARCH,
        ("optimize", "challenge"),
        repeatable=True,
    )
    tolerance: float = option(
        "SHARE",
        "How much of today's profit an alternative may give up, such as 0.02 or 2%.",
        Section.MONEY,
        ("challenge",),
        default=0.01,
        check=number_that(lambda share: 0 <= share < 1, "at least 0 and under 1, as 2% is"),
        details="With --require, it applies only if it is given.",
    )
    blend: bool = switch(
        "Also try a sum of the scores, with weights of 0 or more.", Section.SEARCH, ("challenge",)
    )
    metric: str | None = option(
        "NAME",
        "The rate to compare, such as fnr or fpr. Without it, that is error_rate or, with no "
        "label, the rate of the bad decision.",
        Section.SEARCH,
        ("scan",),
        check=text,
    )
    depth: int = option(
        "N",
        "The most columns that define one subgroup.",
        Section.SEARCH,
        ("scan",),
        default=3,
        check=integer_that(lambda depth: depth >= 1, "a whole number from 1"),
    )
    observed: bool = switch(
        "Judge requirements by their observed values, not by their intervals.",
        Section.MONEY,
        ("audit", "impact"),
        in_python=False,
    )
    exclude_small: bool = switch(
        "Leave categories under 2% out of the ratios.", Section.STATISTICS, ("impact",)
    )
    small_base: SmallBase = option(
        "WHOM",
        "The 2% of --exclude-small is of all the people, or of those whose category is known.",
        Section.STATISTICS,
        ("impact",),
        default="all",
        check=one_of(get_args(SmallBase)),
    )
    require: "RequireOption" = option(
        "[SCOPE:]NAME=LIMIT",
        "A limit to keep, such as [[impact_ratio=0.8|{{'impact_ratio': 0.8}}]]. A ratio is kept "
        "at or above its limit. The gaps demographic_parity, equal_opportunity, "
        "predictive_equality, equalized_odds and predictive_parity are kept at or below. Any "
        "metric takes _gap, _ratio, _min or _max, as in tpr_min. A scope says whom it judges: "
        "each group column alone, one group column, joint (the intersections), overall, strata or "
        "adjusted.",
        Section.MONEY,
        ANALYSES,
        repeatable=True,
    )
    reference: object = option(
        "VALUE",
        "The group to set the others against, in place of the largest or, for impact, of the most "
        "favoured.",
        Section.STATISTICS,
        ANALYSES,
        details="Give one for each group column, in order or as [[COLUMN=VALUE|a dict]].",
        repeatable=True,
    )
