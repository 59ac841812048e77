"""How numbers and names are written, in the terminal and on the page alike."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from faircut.core.counts.layout import Layout
from faircut.core.limits import FOUR_FIFTHS_RULE, Kind
from faircut.core.rates import METRIC_SYNONYMS, METRIC_TITLES, RATES, is_proportion
from faircut.core.requirements import find_criterion
from faircut.core.spelling import number_text
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Goal, Question, Strategy
from faircut.schema.audit import Disparity
from faircut.schema.common import Estimate
from faircut.schema.optimize import Aim, GroupRule

EVERYBODY = "Everybody"
UNDEFINED = "n/a"
OVERALL = "(overall)"
AIM_TITLES: dict[Aim, str] = {
    "money": "profit",
    "cost": "cost",
    "accuracy": "right decisions",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1 score",
}
STRATEGY_TITLES: dict[Strategy, str] = {
    "single": "One threshold for everybody",
    "per-segment": "One threshold for each segment",
    "per-group": "One threshold for each group",
    "randomized": "A mix of thresholds for each group",
}
_LONGEST_NAME = 160
_LARGE = 100  # From this size on, an uncertain amount is written as a whole number.
_KIND_TITLES = {"gap": "{} gap", "ratio": "{} ratio", "min": "lowest {}", "max": "highest {}"}


def _clear_of(value: float, places: int, marks: tuple[float | None, ...]) -> str:
    """The value with as many more places as keep it on its own side of each mark."""

    def sides(number: float) -> list[int]:
        return [(number > mark) - (number < mark) for mark in marks if mark is not None]

    value = round(value, 11) + 0.0  # Further places hold only the rounding error of sums.
    while places < 11 and sides(round(value, places)) != sides(value):
        places += 1
    return f"{value:.{places}f}"


def decimal(value: float | None, limit: float | None = None, places: int = 3) -> str:
    """A gap, ratio or score. It is never rounded to zero, nor onto or across `limit`."""
    return UNDEFINED if value is None else _clear_of(value, places, (0, limit))


def ratio_text(ratio: float | None) -> str:
    return decimal(ratio, FOUR_FIFTHS_RULE.bound)


def short_ratio(ratio: float | None) -> str:
    """Two places, or as many as show on which side of four fifths it lies."""
    return UNDEFINED if ratio is None else _clear_of(ratio, 2, (FOUR_FIFTHS_RULE.bound,))


def percent(share: float | None) -> str:
    """Only none is 0.0%, and only all is 100.0%."""
    return UNDEFINED if share is None else _clear_of(100 * share, 1, (0, 100)) + "%"


def level(share: float) -> str:
    """A share that was chosen and not measured, such as a confidence level."""
    return f"{100 * share:.10g}%"


def metric_writer(metric: str) -> Callable[[float | None], str]:
    return percent if is_proportion(metric) else decimal


def points(gap: float | None) -> str:
    """A difference between two rates, in percentage points."""
    return UNDEFINED if gap is None else _clear_of(100 * gap, 1, (0,))


def count(people: float | None) -> str:
    if people is None:
        return UNDEFINED
    if 0 < abs(people) < 0.1:
        return f"{people:.2g}"
    return f"{people + 0.0:,.0f}" if round(float(people), 5).is_integer() else f"{people:,.1f}"


def counted(many: float, one: str, several: str = "") -> str:
    """A count with its noun, as in "1 group" and "3 groups"."""
    return f"{count(many)} {one if many == 1 else several or one + 's'}"


def people_text(many: float) -> str:
    return counted(many, "person", "people")


def joined(*sentences: str) -> str:
    """Sentences as one paragraph, without the empty ones."""
    return " ".join(filter(None, sentences))


def amount(money: float | None) -> str:
    if money is None:
        return UNDEFINED
    if abs(money) >= 1e15 or 0 < abs(money) < 1:
        return f"{money:.4g}"
    return f"{money + 0.0:,.2f}".removesuffix(".00")


def or_blank(values: Iterable[float | None], write: Callable[[float], str]) -> list[str]:
    """The cells of a column in which some rows have no figure."""
    return ["" if value is None else write(value) for value in values]


def aligned(amounts: Sequence[str]) -> list[str]:
    """Whole amounts get their cents too when others have them, so that the digits line up."""
    cents = any(re.search(r"\.[0-9]{2}$", text) for text in amounts)
    return [
        text + (".00" if cents and bool(re.fullmatch("[+-]?[0-9,]+", text)) else "")
        for text in amounts
    ]


def signed(number: str) -> str:
    return number if number.startswith("-") or not number.strip("0.") else "+" + number


def rough(write: Callable[[float | None], str]) -> Callable[[float | None], str]:
    """For an uncertain amount, where the fraction of a large number means nothing."""
    return lambda value: write(value and (round(value) if abs(value) >= _LARGE else value))


def shown_aim(question: Question) -> Aim:
    """Money that was given only as costs is shown as a cost, and not as a negative profit."""
    if question.money and not question.money.payoff:
        return "cost"
    return question.aim if isinstance(question, Goal) else "money"


def as_shown(profit: float, aim: Aim) -> float:
    return -profit if aim == "cost" else profit


def negated(estimate: Estimate) -> Estimate:
    value, high, low = (end and -end for end in (estimate.value, estimate.low, estimate.high))
    return Estimate(value=value, low=low, high=high)


def achieved_interval(estimate: Estimate, aim: Aim) -> str:
    if aim == "cost":
        return rough_interval(negated(estimate), amount)
    return rough_interval(estimate, lambda end: achieved(end, aim))


def price_size(price: float, aim: Aim) -> str:
    """What is given up, which has the same sign under every aim."""
    return achieved(price, "money" if aim == "cost" else aim)


def achieved(value: float | None, aim: Aim) -> str:
    """A profit, or the value of the objective that takes its place."""
    if aim in ("money", "cost"):
        return amount(value and as_shown(value, aim))
    return count(value) if aim == "accuracy" else decimal(value, places=4)


def worth(value: float, aim: Aim) -> str:
    """The same inside a sentence: "a profit of 200"."""
    if aim == "accuracy":
        return counted(value, "right decision")
    return f"{'an' if aim == 'f1' else 'a'} {AIM_TITLES[aim]} of {achieved(value, aim)}"


def price_of(profit: float, best: float) -> float:
    """How far a profit lies under the best, apart from rounding error."""
    return best - profit if best - profit > 1e-9 * abs(best) else 0


def price_text(profit: float, best: float, aim: Aim) -> str:
    if not (price := price_of(profit, best)):
        return "nothing"
    unit = "" if aim in ("money", "cost") else f" of {AIM_TITLES[aim]}"
    size = worth(price, aim) if aim == "accuracy" else price_size(price, aim) + unit
    share = f" ({percent(price / best)})" if best > 0 else ""
    return size + share


def p_value(p: float | None) -> str:
    if p is None:
        return UNDEFINED
    return "<0.001" if p < 0.001 else decimal(p, 0.05)


def span(low: float | None, high: float | None, write: Callable[[float | None], str]) -> str:
    """Two ends, with a percent sign only after the second. It is empty if an end is unknown."""
    return "" if low is None or high is None else f"{write(low).removesuffix('%')} to {write(high)}"


def interval(estimate: Estimate, write: Callable[[float | None], str]) -> str:
    return span(estimate.low, estimate.high, write)


def ratio_interval(low: float | None, high: float | None, confidence: float) -> str:
    """A ratio has no upper end if the comparator's rate may be 0."""
    ends = span(low, high, short_ratio) or f"from {short_ratio(low)} up"
    return f"{level(confidence)} interval {ends}"


