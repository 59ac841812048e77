"""Read the label and the decision in the user's own words."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats
from faircut.core.counts.layout import IGNORED, Layout
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import blanks_of
from faircut.core.words import MISSING_WORDS
from faircut.values.cells import cell_text
from faircut.values.distinct import Distinct
from faircut.values.numbers import number_or_none
from faircut.values.outcomes import (
    POSITIVE_NEEDED,
    USUAL_WORDS,
    Outcomes,
    normal_form,
    read_decisions,
    read_labels,
)
from faircut.values.tiers import read_tiers

_LARGEST_CODE = 9  # Larger whole numbers in a decision are more likely counts of people.
_UNACCOUNTED_VALUE = (
    "is a value that no option accounts for. The column holds {held}. Give it to {option:option} "
    "or --negative, to --ignore if such rows belong in no rate, or to --missing if the result is "
    "not known."
)


@dataclass(frozen=True)
class Results:
    """`values` has 1, 0, or -1 for a blank, for each entry of the label and of the decision."""

    values: dict[str, NDArray[np.int8]]
    ignored: dict[str, Bools]  # The keys are reasons for dropping rows.


def normal_forms(values: Iterable[str]) -> set[str]:
    return set(map(normal_form, values))


def holds(column: Distinct, words: Collection[str]) -> Bools:
    """Say which entries hold one of the words, which are in normal form."""
    found = [normal_form(cell_text(value)) in words for value in column.values]
    return np.array(found, dtype=bool)[column.codes]


def _blank_words(layout: Layout, name: str, column: Distinct) -> set[str]:
    """A word such as NA is blank, unless an option gives it another meaning."""
    named = normal_forms([*layout.positives, *layout.negative, *layout.selected, *layout.tiers])
    blanks = {"", *MISSING_WORDS, *normal_forms(blanks_of(layout.missing, name))}
    for_all = normal_forms(blanks_of(layout.missing, "")) - blanks
    words = normal_forms(map(cell_text, column.values)) - blanks
    for word in sorted(words & for_all & USUAL_WORDS):
        if len(words - for_all) < 2:
            raise InputError(
                "--missing would make every {word} in {column!r} blank, though that is one of its "
                "two values. Name each column in which it stands for a blank, as in "
                "[[--missing COLUMN={word}|missing='COLUMN={word}']].",
                word=word,
                column=name,
            )
    return (blanks | for_all) - named


def read_results(
    layout: Layout, columns: Mapping[str, Distinct], rows: Floats, notes: list[Message]
) -> Results:
    names = [name for name in (layout.label, layout.decision) if name is not None]
    ignored, gone = {}, np.zeros(len(rows), dtype=bool)
    for value in layout.ignore:
        entries = np.any([holds(columns[name], {normal_form(value)}) for name in names], axis=0)
        if (new := entries & ~gone).any():
            ignored[IGNORED + value] = new
            gone = gone | new
    if gone.all():
        raise InputError("No rows are left after --ignore.")
    notes += _ignored_outcomes(layout, columns)

    def outcomes(name: str) -> Outcomes:
        column = columns[name].occurring()
        codes = np.where(
            gone | holds(column, _blank_words(layout, name, column)),
            len(column.values),
            column.codes,
        )
        return Outcomes(name, Distinct([*column.values, None], codes).occurring(), rows)

    label, decision = (
        None if it is None else outcomes(it) for it in (layout.label, layout.decision)
    )
    values = {}
    if label:
        # --negative may be meant for the decision alone.
        of_decision = (
            layout.selected and decision and normal_forms(layout.negative) <= decision.words
        )
        values[label.name] = _label(label, layout, not of_decision, notes)
    if decision:
        values[decision.name] = _decision(decision, label, layout, notes)
        if label and label.name != decision.name and not layout.selected:
            _refuse_flipped(decision, values[decision.name])
    return Results(values, ignored)


def _ignored_outcomes(layout: Layout, columns: Mapping[str, Distinct]) -> Iterator[Message]:
    """Warn of people who have a score or a decision, and are left out for their outcome alone."""
    if layout.label is None or not layout.ignore:
        return
    undecided: Bools | np.bool_ = np.False_
    if layout.decision is not None:
        undecided = holds(columns[layout.decision], normal_forms([*layout.ignore, ""]))
    for value in layout.ignore:
        if (holds(columns[layout.label], {normal_form(value)}) & ~undecided).any():
            yield Note(
                "ignored_for_outcome",
                "People whose {column!r} is {value:quoted} are ignored, also in selection rates "
                "and impact ratios. If they were refused, that hides the refusals and a limit can "
                "pass wrongly: use --missing={value:quoted} in place of --ignore.",
                column=layout.label,
                value=value,
            )


def _label(label: Outcomes, layout: Layout, strict: bool, notes: list[Message]) -> NDArray[np.int8]:
    zeros = normal_forms(layout.negative)
    zeros = zeros if strict else zeros & label.words
    if len(layout.positives) < 2 and not zeros:
        return read_labels(label, next(iter(layout.positives), None), notes)
    if layout.positives:
        return _named(label, "positive", layout.positives, zeros, notes)
    rest = label.words - zeros
    if len(rest) > 1 or not (label.words & zeros or rest <= {"1", "true", "yes"}):
        raise InputError(POSITIVE_NEEDED, column=label.name, held=label.listed())
    return label.where(rest)


def _decision(
    decision: Outcomes, label: Outcomes | None, layout: Layout, notes: list[Message]
) -> NDArray[np.int8]:
    ones, zeros = normal_forms(layout.positives), normal_forms(layout.negative)
    if layout.tiers:
        return read_tiers(decision, layout.tiers, notes)
    if layout.selected:
        own = zeros & decision.words - normal_forms(layout.selected) if label else zeros
        return _named(decision, "selected", layout.selected, own, notes)
    if not ones and not zeros and not decision.words <= (label.words if label else set()):
        _refuse_counts(decision, layout)
    if len(ones) < 2 and not zeros:
        return read_decisions(decision, label, next(iter(layout.positives), None), notes)
    if label is None:
        return _label(decision, layout, True, notes)
    ones = ones or label.words - zeros
    if decision.is_pair and not (ones & {"0", "-1", "false", "no"} or zeros & {"1", "true", "yes"}):
        return read_decisions(decision, None, None, notes)
    if not decision.words <= ones | zeros | label.words:
        problem = Message(_UNACCOUNTED_VALUE, held=decision.listed(), option="selected")
        raise decision.unexpected_value(ones | zeros | label.words, problem)
    return decision.where(ones)


def _refuse_flipped(decision: Outcomes, read: NDArray[np.int8]) -> None:
    """A 1 may predict the label's value 1, or may mark the selected, as in what `apply` writes."""
    if decision.is_pair and not np.array_equal(read, decision.where(["1", "true", "yes"])):
        raise InputError(
            "Column {column!r} holds {held}, and the label's words would turn their usual meaning "
            "around. Name the value of the selected with --selected, such as 1 if it marks those "
            "who were approved.",
            column=decision.name,
            held=decision.listed(),
        )


