"""What `audit` and `impact` both say about strata."""

import math

from faircut.core.messages import Message
from faircut.schema.common import GroupLabel
from faircut.schema.strata import Agreement, Stratification, StratumPair
from faircut.show.formats import clipped, count, listed, p_value, percent, points, quoted

_NAMED_DRIVERS = 3


def given_name(strata: Stratification) -> str:
    return clipped(" and ".join(strata.by))


def same_stratum(strata: Stratification) -> str:
    """What the compared people share. It says so if a column was cut into ranges."""
    parts = [
        f"range of {clipped(column)} (cut into {strata.ranges[column]})"
        if column in strata.ranges
        else clipped(column)
        for column in strata.by
    ]
    return f"the same {' and '.join(parts)}"


def with_cut_advice(sentence: str, strata: Stratification) -> str:
    """A gap inside ranges may come from the ranges being wide."""
    if not strata.ranges:
        return sentence
    return Message(
        "{sentence} People in one range can still differ: [[--bins "
        "{column}=each|bins={{{column!r}: 'each'}}]] keeps each value apart.",
        sentence=sentence,
        column=next(iter(strata.ranges)),
    )


def whole_people(shortfall: float) -> str:
    """A shortfall is rounded up, since part of a person would not make it good."""
    return count(math.ceil(round(shortfall, 6)))


def coverage(found: Agreement, people: float, strata: Stratification) -> str:
    """Say on whom a comparison rests, unless that is all the `people` of its two groups."""
    compared = found.n + found.comparator_n
    if compared >= people * (1 - 1e-9):
        return ""
    if found.strata == strata.strata:
        return f"It rests on {count(compared)} of their {count(people)} people."
    return (
        f"It rests on the {count(found.strata)} of {count(strata.strata)} strata that "
        f"{'holds' if found.strata == 1 else 'hold'} both, with {count(compared)} of their "
        f"{count(people)} people."
    )


def clear_drivers(found: Agreement) -> list[StratumPair]:
    """The stratum that is most clearly against the group, and the one most clearly for it."""
    sides = (
        [one for one in found.drivers if one.clear and (one.shortfall > 0) == against]
        for against in (True, False)
    )
    return [min(side, key=lambda one: one.p_value) for side in sides if side]


def disagree(found: Agreement, level: float) -> bool:
    p = found.homogeneity_p_value
    return len(clear_drivers(found)) > 1 or (p is not None and p < level)


def disagreement(found: Agreement, group: GroupLabel, comparator: GroupLabel, verb: str) -> str:
    """Say how the strata differ. The verb follows "people in a group", as in "are selected"."""
    drivers, test = clear_drivers(found), f"Breslow-Day p {p_value(found.homogeneity_p_value)}"
    if len(drivers) > 1:
        opening = "The strata disagree, and their gaps run in opposite directions."
    elif drivers:
        opening = "That is an average, and it does not hold in every stratum."
    else:
        between = f"{quoted(group)} to {quoted(comparator)}"
        return f"That is an average: the odds ratio of {between} differs between strata ({test})."
    return " ".join([opening, *(_in_stratum(one, group, comparator, verb) for one in drivers)])


def _in_stratum(one: StratumPair, group: GroupLabel, comparator: GroupLabel, verb: str) -> str:
    return (
        f"In {stratum_name(one.stratum)}, {percent(one.rate)} of {quoted(group)} {verb} against "
        f"{percent(one.comparator_rate)} of {quoted(comparator)}, a gap of "
        f"{points(abs(one.rate - one.comparator_rate))} points."
    )


def stratum_name(stratum: GroupLabel) -> str:
    return f"{clipped(' / '.join(stratum))} {clipped(quoted(stratum))}"


def largest_shortfalls(found: Agreement) -> str:
    short = [one for one in found.drivers if one.shortfall > 0][:_NAMED_DRIVERS]
    if found.strata < 2 or not short:
        return ""
    names = [f"{clipped(quoted(one.stratum))} ({whole_people(one.shortfall)})" for one in short]
    subject = "shortfall is" if len(short) == 1 else "shortfalls are"
    return f"The largest {subject} in {listed(names)}."
