"""These structures are the result of `monitor`, and the baseline that a policy keeps for it."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from faircut.core.messages import Message
from faircut.core.outcome import Outcome, Verdict
from faircut.core.periods import Every
from faircut.core.thresholds import JsonThreshold
from faircut.schema.audit import Checked, GroupSlice, Slice
from faircut.schema.common import Finding, Rows

BUDGET_OF = "the budget of "  # In `not_watched`, this tells a budget from a requirement.
PSI_THAT_MATTERS = 0.1
OVERRIDDEN = "share"  # This is the name of the watch of overrides.

AlarmKind: TypeAlias = Literal[
    "requirement", "capacity", "budget", "scores", "outcomes", "groups", "overrides", "rules"
]
_People: TypeAlias = Annotated[float, Meta(ge=0, le=1e100)]
_SomePeople: TypeAlias = Annotated[float, Meta(ge=1e-100, le=1e100)]


class ScoreBins(Finding, kw_only=True):
    edges: list[float]  # An edge belongs to the bin above it.
    people: list[_People]
    held: list[tuple[float, float]] = []  # A baseline's scores all lie in these ranges.
    new: list[_People] = []  # So many of each bin's people score outside the baseline's ranges.


class OutcomeCounts(Finding, kw_only=True):
    positive: _People
    negative: _People
    blank: _People
    # With survey weights, these are the sums of their squares among the positive and the negative.
    squares: tuple[_People, _People] | None = None

    @property
    def known(self) -> float:
        return self.positive + self.negative

    @property
    def people(self) -> float:
        return self.known + self.blank


class GroupMix(Finding, kw_only=True):
    people: dict[str, _People]
    unknown: _People


class Profile(Finding, kw_only=True):
    """These totals describe some people well enough to tell whether others differ from them."""

    people: _SomePeople
    effective_people: _SomePeople  # With survey weights this is Kish's effective size.
    scores: ScoreBins | None = None
    # The keys are `base_rate` for everybody, and `ppv` for those who are selected.
    outcomes: dict[str, OutcomeCounts] = {}
    groups: dict[str, GroupMix] = {}  # Each group column has its own mix.
    overridden: _People | None = None  # Their recorded decision is not the policy's.
    # So many are `ineligible` or `unscored`, where there is a rule for such people.
    ruled: dict[str, _People] = {}

    def people_who_are(self, name: str) -> float | None:
        return self.overridden if name == OVERRIDDEN else self.ruled.get(name)


class Figure(Finding, kw_only=True):
    kind: AlarmKind
    name: str

    @property
    def key(self) -> str:
        """A name that nothing else that is watched has."""
        return self.name if self.kind in ("requirement", "capacity") else f"{self.kind}:{self.name}"


class Watched(Figure, kw_only=True):
    limit: float  # For drift this is the PSI that matters.
    # For drift this is the period that serves as the baseline, or None for the policy's own.
    baseline: str | None = None
    baseline_from: str | None = None  # Stray rows from this period on were pooled with it.
    baseline_rate: float | None = None  # This is the baseline's share of positive outcomes.
    # The rest is about the latest period, in which drift may have only its baseline.
    status: Literal["alarm", "no_alarm", "not_judged", "baseline"] | None = None
    reason: str | None = None  # This says why it was not judged.
    unproven: float | None = None  # Its figure is past the mark, with too little evidence.


class Shift(Finding, kw_only=True):
    """This is the share of the people that has moved most since the baseline."""

    before: float
    after: float
    edge: float | None = None  # It is the share of those who score this or more.
    group: str | None = None  # It is the share of this group, or else of the unknown.
    # Blank outcomes were filled in so as to bring the two shares as close as they can be.
    bounded: bool = False
    among_known: bool = False  # Blanks that are as common as in the baseline were left out.
    doubled: bool = False  # The rarer outcome has doubled, though the PSI is small.
    new_scores: bool = False  # It is the share of those with a score that the baseline lacks.


class Alarm(Figure, kw_only=True):
    since: str  # The alarm has stood in every period with data from this one on.
    periods: list[str]  # These periods, pooled, are the evidence.
    value: float  # For drift this is the PSI.
    limit: float
    requirement: Checked | None = None  # Its interval is at the alarm's own, stricter level.
    shift: Shift | None = None
    p_value: float | None = None
    among_known: bool = False  # The requirement's value is that of the known outcomes.
    # The evidence is from earlier periods, and the later ones lack too much to end the alarm.
    waits_for: Literal["outcomes", "rows"] | None = None


class PeriodSlice(Slice, kw_only=True):
    period: str
    complete: bool  # Only the last period can be incomplete.
    last_day: str | None
    psi: float | None
    groups: list[GroupSlice]
    requirements: list[Checked]
    alarms: list[Alarm]
    group_psi: dict[str, float] = {}
    spent: dict[str, float] = {}  # This is the sum of each budget's column over the selected.
    profile: Profile | None = None  # An empty period has none.
    outcomes_late: bool = False  # More of its outcomes are blank than in the baseline.
    dropped: float = 0  # These people are not in `n`: their rows were dropped for a blank cell.


class MonitorFindings(Finding, kw_only=True):
    format: int
    rows: Rows
    confidence: float
    every: Every | None
    threshold: JsonThreshold | None
    reverse: bool
    adverse: bool
    by_policy: bool  # The decisions are those of a policy.
    baseline: Profile
    watched: list[Watched]
    periods: list[PeriodSlice]
    notes: list[Message]
    not_watched: list[str] = []  # The data lack a column for these limits of the policy.
    decision: str | None = None  # Beside the scores, the decisions of this column were judged.
    overridden: float | None = None  # So many of those are not the policy's or the threshold's.

    @property
    def last_measured(self) -> PeriodSlice:
        """The last period with people. It is the latest, unless all of that one was dropped."""
        return next(period for period in reversed(self.periods) if period.n)

    @property
    def outcome(self) -> Outcome:
        """Drift that has only its baseline is left aside, unless nothing else was watched."""
        verdicts: dict[str | None, Verdict] = {"alarm": "fail", "no_alarm": "pass"}
        watched = [figure for figure in self.watched if figure.status != "baseline"]
        judged = [(figure.key, verdicts.get(figure.status, "inconclusive")) for figure in watched]
        judged += [(name, "inconclusive") for name in self.not_watched]
        return Outcome.of(() if judged else ["drift"], judged)
