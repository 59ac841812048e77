"""Count the rows of a challenge by each score, apart by another policy's decisions.

The other policy's score is read as one more stratum, cut at its thresholds. Every engine can
count that, so a challenge needs no reader of its own.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from faircut.api.optimize import ranked
from faircut.api.policies import BINS_DIFFER_FROM_POLICY
from faircut.api.source import Source, reading_validation_data
from faircut.core.counts.ladder import Ladder, merge, money_squared_key
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.standing import INELIGIBLE, NEITHER
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import quoted_name
from faircut.core.spelling import bin_names, number_text, plain_name, unused_name
from faircut.core.thresholds import Scale, rule_of
from faircut.decide.assumptions import assumed
from faircut.decide.challenge.paired import ScoreCounts
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, policy_rules, rulebook, thresholds_of
from faircut.read import limits
from faircut.read.columns import all_columns, columns_behind, count_matches, outcome_columns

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


@dataclass
class ChallengeScores:
    source: Source  # Its layout is the champion's, as the first reading settled it.
    goal: Goal
    fitted: Tally  # This is the first reading.
    later: object = None  # These are the validation data.
    _counted: dict[str, _CountedScore] = field(default_factory=dict)
    _ranked: dict[str, tuple[Source, Goal]] = field(default_factory=dict)
    _ahead: Sequence[str] = ()  # One pass has counted these challengers against today's policy.
    _later_float32: dict[str, bool] = field(default_factory=dict)

    @property
    def has_validation(self) -> bool:
        return self.later is not None

    def by_score(self, score: str) -> tuple[Source, Goal]:
        """Return the source of a candidate's score, which `rank_by` turns into a formula."""
        if score not in self._ranked:
            layout = self.source.layout
            formulas = {
                name: text for name, text in layout.formulas.items() if name in layout.money
            }
            layout = msgspec.structs.replace(layout, score=score, formulas=formulas)
            self._ranked[score] = ranked(replace(self.source, layout=layout), self.goal)
        return self._ranked[score]

    def note(self, tally: Tally) -> None:
        """Remember a score's form, and refuse one that reads what no candidate may."""
        layout, score = tally.layout, str(tally.layout.score)
        check_reads(score, columns_behind(layout, score), layout)
        text = layout.formulas.get(score)
        levels = math.inf if tally.binned else sum(map(len, tally.ladders.values()))
        operand = f"({text})" if text else quoted_name(score)
        self._counted[score] = _CountedScore(operand, tally.float32, *tally.score_range, levels)

    def operand(self, score: str) -> str:
        return self._counted[score].operand

    def count(
        self, score: str, other: Policy, exact_at: Sequence[float] = (), *, is_today: bool = False
    ) -> ScoreCounts:
        source, goal = self.by_score(score)
        challengers, ahead = self.source.challengers, []
        if is_today and score in challengers and score not in self._ahead:
            most = _CELLS_AT_ONCE // min(self.fitted.rows.used, limits.EXACT_ROWS)
            start = challengers.index(score) // most * most
            self._ahead = challengers[start : start + most]
            ahead = [self.by_score(name)[0].layout for name in self._ahead if name != score]
        tally, split = _split(source, goal, other, self._float32(other), exact_at, ahead)
        self.note(tally)
        if tally.rows.used != self.fitted.rows.used:
            champion = self.source.layout.score
            raise InputError(_OTHER_PEOPLE_SCORED, score=score, other=champion)
        return ScoreCounts(split, goal.reverse)

    def validation(self, score: str, other: Policy, own: Policy) -> ScoreCounts:
        source, goal = self.by_score(score)
        with reading_validation_data():
            source = replace(source, data=self.later)
            float32 = self._float32(other, later=True)
            _, split = _split(source, goal, other, float32, thresholds_of(own))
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
        rows, options = self.fitted.rows.used, self.source.options
        if min(rows, math.prod(known.levels for known in counted)) > 1.5 * SAMPLE_ROWS:
            options = replace(options, sample=SAMPLE_ROWS / rows)
        columns = [unused_name(f"(score {at})", all_columns(layout)) for at in range(len(scores))]
        name = unused_name("(combination)", all_columns(layout))
        formulas = {
            column: text for column, text in layout.formulas.items() if column in layout.money
        }
        formulas |= {column: known.operand for column, known in zip(columns, counted, strict=True)}
        layout = msgspec.structs.replace(
            layout, score=name, money=(*layout.money, *columns), formulas=formulas | {name: level}
        )
        unwanted = set(map(money_squared_key, columns))

        def sampled(tally: Tally) -> Tally:
            ladders = {
                key: replace(ladder.without(unwanted), top=None)
                for key, ladder in tally.ladders.items()
            }
            return replace(tally, ladders=ladders, sized_by=self.fitted)

        source = replace(self.source, layout=layout, options=options)
        _, split = _split(source, self.goal, other, self._float32(other), ())
        samples = {side: sampled(part) for side, part in split.items()}
        return ScoreCounts(samples, self.goal.reverse), columns


