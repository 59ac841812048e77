"""`challenge` says "None found" only if every candidate had a fair trial."""

import numpy as np
import pandas as pd
from commands import command


def test_a_challenger_that_runs_backwards_leaves_the_search_open(tmp_path):
    random = np.random.default_rng(0)
    group, merit = random.choice(["A", "B"], 10_000), random.normal(1, 1.5, 10_000)
    chance = 1 / (1 + np.exp(-merit))
    marked = 1 / (1 + np.exp(0.7 * (group == "B") - random.normal(merit, 0.5)))
    rows = {"g": group, "y": random.random(10_000) < chance, "s": marked, "risk": 1 - chance}
    pd.DataFrame(rows).round(3).to_csv(tmp_path / "rows.csv", index=False)
    line = f"challenge {tmp_path}/rows.csv --label y --score s --group g --payoff tp=1,fp=-2"
    line += " --tolerance 0"

    assert command(f"{line} --json").json["finding"] == "not_found"
    found = command(f"{line} --challenger risk --json").json
    assert (found["finding"], found["candidates"][1]["reason"]) == ("inconclusive", "not_judged")
    finished = command(f"{line} --challenger risk")
    assert (finished.code, finished.out[:12]) == (0, "Inconclusive")
    assert "had no fair trial" in " ".join(finished.out.split())
    assert command(f"{line} --challenger 1-risk --json").json["finding"] == "found"
