"""Where each note goes: into the finding, after the short text, or only into the full one."""

from collections.abc import Iterable

from faircut.core.messages import Message
from faircut.show.document import Paragraph

# A reader who missed one of these would draw the wrong conclusion.
_IN_THE_FINDING = frozenset(
    {
        "budget_counts_the_harmed",
        "candidates_out_of_time",
        "challenger_differs_by_group",
        "challenger_reveals_outcome",
        "challenger_runs_backwards",
        "default_threshold",
        "group_may_be_totals",
        "group_may_be_unknown",
        "held_out_over_budget",
        "held_out_over_capacity",
        "ignored_for_outcome",
        "limit_is_per_period",
        "mistake_earns_money",
        "periods_counted_twice",
        "places_left_by_tie",
        "policy_over_budget",
        "policy_over_capacity",
        "recorded_decisions_differ",
        "reversed_worse_than_chance",
        "segment_reveals_outcome",
        "selected_are_not_whole",
        "selection_looks_adverse",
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


def said_of_strata(notes: Iterable[Message]) -> set[str]:
    """The finding follows the selection rate into the strata. Other rates need their notes."""
    others = (note for note in notes if note.values.get("criterion") != "demographic_parity")
    return {"simpsons_paradox", "strata_disagree"} - {note.code for note in others}


def warnings_among(notes: Iterable[Message]) -> list[Paragraph]:
    urgent = dict.fromkeys(note for note in notes if note.code in _IN_THE_FINDING)
    return [Paragraph(note, "warning") for note in urgent]
