"""`capacity` in audit and impact selects the top scores, and never splits a tie."""

import numpy as np
import pytest
from sizes import bin_scores
from tables import as_parquet

import faircut


def top_by_hand(score, people, places, reverse):
    """Whom the most lenient threshold within the capacity selects."""
    score = -score if reverse else score
    cuts = [cut for cut in np.unique(score) if people[score >= cut].sum() <= places]
    return score >= min(cuts, default=np.inf)


@pytest.mark.parametrize("seed", range(40))
def test_the_top_is_that_of_brute_force(seed):
    random = np.random.default_rng(seed)
    score, people = random.integers(0, 12, 20) / 7, random.integers(1, 4, 20)
    group, reverse = np.array(list("ab") * 10), bool(seed % 2)
    capacity = int(random.integers(2, 70)) if seed % 3 else float(random.choice([0, 0.25, 0.5, 1]))
    places = capacity if capacity > 1 else int(capacity * people.sum())
    top = top_by_hand(score, people, places, reverse)
    asked = {"score": score, "group": group, "count": people, "reverse": reverse}
    audit = faircut.audit(**asked, capacity=capacity)
    impact = faircut.impact(**asked, capacity=capacity).to_dict()
    expected = [people[top & (group == name)].sum() for name in "ab"]
    assert [one["selected"] for one in audit.to_dict()["groups"]] == expected
    assert [one["selected"] for one in impact["tables"][0]["rows"]] == expected
    unfilled = sum(expected) < min(places, people.sum())
    assert ("A tie is never split" in " ".join(str(audit).split())) == unfilled
    if not isinstance(threshold := audit.to_dict()["threshold"], str):
        again = faircut.audit(**asked, threshold=threshold).to_dict()
        assert again["groups"] == audit.to_dict()["groups"]


@pytest.mark.parametrize(("reverse", "kind"), [(False, np.float64), (True, np.float32)])
def test_it_is_exact_on_binned_data_and_refused_on_their_tally(
    reverse, kind, tmp_path, monkeypatch
):
    bin_scores(monkeypatch)
    random = np.random.default_rng(0)
    rows = {"s": random.random(40_000).astype(kind), "g": random.integers(0, 2, 40_000)}
    path = as_parquet(rows, tmp_path / "rows")
    asked = {"score": "s", "group": "g", "capacity": 12_345, "reverse": reverse}
    top = np.argsort(rows["s"] if reverse else -rows["s"])[:12_345]
    found = faircut.audit(path, **asked).to_dict()
    assert [one["selected"] for one in found["groups"]] == np.bincount(rows["g"][top]).tolist()
    counted = faircut.tally(path, score="s", group="g")
    assert counted.binned
    with pytest.raises(faircut.InputError, match="last place of capacity= falls inside a bin"):
        faircut.audit(counted, **asked)


@pytest.mark.parametrize("call", [faircut.audit, faircut.impact])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": [1, 2], "threshold": 1}, "give only one of them"),
        ({"decision": [1, 0]}, "these are decisions"),
    ],
)
def test_another_source_of_decisions_is_refused(call, options, cause):
    with pytest.raises(faircut.InputError, match=cause):
        call(**options, group=["a", "b"], capacity=0.5)
