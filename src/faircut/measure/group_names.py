"""Warn of groups and strata that are probably not those that were meant."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.core.scopes import MOST_GROUPS
from faircut.core.spelling import fold, is_named_like_ids
from faircut.core.words import TOTALS_WORDS, UNKNOWN_NAMES
from faircut.values.numbers import number_or_none

_Label = Mapping[str, str]
_MANY_STRATA, _FEW_WORDS = 20, 3


def doubtful_groups(leading: Iterable[_Label | None], every: Iterable[_Label]) -> Iterator[Message]:
    """`leading` has the groups at the ends of the gaps that are reported."""
    for column, name in dict.fromkeys(pair for group in leading if group for pair in group.items()):
        if fold(name) in UNKNOWN_NAMES:
            yield Note(
                "group_may_be_unknown",
                "This rests on {name!r} being a real group of {column!r}. If it means that the "
                "group is not known, pass --unknown={name!r}.",
                column=column,
                name=name,
            )
    for column, name in dict.fromkeys(pair for group in every for pair in group.items()):
        if re.match(TOTALS_WORDS, name) or fold(name) in ("all", "overall"):
            yield Note(
                "group_may_be_totals",
                "{name!r} is counted as a group of {column!r}. If its rows are the totals of "
                "others, remove them, or those people count twice.",
                column=column,
                name=name,
            )


def too_many_intersections(tally: Tally) -> Iterator[Message]:
    if tally.group_count > MOST_GROUPS:
        yield Note(
            "intersections_not_compared",
            "The group columns make {count:,} intersections, which are too many to compare. Each "
            "column is shown and judged alone.",
            count=tally.group_count,
        )


def stray_words(tally: Tally) -> Iterator[Message]:
    """A few words in a column of numbers keep it from being cut into ranges."""
    for column in tally.layout.given:
        values = tally.spellings.get(column, ())
        if len(values) <= _MANY_STRATA or is_named_like_ids(column):
            continue
        texts = (value for value in values if number_or_none(value) is None)
        words = list(islice(texts, _FEW_WORDS + 1))
        if 0 < len(words) <= _FEW_WORDS and (numbers := len(values) - len(words)) > _MANY_STRATA:
            yield Note(
                "numbers_and_a_word",
                "{column!r} holds {numbers:,} different numbers and also {word:quoted}, so each "
                "value is a stratum of its own. If that word means unknown, add "
                "--unknown={word:quoted}, and the numbers will be cut into ranges.",
                column=column,
                numbers=numbers,
                word=min(words),
            )
