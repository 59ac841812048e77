"""The decisions that were really made, counted beside the scores.

Their column is read as one more stratum, so that one reading counts both on every source.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from faircut.api.source import Source
from faircut.core.counts.ladder import Ladder, merge
from faircut.core.counts.layout import IGNORED, LadderKey, Layout, Remainder, RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Note
from faircut.core.missing import blanks_of
from faircut.core.spelling import natural_order, plain_name
from faircut.core.thresholds import Rules, Scale, rule_of
from faircut.read.columns import source_columns
from faircut.values.outcomes import normal_form

APPLIED = "decision"  # `apply` writes its decisions under this name.
_YES, _NO = {"1", "true", "yes"}, {"0", "-1", "false", "no"}


def read_with_recorded(
    source: Source, exact_at: tuple[float, ...], column: str | None = None
) -> tuple[Tally, "Recorded | None"]:
    """Read the scores and a column of decisions: the one named, or else `apply`'s, if any."""
    layout, name = source.layout, column or APPLIED
    in_use = plain_name(name) in map(plain_name, source_columns(layout))
    if column and in_use:
        raise InputError("{column:quoted} is the --decision, so it has no other role.", column=name)
    if in_use or not source.named or layout.decision is not None:
        return source.read(exact_at=exact_at), None
    optional = source.options.optional if column else (*source.options.optional, name)
    tally = replace(
        source,
        layout=structs.replace(layout, given=(*layout.given, name), bins=layout.bins | {name: ()}),
        options=replace(source.options, optional=optional),
    ).read(exact_at=exact_at)
    if name not in tally.layout.given:
        return tally, None
    recorded = Recorded.among(tally, name)
    return recorded.tally, recorded


@dataclass(frozen=True)
class Recorded:
    """People by their recorded decision, as the data word it. A blank one is None."""

    column: str
    tally: Tally  # It holds everybody, without that column.
    ladders: dict[str | None, dict[LadderKey, Ladder]]

    @classmethod
    def among(cls, tally: Tally, column: str) -> "Recorded":
        counted = tally.layout
        layout = structs.replace(
            counted,
            given=tuple(name for name in counted.given if name != column),
            bins={name: edges for name, edges in counted.bins.items() if name != column},
        )
        by_word: dict[str | None, dict[LadderKey, Ladder]] = defaultdict(dict)
        parts: dict[LadderKey, list[Ladder]] = defaultdict(list)
        for key, ladder in tally.in_fixed_order():
            plain = key[0], counted.values(key, layout.splits)
            by_word[counted.values(key, [column])[0]][plain] = ladder
            parts[plain].append(ladder)
        everybody = replace(
            tally,
            layout=layout,
            ladders={key: merge(ladders) for key, ladders in parts.items()},
            spellings={name: met for name, met in tally.spellings.items() if name != column},
        )
        return cls(column, everybody, dict(by_word))

    def meanings(
        self, selected: Sequence[str] = (), negative: Sequence[str] = ()
    ) -> dict[str, bool]:
        """Say of each word that is a decision whether it selects. Words are never guessed."""
        layout = self.tally.layout
        others = set(
            map(normal_form, (*layout.ignore, *blanks_of(layout.missing, "", self.column)))
        )
        words = {word: normal_form(word) for word in self.ladders if word is not None}
        words = {word: form for word, form in words.items() if form not in others}
        yes, no = _YES, _NO
        if selected:
            yes = set(map(normal_form, selected))
            rest = set(words.values()) - yes
            no = rest if len(rest) == 1 else set(map(normal_form, negative))
        if not set(words.values()) <= yes | no:
            raise InputError(
                "The recorded decisions in {column:quoted} are judged, and they hold {held:few}. "
                "Name those that select a person with --selected, and if there are several others, "
                "name them with --negative.",
                column=self.column,
                held=[repr(word[:40]) for word in sorted(words, key=natural_order)],
            )
        return {word: form in yes for word, form in words.items()}

    def differing(self, meanings: dict[str, bool], rules: Rules, scale: Scale) -> float:
        """Count the people whom the rules surely decide otherwise. A draw can go either way."""
        people = []
        for word, chosen in meanings.items():
            for key, ladder in self.ladders[word].items():
                (strictest, _), (loosest, _) = rule_of(rules, key)[0], rule_of(rules, key)[-1]
                cells = scale.cells(ladder, ((loosest if chosen else strictest, 1.0),))
                people.append(cells.fn + cells.tn if chosen else cells.selected)
        return math.fsum(people)

    def what_if_notes(self, rules: Rules, scale: Scale) -> Iterator[Note]:
        """An audit of a policy works out its decisions, so say if others were recorded."""
        try:
            people = self.differing(self.meanings(), rules, scale)
        except InputError:  # The words are not known, and no figure rests on them.
            return
        if people:
            yield Note(
                "recorded_decisions_differ",
                "These figures are for what the policy would decide. For {people:amount} "
                "{people:plural(person,people)} the column {column:quoted} records another "
                "decision. To audit the recorded ones, give --decision in place of --policy.",
                people=people,
                column=self.column,
            )

    def decided(
        self, meanings: dict[str, bool], scale: Scale, *, drop_missing: bool
    ) -> tuple[Tally, Rules]:
        """Return the people with a decision, and rules that give each the recorded one."""
        layout = structs.replace(
            self.tally.layout, segment=(*self.tally.layout.segment, self.column)
        )
        place = len(layout.given) + len(layout.segment) - 1
        ladders = {
            (group, (*splits[:place], word, *splits[place:])): ladder
            for word in meanings
            for (group, splits), ladder in self.ladders[word].items()
        }
        tally = replace(self.tally, layout=layout, ladders=ladders)
        for word in self.ladders.keys() - meanings.keys():
            tally = self._leaving_out(word, tally, drop_missing=drop_missing)
        rules = {
            word: ((scale.everybody if chosen else scale.nobody, 1.0),)
            for word, chosen in meanings.items()
        }
        return tally, lambda key: rules[str(key[1][place])]

    def _leaving_out(self, word: str | None, tally: Tally, *, drop_missing: bool) -> Tally:
        """Account for the people whose decision is blank or ignored."""
        layout, ladders = self.tally.layout, self.ladders[word]
        ignored = word is not None and normal_form(word) in map(normal_form, layout.ignore)
        if not tally.ladders:
            raise InputError("The column {column:quoted} holds no decision.", column=self.column)
        if not (ignored or drop_missing):
            raise InputError(
                "The recorded decisions in {column:quoted} are judged, and some are blank. Fill "
                "them in, or leave those rows out with --drop-missing=True.",
                column=self.column,
            )
        reason = IGNORED + str(word) if ignored else f"blank {self.column}"
        lost = Remainder(
            dropped_in_periods=tuple(
                (key[0], key[1][-1], float(ladder.people.sum()))
                for key, ladder in ladders.items()
                if not ignored
            )
        )
        rows = tally.rows + _moved_to_dropped(ladders, layout, reason)
        return replace(tally, rows=rows, remainder=tally.remainder + lost).counting_people()


def _moved_to_dropped(ladders: dict[LadderKey, Ladder], layout: Layout, reason: str) -> RowCounts:
    """With a count column the tally knows only the people, and not their rows."""
    if layout.count is not None:
        return RowCounts(0)
    rows = round(sum(ladder.headcount for ladder in ladders.values()))
    unknown = round(sum(ladder.headcount for key, ladder in ladders.items() if None in key[0]))
    return RowCounts(-rows, -unknown, {reason: rows})
