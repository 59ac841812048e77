"""Warn of strata that are probably not those that were meant."""

from collections.abc import Iterator
from itertools import islice

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.core.spelling import is_named_like_ids
from faircut.values.numbers import number_or_none

_MANY_NUMBERS, _FEW_WORDS = 20, 3


def stray_words(tally: Tally) -> Iterator[Message]:
    """A few words in a column of numbers keep it from being cut into ranges."""
    for column in tally.layout.given:
        values = tally.spellings.get(column, ())
        if len(values) <= _MANY_NUMBERS or is_named_like_ids(column):
            continue
        words = list(islice((it for it in values if number_or_none(it) is None), _FEW_WORDS + 1))
        if 0 < len(words) <= _FEW_WORDS and (numbers := len(values) - len(words)) > _MANY_NUMBERS:
            yield Note(
                "numbers_and_a_word",
                "{column!r} holds {numbers:,} different numbers and also {word:quoted}, so each "
                "value is a stratum of its own. If that word means unknown, add "
                "--unknown={word:quoted}, and the numbers will be cut into ranges.",
                column=column,
                numbers=numbers,
                word=min(words),
            )
