"""Read cells as groups, ids, labels and decisions, in the words that the user has for them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats, Ints
from faircut.core.counts.layout import IGNORED, Layout
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import MISSING_WORDS, blanks_of
from faircut.core.spelling import bin_names, fold, natural_order, number_text
from faircut.core.thresholds import Scale
from faircut.values.cells import (
    CellError,
    Distinct,
    cell_text,
    distinct,
    holds_numbers,
    is_spreadsheet_error,
    library,
    plain_column,
    shorten,
    take_rows,
)
from faircut.values.numbers import Notation, number_or_none, read_numbers, refuse_infinite

_PAIRS = (("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no"))
_ONES, _ZEROS = {one for one, _ in _PAIRS}, {zero for _, zero in _PAIRS}
USUAL_WORDS = _ONES | _ZEROS
POSITIVE_NEEDED = (
    "Column {column!r} holds {held}. Say which value counts as 1 with --positive. If that value "
    "is bad for a person, add --adverse=True."
)
_LARGEST_CODE = 9  # Larger whole numbers in a decision are more likely counts of people.
_UNACCOUNTED_VALUE = (
    "is a value that no option accounts for. The column holds {held}. Give it to {option:option} "
    "or --negative, to --ignore if such rows belong in no rate, or to --missing if the result is "
    "not known."
)


@dataclass(frozen=True)
class Categories:
    """Row i is in `names[codes[i]]`, or unknown where the code is -1. Each name occurs."""

    codes: Ints
    names: list[str]


def read_categories(
    column: object,
    name: str,
    *,
    unknown: Collection[str] = (),
    edges: Sequence[float] | None = None,
) -> Categories:
    """Read each cell as its trimmed text or, given `edges`, as the name of its range."""
    if edges:
        ranges = cut_at(column, name, edges, unknown)
        found = Distinct([*bin_names(edges), None], ranges.codes).occurring()
        unknown = ()
    else:
        found = distinct(column, name).occurring()
    # A subclass of str, such as an enum, may print as other text than it holds.
    plain = _plain_texts(found.values) if {*map(type, found.values)} == {str} else []
    if plain and not unknown and len(set(plain)) == len(plain):
        return Categories(found.codes.astype(np.int32), plain)
    not_known = set(map(fold, unknown))
    names: dict[str, int] = {}
    table = np.full(len(found.values), -1, dtype=np.int32)
    for code, value in enumerate(found.values):
        text = cell_text(value)
        if not text or (not_known and fold(text) in not_known):
            continue
        if is_spreadsheet_error(text):
            problem = Message(
                "is a spreadsheet error. Correct it, or pass --unknown={text!r}.",
                code="error_as_group",
                text=text,
            )
            raise found.error(name, [code], problem)
        table[code] = names.setdefault(text, len(names))
    return Categories(table[found.codes], list(names))


def _plain_texts(cells: Iterable[Any]) -> list[str]:
    """Trim the cells if, as is usual, all are ASCII text and none is blank or begins with #."""
    with suppress(TypeError):
        texts = list(map(str.strip, cells))
        if texts and min(texts) >= "$" and "".join(texts).isascii():
            return texts
    return []


def range_members(edges: Sequence[float]) -> list[float]:
    """Return one number to represent each range that the edges cut."""
    return [float(np.nextafter(edges[0], -np.inf)), *map(float, edges)]


def cut_at(
    column: object,
    name: str,
    edges: Sequence[float],
    unknown: Collection[str] = (),
    notation: Notation | None = None,
) -> Distinct:
    """Replace each number by the one that represents its range, and each unknown by None."""
    values, float32 = read_numbers(column, name, notation, unknown)
    refuse_infinite(values, name)
    codes = np.searchsorted(stored_edges(edges, float32), values, side="right")
    codes[np.isnan(values)] = len(edges) + 1
    return Distinct([*range_members(edges), None], codes)


def stored_edges(edges: Sequence[float], float32: bool) -> list[float]:
    """Adjust the edges so that a float32 compares with them as its shortest decimal would."""
    return [Scale(float32=float32).boundary(edge) for edge in edges]


