"""Read a decision column whose values are ordered tiers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.values.outcomes import Outcomes, normal_form


def read_tiers(decision: Outcomes, tiers: Sequence[str], notes: list[Message]) -> NDArray[np.int8]:
    """Give each entry its tier's rank, which is 0 for the last tier, or -1 if it is blank."""
    words = list(map(normal_form, tiers))
    if len(set(words)) < len(words):
        raise InputError("Two of the --tiers ({tiers:list}) are the same value.", tiers=tiers)
    if not decision.words <= set(words):
        problem = Note(
            "not_a_tier",
            "is not one of the --tiers ({tiers:list}). The column holds {held}: name each tier, "
            "from the top down, and give --ignore any value whose rows belong in no rate.",
            tiers=tiers,
            held=decision.listed(),
        )
        raise decision.unexpected_value(words, problem)
    if absent := [t for t, word in zip(tiers, words, strict=True) if word not in decision.words]:
        notes.append(
            Note(
                "empty_tiers",
                "No row of {column!r} holds the {tiers:plural(tier,tiers)} {tiers:few}.",
                tiers=absent,
                column=decision.name,
            )
        )
    ranks = decision.where(words[:-1])
    for top in range(1, len(words) - 1):
        ranks += decision.where(words[:top]) > 0
    return ranks
