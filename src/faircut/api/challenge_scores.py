"""Count the rows of a challenge by each score, apart by another policy's decisions.

The other policy's score is read as one more stratum, cut at its thresholds. Every engine can
count that, so a challenge needs no reader of its own.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import msgspec
import numpy as np

from faircut.api.policies import BINS_DIFFER_FROM_POLICY
from faircut.api.ranking import operand_in, ranked
from faircut.api.source import Source, reading_validation_data
from faircut.core.arrays import Floats
from faircut.core.counts.ladder import PEOPLE, Ladder, money_key, money_squared_key
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.standing import INELIGIBLE, NEITHER
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import quoted_name
from faircut.core.messages import Message
from faircut.core.spelling import bin_names, number_text, plain_name, unused_name
from faircut.core.thresholds import Scale, rule_of
from faircut.decide.assumptions import assumed
from faircut.decide.challenge.paired import ScoreCounts, SplitTally
from faircut.decide.trend import BAND, WORSE_BY, Bands
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, rulebook
from faircut.read import limits
from faircut.read.columns import all_columns, columns_behind, refuse_group_or_outcome

SAMPLE_ROWS = 100_000
_CELLS_AT_ONCE = 60_000_000  # This caps the rows times the scores that one pass holds.
_FINENESS = 8  # No second reading refines the bins of a large file, so they are finer at once.
_STRATUM = "(other policy)"
_OTHER_PEOPLE_SCORED = (
    "The scores {score:quoted} and {other:quoted} are not blank in the same rows, so they do not "
    "decide the same people. Fill in or remove those rows."
)


@dataclass
class _CountedScore:
    """This is what is known of a score once it has been counted."""

    operand: str
    float32: bool
    lowest: float
    highest: float
    levels: float
    lacking: list[str]  # If some people have no score, one of these columns is blank for them.


@dataclass
class ChallengeScores:
    source: Source  # Its layout is the champion's, as the first reading settled it.
    goal: Goal
    fitted: Tally  # This is the first reading.
    later: object = None  # These are the validation data.
    # Under a trend, the fitting data and the validation data each have their own.
    bands: Bands | None = None
    later_bands: Bands | None = None
    _counted: dict[str, _CountedScore] = field(default_factory=dict)
    _ranked: dict[str, tuple[Source, Goal]] = field(default_factory=dict)
    _ahead: Sequence[str] = ()  # One pass has counted these challengers against today's policy.
    _kept: dict[str, "_Counted"] = field(default_factory=dict)
    _later_float32: dict[str, bool] = field(default_factory=dict)

    @property
    def has_validation(self) -> bool:
        return self.later is not None

    def by_score(self, score: str) -> tuple[Source, Goal]:
        """Return the source of a candidate's score, which `rank_by` turns into a formula."""
        if score not in self._ranked:
            formulas = _money_formulas(self.source.layout)
            source = self.source.with_layout(score=score, formulas=formulas)
            self._ranked[score] = ranked(source, self.goal)
        return self._ranked[score]

    def note(self, tally: Tally) -> None:
        """Remember a score's form, and refuse one that reads what no candidate may."""
        layout, score = tally.layout, str(tally.layout.score)
        check_reads(score, layout)
        levels = math.inf if tally.binned else len(tally.packed.levels)
        operand = operand_in(layout, score)
        lacking = [] if tally.has_score.all() else columns_behind(layout, score)
        self._counted[score] = _CountedScore(
            operand, tally.float32, *tally.score_range, levels, lacking
        )

    def operand(self, score: str) -> str:
        return self._counted[score].operand

    def count(
        self, score: str, other: Policy, exact_at: Sequence[float] = (), *, is_today: bool = False
    ) -> ScoreCounts:
        _, goal = self.by_score(score)
        return ScoreCounts(
            self._read(score, other, exact_at, is_today).assuming(goal), goal.reverse
        )

    def _read(
        self, score: str, other: Policy, exact_at: Sequence[float], is_today: bool
    ) -> "_Counted":
        source, _ = self.by_score(score)
        challengers, ahead = self.source.challengers, []
        if is_today and score in challengers and score not in self._ahead:
            most = _CELLS_AT_ONCE // min(self.fitted.rows.used, limits.EXACT_ROWS)
            start = challengers.index(score) // most * most
            self._ahead = challengers[start : start + most]
            ahead = [self.by_score(name)[0].layout for name in self._ahead if name != score]
        counted = self._kept.get(score)
        if counted is None or counted.other is not other:
            counted = _Counted.read(
                source, other, self._float32(other), self.bands, exact_at, ahead
            )
        # Counting by band is slow, and these two are often asked for again.
        if is_today and self.bands:
            champion = str(self.source.layout.score)
            self._kept = {champion: self._kept.get(champion, counted), score: counted}
        self.note(counted.tally)
        if counted.tally.rows.used != self.fitted.rows.used:
            raise InputError(_OTHER_PEOPLE_SCORED, score=score, other=self.source.layout.score)
        return counted

    def if_worse(self, score: str, today: Policy, own: Policy) -> list[ScoreCounts]:
        _, goal = self.by_score(score)
        counted = self._read(score, today, rulebook(own).thresholds, is_today=False)
        splits = [counted.assuming(replace(goal, worse_by=times)) for times in WORSE_BY]
        return [
            ScoreCounts(split, goal.reverse) for split in (counted.apart(counted.tally), *splits)
        ]

    def validation(self, score: str, other: Policy, own: Policy) -> ScoreCounts:
        source, goal = self.by_score(score)
        with reading_validation_data():
            source = replace(source, data=self.later)
            float32 = self._float32(other, later=True)
            counted = _Counted.read(
                source, other, float32, self.later_bands, rulebook(own).thresholds
            )
            split = counted.assuming(goal)
            sized = {side: replace(part, sized_by=self.fitted) for side, part in split.items()}
            return ScoreCounts(sized, goal.reverse)

    def _float32(self, policy: Policy, *, later: bool = False) -> bool:
        """Say whether the column that a policy cuts is stored in single precision."""
        column = rulebook(policy).score()
        if not isinstance(column, str):
            return False
        if column in self._counted and not later:
            return self._counted[column].float32
        if column not in self._later_float32:
            data = self.later if later else self.source.data
            asked = self.source.layout
            layout = Layout(score=column, missing=asked.missing, where=asked.where)
            options = replace(self.source.options, drop_missing=True)
            plain = replace(self.source, data=data, layout=layout, money=None, options=options)
            self._later_float32[column] = plain.read().float32
        return self._later_float32[column]

    def sample(self, scores: Sequence[str], other: Policy) -> tuple[ScoreCounts, list[str]]:
        """Count each combination of scores apart, for fitting a blend.

        A random weighted sum of the scores stands for their combination. Where there are many
        rows, the fraction of that sum picks a sample, whatever their order.
        """
        counted, layout = [self._counted[score] for score in scores], self.source.layout
        factors = np.random.default_rng(self.goal.seed).uniform(1e6, 2e6, len(scores))
        factors /= [(known.highest - known.lowest) or 1 for known in counted]
        terms = [
            f"{number_text(by)}*{known.operand}" for by, known in zip(factors, counted, strict=True)
        ]
        start = 1e6 - float(factors @ [known.lowest for known in counted])
        level = f"{number_text(start)} + {' + '.join(terms)}"
        rows, share = self.fitted.rows.used, 1.0
        if min(rows, math.prod(known.levels for known in counted)) > 1.5 * SAMPLE_ROWS:
            share = SAMPLE_ROWS / rows
        columns = [unused_name(f"(score {at})", all_columns(layout)) for at in range(len(scores))]
        name = unused_name("(combination)", all_columns(layout))
        unwanted = set(map(money_squared_key, columns))

        def count(
            score: str, amounts: dict[str, str], where: str | None, part: float
        ) -> SplitTally:
            formulas = _money_formulas(layout) | amounts | {name: score}
            source = self.source.with_options(sample=part).with_layout(
                score=name, money=(*layout.money, *amounts), formulas=formulas, where=where
            )
            return _Counted.read(source, other, self._float32(other), self.bands).assuming(
                self.goal
            )

        operands = [known.operand for known in counted]
        filled = [
            f"{quoted_name(column)} is not blank" for known in counted for column in known.lacking
        ]
        where = " and ".join(f"({text})" for text in (layout.where, *filled) if text)
        split = count(
            level,
            dict(zip(columns, operands, strict=True)),
            where if filled else layout.where,
            share,
        )
        ladders = {side: dict(tally.ladders) for side, tally in split.items()}
        if filled:  # People who lack a score count in every rate, so they are counted apart.
            blank_or_zero = " + ".join(f"0*{operand}" for operand in operands)
            for side, tally in count(blank_or_zero, {}, layout.where, 1).items():
                for key, ladder in compress(tally.ladders.items(), ~tally.has_score):
                    ladders.setdefault(side, {})[key] = _as_sampled(ladder, share, columns)
        samples = {
            side: replace(
                next(iter(split.values())),
                ladders={
                    key: replace(ladder.without(unwanted), top=None) for key, ladder in own.items()
                },
                sized_by=self.fitted,
            )
            for side, own in ladders.items()
        }
        return ScoreCounts(samples, self.goal.reverse), columns


