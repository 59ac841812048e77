"""A challenge finds the same in a frame, in a file, and in a file whose scores need bins."""

import pytest
from sizes import bin_scores, sum_batches

from faircut.read.formats.dataset import Dataset

OPTIONS = {"challenger": ["no_region", "0.5*simple + 0.5*cash_flow"], "blend": True, "folds": 2}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_shuffled_file_gives_the_frames_answer(ask, loans, tmp_path, monkeypatch, suffix):
    path = tmp_path / f"loans.{suffix}"
    getattr(loans.head(3000).sample(frac=1, random_state=0), f"to_{suffix}")(path, index=False)
    sum_batches(monkeypatch)
    assert ask(path, **OPTIONS).to_dict() == ask(**OPTIONS).to_dict()


@pytest.mark.parametrize("require", [None, "impact_ratio=0.85"])
def test_binned_scores_give_exact_counts_and_true_bounds(
    ask, loans, tmp_path, monkeypatch, require
):
    loans.to_parquet(path := tmp_path / "loans.parquet")
    exact = ask(loans, require=require, **OPTIONS).to_dict()
    bin_scores(monkeypatch)
    binned = ask(path, require=require, **OPTIONS).to_dict()
    assert binned["today"] == exact["today"]
    for one, best in zip(binned["candidates"], exact["candidates"], strict=True):
        if one["profit"] is None:
            assert one["bound"] >= best["bound"]
            continue
        chosen = loans.eval(one["formula"], engine="python") >= one["threshold"]
        assert (1200 * loans.repaid - 1000)[chosen].sum() == one["profit"]
        assert (chosen & (loans.score < 0.83)).sum() == one["swapped_in"]
        assert one["impact_ratio"] == pytest.approx(best["impact_ratio"], abs=0.01)
        assert one["profit"] == pytest.approx(best["profit"], rel=0.02)
        if one["kind"] != "blend" and require:
            assert one["bound"] >= best["profit"]
        elif one["kind"] != "blend":
            assert one["impact_ratio_bound"] >= best["impact_ratio"]


def test_a_blend_of_many_rows_is_fitted_on_a_sample(ask, loans, monkeypatch):
    whole = ask(loans, **OPTIONS).to_dict()["candidates"][-1]
    monkeypatch.setattr("faircut.api.challenge_scores.SAMPLE_ROWS", 5000)
    result = ask(loans, **OPTIONS)
    sampled = result.to_dict()["candidates"][-1]
    assert sampled["held_out"]["n"] == pytest.approx(5000, rel=0.05)
    assert sampled["impact_ratio"] == pytest.approx(whole["impact_ratio"], abs=0.02)
    assert any("on a sample of" in note for note in result.notes)


def test_more_challengers_take_no_more_passes_over_the_data(ask, loans, tmp_path, monkeypatch):
    loans.head(3000).to_parquet(path := tmp_path / "loans.parquet")
    passes, read = [], Dataset.map
    monkeypatch.setattr(Dataset, "map", lambda *given: passes.append(1) or read(*given))
    counted = []
    for others in (["simple"], ["simple", "no_region", "simple + no_region"]):
        passes.clear()
        found = ask(path, challenger=[*others, "cash_flow"], folds=2).to_dict()["candidates"]
        counted.append((len(passes), found[-1]["profit"], found[-1]["swaps"]))
    assert counted[0] == counted[1]
