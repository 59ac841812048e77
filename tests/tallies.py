"""Tallies of clean arrays, and results whose JSON keys can be read as attributes."""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np

import faircut


class Found(dict):
    def __getattr__(self, key):
        if key not in self:
            raise AttributeError(key)
        return self[key]


def as_found(result):
    """The JSON must be strict, and hold no number of numpy's."""
    return json.loads(json.dumps(result.to_dict(), allow_nan=False), object_hook=Found)


def tally_of(label, score=None, group=None, *, money=None, **roles):
    """The other roles are `decision`, `given`, `count` and `weight`."""
    roles |= {"label": label, "score": score, "group": group}
    columns = {role: list(column) for role, column in roles.items() if column is not None}
    return faircut.tally(
        columns | (money or {}),
        **{role: role for role in columns},
        budget=dict.fromkeys(money or (), 1) or None,
        bins="given=each" if "given" in columns else None,
    )


def binned_tally(label, score, group=None, *, bins, amount=None):
    """Write a tally as docs/tally-format.md describes, with each row in its given bin."""
    score, bins = np.asarray(score, float), np.asarray(bins)
    outcome = np.zeros(len(score), int) if label is None else np.asarray(label, int)
    names = np.full(len(score), "") if group is None else np.array(list(group))
    sums = [np.ones(len(score)), *([] if amount is None else [amount, amount**2]), score, score**2]
    ladders, rows = [], []
    for name in np.unique(names).tolist():
        members = [(names == name) & (bins == at) for at in np.unique(bins[names == name])]
        rows += [[end(score[member]) for member in members] for end in (min, max)]
        rows += [
            [values[member & (outcome == side)].sum() for member in members]
            for values in sums
            for side in (0, 1)
        ]
        key = {"group": [name] if name else [], "stratum": []}
        ladders.append(key | {"levels": len(members), "binned": True})
    layout = {"label": None if label is None else "label", "score": "score"}
    layout |= {"group": [] if group is None else ["group"]}
    layout |= {"money": [] if amount is None else ["amount"]}
    header = {"layout": layout, "used": len(score), "unknown_group": 0, "dropped": {}}
    header |= {"spellings": {}, "float32": False, "notes": [], "ladders": ladders}
    text = json.dumps(header).encode()
    planes = [np.array(row, "<f8").view(np.uint8).reshape(-1, 8).T.tobytes() for row in rows]
    content = zlib.compress(len(text).to_bytes(4, "little") + text + b"".join(planes))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "binned.tally")).write_bytes(b"faircut tally 1\n" + content)
        return faircut.tally(path)
