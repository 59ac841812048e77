"""Audits of tallies, each of which is also checked for figures that cannot be right."""

import csv

import numpy as np
import pytest
from tallies import as_found, tally_of

import faircut


def audit(scores, threshold=0.5, **options):
    return sound(faircut.audit(scores, threshold=threshold, **options))


def audit_decisions(decisions, **options):
    return sound(faircut.audit(decisions, **options))


def sound(result):
    """Give a result's JSON, in which every interval must hold its value."""
    nodes = [found := as_found(result)]
    while nodes:
        node = nodes.pop()
        if isinstance(node, dict):
            if "low" in node and node["value"] is None:
                assert node["reason"]
            elif "low" in node:
                assert node["low"] <= node["value"]
                assert node["high"] is None or node["value"] <= node["high"]
            assert 0 <= (node.get("p_value") or 0) <= 1
            nodes += [child for key, child in node.items() if key != "note_codes"]
        elif isinstance(node, list):
            nodes += node
    return found


def selections(*groups):
    """A tally of decisions from (selected, people) for the groups a, b, c..."""
    names = [chr(ord("a") + at) for at in range(len(groups)) for _ in range(2)]
    count = [part for selected, people in groups for part in (selected, people - selected)]
    return tally_of(None, group=names, decision=[1, 0] * len(groups), count=count)


def random_rows(seed, size=400, digits=2):
    """Synthetic labels, probabilities with ties, and three groups."""
    random = np.random.default_rng(seed)
    score = random.random(size).round(digits)
    return random.random(size) < score, score, random.choice(["a", "b", "c"], size)


def read_columns(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(np.array, zip(*rows, strict=True)), strict=True))


def assert_close(first, second, ignore=()):
    """Two findings agree but for rounding, and for the keys to ignore."""

    def leaves(node, path):
        if isinstance(node, dict | list):
            for key, child in node.items() if isinstance(node, dict) else enumerate(node):
                if key not in ignore:
                    yield from leaves(child, f"{path}/{key}")
        else:
            yield path, node

    first, second = (dict(leaves(found, "")) for found in (first, second))
    assert first.keys() == second.keys()
    for path, value in second.items():
        close = pytest.approx(value, rel=1e-6, abs=1e-7) if isinstance(value, float) else value
        assert first[path] == (pytest.approx(value) if type(value) is int else close), path