def check_reads(score: str, columns: Sequence[str], layout: Layout) -> None:
    for column in columns:
        if plain_name(column) in map(plain_name, (*layout.group, *layout.share_columns)):
            raise InputError(
                "The score {score:quoted} reads the group column {column:quoted}. No candidate "
                "may look at a person's group.",
                score=score,
                column=column,
            )
        if count_matches(outcome_columns(layout), [column]):
            raise InputError(
                "The score {score:quoted} reads the outcome {column:quoted}, which is not known "
                "when a person is decided.",
                score=score,
                column=column,
            )


def _split(
    source: Source,
    goal: Goal,
    other: Policy,
    float32: bool,
    exact_at: Sequence[float],
    ahead: Sequence[Layout] = (),
) -> tuple[Tally, dict[bool, Tally]]:
    """Return the tally, with blanks as assumed, and its people by the other's decision."""
    book, asked = rulebook(other), source.layout
    scale, score = Scale(book.file.reverse, float32), book.score()
    stratum = unused_name(_STRATUM, all_columns(asked))

    def edge(threshold: float) -> float:
        """An edge belongs to the range above it, which a reversed policy refuses."""
        if math.isinf(threshold):
            return threshold
        boundary = scale.boundary(threshold)
        return math.nextafter(boundary, math.inf) if scale.reverse else boundary

    edges = tuple(sorted(set(map(edge, thresholds_of(other))))) or (0.0,)
    deciding, bins = _deciding_columns(other, asked)
    added = (*(name for name in deciding if name not in asked.categories), stratum)
    text = quoted_name(score) if isinstance(score, str) else score.text
    layout, *others = (
        msgspec.structs.replace(
            own,
            given=(*asked.given, *added),
            bins=dict.fromkeys((*asked.given, *added), ()) | asked.bins | bins | {stratum: edges},
            formulas=own.formulas | {stratum: text},
        )
        for own in (asked, *ahead)
    )
    counted = replace(source, layout=layout).read(
        exact_at=tuple(exact_at), fineness=_FINENESS, ahead=tuple(others)
    )
    tally = assumed(counted, goal)
    layout = tally.layout
    rules = policy_rules(other, layout, fallback=True, columns=deciding)
    lowest = dict(zip(bin_names(edges), (-math.inf, *edges), strict=True))
    plain = msgspec.structs.replace(
        layout,
        given=asked.given,
        bins={name: cuts for name, cuts in layout.bins.items() if name not in added},
        formulas={name: formula for name, formula in layout.formulas.items() if name != stratum},
    )
    found: dict[bool, dict[LadderKey, list[Ladder]]] = defaultdict(lambda: defaultdict(list))
    for key, ladder in tally.in_fixed_order():
        band = layout.values(key, [stratum])[0]
        if {INELIGIBLE, NEITHER} & set(layout.values(key, layout.fixed)):
            chosen = False
        elif band is not None:
            chosen = (lowest[band] >= edge(rule_of(rules, key)[0][0])) != scale.reverse
        elif layout.unscored:
            chosen = layout.unscored == "select"
        else:
            ours, theirs = (
                names.probability or names.score for names in (asked, book.file.columns)
            )
            raise InputError(_OTHER_PEOPLE_SCORED, score=ours, other=theirs)
        found[chosen][key[0], layout.values(key, plain.splits)].append(ladder)
    return tally, {
        chosen: replace(
            tally, layout=plain, ladders={key: merge(ladders) for key, ladders in parts.items()}
        )
        for chosen, parts in found.items()
    }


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