def read_ids(column: object, name: str, rows: Ints) -> list[str]:
    """Read some rows' ids as text, so that 7, 7.0 and "7" agree. Any row's blank is refused."""
    cells = plain_column(column, name)
    if holds_numbers(cells) and cells.dtype.kind in "iu":
        return list(map(str, cells[rows].tolist()))
    if library(cells) == "pyarrow":
        from faircut.values import arrow

        if arrow.all_begin_plainly(cells):
            return list(map(str.strip, arrow.take(cells, rows).to_pylist()))
    elif _plain_texts(cells):
        return list(map(str.strip, take_rows(cells, rows)))
    found = distinct(cells, name).occurring()
    texts = [cell_text(value) for value in found.values]
    if bad := [code for code, text in enumerate(texts) if not text or is_spreadsheet_error(text)]:
        fault = "a spreadsheet error" if texts[found.codes[found.first_row(*bad)]] else "blank"
        problem = Message("is {fault}, and a random draw needs an id for each row.", fault=fault)
        raise found.error(name, bad, problem)
    return [texts[code] for code in found.codes[rows].tolist()]


def normal_form(text: str) -> str:
    """Return the form in which `1`, `1.0` and `1,0` agree, and so do `Yes` and `YES`."""
    number = number_or_none(text)
    return fold(text) if number is None else number_text(number)


@dataclass(frozen=True)
class Outcomes:
    """This is a label or decision column. `rows` says how many rows each entry stands for."""

    name: str
    column: Distinct
    rows: Floats

    def __post_init__(self) -> None:
        for code, value in enumerate(self.column.values):
            if is_spreadsheet_error(cell_text(value)):
                problem = Message("is a spreadsheet error. Correct it.")
                raise self.column.error(self.name, [code], problem)

    @cached_property
    def _words(self) -> list[str]:
        return [normal_form(cell_text(value)) for value in self.column.values]

    @cached_property
    def words(self) -> set[str]:
        return set(self._words) - {""}

    @property
    def is_pair(self) -> bool:
        return self.words <= USUAL_WORDS and not {"0", "-1"} <= self.words

    def where(self, positive: Iterable[str]) -> NDArray[np.int8]:
        """Give each entry 1 if its word is one of `positive`, -1 if it is blank, and else 0."""
        return self.ranked(dict.fromkeys(positive, 1))

    def ranked(self, ranks: Mapping[str, int]) -> NDArray[np.int8]:
        table = [ranks.get(word, 0) if word else -1 for word in self._words]
        return np.array(table, dtype=np.int8)[self.column.codes]

    def texts(self) -> list[str]:
        spelt = dict(sorted(zip(self._words, map(cell_text, self.column.values), strict=True)))
        return sorted((text for text in spelt.values() if text), key=natural_order)

    def listed(self) -> str:
        texts = self.texts()
        more = f" and {len(texts) - 8:,} more" if len(texts) > 8 else ""
        return ", ".join(repr(shorten(text)) for text in texts[:8]) + more

    def unexpected_value(self, expected: Iterable[str], problem: Message) -> CellError:
        """Make the error for the first row that holds none of the expected words."""
        allowed = {"", *expected}
        codes = [code for code, word in enumerate(self._words) if word not in allowed]
        return self.column.error(self.name, codes, problem)

    def commonest_two(self) -> list[str]:
        totals: Counter[str] = Counter()
        for word, rows in zip(self._words, np.bincount(self.column.codes, self.rows), strict=True):
            totals[word] += rows
        return sorted(self.words, key=lambda word: (-totals[word], word))[:2]


def _synonyms(word: str) -> set[str]:
    return _ONES if word in _ONES else _ZEROS


