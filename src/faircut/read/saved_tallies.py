"""Use a saved tally in place of data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, starmap
from typing import Any

import msgspec
import numpy as np

from faircut.core.counts.ladder import Ladder, merge
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.packed import PackedLadders
from faircut.core.counts.sums import sums_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import split_entry
from faircut.core.periods import Every
from faircut.core.spelling import fold, plain_name
from faircut.read.columns import (
    all_columns,
    count_matches,
    stored_columns,
    with_money,
    without_absent,
)
from faircut.read.options import ReadOptions
from faircut.read.survey import with_periods
from faircut.values.cells import CellError
from faircut.values.dates import read_periods

_COLUMN_LISTS = ("group", "given", "segment", "period", "money")
_TELLING_SCORES = 20  # Two branches never have as many people at each of this many scores.


def _comparable(field: str, value: Any) -> Any:
    if field == "missing":  # Keeping a column's codes changes no count.
        pairs = map(split_entry, value)
        return {(plain_name(column), fold(blank)) for column, blank in pairs if blank}
    if field in ("unknown", "negative", "selected", "ignore") or (
        field == "positive" and isinstance(value, tuple)
    ):
        return set(map(fold, value))
    if field == "membership":
        return {plain_name(name): list(map(plain_name, of)) for name, of in value.items()}
    if field == "bins":
        return {plain_name(name): tuple(edges) for name, edges in value.items()}
    return plain_name(value) if isinstance(value, str) else value


def _refusal(field: str, asked: object, held: object) -> InputError:
    if field == "money":
        return InputError(
            "The tally lacks some of the money columns {asked!r}. Leave them out, or count the "
            "data again.",
            asked=asked,
        )
    option = "date" if field == "period" else field.replace("_", "-")
    counted = Message("without [[--{option}|{option}=]]", option=option)
    if held:
        counted = Message("with [[--{option} |{option}=]]{held!r}", option=option, held=held)
    return InputError(
        "The tally was counted {counted}, so it cannot answer for {asked!r}. Leave the option "
        "out, or count the data again.",
        counted=counted,
        asked=asked,
    )


def check_recounts(tallies: Sequence[Tally]) -> list[Message]:
    """Branches may share a period, but a recount with later outcomes also has the same people."""
    seen: dict[tuple[str, tuple[float, ...]], list[Tally]] = defaultdict(list)
    for tally in tallies if len(tallies) > 1 else ():
        for (period,), part in tally.pooled.periods().items() if tally.layout.period else ():
            sizes = sorted(round(ladder.people.sum(), 6) for ladder in part.ladders.values())
            seen[str(period), tuple(sizes)].append(part)
    twice = sorted({period for (period, _), parts in seen.items() if len(parts) > 1})
    for (period, _), parts in seen.items():
        if any(starmap(_same_people, combinations(parts, 2))):
            raise InputError(
                "Two tallies hold the same people, with the same scores, for {period}, so those "
                "would count twice. Remove the older one.",
                period=period,
            )
    if not twice:
        return []
    return [
        Note(
            "periods_counted_twice",
            "Two tallies hold exactly as many people for {periods:few}, and were added up. If "
            "one counts the other's people again, remove the older one.",
            periods=twice,
        )
    ]


def _same_people(one: Tally, other: Tally) -> bool:
    first, second = (merge(list(tally.ladders.values())) for tally in (one, other))
    return (
        len(first.score) >= _TELLING_SCORES
        and np.array_equal(first.score, second.score)
        and np.allclose(first.people.sum(axis=0), second.people.sum(axis=0))
    )


def select_from_tally(tally: Tally, asked: Layout, options: ReadOptions) -> Tally:
    """Keep only the asked groups and strata, if any are asked, under the names as asked."""
    if tally.layout.period and asked.every and asked.every != tally.layout.every:
        tally = _regrouped(tally, asked.every, options.date_format)
    held = tally.layout
    formulas = {plain_name(name): text for name, text in held.formulas.items()}
    for name, text in asked.formulas.items():
        if name not in options.optional and formulas.get(plain_name(name)) != text:
            raise InputError(
                "The tally was not counted with the formula {formula:quoted}, and holds no rows "
                "to work it out from. Use the data itself.",
                formula=text,
            )
    asked = msgspec.structs.replace(asked, formulas={})
    asked = with_money(asked, options.money, stored_columns(held))
    asked = without_absent(asked, options.optional, all_columns(held))
    names: dict[str, str] = {}
    changes: dict[str, Any] = {}
    for field in Layout.__struct_fields__:
        want, have = getattr(asked, field), getattr(held, field)
        if not want:
            continue
        if field == "group" and asked.membership and not held.membership:
            raise _refusal("membership", ", ".join(asked.membership), "")
        if field in _COLUMN_LISTS:
            known = {plain_name(name): name for name in have}
            if not set(map(plain_name, want)) <= set(known):
                raise _refusal(field, ", ".join(want), ", ".join(have))
            names |= {known[plain_name(name)]: name for name in want}
            changes[field] = want
        elif field == "bins":
            wanted, counted = _comparable(field, want), _comparable(field, have)
            if any(edges != counted.get(name, ()) for name, edges in wanted.items()):
                raise _refusal(field, want, have)
        elif field == "missing" and _comparable(field, want) in (set(), _comparable(field, have)):
            changes[field] = tuple(sorted({*want, *have}))
        elif _comparable(field, want) != _comparable(field, have):
            raise _refusal(field, want, have)
        else:
            changes[field] = want
    for field in _COLUMN_LISTS:
        changes.setdefault(field, tuple(names.get(name, name) for name in getattr(held, field)))
    kept = {name for field in _COLUMN_LISTS if field != "money" for name in changes[field]}
    bins = {names.get(name, name): edges for name, edges in held.bins.items()}
    bins = {name: edges for name, edges in bins.items() if name in kept}
    shares = changes.pop("membership", held.membership)
    shares = {names.get(name, name): of for name, of in shares.items()}
    shares = {name: of for name, of in shares.items() if name in kept}
    layout = msgspec.structs.replace(held, **changes, bins=bins, membership=shares)
    spelt = [name for name in all_columns(layout) if count_matches(held.conditions, [name])]
    layout = msgspec.structs.replace(layout, conditions=tuple(spelt))
    plain = {name: plain_name(name) for name in all_columns(layout)}
    used = {name: formulas[key] for name, key in plain.items() if key in formulas}
    layout = msgspec.structs.replace(layout, formulas=used)
    return tally if layout == held else _narrowed(tally, layout, names)


def _narrowed(tally: Tally, layout: Layout, names: dict[str, str]) -> Tally:
    held, packed = tally.layout, tally.packed
    categories = [names.get(name, name) for name in held.categories]
    groups = list(map(categories.index, layout.group))
    # The sums are listed in one order, so those that are kept pair up with their new names.
    money = tuple({names.get(old, old): old for old in held.money}[new] for new in layout.money)
    kept = msgspec.structs.replace(
        held, money=money, membership=held.membership if layout.membership else {}
    )
    pairs = zip(*(sums_of(side, binned=tally.binned) for side in (kept, layout)), strict=True)
    levels = packed.levels.renamed({old.key: new.key for old, new in pairs})
    keys, places = packed.key_codes.distinct(list(map(categories.index, layout.categories)))
    ladders = replace(packed, levels=levels).pooled(
        replace(keys, group_columns=len(groups)), places
    )
    rows = tally.rows
    if len(layout.group) < len(held.group) and rows.unknown_group:
        rows = replace(rows, unknown_group=_unknown_rows(ladders, layout))
    spellings = {names.get(name, name): people for name, people in tally.spellings.items()}
    roles = zip((held.label, held.decision), (layout.label, layout.decision), strict=True)
    outcomes = {
        str(new): spellings[old]
        for old, new in roles
        if old in spellings and old not in held.categories
    }
    spellings = {name: spellings[name] for name in layout.categories if name in spellings}
    remainder = tally.remainder.regrouped(
        lambda group: tuple(group[at] for at in groups), {group for group, _ in ladders}
    )
    amounts = {names.get(name, name): ends for name, ends in remainder.blank_amounts.items()}
    remainder = msgspec.structs.replace(
        remainder, blank_amounts={name: amounts[name] for name in layout.money if name in amounts}
    )
    narrowed = replace(tally, layout=layout, ladders=ladders, rows=rows, remainder=remainder)
    return replace(narrowed, spellings=spellings | outcomes).with_true_notes()


def _unknown_rows(ladders: PackedLadders, layout: Layout) -> int:
    unknown = [ladder for (group, _), ladder in ladders.items() if None in group]
    if unknown and layout.count is not None:
        raise InputError(
            "This tally has counts and rows of unknown group, so it cannot say how many rows are "
            "unknown in only some of its group columns. Leave --group out."
        )
    return round(sum(ladder.headcount for ladder in unknown))


def _regrouped(tally: Tally, every: Every, form: str | None) -> Tally:
    """Join a tally's periods into longer ones, such as its days into months."""
    layout = msgspec.structs.replace(tally.layout, every=every)
    dropped = tally.remainder.dropped_in_periods
    named = {key[1][-1] for key in tally.ladders} | {period for _, period, _ in dropped}
    names = sorted(filter(None, named))
    try:
        periods = read_periods(names, layout, None if tally.layout.every else form)
    except CellError as error:
        raise error.at(0, "In the tally") from None
    longer = dict(zip(names, map(str, periods.names), strict=True))
    found: dict[LadderKey, list[Ladder]] = defaultdict(list)
    for (group, splits), ladder in tally.in_fixed_order():
        found[group, (*splits[:-1], longer[str(splits[-1])])].append(ladder)
    days = sorted(tally.remainder.last_days.items())
    last_days = {longer[name]: day for name, day in days if name in longer}
    dropped = tuple((group, period and longer[period], people) for group, period, people in dropped)
    joined = replace(
        tally,
        layout=layout,
        remainder=msgspec.structs.replace(tally.remainder, dropped_in_periods=dropped),
        ladders={key: merge(parts) for key, parts in found.items()},
        spellings={name: met for name, met in tally.spellings.items() if name not in layout.period},
    )
    return with_periods(joined, replace(periods, last_days=periods.last_days | last_days))
