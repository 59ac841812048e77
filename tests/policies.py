"""Policies written by hand as docs/policy-format.md describes, for testing what applies them."""

import json
import math
import tempfile
from pathlib import Path

from faircut import Policy


def loaded(content):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "policy.json")).write_text(json.dumps(content))
        return Policy.load(path)


def policy_of(
    rules=None,
    threshold=0.5,
    *,
    score="score",
    formula=None,
    group=("group",),
    segment=(),
    id=None,
    reverse=False,
    **keys,
):
    """`rules` maps a name or a tuple of names to a threshold, or to (threshold, share) pairs."""
    kind, columns = ("segment", segment) if segment else ("group", group)
    listed = [
        {kind: dict(zip(columns, name if isinstance(name, tuple) else [name], strict=True))}
        | _rule(rule, reverse)
        for name, rule in (rules or {}).items()
    ]
    strategy = "per-group" if listed else "single"
    if any("mix" in rule for rule in listed):
        strategy = "randomized"
    content = {
        "format": 2,
        "strategy": "per-segment" if segment else strategy,
        "columns": {"score": score, "group": group, "segment": segment, "id": id},
        "formula": formula,
        "reverse": reverse,
        "adverse": False,
        "unknown": [],
        "bins": {},
        "threshold": _written(threshold, reverse),
        "groups": [],
        "seed": 0,
    }
    return loaded(content | {f"{kind}s": listed} | keys)


def _rule(rule, reverse):
    steps = sorted(rule, reverse=not reverse) if isinstance(rule, list | tuple) else [(rule, 1)]
    mix = [{"threshold": _written(at, reverse), "share": share} for at, share in steps]
    return {"mix": mix} if len(mix) > 1 else {"threshold": mix[0]["threshold"]}


def _written(threshold, reverse):
    if math.isinf(threshold):
        return "nobody" if (threshold > 0) != reverse else "everybody"
    return float(threshold)