def read_labels(label: Outcomes, positive: str | None, notes: list[Message]) -> NDArray[np.int8]:
    """Return 1, 0, or -1 for a blank. Words other than the usual pairs are never guessed."""
    wanted = "1" if positive is None else normal_form(positive.strip())
    if label.is_pair and wanted in USUAL_WORDS:
        return label.where(_synonyms(wanted))
    if len(label.words) > 2:
        problem = Message(
            "is a third value. The column holds {held}. Name the values that count as 1 with "
            "--positive, those that count as 0 with --negative, those that stand for no known "
            "outcome, as for the refused, with --missing, and those whose rows belong in no "
            "rate with --ignore.",
            held=label.listed(),
        )
        raise label.unexpected_value(label.commonest_two(), problem)
    if positive is None:
        raise InputError(POSITIVE_NEEDED, column=label.name, held=label.listed())
    if label.words and wanted not in label.words:
        if len(label.words) == 2 or label.is_pair:
            raise InputError(
                "--positive={positive!r} was given, but column {column!r} holds {held}.",
                positive=shorten(positive),
                column=label.name,
                held=label.listed(),
            )
        notes.append(
            Note(
                "positive_never_occurs",
                "No row of {column!r} holds the positive value {positive!r}: all are {only!r}.",
                column=label.name,
                positive=positive,
                only=shorten(label.texts()[0]),
            )
        )
    return label.where([wanted])


def read_decisions(
    decision: Outcomes, label: Outcomes | None, positive: str | None, notes: list[Message]
) -> NDArray[np.int8]:
    """Return 1, 0, or -1 for a blank, from the label's words or from any of the usual pairs."""
    wanted = "1" if positive is None else normal_form(positive.strip())
    own = {wanted, *(label.words if label else ())}
    if own <= USUAL_WORDS:
        own.update(word for pair in _PAIRS if own & set(pair) - {"1"} for word in pair)
    if decision.is_pair and (wanted in _ONES or (label and not decision.words <= own)):
        if wanted in _ZEROS:
            notes.append(
                Note(
                    "decision_in_other_words",
                    "{column!r} does not use the label's words, so its 1, true or yes is read as "
                    "deciding for {positive!r}.",
                    column=decision.name,
                    positive=positive,
                )
            )
        return decision.where(_ONES)
    numbers = [number_or_none(word) for word in decision.words - own - USUAL_WORDS]
    fractional = any(number is not None and not number.is_integer() for number in numbers)
    if None not in numbers and (fractional or len(numbers) > 2):
        problem = Message("is not a decision. These look like scores, so use --score.")
        raise decision.unexpected_value(own | USUAL_WORDS, problem)
    if label is None:
        return read_labels(decision, positive, notes)
    if not decision.words <= own and (len(own | decision.words) > 2 or positive is None):
        raise decision.unexpected_value(
            decision.commonest_two() if decision.words <= USUAL_WORDS else own | USUAL_WORDS,
            Message(
                "is not a decision. Use the label's words ({labels}), or 0/1, -1/1, true/false or "
                "yes/no. The column holds {held}: name the values of the selected with --selected.",
                labels=label.listed(),
                held=decision.listed(),
            ),
        )
    if wanted in USUAL_WORDS and decision.is_pair:
        return decision.where(_synonyms(wanted))
    return read_labels(decision, positive, [])


def read_tiers(decision: Outcomes, layout: Layout, notes: list[Message]) -> NDArray[np.int8]:
    """Give each entry its tier's rank, which is 0 for the last tier, or -1 if it is blank."""
    (option, tiers), words = layout.ordering, list(map(normal_form, layout.tiers))
    if len(set(words)) < len(words):
        raise InputError(
            "Two of the {option:option} ({tiers:list}) are the same value.",
            option=option,
            tiers=tiers,
        )
    if not decision.words <= set(words):
        problem = Message(
            "is not one of the {option:option} ({tiers:list}). The column holds {held}: name each "
            "{how}, and give --ignore any value whose rows belong in no rate.",
            option=option,
            how="stage, from first to last" if layout.staged else "tier, from the top down",
            tiers=tiers,
            held=decision.listed(),
        )
        raise decision.unexpected_value(words, problem)
    if absent := [tier for tier in tiers if normal_form(tier) not in decision.words]:
        notes.append(
            Note(
                "empty_tiers",
                "No row of {column!r} holds the {noun} {tiers:few}.",
                noun=option if len(absent) > 1 else option.removesuffix("s"),
                tiers=absent,
                column=decision.name,
            )
        )
    return decision.ranked({word: rank for rank, word in enumerate(reversed(words))})


