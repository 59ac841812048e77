"""Tallies straight from clean arrays, for testing the layers below the readers."""

import faircut


def tally_of(label, score, group=None, *, given=None, count=None, weight=None, money=None):
    roles = {"label": label, "score": score, "group": group, "given": given}
    roles |= {"count": count, "weight": weight}
    columns = {role: list(column) for role, column in roles.items() if column is not None}
    return faircut.tally(
        columns | (money or {}),
        **{role: role for role in columns},
        budget=dict.fromkeys(money or (), 1) or None,
        bins=None if given is None else "given=each",
    )
