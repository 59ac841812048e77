"""Where each note goes, and what a finding says when some outcomes are not known."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from faircut.core.messages import Message
from faircut.schema.audit import Checked, Disparity, Slice
from faircut.schema.common import BlankOutcomes, Estimate
from faircut.schema.optimize import Aim, Sensitivity
from faircut.show.document import Paragraph
from faircut.show.formats import achieved, count, disparity_text, listed, percent

# A reader who missed one of these would draw the wrong conclusion.
_IN_THE_FINDING = frozenset(
    {
        "blank_outcomes_not_scanned",
        "budget_counts_the_harmed",
        "candidates_out_of_time",
        "challenger_differs_by_group",
        "challenger_reveals_outcome",
        "challenger_runs_backwards",
        "cutoff_breaks_limit",
        "default_threshold",
        "group_may_be_totals",
        "group_may_be_unknown",
        "held_out_over_budget",
        "held_out_over_capacity",
        "ignored_for_outcome",
        "limit_is_per_period",
        "mistake_earns_money",
        "ineligible",
        "unscored",
        "periods_counted_twice",
        "places_left_by_tie",
        "policy_over_budget",
        "policy_over_capacity",
        "recorded_decisions_differ",
        "reversed_worse_than_chance",
        "segment_reveals_outcome",
        "selection_looks_adverse",
        "rule_spares",
        "stages_may_be_cumulative",
        "text_absent",
        "today_over_portfolio_limits",
        "trivial_found",
        "trivial_under_requirements",
        "trivial_with_alternatives",
        "trivial_without_requirements",
        "validation_has_blanks",
        "validation_lacks_groups",
        "validation_repeats_fitting",
        "worse_than_chance",
    }
)
# The finding says what matters of these, or they concern a table that only the full text has.
BACKGROUND = frozenset(
    {
        "base_rates_differ",
        "largest_strata_listed",
        "metric_undefined",
        "missed_when_held_out",
        "missed_without_guarantee",
        "reversed_probabilities",
        "rows_of_unknown_group",
        "people_of_unknown_group",
        "small_among_the_known",
        "small_categories_excluded",
        "small_groups_exempt",
        "small_groups_not_compared",
        "small_groups_not_judged",
    }
)
_OF_KNOWN = "Selection rates count everybody, but figures about outcomes describe only the others"
_IN_AUDIT = {
    "bounded": f"{_OF_KNOWN}, and a requirement on them passes only if it holds whatever the "
    "blanks are.",
    "random": f"{_OF_KNOWN}. The blanks are taken to be random, as asked.",
    "not_random": f"{_OF_KNOWN}. The blanks follow the decision, so they are not taken to be "
    "random: a requirement passes only if it holds whatever they are.",
}
_IN_SEARCH = {
    "worst": "Each is given the outcome that earns less when selected, and the result and the "
    "limits on outcomes rest on that.",
    "score": "Their scores are taken as their probabilities, which these data cannot check, and "
    "the result and the limits on outcomes rest on that.",
    "trend": "They are taken to follow the trend of the known outcomes by score, which these data "
    "cannot check, and the result and the limits on outcomes rest on that.",
    "random": "Selection rates count everybody, but the result and the limits on outcomes count "
    "only the others.",
    "not_random": "Selection rates count everybody, but the result and the limits on outcomes "
    "count only the others, who are not typical: the blanks follow the scores.",
}


def said_of_strata(notes: Iterable[Message]) -> set[str]:
    """The finding follows the selection rate into the strata. Other rates need their notes."""
    others = (note for note in notes if note.values.get("criterion") != "demographic_parity")
    return {"simpsons_paradox", "strata_disagree"} - {note.code for note in others}


def warnings_among(notes: Iterable[Message]) -> list[Paragraph]:
    urgent = dict.fromkeys(note for note in notes if note.code in _IN_THE_FINDING)
    return [Paragraph(note, "warning") for note in urgent]


def blank_sentences(blanks: BlankOutcomes | None, *, searched: bool = False) -> list[str]:
    """How many outcomes are blank, and what was done about them."""
    if blanks is None:
        return []
    sentences: list[str] = []
    if blanks.lost_rows:
        sentences.append(
            f"This tally lacks the people whose {blanks.column} was blank, so every figure here "
            "describes only the others. Count the data again."
        )
    if blanks.blank:
        people = blanks.known + blanks.blank
        sentences.append(
            f"{count(blanks.blank)} of the {count(people)} people "
            f"({percent(blanks.blank / people)}) {'has' if blanks.blank == 1 else 'have'} no "
            f"outcome in {blanks.column}. "
            + (_IN_SEARCH if searched else _IN_AUDIT)[blanks.treatment]
        )
    return sentences


def selected_without_outcome(part: Slice, adverse: bool) -> str:
    """A profit has no bounds, so say how many with the good decision it says nothing about."""
    if part.profit is None or part.tp is None or part.fp is None:
        return ""
    blank, whom = part.selected - part.tp - part.fp, "the selected"
    if adverse:
        blank, whom = part.n - (part.outcomes_known or 0) - blank, "those who are not selected"
    if part.outcomes_known is None or blank <= 1e-9 * part.n:
        return ""
    return (
        f"That leaves out what {count(blank)} of {whom} earn or lose, so it is not the profit of "
        "the whole."
    )


def known_only(part: Slice) -> list[str]:
    """The legend of a table whose figures about outcomes leave out the blanks."""
    if part.outcomes_known in (None, part.n):
        return []
    return [f"Figures about outcomes count only the {count(part.outcomes_known)} that are known."]


def bounds_text(estimate: Estimate, write: Callable[[float | None], str]) -> str:
    """What a figure could be for everybody, if the blank outcomes leave any doubt."""
    least, most = estimate.bounds or (0, 0)
    return f"{write(least)} to {write(most)}" if least < most else ""


def disparity_bounds(found: Disparity) -> str:
    return bounds_text(found, lambda end: disparity_text(replace(found, value=end)))


def why_blanks_matter(checked: Checked) -> str:
    """Why a requirement that the known outcomes would settle is left open."""
    if ends := disparity_bounds(checked):
        return f"With the blank outcomes it could be anything from {ends}."
    return "The people whose outcome is blank could change it."


def sensitivity_sentences(
    rows: Sequence[Sensitivity], aim: Aim, policy: str, adverse: bool
) -> Iterator[str]:
    """These follow the sentence on blank outcomes. `policy` names the one that the rows follow."""

    def figures(profits: Iterable[float | None]) -> list[str]:
        return [achieved(profit, aim) for profit in profits if profit is not None]

    if not rows:
        return
    verb = "spares" if adverse else "selects"
    today = figures(row.today_profit for row in rows)
    if not rows[0].selected_blanks and len(set(today)) < 2:
        yield f"{policy} {verb} none of them."
        return
    alike, twice, four = figures(row.chosen_profit for row in rows)
    text = (
        f"{policy} {verb} {count(rows[0].selected_blanks)} whose outcome is assumed. It gives "
        f"{alike} if the refused are like others with their score, {twice} if they have "
        f"twice the odds of the bad outcome, and {four} if four times."
    )
    if today:
        text += f" Today's policy gives {today[0] if len(set(today)) == 1 else listed(today)}."
    yield text
