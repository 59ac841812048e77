"""What a scan finds by chance, what it finds of a planted subgroup, and a known answer."""

import numpy as np
import pytest

import faircut

RUNS = 200


def scanned(wrong, columns, **options):
    data = {f"c{at}": column for at, column in enumerate(columns)}
    return faircut.scan(
        label=np.ones(len(wrong), int), decision=1 - wrong, group=data, **options
    ).subgroups


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("size", "rate", "least"), [(5000, 0.2, 30), (20_000, 0.002, 30), (600, 0.05, 1), (600, 0.5, 1)]
)
def test_chance_alone_is_rarely_a_finding(size, rate, least):
    draw, found = np.random.default_rng(size), 0
    for _ in range(RUNS):
        columns = draw.choice(4, (6, size), p=[0.55, 0.3, 0.1, 0.05])
        found += bool(scanned(draw.random(size) < rate, columns, min_group_size=least))
    assert found <= 0.05 * RUNS, found


@pytest.mark.simulation
@pytest.mark.parametrize("design", ["alike", "partly alike", "uneven", "rare"])
def test_people_who_repeat_are_rarely_a_finding(design):
    draw, found, people = np.random.default_rng(1), 0, 800
    for _ in range(RUNS // 2):
        rows = np.minimum(draw.zipf(1.8, people), 200) if design == "uneven" else 8
        person = np.arange(people).repeat(rows)
        risk = draw.random(people) < (0.02 if design == "rare" else 0.2)
        risk = draw.beta(0.5, 2, people) if design == "partly alike" else risk
        columns = draw.integers(0, 4, (4, people))[:, person]
        found += bool(scanned(draw.random(len(person)) < risk[person], columns, id=person))
    assert found <= 0.05 * RUNS / 2, found


@pytest.mark.simulation
def test_a_few_people_who_agree_by_chance_are_rarely_a_finding():
    draw, found, person = np.random.default_rng(5), 0, np.arange(500).repeat(20)
    for _ in range(RUNS):
        wrong = draw.random(len(person)) < draw.beta(0.5, 2, 500)[person]
        found += bool(scanned(wrong, draw.integers(0, 4, (8, 500))[:, person], id=person))
    assert found <= 0.05 * RUNS, found


@pytest.mark.simulation
def test_uneven_weights_are_rarely_a_finding():
    draw, found = np.random.default_rng(2), 0
    for _ in range(RUNS):
        columns, weight = draw.integers(0, 4, (5, 4000)), draw.lognormal(0, 1.2, 4000)
        found += bool(scanned(draw.random(4000) < 0.1, columns, weight=weight))
    assert found <= 0.05 * RUNS, found


@pytest.mark.simulation
def test_a_planted_subgroup_comes_first_and_alone():
    draw, first, others = np.random.default_rng(3), 0, 0
    for _ in range(RUNS // 2):
        columns = draw.integers(0, 4, (8, 20_000))
        wrong = draw.random(20_000) < np.where((columns[:3] == 0).all(axis=0), 0.25, 0.05)
        found = scanned(wrong, columns)
        first += [row.group for row in found[:1]] == [{"c0": "0", "c1": "0", "c2": "0"}]
        others += len(found) > 1
    assert first >= 0.9 * RUNS / 2, first
    assert others <= 0.05 * RUNS / 2, others


@pytest.mark.simulation
def test_the_gap_that_could_be_missed_is_found_nine_times_in_ten():
    draw, rows = np.random.default_rng(4), np.arange(5000)
    columns = {"tenth": rows % 10, "other": rows // 10 % 4}
    asked = {"label": np.ones(5000, int), "group": columns}
    gap = faircut.scan(decision=rows // 40 % 5 > 0, **asked).could_miss
    found = sum(
        bool(scanned(draw.random(5000) < 0.2 + gap * (rows % 10 == 0), columns.values()))
        for _ in range(RUNS)
    )
    assert 0.83 * RUNS <= found <= 0.98 * RUNS, found


def test_the_census_data_give_the_known_subgroup(reference):
    found = faircut.scan(
        reference / "employment_2015.parquet",
        label="employed",
        decision="prediction",
        group=["SCHL", "MAR", "DIS", "CIT", "SEX", "RAC1P"],
    )
    worst = found.subgroups[0]
    assert (found.searched, worst.group) == (2434, {"SCHL": "19", "MAR": "5"})
    assert (worst.cases, worst.n) == (1304, 3782)
    assert round(found.to_dict()["overall"], 3) == 0.173
