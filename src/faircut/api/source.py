"""The data and the columns that a call names, by their names or as values, ready to be read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral
from typing import Any, TypeAlias

import msgspec

from faircut.core.conditions import parse_condition
from faircut.core.counts.layout import Layout, role_names
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError, unknown_name
from faircut.core.membership import MOST_COLUMNS
from faircut.core.messages import Message
from faircut.core.missing import split_entry
from faircut.core.money import Money, parse_money
from faircut.core.spelling import fold, plain_name
from faircut.options.data import Amounts, ColumnOptions, FileOptions
from faircut.options.declaration import declared_in, invalid, is_array
from faircut.options.settings import Settings
from faircut.read.columns import (
    all_columns,
    columns_spelt,
    count_matches,
    refuse_group_or_outcome,
    same_cells,
)
from faircut.read.formats.frames import Frame, WithColumns, is_records
from faircut.read.source import ReadOptions, read_tally
from faircut.values.categories import normal_form
from faircut.values.cells import (
    check_aligned,
    frame_columns,
    is_frame,
    split_columns,
    table_columns,
)

# The share of the data read so far, from 0 to 1.
on_reading: ContextVar[Callable[[float], None] | None] = ContextVar("on_reading", default=None)
# What the optimiser is doing, in a few words.
on_solving: ContextVar[Callable[[str], None] | None] = ContextVar("on_solving", default=None)
# A path, several paths, a frame, a mapping of names to columns, or a Tally.
Data: TypeAlias = object
_CATEGORIES = ("group", "given", "segment", "membership")


@dataclass(frozen=True)
class Source:
    data: Data
    layout: Layout
    money: Money | None
    options: ReadOptions
    # False when faircut made up the column names for bare arrays.
    named: bool = True
    challengers: tuple[str, ...] = ()  # These scores can each take the place of the layout's.
    notes: tuple[Message, ...] = ()  # If the score is an expected value, these say how it came.

    def read(self, *, exact_at: Iterable[float] = (), **needs: Any) -> Tally:
        """Count the data. The keywords are those of ReadOptions."""
        exact_at = tuple(sorted({*exact_at, *self.options.exact_at}))
        options = replace(self.options, money=self.money, exact_at=exact_at, **needs)
        return read_tally(self.data, self.layout, options)

    def with_layout(self, **changes: Any) -> "Source":
        return replace(self, layout=msgspec.structs.replace(self.layout, **changes))

    def with_options(self, **changes: Any) -> "Source":
        return replace(self, options=replace(self.options, **changes))


def column_name(role: str, column: object) -> str | None:
    if column is None:
        return None
    if isinstance(column, bool) or not isinstance(column, str | Integral):
        raise InputError(
            "Here {role} is the name of a column; got a {kind}. Values may stand only beside a "
            "frame in memory, or with no data at all.",
            role=role,
            kind=type(column).__name__,
        )
    if not str(column).strip():
        raise InputError(
            "{option:option} needs the name of a column; got an empty one.", option=role
        )
    return str(column)


def column_names(role: str, columns: object) -> tuple[str, ...]:
    listed = columns if isinstance(columns, list | tuple) else [columns]
    return tuple(filter(None, (column_name(role, column) for column in listed)))


class _Columns:
    """Name each column of a call, and keep those that are given as values under their names.

    Values stand beside a table in memory, or in place of any data. A category keeps its own name,
    and the rest take their role's. None may hide a column that the `texts` of the call mention.
    """

    def __init__(self, data: Data, texts: Sequence[str]) -> None:
        self._data, self._texts = data, texts
        self._takes_values = data is None or _is_in_memory(data)
        self._values: dict[str, object] = {}

    @property
    def data(self) -> Data:
        if self._data is None:
            return self._values
        return WithColumns(self._data, self._values) if self._values else self._data

    def one(self, role: str, column: object) -> str | None:
        if self._data is None and column is not None:
            return self._add(role, column, role, None)
        if self._takes_values and is_array(column):
            return self._add(role, column, role, _own_name(column))
        return column_name(role, column)

    def many(self, role: str, columns: object) -> tuple[str, ...]:
        if columns is None or not (self._takes_values and are_values(columns, self._data)):
            return column_names(role, columns)
        if (
            self._data is not None
            and isinstance(columns, list | tuple)
            and any(map(is_array, columns))
        ):
            # Names may stand among the arrays.
            return tuple(filter(None, (self.one(role, column) for column in columns)))
        named = _named_parts(columns)
        return tuple(
            self._add(role, part, plain, own)
            for plain, (own, part) in zip(role_names(role, len(named)), named, strict=True)
        )

    def amounts(self, role: str, amounts: Amounts) -> Amounts:
        if not isinstance(amounts, Mapping):
            return amounts
        return {
            cell: self.one(f"{role}_{cell}", amount) if is_array(amount) else amount
            for cell, amount in amounts.items()
        }

    def _add(self, role: str, column: object, plain: str, own: str | None) -> str:
        if not is_array(column):
            raise InputError(
                "{role} is {got}, but there is no data to hold such a column. Pass the data "
                "first, or pass the values themselves.",
                role=role,
                got=repr(column)[:80],
            )
        name = own if own and not self._is_taken(role, own, column) else plain
        while self._is_taken(role, name, column):
            name += "_values"
        self._values[name] = column
        return name

    def _is_taken(self, role: str, name: str, column: object) -> bool:
        if count_matches(list(self._values), [name]):
            return True
        if self._data is None:
            return role in _CATEGORIES and plain_name(name) in ("label", "score", "decision")
        frame = Frame(self._data)
        if not count_matches(frame.header, [name]):
            return False
        if role in _CATEGORIES:
            word = re.compile(rf"(?<!\w){re.escape(plain_name(name))}(?!\w)")
            return any(word.search(plain_name(text.replace("``", "`"))) for text in self._texts)
        # A policy reads its score by name, so new scores never take the name of other ones.
        own = frame.columns([name])[name]
        check_aligned({name: own, f"{name} values": column})
        return not same_cells(own, column)


def _is_in_memory(data: object) -> bool:
    return is_records(data) or is_frame(data)


def are_values(given: object, data: object) -> bool:
    """Tell values from names. A list holds values if it is as long as the table and names none."""
    if data is None or not isinstance(given, list | tuple):
        return data is None or is_array(given)
    if not all(isinstance(item, str | Integral) for item in given):
        return any(item is not None for item in given)
    if not _is_in_memory(data) or not (header := Frame(data).header):
        return False
    if count_matches(header, map(str, given)) >= len(given):
        return False
    rows = len(data) if is_records(data) else check_aligned(dict((table_columns(data) or [])[:1]))  # type: ignore[arg-type]
    return len(given) == rows


def by_role(name: str, role: str, columns: Sequence[str]) -> str:
    """Let `group`, or `group_1`, `group_2`..., stand for the columns of that role."""
    aliases = role_names(role, len(columns))
    found = dict(zip(aliases, columns, strict=True)).get(plain_name(name), name)
    return name if count_matches(columns, [name]) else found


def _named_parts(columns: object) -> list[tuple[str | None, object]]:
    if (named := frame_columns(columns)) is not None:
        return [(None if name.isdigit() else name.strip(), column) for name, column in named]
    if hasattr(columns, "levels"):  # This is a pandas MultiIndex.
        columns = [columns.get_level_values(at) for at in range(len(columns.levels))]  # type: ignore[attr-defined]
    parts = split_columns(columns) if is_array(columns) else [columns]
    return [(_own_name(part), part) for part in parts]


def _own_name(column: object) -> str | None:
    name = getattr(column, "name", None)
    return name.strip() if isinstance(name, str) else None


def make_source(settings: Settings, also_read: Sequence[str] = ()) -> Source:
    """`also_read` has the columns and formulas that a policy reads, beside the options'."""
    if settings.score is not None and settings.decision is not None:
        raise InputError(
            "Give either --score or --decision, not both. Only audit and monitor take both, as "
            "columns of the data."
        )
    if settings.tiers and settings.stages:
        raise InputError("Give either --tiers or --stages, not both.")
    if settings.count is not None and settings.weight is not None:
        raise InputError(
            "Give either --count (a row stands for that many people) or --weight (a row is one "
            "person of a survey), not both."
        )
    data, also_read = (
        settings.data,
        [*also_read, *filter(None, [settings.where, settings.eligible])],
    )
    columns = _Columns(data, [*_texts_of(settings), *also_read])
    money = parse_money(
        columns.amounts("payoff", settings.payoff), columns.amounts("cost", settings.cost)
    )
    groups, strata = columns.many("group", settings.group), columns.many("given", settings.given)
    membership = _membership_of(columns, settings.membership or {})
    segments = columns.many("segment", settings.segment)
    _refuse_repeats([*groups, *membership, *strata])
    bins = dict(settings.bins or {})
    if data is None:
        bins = {
            by_role(by_role(name, "group", groups), "given", strata): edges
            for name, edges in bins.items()
        }
    layout = Layout(
        label=columns.one("label", settings.label),
        score=columns.one("score", settings.score),
        decision=columns.one("decision", settings.decision),
        group=(*groups, *membership),
        membership=membership,
        given=strata,
        segment=segments,
        period=tuple(filter(None, [columns.one("date", settings.date)])),
        every=settings.every,
        count=columns.one("count", settings.count),
        count_selected=columns.one("count_selected", settings.count_selected),
        tiers=settings.tiers or settings.stages[::-1],
        staged=bool(settings.stages),
        weight=columns.one("weight", settings.weight),
        # Beside bare arrays, a name is that of the column which a policy will draw by.
        id=None
        if data is None and isinstance(settings.id, str)
        else columns.one("id", settings.id),
        money=tuple(sorted({*(money.columns if money else ()), *(settings.budget or ())})),
        positive=settings.positive,
        negative=settings.negative,
        selected=settings.selected,
        ignore=settings.ignore,
        missing=settings.missing,
        unknown=settings.unknown,
        where=settings.where if settings.where is None else parse_condition(settings.where).text,
        eligible=None if settings.eligible is None else parse_condition(settings.eligible).text,
        unscored=settings.unscored,
        bins=_bins_of([*groups, *strata, *segments], bins),
    )
    challengers = columns.many("challenger", settings.challenger)
    _check_membership(layout)
    _check_segments(layout)
    _check_date(layout)
    _check_results(layout)
    _check_words(layout)
    if layout.score or layout.decision or layout.count_selected:  # A tally names its own columns.
        check_missing(layout.missing, [*all_columns(layout), *challengers, *also_read])
    elif data is None:
        raise InputError("Pass the data, or the values themselves as --score or --decision.")
    options = read_options(settings)
    return Source(columns.data, layout, money, options, data is not None, challengers)


