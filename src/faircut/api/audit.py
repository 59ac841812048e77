"""faircut.audit."""

from faircut.api.inputs.source import Data, as_policy, make_source
from faircut.api.provenance import origin_of
from faircut.api.question import (
    check_assumed,
    check_decisions,
    check_scopes,
    check_threshold,
    for_tally,
    goal_for,
)
from faircut.api.results import AuditResult
from faircut.api.signatures import implemented_by
from faircut.api.top import CAPACITY_AND_THRESHOLD, read_top, tie_notes
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Note
from faircut.core.requirements import RequireOption
from faircut.measure.audit import audit_tally
from faircut.options.call import Call
from faircut.options.data import Amounts, Bins, Column, Shares
from faircut.options.decisions import DEFAULT_THRESHOLD
from faircut.policy.policy import Policy


def run_audit(call: Call) -> AuditResult:
    decisions = call.decisions
    if decisions.observed and not call.comparisons.require:
        raise InputError("--observed says how to judge the requirements: add --require.")
    check_decisions(call)
    if decisions.policy is not None:
        if call.goal.capacity is not None:
            raise InputError(CAPACITY_AND_THRESHOLD)
        from faircut.api.policy_audit import audit_policy

        return audit_policy(as_policy(decisions.policy), call)
    source = make_source(call.data, call.columns, call.files)
    question = goal_for(call, source.money)
    check_scopes(question, source)
    if question.capacity is not None:
        tally, top = read_top(source, call, question.capacity)
        threshold, notes = top.threshold, tie_notes(top)
    else:
        threshold = DEFAULT_THRESHOLD if decisions.threshold is None else decisions.threshold
        tally, notes = source.read(exact_at=(threshold,)), []
        check_threshold(tally, decisions.threshold)
        if decisions.threshold is None and question.requirements and tally.layout.score is not None:
            notes.append(
                Note(
                    "default_threshold",
                    "No --threshold was given, so the verdicts are for {threshold}.",
                    threshold=threshold,
                )
            )
    question = for_tally(question, tally, call.comparisons)
    findings = audit_tally(tally, question, ((threshold, 1.0),))
    if decisions.threshold is None and question.capacity is None and tally.layout.score:
        check_assumed(f"{threshold} was assumed", findings.overall.selected / findings.overall.n)
    findings.notes[:0] = notes
    return AuditResult(tally, question, findings, None, origin_of(call))


@implemented_by(run_audit)
def audit(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    membership: Shares = None,
    segment: Column = None,
    given: Column = None,
    threshold: float | None = None,
    capacity: float | None = None,
    policy: Policy | PathLike | None = None,
    fallback: bool = False,
    require: RequireOption = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    reference: object = None,
    versus: str = "all",
    min_group_size: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> AuditResult:
    """Measure how well a classifier decides, for whom, and whether a difference is real.

    The decisions come from `score` with `threshold` or `capacity`, from `decision`, or from a
    `policy`.

    Examples
    --------
    >>> faircut.audit("loans.csv", label="repaid", score="score", group="sex", threshold=0.6)
    >>> faircut.audit(decision=[1, 0, 0, 0], group=list("aabb"), require={"impact_ratio": 0.8})
    """
