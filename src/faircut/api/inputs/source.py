"""The data and the columns that a call names, ready to be read."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, TypeAlias

import msgspec

from faircut.api.inputs.columns import Arrays, BesideFrame, Names, by_role, is_in_memory
from faircut.api.inputs.membership import check_membership, membership_of
from faircut.api.progress import on_reading
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.money import Money, parse_money
from faircut.core.spelling import fold, plain_name
from faircut.options.data import ColumnOptions, FileOptions
from faircut.options.declaration import declared_in
from faircut.read.columns import all_columns
from faircut.read.source import ReadOptions, read_tally
from faircut.values.outcomes import normal_form

if TYPE_CHECKING:
    from faircut.policy.policy import Policy

# A path, several paths, a frame, a mapping of names to columns, or a Tally.
Data: TypeAlias = object


@dataclass(frozen=True)
class Source:
    data: Data
    layout: Layout
    money: Money | None
    options: ReadOptions
    # False when faircut made up the column names for bare arrays.
    named: bool = True
    challengers: tuple[str, ...] = ()  # These scores can each take the place of the layout's.

    def read(
        self,
        *,
        exact_at: tuple[float, ...] = (),
        exact_median: bool = False,
        exact_top: tuple[float, bool] | None = None,
        expected: tuple[str, ...] = (),
        focus: tuple[tuple[float, float], ...] = (),
    ) -> Tally:
        """Count the data. The keywords are those of ReadOptions."""
        options = replace(
            self.options,
            money=self.money,
            exact_at=exact_at,
            exact_median=exact_median,
            exact_top=exact_top,
            expected=expected,
            focus=focus,
        )
        return read_tally(self.data, self.layout, options)


def make_source(
    data: Data, options: ColumnOptions, files: FileOptions, also_read: Sequence[str] = ()
) -> Source:
    """`also_read` has the columns and formulas that a policy reads, beside the options'."""
    if options.score is not None and options.decision is not None:
        raise InputError("Give either --score or --decision, not both.")
    if options.count is not None and options.weight is not None:
        raise InputError(
            "Give either --count (a row stands for that many people) or --weight (a row is one "
            "person of a survey), not both."
        )
    columns = _columns_of(data, options, also_read)
    money = parse_money(
        columns.amounts("payoff", options.payoff), columns.amounts("cost", options.cost)
    )
    groups, strata = columns.many("group", options.group), columns.many("given", options.given)
    membership = membership_of(columns, options.membership or {})
    segments = columns.many("segment", options.segment)
    _refuse_repeats([*groups, *membership, *strata])
    bins = dict(options.bins or {})
    if data is None:
        bins = {by_role(by_role(it, "group", groups), "given", strata): bins[it] for it in bins}
    layout = Layout(
        label=columns.one("label", options.label),
        score=columns.one("score", options.score),
        decision=columns.one("decision", options.decision),
        group=(*groups, *membership),
        membership=membership,
        given=strata,
        segment=segments,
        period=tuple(filter(None, [columns.one("date", options.date)])),
        every=options.every,
        count=columns.one("count", options.count),
        count_selected=columns.one("count_selected", options.count_selected),
        tiers=options.tiers,
        weight=columns.one("weight", options.weight),
        money=tuple(sorted({*(money.columns if money else ()), *(options.budget or ())})),
        positive=options.positive,
        negative=options.negative,
        selected=options.selected,
        ignore=options.ignore,
        missing=options.missing,
        unknown=options.unknown,
        bins=_bins_of([*groups, *strata, *segments], bins),
    )
    challengers = columns.many("challenger", options.challenger)
    check_membership(layout)
    _check_segments(layout)
    _check_date(layout)
    _check_results(layout)
    _check_words(layout)
    if isinstance(columns, Names | BesideFrame):
        data = columns.data if isinstance(columns, BesideFrame) else data
        return Source(data, layout, money, read_options(files), challengers=challengers)
    if (layout.score, layout.decision, layout.count_selected) == (None, None, None):
        raise InputError("Pass the data, or the values themselves as --score or --decision.")
    return Source(
        columns.found, layout, money, read_options(files), named=False, challengers=challengers
    )


