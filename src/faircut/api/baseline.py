"""What a policy keeps of the data it was fitted on: their scale, and a baseline for `monitor`."""

from itertools import chain, pairwise

import msgspec

from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import columns_of
from faircut.core.spelling import fold, plain_name
from faircut.measure.decided import Decided
from faircut.measure.drift import baseline_of
from faircut.policy.policy import Policy, revised, rulebook
from faircut.schema.monitor import Profile

FORMAT = 1


def fitted_on(policy: Policy, tally: Tally) -> Policy:
    """The policy with the scale and the totals of its data. They hold no person's data."""
    policy, tally = on_scale_of(policy, tally), tally.pooled.without_membership()
    book = rulebook(policy)
    file, rules = book.file, book.rules_in(tally.layout, fallback=True)
    totals = baseline_of(Decided.of(tally, rules, tally.scale(file.reverse)))
    baseline = {"format": FORMAT, **msgspec.json.decode(msgspec.json.encode(totals))}
    assert file.fitted is not None
    return revised(policy, fitted=msgspec.structs.replace(file.fitted, baseline=baseline))


def on_scale_of(policy: Policy, tally: Tally) -> Policy:
    """The policy, which knows the range of each number that it reads, to refuse other scales."""
    book, ends = rulebook(policy), tally.remainder.ends
    read = [*columns_of(book.score()), *book.deciding_columns]
    return revised(
        policy,
        ranges={name: (min(ends[name]), max(ends[name])) for name in read if ends.get(name)},
        probabilities=tally.has_probabilities or book.file.rank_by != "score",
    )


def stored_baseline(policy: Policy) -> Profile | None:
    """It is checked only here, since a policy must decide whatever stands under `fitted`."""
    fitted = rulebook(policy).file.fitted
    if fitted is None or fitted.baseline in (None, msgspec.UNSET):
        return None
    try:
        baseline = msgspec.convert(fitted.baseline, Profile)
        fault = _fault(baseline) if fitted.baseline.get("format") == FORMAT else "format is not 1"
    except msgspec.ValidationError as error:
        fault = str(error)[:200]
    if fault:
        raise InputError(
            "The baseline in the policy, under fitted, cannot be used: {detail}. Fit the policy "
            "again, or delete that key to let the first period serve.",
            detail=fault,
        )
    return baseline


def _fault(baseline: Profile) -> str:
    totals = [sum(mix.people.values()) + mix.unknown for mix in baseline.groups.values()]
    if bins := baseline.scores:
        totals.append(sum(bins.people))
        if len(bins.people) != len(bins.edges) + 1 or any(a >= b for a, b in pairwise(bins.edges)):
            return "its scores do not match their edges"
        if bins.new or any(a > b for a, b in pairwise(chain(*bins.held))):
            return "the ranges of its scores are out of order"
    if any(abs(total - baseline.people) > 1e-6 * baseline.people for total in totals):
        return "its counts do not add up to its people"
    return ""


def comparable_part(baseline: Profile, policy: Policy, layout: Layout, *, named: bool) -> Profile:
    """The parts of a baseline that were counted as this layout counts them, under its names."""
    fitted = rulebook(policy).layout
    names = {plain_name(column): column for column in layout.group}
    if not named and len(layout.group) == len(fitted.group):
        names = dict(zip(map(plain_name, fitted.group), layout.group, strict=True))
    same_unknown = set(map(fold, layout.unknown)) == set(map(fold, fitted.unknown))
    groups = {
        name: mix
        for column, mix in baseline.groups.items()
        if (name := names.get(plain_name(column))) and same_unknown
        if layout.bins.get(name) == fitted.bins.get(column)
    }
    same_label = not named or plain_name(layout.label or "") == plain_name(fitted.label or "")
    same_outcome = same_label and all(
        getattr(layout, words) == getattr(fitted, words) for words in ("positive", "ignore")
    )
    outcomes = baseline.outcomes if same_outcome else {}
    ruled = baseline.ruled if layout.eligible == fitted.eligible else {}
    return msgspec.structs.replace(baseline, groups=groups, outcomes=outcomes, ruled=ruled)
