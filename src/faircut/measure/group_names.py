"""Warn when a finding rests on a group whose name suggests that it is no group."""

import re
from collections.abc import Iterable, Iterator, Mapping

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.core.scopes import MOST_GROUPS
from faircut.core.spelling import fold
from faircut.core.words import TOTALS_WORDS, UNKNOWN_NAMES

_Label = Mapping[str, str]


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