def rough_interval(estimate: Estimate, write: Callable[[float | None], str]) -> str:
    """Round both ends if either is large. An end that would become 0 stays, to show its sign."""
    low, high = estimate.low, estimate.high
    if low is not None and high is not None and max(abs(low), abs(high)) >= _LARGE:
        low, high = round(low) or low, round(high) or high
    return span(low, high, write)


def threshold_text(threshold: JsonThreshold) -> str:
    """In full, since a rounded one would select other people. Rounding error is put in words."""
    if isinstance(threshold, str):
        return threshold
    short = float(f"{threshold:.6g}")
    if short != threshold and math.isclose(short, threshold, rel_tol=1e-15):
        return f"just {'over' if threshold > short else 'under'} {number_text(short)}"
    return number_text(threshold)


def rule_text(rule: GroupRule) -> str:
    if rule.threshold is not None:
        return threshold_text(rule.threshold)
    return ", ".join(
        f"{threshold_text(step.threshold)} ({percent(step.share)})" for step in rule.mix
    )


def rules_text(rules: Sequence[GroupRule], single: JsonThreshold | None) -> str:
    """Each group's or segment's threshold, or else the single one, if there is any."""
    each = "; ".join(f"{label_name(rule.group)}: {rule_text(rule)}" for rule in rules)
    return each or ("" if single is None else threshold_text(single))


def label_name(group: Mapping[str, str] | None) -> str:
    return "everybody" if group is None else " / ".join(group.values())


def name_of(group: Mapping[str, str] | None) -> str:
    """A group's name, cut to a length that a chart can hold."""
    return clipped(label_name(group)) if group else EVERYBODY


def quoted(group: Mapping[str, str] | None) -> str:
    """A group inside a sentence, where a bare name such as `1` or `over 25` would not stand out."""
    return "everybody" if group is None else f'"{name_of(group)}"'


def against(group: Mapping[str, str] | None, comparator: Mapping[str, str] | None) -> str:
    return f"{quoted(group)} against {quoted(comparator)}"


def outcome_names(layout: Layout) -> tuple[str, str]:
    """The positive and the negative outcome, to follow "people with"."""
    label, positive = clipped(layout.label or "", 40), clipped(" or ".join(layout.positives), 40)
    if positive:
        return f"{label} = {positive}", f"{label} other than {positive}"
    if layout.negative and not layout.selected:
        negative = clipped(" or ".join(layout.negative), 40)
        return f"{label} other than {negative}", f"{label} = {negative}"
    if layout.label in layout.conditions:
        return label, f"not ({label})"
    return f"{label} = 1", f"{label} = 0"