def _columns_of(data: Data, options: ColumnOptions, also_read: Sequence[str]) -> Names | Arrays:
    if data is None:
        return Arrays()
    if not is_in_memory(data):
        return Names()
    roles = [getattr(options, it.attribute) for it in declared_in(ColumnOptions) if not it.check]
    listed = [it for role in roles for it in (role if isinstance(role, list | tuple) else [role])]
    texts = [it for role in roles if isinstance(role, Mapping) for it in role.values()] + listed
    named = [it for it in texts if isinstance(it, str)]
    return BesideFrame(data, [*named, *(options.budget or ()), *also_read])


def read_options(files: FileOptions) -> ReadOptions:
    return ReadOptions(**vars(files), progress=on_reading.get())


@contextmanager
def reading_validation_data() -> Iterator[None]:
    """Make an error say that it is about the data of `validate`."""
    try:
        yield
    except InputError as error:
        raise InputError(
            "The data of --validate cannot be used. {problem}", problem=error.message
        ) from error


def as_policy(policy: object) -> "Policy":
    from faircut.policy.policy import Policy  # `impact` and `tally` start sooner without it.

    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str | os.PathLike):
        return Policy.load(policy)
    raise InputError(
        "policy must be a faircut.Policy, such as optimize(...).policy, or the path of a saved "
        "one; got a {kind}.",
        kind=type(policy).__name__,
    )


def pair_columns(given: Sequence[str], fitted: Sequence[str]) -> Sequence[str]:
    """Columns are paired with a policy's by name where they can be, and else by order."""
    by_name = set(map(plain_name, fitted)) <= set(map(plain_name, given))
    return fitted if by_name or not given else given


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
        if name == plain_name(layout.label or ""):
            raise InputError(
                "{column:quoted} is the outcome, which is not known when a person is decided, so "
                "it cannot be a --segment.",
                column=column,
            )
        if names.count(name) > 1:
            raise InputError(
                "{option:option} names a column twice. Name each once, as {form}.",
                option="segment",
                form="COLUMN",
            )


def _check_results(layout: Layout) -> None:
    """Tiers and counts of the selected each say in their own way who was selected."""
    if layout.count_selected is not None:
        for option in ("score", "decision", "tiers", "positive", "negative", "selected"):
            if getattr(layout, option):
                raise InputError(
                    "--count-selected says who was selected, so leave out {option:option}.",
                    option=option,
                )
        if layout.count is None:
            raise InputError("--count-selected needs --count, the column of how many applied.")
        if plain_name(layout.count) == plain_name(layout.count_selected):
            raise InputError(
                "--count and --count-selected both name {column!r}.", column=layout.count
            )
    if layout.tiers and (layout.decision is None or layout.positive):
        raise InputError(
            "--tiers orders the values of a column: name it with --decision, and leave out "
            "--score and --positive."
        )


def _check_words(layout: Layout) -> None:
    if layout.selected and layout.decision is None and layout.score is not None:
        raise InputError(
            "{option:option} names values of {needs:option}, which was not given.",
            option="selected",
            needs="decision",
        )
    has_no_result = layout.score or layout.count_selected
    if layout.ignore and has_no_result and layout.label is None:
        raise InputError("--ignore names values of a label or a decision, and neither was given.")
    for option in ("selected", "negative"):
        if getattr(layout, option) and layout.tiers:
            raise InputError(
                "--tiers says who was selected, so {option:option} cannot be given too.",
                option=option,
            )
    words = {name: getattr(layout, name) for name in ("negative", "ignore", "missing")}
    for ones in ({"positive": layout.positives}, {"selected": layout.selected}):
        for (first, one), (second, other) in combinations((ones | words).items(), 2):
            if layout.label and (first, second) == ("selected", "negative"):
                continue  # A 1 may be a bad outcome, and also mark the selected.
            if shared := [it for it in one if normal_form(it) in map(normal_form, other)]:
                problem = Message(
                    "{value:quoted} is given to both {first:option} and {second:option}.",
                    value=shared[0],
                    first=first,
                    second=second,
                )
                raise InputError(problem)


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