@dataclass(frozen=True)
class Results:
    """`values` has 1, 0, or -1 for a blank, for each entry of the label and of the decision."""

    values: dict[str, NDArray[np.int8]]
    ignored: dict[str, Bools]  # The keys are reasons for dropping rows.
    gone: Bools  # These entries are ignored for any reason.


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
        is_blank = gone | holds(column, _blank_words(layout, name, column))
        codes = np.where(is_blank, len(column.values), column.codes)
        return Outcomes(name, Distinct([*column.values, None], codes).occurring(), rows)

    label = outcomes(layout.label) if layout.label else None
    decision = outcomes(layout.decision) if layout.decision else None
    values = {}
    if label:
        # --negative may be meant for the decision alone.
        zeros = normal_forms(layout.negative)
        if layout.selected and decision and zeros <= decision.words:
            zeros &= label.words
        values[label.name] = _label(label, layout, zeros, notes)
    if decision:
        values[decision.name] = _decision(decision, label, layout, notes)
        if label and label.name != decision.name and not layout.selected:
            _refuse_flipped(decision, values[decision.name])
    return Results(values, ignored, gone)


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


def _label(
    label: Outcomes, layout: Layout, zeros: set[str], notes: list[Message]
) -> NDArray[np.int8]:
    if len(layout.positives) < 2 and not zeros:
        return read_labels(label, next(iter(layout.positives), None), notes)
    if layout.positives:
        return _named(label, "positive", layout.positives, zeros, notes)
    rest = label.words - zeros
    if len(rest) > 1 or not (label.words & zeros or rest <= _ONES):
        raise InputError(POSITIVE_NEEDED, column=label.name, held=label.listed())
    return label.where(rest)


def _decision(
    decision: Outcomes, label: Outcomes | None, layout: Layout, notes: list[Message]
) -> NDArray[np.int8]:
    ones, zeros = normal_forms(layout.positives), normal_forms(layout.negative)
    if layout.tiers:
        return read_tiers(decision, layout, notes)
    if layout.selected:
        own = zeros & decision.words - normal_forms(layout.selected) if label else zeros
        return _named(decision, "selected", layout.selected, own, notes)
    if not ones and not zeros and not decision.words <= (label.words if label else set()):
        _refuse_counts(decision, layout)
    if len(ones) < 2 and not zeros:
        return read_decisions(decision, label, next(iter(layout.positives), None), notes)
    if label is None:
        return _label(decision, layout, zeros, notes)
    ones = ones or label.words - zeros
    if decision.is_pair and not (ones & _ZEROS or zeros & _ONES):
        return read_decisions(decision, None, None, notes)
    if not decision.words <= ones | zeros | label.words:
        problem = Message(_UNACCOUNTED_VALUE, held=decision.listed(), option="selected")
        raise decision.unexpected_value(ones | zeros | label.words, problem)
    return decision.where(ones)


def _refuse_flipped(decision: Outcomes, read: NDArray[np.int8]) -> None:
    """A 1 may predict the label's value 1, or may mark the selected, as in what `apply` writes."""
    if decision.is_pair and not np.array_equal(read, decision.where(_ONES)):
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
    whole = [number for number in numbers if number is not None and number.is_integer()]
    if len(whole) < len(numbers) or min(whole, default=0) < 0:
        return
    if layout.count is None and len(whole) > 2:
        return  # Many values with no count are scores.
    if max(whole, default=0) > (2 if layout.count else _LARGEST_CODE):
        raise InputError(
            "Column {column!r} holds {held}. If these are how many people were selected, use "
            "[[faircut impact|faircut.impact]] with --count-selected={column!r}, and --count for "
            "how many applied. If they are scores, use --score. If they are codes, name those of "
            "the selected with --selected.",
            column=decision.name,
            held=decision.listed(),
        )