def _texts_of(settings: Settings) -> Iterator[str]:
    """The names and formulas among the options that may hold values in their place."""
    for declared in declared_in(ColumnOptions):
        given = None if declared.check else getattr(settings, declared.attribute)
        parts = list(given.values()) if isinstance(given, Mapping) else given
        listed = parts if isinstance(parts, list | tuple) else [parts]
        yield from (part for part in listed if isinstance(part, str))
    yield from settings.budget or ()


def read_options(settings: Settings) -> ReadOptions:
    """The counts stay exact at a tally's thresholds, and at the edges of an audit's bands."""
    files = {option.name: getattr(settings, option.name) for option in declared_in(FileOptions)}
    exact_at = settings.bands if isinstance(settings.bands, tuple) else settings.exact_at
    return ReadOptions(**files, exact_at=exact_at, progress=on_reading.get())


@contextmanager
def reading_validation_data() -> Iterator[None]:
    """Make an error say that it is about the data of `validate`."""
    try:
        yield
    except InputError as error:
        raise InputError(
            "The data of --validate cannot be used. {problem}", problem=error.message
        ) from error


def _refuse_repeats(columns: list[str]) -> None:
    seen = set()
    for column in columns:
        if fold(column) in seen:
            raise InputError(
                "The column {column:quoted} is named twice in --group and --given.", column=column
            )
        seen.add(fold(column))


