"""Bring what earlier releases stored up to date, as it is loaded.

Nothing else knows an old format. Each step has a frozen sample in the tests. Pickles also name
`policy.policy._from_content`, the estimator, the scorer, `Money` and `Cells`, so those never move.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from faircut.core.counts.ladder import Ladder
from faircut.core.counts.layout import Layout
from faircut.core.missing import ends_of, split_entry
from faircut.core.spelling import plain_name

Content: TypeAlias = dict[str, Any]

POLICY_FORMAT = 3
TALLY_FORMAT = 3
# Format 1 holds notes without codes, so those that adding can outdate are known by their words.
_WORDS_OF_NOTES = {
    "spellings_merged": "Different spellings of one name count as one group in",
    "positive_never_occurs": "holds the positive value",
    "cut_into_quantiles": "has many values, so it was cut into",
    "blank_outcomes_lost": "out of this tally, so its selection rates",
}


def upgraded_policy(content: Content) -> Content:
    """The JSON of a policy, from its file or its pickle, in today's format.

    Format 2 only added keys to format 1. Neither says whether the scores were probabilities, but
    an expected value can have started from nothing else.
    """
    if content["format"] < 3:
        content = {"probabilities": content.get("rank_by", "score") != "score"} | content
        content = _with_missing_for_all(content)
    return content | {"format": POLICY_FORMAT}


def upgraded_tally(header: Content, version: int) -> Content:
    """The header of an older tally, in today's format. The numbers have not changed.

    Formats 1 and 2 do not say whether money was given, so a column of amounts is taken to show it.
    """
    if version < 3:
        codes = header.get("note_codes") or list(map(_coded_by_words, header["notes"]))
        remainder = (header.get("remainder") or {}) | {"priced": bool(header["layout"]["money"])}
        layout = _with_missing_for_all(header["layout"])
        header = header | {"note_codes": codes, "remainder": remainder, "layout": layout}
    return header


def _with_missing_for_all(options: Content) -> Content:
    """A blank such as `a=b` was a value for every column, and is now written `=a=b`."""
    entries = options.get("missing")
    if not (isinstance(entries, list | tuple) and all(isinstance(entry, str) for entry in entries)):
        return options
    plain = [entry if split_entry(entry) == ("", entry) else f"={entry}" for entry in entries]
    return options | {"missing": plain}


def ends_of_scores(layout: Layout, ladders: Iterable[Ladder]) -> dict[str, tuple[float, ...]]:
    """Formats 1 and 2 kept no ends by which to find a code such as 999. A score shows its own."""
    if layout.score is None or layout.score in (*layout.formulas, layout.count):
        return {}
    scores = np.concatenate([[], *(ends for own in ladders for ends in (own.score, own.highest))])
    return {layout.score: ends_of(scores)}


def lost_rows(layout: Layout, dropped: Mapping[str, int]) -> int:
    """The rows that format 1 left out for a blank outcome. They stay lost in any later sum."""
    if layout.label in (None, layout.decision):
        return 0
    reason = plain_name(f"blank {layout.label}")
    return sum(rows for why, rows in dropped.items() if plain_name(why) == reason)


def upgraded_estimator(state: Content) -> Content:
    """The state of a pickled FairThresholdClassifier, with the parameters that came later."""
    later = ("reference", "min_group_size", "objective", "eligible")
    return dict.fromkeys(later) | {"versus": "all"} | state


def _coded_by_words(text: str) -> Content:
    code = next((code for code, words in _WORDS_OF_NOTES.items() if words in text), "text")
    return {"code": code, "values": {"text": text}}
