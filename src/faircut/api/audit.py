"""faircut.audit."""

from faircut.api.checks import BinsOption, as_policy, number, switch, taken_by
from faircut.api.policy_audit import audit_policy
from faircut.api.provenance import origin_of
from faircut.api.question import check_threshold, for_tally, make_question
from faircut.api.results import AuditResult
from faircut.api.source import Amounts, Column, Data, make_source
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.requirements import RequireOption
from faircut.measure.audit import audit_tally
from faircut.policy.policy import Policy

USUAL_THRESHOLD = 0.5


def audit(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    given: Column = None,
    threshold: float | None = None,
    policy: Policy | PathLike | None = None,
    fallback: bool = False,
    require: RequireOption = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    reference: object = None,
    min_group_size: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    bins: BinsOption = None,
    unknown: object = None,
    drop_missing: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> AuditResult:
    """Measure how well a classifier decides, for whom, and whether a difference is real.

    `data` is a path, a frame or a Tally, and `label`, `score` and the others name its columns.
    Without `data` they are the values themselves. The decisions come from `score` and
    `threshold`, from `decision`, or from a `policy`, whose own columns and options are then the
    defaults. Each keyword means what the option of that name means in `faircut audit --help`.

        faircut.audit("loans.csv", label="repaid", score="score", group="sex", threshold=0.6)
        faircut.audit(label=y, decision=y_hat, group=a, require={"impact_ratio": 0.8})
    """
    options = dict(locals())
    if policy is not None:
        if threshold is not None or decision is not None:
            raise InputError("Give only one of --threshold, --decision and --policy.")
        return audit_policy(as_policy(policy), options, origin_of(audit, options))
    if switch("fallback", fallback):
        raise InputError("--fallback is about the groups of a policy: add --policy.")
    source = make_source(data, **taken_by(make_source, options))
    question = make_question(source.money, **taken_by(make_question, options))
    cut = USUAL_THRESHOLD if threshold is None else number("--threshold", threshold)
    tally = source.read(exact_at=(cut,))
    check_threshold(tally, given=threshold is not None)
    question = for_tally(question, tally, reference)
    findings = audit_tally(tally, question, ((cut, 1.0),))
    if threshold is None and question.requirements and tally.layout.score is not None:
        findings.notes.insert(0, f"No --threshold was given, so the verdicts are for {cut}.")
    return AuditResult(tally, question, findings, None, origin_of(audit, options))