def _named(
    column: Outcomes, option: str, named: Collection[str], zeros: set[str], notes: list[Message]
) -> NDArray[np.int8]:
    """The `named` values are 1. Without `zeros`, one other value may be there, and is 0."""
    ones = normal_forms(named)
    rest = column.words - ones - zeros
    if len(rest) > 1 and not ones & column.words:
        raise InputError(
            "{option:option} names {values:list}, but column {column!r} holds {held}.",
            option=option,
            values=list(named),
            column=column.name,
            held=column.listed(),
        )
    if len(rest) > (0 if zeros else 1):
        problem = Message(_UNACCOUNTED_VALUE, held=column.listed(), option=option)
        raise column.unexpected_value(ones | zeros, problem)
    if rest and (absent := [value for value in named if normal_form(value) not in column.words]):
        notes.append(
            Note(
                "named_value_absent",
                "{option:option} names {values:list}, which no row holds.",
                option=option,
                values=absent,
            )
        )
    return column.where(ones)


def _refuse_counts(decision: Outcomes, layout: Layout) -> None:
    numbers = [number_or_none(word) for word in decision.words]
    whole = [it for it in numbers if it is not None and it >= 0 and it.is_integer()]
    is_few = layout.count is not None or len(whole) < 3  # Many values with no count are scores.
    if (
        is_few
        and len(whole) == len(numbers)
        and max(whole, default=0) > (2 if layout.count else _LARGEST_CODE)
    ):
        held = decision.listed()
        raise InputError(
            "Column {column!r} holds {held}. If these are how many people were selected, use "
            "[[faircut impact|faircut.impact]] with --count-selected={column!r}, and --count for "
            "how many applied. If they are scores, use --score. If they are codes, name those of "
            "the selected with --selected.",
            column=decision.name,
            held=held,
        )
