"""The commands that read data and report on it."""

import typer

import faircut
from faircut.cli import options as o
from faircut.cli.running import call, deliver
from faircut.core.errors import InputError

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


def audit(
    data: o.Data,
    label: o.Label = None,
    score: o.Score = None,
    decision: o.Decision = None,
    group: o.Group = None,
    given: o.Given = None,
    bins: o.Bins = None,
    count: o.Count = None,
    weight: o.Weight = None,
    threshold: o.Threshold = None,
    policy: o.Policy = None,
    fallback: o.Fallback = False,
    positive: o.Positive = None,
    reverse: o.Reverse = False,
    adverse: o.Adverse = False,
    payoff: o.Payoff = None,
    cost: o.Cost = None,
    require: o.Require = None,
    observed: o.Observed = False,
    min_group_size: o.MinGroupSize = None,
    confidence: o.Confidence = None,
    reference: o.Reference = None,
    unknown: o.Unknown = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    json: o.Json = False,
    html: o.Html = None,
    thresholds: o.Thresholds = None,
) -> None:
    """Measure who is selected, and whether a gap is real.

    With --require, the exit code is 0 if all pass, 1 if one fails, and 3 if the data are too few
    to tell.

    \b
    Examples:
      faircut audit loans.csv --label repaid --score score --group region
      faircut audit loans.csv --score score --threshold 0.8 --group sex --json
      faircut audit loans.csv --policy policy.json --require impact_ratio=0.7
    """
    options = dict(locals())
    if observed and not require:
        raise InputError("--observed says how to judge the requirements: add --require NAME=LIMIT.")
    result = call(faircut.audit, options)
    if thresholds is not None:
        from faircut.show.tables import write_csv

        write_csv(result.thresholds(), thresholds, data)
    deliver(result, result._screen(observed=observed), options)
    raise typer.Exit(_EXIT_CODES[result.verdict(observed=observed)] if require else 0)


def optimize(
    data: o.Data,
    label: o.Label = None,
    score: o.Score = None,
    group: o.Group = None,
    given: o.Given = None,
    bins: o.Bins = None,
    count: o.Count = None,
    weight: o.Weight = None,
    id: o.Id = None,
    positive: o.Positive = None,
    reverse: o.Reverse = False,
    adverse: o.Adverse = False,
    payoff: o.Payoff = None,
    cost: o.Cost = None,
    objective: o.Objective = None,
    require: o.Require = None,
    capacity: o.Capacity = None,
    min_group_size: o.MinGroupSize = None,
    strategy: o.Strategy = None,
    guarantee: o.Guarantee = None,
    folds: o.Folds = None,
    time_limit: o.TimeLimit = None,
    seed: o.Seed = None,
    confidence: o.Confidence = None,
    reference: o.Reference = None,
    unknown: o.Unknown = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    save: o.Save = None,
    json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Find the threshold that earns most within your limits.

    The exit code is 1 if no policy can meet the requirements.

    \b
    Examples:
      faircut optimize loans.csv --label repaid --score score --cost fp=5,fn=1
      faircut optimize loans.csv --label repaid --score score --group region \\
        --payoff tp=200,fp=-1000 --require impact_ratio=0.8 --save policy.json
    """
    options = dict(locals())
    result = call(faircut.optimize, options)
    screen = result._screen()
    if save is not None:
        result.policy.save(save)
    deliver(result, screen, options)


def compare(
    data: o.Data,
    label: o.Label = None,
    score: o.Score = None,
    group: o.Group = None,
    bins: o.Bins = None,
    count: o.Count = None,
    weight: o.Weight = None,
    id: o.Id = None,
    positive: o.Positive = None,
    reverse: o.Reverse = False,
    adverse: o.Adverse = False,
    payoff: o.Payoff = None,
    cost: o.Cost = None,
    objective: o.Objective = None,
    require: o.Require = None,
    capacity: o.Capacity = None,
    min_group_size: o.MinGroupSize = None,
    strategy: o.Strategies = None,
    guarantee: o.Guarantee = None,
    folds: o.Folds = None,
    time_limit: o.TimeLimit = None,
    seed: o.Seed = None,
    confidence: o.Confidence = None,
    unknown: o.Unknown = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    json: o.Json = False,
    html: o.Html = None,
) -> None:
    """Price each criterion under each strategy.

    Each --require is priced alone. With none, the named criteria are priced at their usual limits.

    \b
    Example:
      faircut compare loans.csv --label repaid --score score --group sex \\
        --payoff tp=200,fp=-1000 --require equal_opportunity=0.02
    """
    options = dict(locals())
    result = call(faircut.compare, options)
    deliver(result, result._screen(), options)


def impact(
    data: o.Data,
    decision: o.Decision = None,
    score: o.Score = None,
    group: o.Group = None,
    bins: o.Bins = None,
    count: o.Count = None,
    weight: o.Weight = None,
    threshold: o.Cutoff = None,
    positive: o.Positive = None,
    reverse: o.Reverse = False,
    adverse: o.Adverse = False,
    exclude_small: o.ExcludeSmall = False,
    confidence: o.Confidence = None,
    unknown: o.Unknown = None,
    drop_missing: o.DropMissing = False,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    sheet: o.Sheet = None,
    json: o.Json = False,
    html: o.Html = None,
    csv: o.Csv = None,
) -> None:
    """Make adverse-impact tables. Needs no outcomes.

    There is a table for each --group and for their intersection. With --score and no
    --threshold, those who score above the median count as selected.

    \b
    Example:
      faircut impact loans.csv --score score --group sex --group region
    """
    options = dict(locals())
    result = call(faircut.impact, options)
    if csv is not None:
        result.to_csv(csv)
    deliver(result, result._screen(), options)
