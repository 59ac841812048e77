"""The decisions that were really made, counted beside the scores.

Their column is read as one more stratum, so that one reading counts both on every source.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
from msgspec import structs

from faircut.api.source import Source, make_source
from faircut.core.counts.layout import IGNORED, LadderKey, Remainder, RowCounts
from faircut.core.counts.packed import PackedLadders
from faircut.core.counts.standing import UNSCORED
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Note
from faircut.core.missing import blanks_of
from faircut.core.spelling import natural_order, plain_name
from faircut.core.thresholds import Rule, Rules, Scale, rule_of
from faircut.measure.steps import Overriding
from faircut.options.data import ColumnOptions
from faircut.options.declaration import cell_values
from faircut.options.settings import Settings
from faircut.read.columns import source_columns
from faircut.values.categories import normal_form, normal_forms

APPLIED = "decision"  # `apply` writes its decisions under this name.
_IN_REVIEW = "(in review)"  # Such a person has a blank decision, and is not selected.
_YES, _NO = {"1", "true", "yes"}, {"0", "-1", "false", "no"}
_WORDS = "positive", "negative", "ignore"  # With no label, these options are about the decision.
_Meanings: TypeAlias = Mapping[str | None, bool]  # Each word that is a decision selects or not.


def apart_from_recorded(settings: Settings) -> tuple[Settings, str | None]:
    """Return the call for the scores, and the column of decisions that it names beside them."""
    has_scores = settings.score is not None or settings.policy is not None
    if not has_scores or settings.data is None or not isinstance(settings.decision, str | None):
        return settings, None
    if settings.decision is None and not settings.selected:
        return settings, None
    column = settings.decision or APPLIED
    negative = settings.asked.negative
    if settings.selected:  # Other words than a label's usual ones may then be the decision's.
        negative = tuple(word for word in negative if normal_form(word) in _YES | _NO)
    words = {"negative": negative} if settings.label else dict.fromkeys(_WORDS)
    return settings.changed(decision=None, selected=None, **words), column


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
    if layout.score is not None:  # Otherwise the data are a saved tally, which has its own strata.
        optional = source.options.optional if column else (*source.options.optional, name)
        source = source.with_layout(given=(*layout.given, name), bins=layout.bins | {name: ()})
        source = source.with_options(optional=optional)
    tally = source.read(exact_at=exact_at)
    if name not in tally.layout.given or tally.layout.score is None:
        return tally, None
    recorded = Recorded(tally, name)
    return recorded.tally, recorded


def fitting_source(settings: Settings, make: Callable[[Settings], Source] = make_source) -> Source:
    """Make the source of a search, in which recorded decisions only say who was refused."""
    plain, column = apart_from_recorded(settings)
    source = make(plain)
    if column and settings.goal.assume == "trend":
        return _SourceWithDecisions(**vars(source), column=column, asked=settings.asked)
    # A file of settings may name the decisions for the sake of other commands.
    if column and not settings.was_given("config"):
        raise InputError(
            "In a search, --decision only says whom --worse-by counts as refused, so it goes only "
            "with --assume='trend'."
        )
    return source


@dataclass(frozen=True, kw_only=True)
class _SourceWithDecisions(Source):
    column: str
    asked: ColumnOptions

    def read(self, *, exact_at: Iterable[float] = (), **needs: Any) -> Tally:
        plain = Source(self.data, self.layout, self.money, replace(self.options, **needs))
        if self.layout.label is None:
            return plain.read(exact_at=exact_at)
        ahead = [
            structs.replace(own, given=(*own.given, self.column)) for own in plain.options.ahead
        ]
        plain = plain.with_options(ahead=tuple(ahead))
        _, recorded = read_with_recorded(plain, tuple(exact_at), self.column)
        if recorded is None:
            raise InputError("The tally was counted without {column:quoted}.", column=self.column)
        return recorded.with_decisions(self.asked)


class Recorded:
    """People by their recorded decision, as the data word it. A blank one is None."""

    def __init__(self, counted: Tally, column: str) -> None:
        layout = structs.replace(
            counted.layout,
            given=tuple(name for name in counted.layout.given if name != column),
            bins={name: edges for name, edges in counted.layout.bins.items() if name != column},
        )
        spellings = {name: met for name, met in counted.spellings.items() if name != column}
        counted = replace(counted, spellings=spellings)
        self.column, self.tally = column, counted.narrowed(layout)
        # As a segment the column can decide people, and no limit on strata takes it for one.
        self._by_word = counted.narrowed(structs.replace(layout, segment=(column, *layout.segment)))
        self._place = len(layout.given)
        self._words = [splits[self._place] for _, splits in self._by_word.packed]
        waits = self._by_word.standing(UNSCORED) & (layout.unscored == "review")
        for at in np.flatnonzero(waits).tolist():
            self._words[at] = self._words[at] or _IN_REVIEW

    def _meanings(self, asked: ColumnOptions, ignore: Sequence[str]) -> _Meanings:
        """Say of each word that is a decision whether it selects. Words are never guessed."""
        layout = self.tally.layout
        others = set(map(normal_form, (*ignore, *blanks_of(layout.missing, "", self.column))))
        words = {word: normal_form(word) for word in set(self._words) - {_IN_REVIEW} if word}
        words = {word: form for word, form in words.items() if form not in others}
        yes, no, held = _YES, _NO, set(words.values())
        is_alone = layout.label is None
        if selected := asked.selected or (is_alone and cell_values("positive", asked.positive)):
            yes = normal_forms(selected)
            no = held - yes if len(held - yes) == 1 else normal_forms(asked.negative)
        elif is_alone and asked.negative:
            no = normal_forms(asked.negative)
            yes = held - no if len(held - no) == 1 else set()
        if not held <= yes | no:
            raise InputError(
                "The recorded decisions in {column:quoted} are judged, and they hold {held:few}. "
                "Name those that select a person with --selected, and if there are several others, "
                "name them with --negative.",
                column=self.column,
                held=[repr(word[:40]) for word in sorted(words, key=natural_order)],
            )
        waiting = {_IN_REVIEW} & set(self._words)
        return {word: words.get(word) in yes for word in (*words, *waiting)}

    def with_decisions(self, asked: ColumnOptions) -> Tally:
        """Return everybody. Somebody whose decision is blank or ignored was not selected."""
        from faircut.decide.trend import WithDecisions

        meanings = self._meanings(asked, (*self.tally.layout.ignore, *asked.ignore))
        selected = np.array([meanings.get(word, False) for word in self._words])
        own = {field.name: getattr(self.tally, field.name) for field in fields(Tally)}
        return WithDecisions(**own, by_decision=self._by_word, were_selected=selected)

    def overriding(self, tally: Tally, own: Rules, policy: Rules, scale: Scale) -> Overriding:
        """Set the people and the rules that `decided` gave beside a policy's rules."""

        def by_policy(key: LadderKey) -> Rule:
            group, splits = key
            return rule_of(policy, (group, splits[: self._place] + splits[self._place + 1 :]))

        return Overriding(replace(tally, rules_bind=True), own, by_policy, scale)

    def what_if_notes(self, rules: Rules, scale: Scale) -> Iterator[Note]:
        """An audit of a policy works out its decisions, so say if others were recorded."""
        try:
            tally, own = self.decided(ColumnOptions(), scale, drop_missing=True)
        except InputError:
            if any(self._words):
                yield Note(
                    "recorded_decisions_differ",
                    "These figures are for what the policy would decide, which may not be what "
                    "the column {column:quoted} records. To audit that, add --decision, and name "
                    "the words that select a person with --selected.",
                    column=self.column,
                )
            return
        if people := self.overriding(tally, own, rules, scale).people:
            yield Note(
                "recorded_decisions_differ",
                "These figures are for what the policy would decide. For {people:amount} "
                "{people:plural(person,people)} the column {column:quoted} records another "
                "decision. To audit the recorded ones, add --decision.",
                people=people,
                column=self.column,
            )

    def decided(
        self, asked: ColumnOptions, scale: Scale, *, drop_missing: bool
    ) -> tuple[Tally, Rules]:
        """Return the people with a decision, and rules that give each the recorded one."""
        ignore = (*self.tally.layout.ignore, *asked.ignore)
        tally, meanings = self._by_word, self._meanings(asked, ignore)
        if not meanings:
            raise InputError("The column {column:quoted} holds no decision.", column=self.column)
        if undecided := set(self._words) - meanings.keys():
            tally = replace(tally, ladders=self._ladders_of(meanings))
        for word in undecided:
            tally = self._leaving_out(word, tally, ignore, drop_missing=drop_missing)
        rules = {
            word: ((scale.everybody if chosen else scale.nobody, 1.0),)
            for word, chosen in meanings.items()
        }
        unruled = replace(tally, rules_bind=False)
        return unruled, lambda key: rules[key[1][self._place] or _IN_REVIEW]

    def _ladders_of(self, words: Container[str | None]) -> PackedLadders:
        return self._by_word.packed.take(np.flatnonzero([word in words for word in self._words]))

    def _leaving_out(
        self, word: str | None, tally: Tally, ignore: Sequence[str], *, drop_missing: bool
    ) -> Tally:
        """Account for the people whose decision is blank or ignored."""
        layout, ladders = tally.layout, self._ladders_of([word])
        ignored = word is not None and normal_form(word) in normal_forms(ignore)
        if not (ignored or drop_missing):
            raise InputError(
                "The recorded decisions in {column:quoted} are judged, and some are blank. Fill "
                "them in, or leave those rows out with --drop-missing=True.",
                column=self.column,
            )
        if not ignored:
            lost = [
                (group, splits[-1] if layout.period else None, float(ladder.people.sum()))
                for (group, splits), ladder in ladders.items()
            ]
            tally = replace(
                tally, remainder=tally.remainder + Remainder(dropped_in_periods=tuple(lost))
            )
        if layout.count is not None:  # The tally then knows only the people, and not their rows.
            return tally.counting_people()
        rows = round(ladders.levels.headcount)
        unknown = round(sum(ladder.headcount for key, ladder in ladders.items() if None in key[0]))
        reason = IGNORED + str(word) if ignored else f"blank {self.column}"
        return replace(tally, rows=tally.rows + RowCounts(-rows, -unknown, {reason: rows}))
