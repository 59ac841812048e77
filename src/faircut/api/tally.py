"""faircut.tally."""

from collections.abc import Iterable

from faircut.api.audit import USUAL_THRESHOLD
from faircut.api.checks import BinsOption, number, several, taken_by
from faircut.api.source import Amounts, Column, Data, make_source
from faircut.core.tally import Tally


def tally(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    given: Column = None,
    threshold: float | Iterable[float] | None = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    positive: object = None,
    count: Column = None,
    weight: Column = None,
    bins: BinsOption = None,
    unknown: object = None,
    drop_missing: bool = False,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Tally:
    """Count data once, into a Tally that is accepted wherever data is.

    Should the scores need bins, the counts stay exact at 0.5, the median and each `threshold`.
    """
    options = dict(locals())
    cuts = [number("--threshold", cut) for cut in several(threshold)]
    source = make_source(data, **taken_by(make_source, options))
    return source.read(exact_at=(USUAL_THRESHOLD, *cuts), exact_median=True)
