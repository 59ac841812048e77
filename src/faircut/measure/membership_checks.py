"""Describe a tally's membership, and refuse what its probabilities cannot answer."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from faircut.core.arrays import Bools
from faircut.core.counts.ladder import BLANK
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.membership import Membership
from faircut.core.messages import Message, Note
from faircut.core.rates import METRIC_TITLES, REFUSED, is_proportion
from faircut.core.requirements import Requirement
from faircut.core.scopes import compared_columns
from faircut.measure.shares import Moments
from faircut.schema.common import MembershipSummary, int_if_whole


def is_estimated(requirement: Requirement, tally: Tally) -> bool:
    """Say whether a requirement judges groups that are known only as probabilities."""
    columns = compared_columns(requirement, tally.layout)
    return tally.layout.membership_among(columns) is not None and tally.has_fractions


def check_estimable(tally: Tally, requirements: Iterable[Requirement]) -> None:
    if not tally.has_fractions:
        return
    (name,) = tally.layout.membership
    if (flat := _moments(tally, name).flat_column[0]) >= 0:
        raise InputError(
            "The probabilities of {name:quoted} are too flat to fit: those in {column:quoted} "
            "hardly vary, or follow from the other columns, so they cannot tell the groups apart. "
            "Use probabilities that differ more between people, or add such columns together.",
            name=name,
            column=tally.layout.membership[name][flat],
        )
    for requirement in requirements:
        metric = requirement.criterion.metrics[0]
        if is_estimated(requirement, tally) and not is_proportion(metric):
            raise InputError(
                "{requirement} cannot be judged on the probabilities of {name:quoted}, since the "
                "{title} has no linear estimate. Ask for a limit on a share of the people, such "
                "as impact_ratio or equalized_odds.",
                requirement=requirement.name,
                name=name,
                title=METRIC_TITLES[metric],
            )


def membership_summary(tally: Tally) -> MembershipSummary | None:
    if (made := tally.layout.made_group) is None:
        return None
    unknown = tally.packed.total_of()[:, ~_has_share(tally, made.name)].sum()
    certain: Literal["overlapping", "exact"] = "overlapping" if tally.has_overlap else "exact"
    return MembershipSummary(
        by=made.name,
        groups=list(made.columns),
        kind="probabilities" if tally.has_fractions else certain,
        unknown=int_if_whole(unknown),
    )


def membership_notes(tally: Tally) -> Iterator[Message]:
    if (made := tally.layout.made_group) is None:
        return
    if tally.has_fractions:
        yield Note(
            "groups_are_estimated",
            "Nobody's {name} is known for certain, so its groups' counts are sums of "
            "probabilities. The weighted estimate is right if decisions do not depend on the "
            "group once the probabilities are known, and otherwise usually understates a gap. The "
            "linear one is right if they do not depend on the probabilities once the group is "
            "known. The truth often lies between them, but not always.",
            name=made.name,
        )
        if share := float(_moments(tally, made.name).unlisted[0]):
            yield Note(
                "probabilities_leave_a_rest",
                "The probabilities of {name} leave {share:.1%} of the people in groups that are "
                "not listed. The linear estimate fits those as one more group, which is not "
                "compared.",
                name=made.name,
                share=share,
            )
    if tally.has_overlap:
        yield Note(
            "groups_overlap",
            "Some people are in several groups of {name}. They count in each of those, and once "
            "in the totals. The intervals and tests allow for it.",
            name=made.name,
        )
    empty = [own.column for own in made.members if not tally.packed.total_of(own.key).any()]
    if empty:
        yield Note(
            "members_without_people",
            "Nobody has a share in {groups:few}, which no figure compares.",
            groups=empty,
        )


def _moments(tally: Tally, name: str) -> Moments:
    """Return the moments of everybody who has a share, as one pool in which nobody is selected."""
    packed, known = tally.packed, _has_share(tally, name)
    sums = {key: np.zeros((1, 2, BLANK + 1)) for key in packed.levels.sums}
    for key, cells in sums.items():
        totals = packed.total_of(key)[:, known].sum(axis=1)
        cells[0, REFUSED, : len(totals)] = totals
    return Moments(Membership(name, tally.layout.membership[name]), sums, known=False)


def _has_share(tally: Tally, name: str) -> Bools:
    values, places = tally.keys_by([name])
    return values.known[places]
