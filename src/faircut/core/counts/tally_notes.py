"""Keep a tally's notes true when it is added to another or narrowed."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from faircut.core.counts.layout import IGNORED, Layout, Remainder, RowCounts
from faircut.core.messages import Message, Note
from faircut.core.spelling import commonest_spellings, lookalikes, plain_name, surely_differ


def notes_still_true(
    notes: Iterable[Message], layout: Layout, has_positives: Callable[[], bool]
) -> Iterator[Message]:
    """Leave out the notes that no longer hold, and those that are worked out afresh."""
    cut = {plain_name(repr(column)) for column in layout.bins}
    afresh = "spellings_merged", "spellings_alike", "blank_outcomes_lost", "rows_ignored"
    for note in notes:
        if note.code in afresh:
            continue
        if note.code == "positive_never_occurs" and has_positives():
            continue
        if note.code == "cut_into_quantiles" and not plain_name(note).startswith(tuple(cut)):
            continue
        yield note


def spelling_notes(spellings: Mapping[str, Mapping[str, float]]) -> Iterator[Message]:
    for column, people in spellings.items():
        if surely_differ(people):
            continue
        merged = [pair for pair in commonest_spellings(people).items() if pair[0] != pair[1]]
        if pairs := [f"{met!r} as {name!r}" for met, name in sorted(merged)]:
            shown = pairs[:5] + [f"and {len(pairs) - 5:,} more"] * (len(pairs) > 5)
            yield Note(
                "spellings_merged",
                "Different spellings of one name count as one group in {column!r}: "
                "{spellings:list}.",
                column=column,
                spellings=shown,
            )


def lookalike_notes(
    layout: Layout, spellings: Mapping[str, Mapping[str, float]]
) -> Iterator[Message]:
    for column in layout.group + layout.segment:
        if alike := lookalikes(spellings.get(column, ())):
            yield Note(
                "spellings_alike",
                "Some names in {column!r} look alike but count as different groups: {names:few}. "
                "If they mean the same, correct them in the data.",
                column=column,
                names=[" / ".join(map(repr, names)) for names in alike],
            )


def ignored_notes(layout: Layout, rows: RowCounts, remainder: Remainder) -> Iterator[Message]:
    """Say who was ignored, with the groups that lost most first."""
    if not remainder.ignored:
        return
    values = [why.removeprefix(IGNORED) for why in rows.dropped if why.startswith(IGNORED)]
    groups = [
        Note(
            "ignored_in_group",
            "{people:amount} in {group}",
            group=" / ".join("(unknown)" if name is None else name for name in group),
            people=people,
        )
        for group, people in sorted(remainder.ignored, key=lambda pair: -pair[1])
    ]
    total = sum(people for _, people in remainder.ignored)
    by_group = [Note("ignored_by_group", ": {groups:few}", groups=groups)] * bool(layout.group)
    yield Note(
        "rows_ignored",
        "Ignored {people:amount} {people:plural(person,people)} ({values:few}), who "
        "{people:plural(counts,count)} in no rate{by_group:list}.",
        people=total,
        values=values,
        by_group=by_group,
    )