def _money_formulas(layout: Layout) -> dict[str, str]:
    return {name: text for name, text in layout.formulas.items() if name in layout.money}


def _as_sampled(ladder: Ladder, share: float, columns: Sequence[str]) -> Ladder:
    """Return a share of some people with no score, with 0 in the columns that hold the scores."""

    def sampled(sums: Mapping[str, Floats]) -> dict[str, Floats]:
        zeros = {money_key(column): 0 * sums[PEOPLE] for column in columns}
        return {key: rows * share for key, rows in sums.items()} | zeros

    found = ladder.replicates and replace(ladder.replicates, sums=sampled(ladder.replicates.sums))
    return replace(ladder, sums=sampled(ladder.sums), replicates=found)


def check_reads(score: str, layout: Layout) -> None:
    refuse_group_or_outcome(layout, score, Message("The score {score:quoted}", score=score))


@dataclass(frozen=True)
class _Counted:
    """These are the people by one score, with the strata that another policy decides them by."""

    tally: Tally
    asked: Layout  # This lacks those strata.
    other: Policy
    deciding: list[str]
    scale: Scale
    bands: Bands | None

    @classmethod
    def read(
        cls,
        source: Source,
        other: Policy,
        float32: bool,
        bands: Bands | None,
        exact_at: Sequence[float] = (),
        ahead: Sequence[Layout] = (),
    ) -> "_Counted":
        book, asked = rulebook(other), source.layout
        scale, score = Scale(book.file.reverse, float32), book.score()
        deciding, bins = _deciding_columns(other, asked)
        formulas = {_STRATUM: quoted_name(score) if isinstance(score, str) else score.text}
        bins[_STRATUM] = _edges(other, scale)
        if bands:
            formulas[BAND], bins[BAND] = bands.formula, bands.edges
        given = (*asked.given, *(name for name in bins if name not in asked.categories))
        bins = dict.fromkeys(given, ()) | asked.bins | bins
        layout, *others = (
            msgspec.structs.replace(own, given=given, bins=bins, formulas=own.formulas | formulas)
            for own in (asked, *ahead)
        )
        tally = replace(source, layout=layout).read(
            exact_at=tuple(exact_at), fineness=_FINENESS, ahead=tuple(others)
        )
        return cls(tally, asked, other, deciding, scale, bands)

    def assuming(self, goal: Goal) -> SplitTally:
        return self.apart(assumed(self.tally, goal, self.bands))

    def apart(self, tally: Tally) -> SplitTally:
        """Part the people by the other policy's decision, and forget the strata that gave it."""
        if self.bands:
            given = tuple(name for name in tally.layout.given if name != BAND)
            tally = tally.narrowed(msgspec.structs.replace(tally.layout, given=given))
        layout, asked = tally.layout, self.asked
        rules = rulebook(self.other).rules_in(layout, fallback=True, columns=self.deciding)
        edges = _edges(self.other, self.scale)
        lowest = dict(zip(bin_names(edges), (-math.inf, *edges), strict=True))

        def is_selected(key: LadderKey) -> bool:
            (band,) = layout.values(key, [_STRATUM])
            if {INELIGIBLE, NEITHER} & set(layout.values(key, layout.fixed)):
                return False
            if band is not None:
                edge = _edge(rule_of(rules, key)[0][0], self.scale)
                return (lowest[band] >= edge) != self.scale.reverse
            if layout.unscored:
                return layout.unscored == "select"
            both = asked, rulebook(self.other).file.columns
            ours, theirs = (names.probability or names.score for names in both)
            raise InputError(_OTHER_PEOPLE_SCORED, score=ours, other=theirs)

        added = {*layout.given, BAND} - set(asked.given)
        plain = msgspec.structs.replace(
            layout,
            given=asked.given,
            bins={name: cuts for name, cuts in layout.bins.items() if name not in added},
            formulas={name: text for name, text in layout.formulas.items() if name not in added},
        )
        decisions = np.array(list(map(is_selected, tally.packed)))
        return {
            side: replace(
                tally, ladders=tally.packed.take(np.flatnonzero(decisions == side))
            ).narrowed(plain)
            for side in sorted(set(decisions.tolist()))
        }