def step_name(start: str | None, stage: str) -> str:
    return f"{clipped(start or '', 40)} to {clipped(stage, 40)}"


def metric_title(metric: str) -> str:
    """A user's other name for a metric, such as `bad_rate`, is its own title."""
    return METRIC_TITLES.get(metric) or metric.replace("_", " ")


def criterion_title(name: str) -> str:
    metric, _, kind = name.rpartition("_")
    if (metric in METRIC_TITLES or metric in METRIC_SYNONYMS) and kind in _KIND_TITLES:
        return _KIND_TITLES[kind].format(metric_title(metric))
    return name.replace("_", " ")


def scoped_title(name: str, scope: str | None) -> str:
    """A criterion with its scope as it was asked, as in "impact ratio by each column"."""
    words = {
        None: "",
        "joint": " among the intersections",
        "each": " by each column",
        "strata": " in every stratum",
    }
    if scope == "adjusted":
        return f"like-with-like {criterion_title(name)}"
    if scope == "overall":
        return f"overall {metric_title(name.rpartition('_')[0])}"
    return criterion_title(name) + words.get(scope, f" by {clipped(scope or '', 40)}")


def requirement_title(scoped_name: str) -> str:
    """A requirement's name in words: "race:impact_ratio" is "impact ratio by race"."""
    scope, _, name = scoped_name.rpartition(":")
    return scoped_title(name, scope or None)


def as_written(scoped_name: str, question: Question) -> str:
    """The name under which the user asked for a requirement, such as `bad_rate_max`."""
    name = scoped_name.rpartition(":")[2]
    for asked in question.requirements:
        if asked.criterion.name == name and asked.criterion.written:
            return scoped_name.removesuffix(name) + asked.criterion.written
    return scoped_name


def figure_title(scoped_name: str) -> str:
    """What a requirement limits, as in "equal opportunity gap by race"."""
    name = scoped_name.rpartition(":")[2]
    title, words = requirement_title(scoped_name), criterion_title(name)
    if find_criterion(name, adverse=False).kind == "gap" and " gap" not in words:
        return title.replace(words, f"{words} gap", 1)
    return title


def criterion_heading(name: str) -> str:
    return capital(criterion_title(name))


def _unit(kind: Kind, metric: str) -> str:
    """Gaps between rates are in percentage points, and floors and ceilings on rates in percent."""
    if kind == "ratio" or metric not in RATES:
        return ""
    return " points" if kind == "gap" else "%"


def _in_unit(value: float | None, kind: Kind, metric: str, limit: float | None) -> str:
    if value is None:
        return "undefined"
    if limit is None:
        limit = FOUR_FIFTHS_RULE.bound if kind == "ratio" else 0
    # A mix of thresholds keeps its limit to within rounding error, which must not show as a miss.
    if round(value - limit, 11) == 0:
        value = limit
    unit = _unit(kind, metric)
    return decimal(100 * value, round(100 * limit, 11), 1) + unit if unit else decimal(value, limit)


def criterion_value(name: str, value: float | None, limit: float | None = None) -> str:
    criterion = find_criterion(name, adverse=False)
    return _in_unit(value, criterion.kind, criterion.metrics[0], limit)


def disparity_text(found: Disparity) -> str:
    return _in_unit(found.value, found.kind, found.metric, getattr(found, "limit", None))


def disparity_interval(found: Disparity) -> str:
    limit = getattr(found, "limit", None)
    if found.low is not None and found.high is None:
        return f"{_in_unit(found.low, found.kind, found.metric, limit)} or more"
    ends = interval(found, lambda end: _in_unit(end, found.kind, found.metric, limit))
    return ends.replace(" points", "")


def with_interval(found: Disparity, confidence: float) -> str:
    return f"{disparity_text(found)} ({level(confidence)} interval {disparity_interval(found)})"


def limit_size(name: str, limit: float) -> str:
    criterion = find_criterion(name, adverse=False)
    unit = _unit(criterion.kind, criterion.metrics[0])
    size = f"{100 * limit:.10g}{unit}" if unit else number_text(limit)
    return "1 point" if size == "1 points" else size


def limit_text(name: str, limit: float) -> str:
    side = "at most" if find_criterion(name, adverse=False).is_ceiling else "at least"
    return f"{side} {limit_size(name, limit)}"


def clipped(text: str, most: int = _LONGEST_NAME) -> str:
    """Cut out the middle of a long text. A checksum of it keeps two long names apart."""
    if len(text) <= most:
        return text
    mark = (
        f"…{zlib.crc32(ascii(text).encode()) % 4096:03x}…" if 40 <= most <= _LONGEST_NAME else "…"
    )
    return text[: most * 3 // 4] + mark + text[-most // 4 :]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def only_largest(shown: int, total: int, things: str) -> str:
    if shown >= total:
        return ""
    return f"The {shown} largest of {total:,} {things} are shown."


def listed(words: list[str], most: int = 4) -> str:
    """`a, b and c`, cut short with a count when there are many."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
