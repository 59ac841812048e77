"""What being selected means, whom a policy selects, and its segments, budgets and capacity."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from faircut.core.counts.layout import Layout
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Goal
from faircut.schema.optimize import BudgetUse, Optimum, SegmentOverlap
from faircut.schema.report_data import Provenance
from faircut.show.document import Paragraph
from faircut.show.formats import (
    STRATEGY_TITLES,
    amount,
    clipped,
    count,
    decimal,
    level,
    listed,
    percent,
    quoted,
    rule_text,
    threshold_text,
)

if TYPE_CHECKING:
    from faircut.policy.policy import Policy
    from faircut.policy.rulebook import Rulebook

# These are the usual words for Cramér's V under each of these values.
_CLOSENESS = {0.1: "hardly at all", 0.3: "weakly", 0.5: "moderately", 2.0: "closely"}
_WORTH_A_WARNING = 0.3


def selected_at(threshold: JsonThreshold, reverse: bool, who: str = "who score") -> str:
    return (
        threshold if isinstance(threshold, str) else f"those {who} {_or_beyond(threshold, reverse)}"
    )


def meaning_of_selected(
    layout: Layout, threshold: JsonThreshold | None, reverse: bool, policy: "Policy | None" = None
) -> str:
    """The words that follow "selected means"."""
    if isinstance(threshold, str):
        return _under_rules(threshold, layout)
    if threshold is not None:
        return _under_rules(f"a score of {_or_beyond(threshold, reverse)}", layout, "no score")
    if policy is not None:
        return f"what the policy says, which is to select {selected_by(policy)}"
    if layout.count_selected:
        return f"counted in {clipped(layout.count_selected, 40)}"
    column, words = clipped(layout.decision or "", 40), layout.selected or layout.positives
    if not words and layout.negative:
        return f"{column} other than {clipped(' or '.join(layout.negative), 40)}"
    if not words and layout.decision in layout.conditions:
        return column
    return f"{column} = {clipped(' or '.join(words), 40) or 1}"


def meaning_of_recorded(column: str, layout: Layout, provenance: Provenance) -> str:
    """The same for decisions recorded beside a score, whose words the layout lacks."""
    name, words = clipped(column, 40), provenance.options.get("selected")
    if isinstance(words, list | tuple):
        words = " or ".join(map(str, words))
    if words:
        return f"{name} = {clipped(str(words), 40)}, as recorded"
    return f"{name}, as recorded" if column in layout.conditions else f"recorded as such in {name}"


def defining(sentence: str, meaning: str, adverse: bool) -> str:
    """End a report's first sentence with what "selected" means."""
    if not meaning:
        return sentence
    harm = ", which harms a person" if adverse else ""
    return f"{sentence.removesuffix('.')}; selected means {meaning}{harm}."


def _or_beyond(threshold: JsonThreshold, reverse: bool) -> str:
    return f"{threshold_text(threshold)} or {'less' if reverse else 'more'}"


def _under_rules(whom: str, layout: Layout, unscored: str = "with no score") -> str:
    """Add to the words for whom a threshold selects what the rules change."""
    if layout.unscored == "select":
        whom += f", or {unscored}"
    if layout.eligible and whom != "nobody":
        whom += f", provided that {clipped(layout.eligible)}"
    return whom


def selected_by(policy: "Policy", who: str = "who score") -> str:
    """Whom a policy selects, to follow the word "select"."""
    from faircut.policy.policy import rulebook  # Most reports have no policy, and start sooner.

    book = rulebook(policy)
    return _under_rules(_selected_by_score(book, who), book.layout)


def _selected_by_score(book: "Rulebook", who: str) -> str:
    goal, rules, policy = book.goal, book.written_rules, book.file
    reverse, ranked = goal.reverse, goal.rank_by != "score"
    who = f"whose expected {goal.rank_by} is" if ranked else who
    if not rules:
        return selected_at(policy.threshold, reverse, who)
    if any(rule.mix for rule in rules):
        return f"by {STRATEGY_TITLES['randomized'].lower()}"
    if len(rules) > 3 or any(isinstance(rule.threshold, str) for rule in rules):
        if policy.strategy == "per-segment":
            return f"by one threshold for each value of {listed(list(rules[0].group))}"
        return f"by {STRATEGY_TITLES['per-group'].lower()}"
    cuts = [f"{_or_beyond(rule_text(rule), reverse)} in {quoted(rule.group)}" for rule in rules]
    by = f"by {listed(list(rules[0].group))}: " if policy.strategy == "per-segment" else ""
    return f"{by}those {who} {listed(cuts)}"


def overlap_paragraphs(overlaps: Sequence[SegmentOverlap]) -> Iterator[Paragraph]:
    """Say how closely the segments follow each group column, and where they do so most."""
    if not overlaps:
        return
    ranked = sorted(overlaps, key=lambda overlap: -overlap.cramers_v)
    first, *others = ranked
    closeness = next(word for under, word in _CLOSENESS.items() if first.cramers_v < under)
    text = (
        f"The segments follow {clipped(first.by, 40)} {closeness} (Cramér's V "
        f"{decimal(first.cramers_v, places=2)}, on a scale of 0 to 1)"
    )
    if percent(first.share) != percent(first.share_of_others):
        text += (
            f": {percent(first.share)} of {quoted(first.group)} are in {quoted(first.segment)}, "
            f"against {percent(first.share_of_others)} of the others"
        )
    if others:
        values = [
            f"{decimal(other.cramers_v, places=2)} for {clipped(other.by, 40)}" for other in others
        ]
        text += f". It is {listed(values)}"
    if first.cramers_v < _WORTH_A_WARNING:
        yield Paragraph(f"{text}.")
    else:
        proxy = "A threshold for each segment can then act as one for each group."
        yield Paragraph(f"{text}. {proxy}", "warning")


def portfolio_limits(goal: Goal) -> list[str]:
    """Name the capacity and the budgets, each as a noun."""
    limits = [f"a budget of {amount(most)} in {clipped(name, 40)}" for name, most in goal.budget]
    if (capacity := goal.capacity) is not None:
        size = f"{count(capacity)} people" if capacity > 1 else f"{level(capacity)} of the people"
        limits.insert(0, f"a capacity of {size}")
    return limits


def portfolio_sentence(optimum: Optimum, goal: Goal) -> str:
    """Say which limits on the whole were kept, and how much of each budget is used."""

    def used(budget: Sequence[BudgetUse]) -> str:
        if len(budget) == 1:
            return amount(budget[0].used)
        return listed([f"{amount(use.used)} of {clipped(use.column, 40)}" for use in budget])

    if not (limits := portfolio_limits(goal)):
        return ""
    sentence = f"It keeps within {listed(limits)}"
    if not optimum.budget:
        return f"{sentence}."
    sentence += f", and uses {used(optimum.budget)}."
    # Overspending on the validation data has a warning of its own.
    if optimum.held_out and not any(note.code == "held_out_over_budget" for note in optimum.notes):
        sentence += f" Held out it uses {used(optimum.held_out.budget)}."
    return sentence