def _check_segments(layout: Layout) -> None:
    names = [plain_name(column) for column in layout.segment]
    for column, name in zip(layout.segment, names, strict=True):
        if name in map(plain_name, layout.group):
            raise InputError(
                "{column:quoted} is a group, so it cannot be a --segment: a policy by segments "
                "never reads a group. For thresholds by group, use [[--strategy "
                "per-group|strategy='per-group']].",
                column=column,
            )
        refuse_group_or_outcome(layout, column, Message("--segment"))
        if names.count(name) > 1:
            raise InputError("--segment names a column twice. Name each once.")


def _check_results(layout: Layout) -> None:
    """Tiers and counts of the selected each say in their own way who was selected."""
    if layout.count_selected is not None:
        for option in ("score", "decision", "tiers", "positive", "negative", "selected"):
            if getattr(layout, option):
                raise InputError(
                    "--count-selected says who was selected, so leave out {option:option}.",
                    option=layout.ordering[0] if option == "tiers" else option,
                )
        if layout.count is None:
            raise InputError("--count-selected needs --count, the column of how many applied.")
        if plain_name(layout.count) == plain_name(layout.count_selected):
            raise InputError(
                "--count and --count-selected both name {column!r}.", column=layout.count
            )
    if layout.tiers and (layout.decision is None or layout.positive):
        raise InputError(
            "{option:option} orders the values of a column: name it with --decision, and leave "
            "out --score and --positive.",
            option=layout.ordering[0],
        )


