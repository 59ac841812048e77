"""Options that are allowed, but look like a slip, get a note."""

import pytest

import faircut

TABLE = {"s": [0.9, 0.2, 0.7, 0.1], "g": list("aabb"), "status": ["default", "paid"] * 2}
TABLE |= {name: [1, 0, 1, 0] for name in ("y", "is_fraud", "not_defaulted")} | {"id": range(4)}


@pytest.mark.parametrize("call", [faircut.audit, faircut.optimize])
@pytest.mark.parametrize(
    ("options", "doubted"),
    [
        ({"label": "status", "positive": "default"}, True),
        ({"label": "is_fraud"}, True),
        ({"label": "y", "payoff": "tn=1,fn=-5"}, True),
        ({"label": "is_fraud", "adverse": True}, False),
        ({"label": "is_fraud", "positive": 0, "reverse": True}, False),
        ({"label": "status", "positive": "paid", "reverse": True}, False),
        ({"label": "not_defaulted"}, False),
        ({"label": "y", "cost": "fp=5,fn=1"}, False),
    ],
)
def test_a_selection_that_seems_to_harm_suggests_adverse(call, options, doubted):
    notes = call(TABLE, score="s", group="g", **options).to_dict()["notes"]
    assert sum("--adverse" in note for note in notes) == doubted


@pytest.mark.parametrize("bins", [None, "group=40"])
def test_many_numbers_as_groups_suggest_bins(bins):
    audit = faircut.audit(decision=[0, 1] * 30, group=[*range(20, 50)] * 2, bins=bins)
    assert any("--bins" in note for note in audit.to_dict()["notes"]) == (bins is None)


@pytest.mark.parametrize("threshold", [None, 0.6])
def test_a_gate_says_when_its_threshold_was_assumed(threshold):
    audit = faircut.audit(
        TABLE, score="s", group="g", threshold=threshold, require="impact_ratio=0.8"
    )
    assert any("No --threshold" in note for note in audit.to_dict()["notes"]) == (not threshold)


@pytest.mark.parametrize("id", [None, "id"])
def test_a_policy_that_draws_asks_for_an_id(id):
    best = faircut.optimize(
        TABLE, label="y", score="s", group="g", strategy="randomized", capacity=0.3, id=id
    )
    assert any("id=" in note for note in best.notes) == (id is None)


def test_a_misspelt_id_is_refused():
    with pytest.raises(faircut.InputError, match="Did you mean 'id'"):
        faircut.optimize(TABLE, label="y", score="s", id="idd")


@pytest.mark.parametrize("payoff", [None, "tp=id"])
def test_an_audit_of_a_tally_with_money_asks_for_the_payoff_again(payoff):
    counted = faircut.tally(TABLE, label="y", score="s", payoff="tp=id")
    notes = faircut.audit(counted, payoff=payoff).to_dict()["notes"]
    assert any("--payoff" in note for note in notes) == (payoff is None)


def test_the_note_on_an_undefined_rate_carries_the_name_of_the_metric():
    found = faircut.audit(label=[1, 0, 0, 0], decision=[1, 0, 1, 0], group=list("aabb")).to_dict()
    undefined = [it["values"] for it in found["note_codes"] if it["code"] == "metric_undefined"]
    assert [(it["metric"], it["groups"]) for it in undefined] == [("tpr", ["b"])]