def _edges(policy: Policy, scale: Scale) -> tuple[float, ...]:
    return tuple(
        sorted({_edge(threshold, scale) for threshold in rulebook(policy).thresholds})
    ) or (0.0,)


def _edge(threshold: float, scale: Scale) -> float:
    """An edge belongs to the range above it, which a reversed policy refuses."""
    if math.isinf(threshold):
        return threshold
    boundary = scale.boundary(threshold)
    return math.nextafter(boundary, math.inf) if scale.reverse else boundary


def _deciding_columns(
    policy: Policy, layout: Layout
) -> tuple[list[str], dict[str, tuple[float, ...]]]:
    """Return the columns that choose a policy's threshold, as the layout spells them."""
    book, names = rulebook(policy), {plain_name(name): name for name in layout.categories}
    columns, bins = [], {}
    for column in book.deciding_columns:
        name, edges = names.get(plain_name(column)), tuple(book.file.bins.get(column, ()))
        if book.kind == "group" and name not in layout.group:
            raise InputError(
                "Today's policy decides by {column:quoted}: give it as a --group too.",
                column=column,
            )
        if name and layout.bins.get(name, ()) != edges:
            raise InputError(BINS_DIFFER_FROM_POLICY, column=column)
        columns.append(name or column)
        bins[name or column] = edges
    return columns, bins