def _check_words(layout: Layout) -> None:
    if layout.selected and layout.decision is None and layout.score is not None:
        raise InputError("--selected names values of --decision, which was not given.")
    has_no_result = layout.score or layout.count_selected
    if layout.ignore and has_no_result and layout.label is None:
        raise InputError("--ignore names values of a label or a decision, and neither was given.")
    for option in ("selected", "negative"):
        if getattr(layout, option) and layout.tiers:
            raise InputError(
                "{ordering:option} says who was selected, so {option:option} cannot be given too.",
                ordering=layout.ordering[0],
                option=option,
            )
    words = {name: getattr(layout, name) for name in ("negative", "ignore", "missing")}
    for ones in ({"positive": layout.positives}, {"selected": layout.selected}):
        for (first, values), (second, others) in combinations((ones | words).items(), 2):
            if layout.label and (first, second) == ("selected", "negative"):
                continue  # A 1 may be a bad outcome, and also mark the selected.
            for value in values:
                if normal_form(value) in map(normal_form, others):
                    raise InputError(
                        "{value:quoted} is given to both {first:option} and {second:option}.",
                        value=value,
                        first=first,
                        second=second,
                    )


def check_missing(entries: Iterable[str], read: Iterable[str]) -> None:
    """Refuse an entry for a column that is not among these columns and formulas."""
    columns = list(read)
    columns += [column for text in columns for column in columns_spelt(text)]
    for column, _ in map(split_entry, entries):
        if column and not count_matches(columns, [column]):
            problem = unknown_name("column in use called", column, dict.fromkeys(columns)).message
            raise InputError("--missing names a column. {problem}", problem=problem)


def _check_date(layout: Layout) -> None:
    others = map(plain_name, all_columns(msgspec.structs.replace(layout, period=())))
    if layout.period and plain_name(layout.period[0]) in others:
        raise InputError(
            "{column:quoted} is the --date, so it cannot also be a score, an outcome, a group or "
            "any other column.",
            column=layout.period[0],
        )


def _bins_of(
    columns: list[str], bins: Mapping[str, tuple[float, ...]]
) -> dict[str, tuple[float, ...]]:
    names = set(map(fold, columns))
    for column in bins:
        if fold(column) not in names:
            listed = columns or ["there are none"]
            raise InputError(
                "--bins names {column:quoted}, which is not a --group or --given column, nor a "
                "--segment ({columns:list}).",
                column=column,
                columns=listed,
            )
    return {name: bins[column] for column in bins for name in columns if fold(name) == fold(column)}


def _membership_of(columns: _Columns, given: Mapping[str, object]) -> dict[str, tuple[str, ...]]:
    if len(given) > 1:
        raise InputError(
            "--membership makes one group column, and {count} were given. Run once for each, or "
            "give the exact ones as --group.",
            count=len(given),
        )
    found = {name: columns.many("membership", of) for name, of in given.items()}
    for names in found.values():
        if not 2 <= len(set(map(fold, names))) == len(names) <= MOST_COLUMNS:
            wanted = f"2 to {MOST_COLUMNS} different columns, one for each group"
            raise invalid("membership", wanted, list(names))
    return found


def _check_membership(layout: Layout) -> None:
    if not layout.membership:
        return
    if layout.given:
        raise InputError(
            "--membership cannot be combined with --given. Name that column with --group, which "
            "estimates the groups within each of its values."
        )
    if layout.count_selected:
        raise InputError(
            "--membership cannot be combined with --count-selected. Give the selected and the "
            "others a row each, with --decision and --count."
        )
