"""Audits straight from arrays or counts, for testing the statistics below the readers."""

import csv
import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from tallies import tally_of

from faircut.core.messages import Message
from faircut.core.money import parse_money
from faircut.core.requirements import parse_requirements
from faircut.core.scopes import resolve_scopes
from faircut.measure.audit import audit_tally
from faircut.options.goal import Question


def audit(tally, threshold=0.5, *, require=None, payoff=None, rules=None, **options):
    requirements = parse_requirements(require, options.get("adverse", False))
    question = Question(
        requirements=resolve_scopes(requirements, tally.layout),
        money=parse_money(payoff, None),
        **options,
    )
    findings = audit_tally(tally, question, rules or ((threshold, 1.0),))
    check_sound(findings)
    return findings


def plain(findings):
    """Only a message may need converting: a numpy number in a result is an error."""

    def text(message):
        assert isinstance(message, Message)
        return str(message)

    return msgspec.to_builtins(findings, enc_hook=text)


def check_sound(findings):
    """Strict JSON of plain Python values, in which every interval holds its value."""
    tree = plain(findings)
    json.dumps(tree, allow_nan=False)
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        if isinstance(node, dict):
            if "low" in node and node["value"] is None:
                assert node["reason"]
            elif "low" in node:
                assert node["low"] <= node["value"]
                assert node["high"] is None or node["value"] <= node["high"]
            assert 0 <= (node.get("p_value") or 0) <= 1
            nodes += node.values()
        elif isinstance(node, list):
            nodes += node


def as_decisions(tally):
    return replace(tally, layout=msgspec.structs.replace(tally.layout, score=None, decision="d"))


def selections(*groups):
    """A tally of decisions from (selected, people) for the groups a, b, c..."""
    names = [chr(ord("a") + at) for at in range(len(groups)) for _ in range(2)]
    count = [part for selected, people in groups for part in (selected, people - selected)]
    return as_decisions(tally_of(None, [1, 0] * len(groups), names, count=count))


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

    first, second = (dict(leaves(plain(it), "")) for it in (first, second))
    assert first.keys() == second.keys()
    for path, value in second.items():
        close = pytest.approx(value, rel=1e-6, abs=1e-7) if isinstance(value, float) else value
        assert first[path] == (pytest.approx(value) if type(value) is int else close), path
