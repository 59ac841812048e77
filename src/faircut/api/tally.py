"""faircut.tally."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from faircut.api.source import Data, make_source
from faircut.core.counts.tally import Tally
from faircut.core.files import PathLike
from faircut.options.data import Amounts, Bins, Budget, Column, Keys, Shares
from faircut.options.goal import DEFAULT_THRESHOLD
from faircut.options.settings import Settings, documented


def run_tally(settings: Settings) -> Tally:
    source = make_source(settings)
    counted = source.read(exact_at=(DEFAULT_THRESHOLD,), exact_median=True, to_keep=True)
    if source.money is None:
        return counted
    return replace(counted, remainder=msgspec.structs.replace(counted.remainder, priced=True))


@documented
def tally(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    membership: Shares = None,
    segment: Column = None,
    given: Column = None,
    date: Column = None,
    every: str | None = None,
    threshold: float | Iterable[float] | None = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    budget: Budget = None,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    count: Column = None,
    weight: Column = None,
    id: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    eligible: str | None = None,
    unscored: str | None = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> Tally:
    """Count data once, into a Tally that is accepted wherever data is.

    Should the scores need bins, the counts stay exact at 0.5, the median and each `threshold`.

    Examples
    --------
    >>> counted = faircut.tally("loans.csv", label="repaid", score="score", group="sex")
    >>> faircut.audit(counted, threshold=0.8)
    """
    return run_tally(Settings.of("tally", locals()))
