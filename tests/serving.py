"""CI runs `fit` in a full install, and then `decide` in one that has only numpy and msgspec."""

import json
import sys
from pathlib import Path

import numpy as np

import faircut

random = np.random.default_rng(0)
score = random.random(300)
people = {"score": score, "group": random.choice(["a", "b"], 300), "id": list(range(300))}
label = random.random(300) < score ** np.where(people["group"] == "a", 1, 2)

for strategy in ("single", "per-group", "randomized"):
    path, expected = Path(f"{strategy}.json"), Path(f"{strategy}-decisions.json")
    if sys.argv[1] == "fit":
        options = {"strategy": strategy, "require": {"equalized_odds": 0.1}, "folds": 0}
        best = faircut.optimize(label=label, score=score, group=people["group"], **options)
        best.policy.save(path)
        expected.write_text(json.dumps(best.policy.predict(**people).tolist()))
    policy = faircut.Policy.load(path)
    assert policy.predict(**people).tolist() == json.loads(expected.read_text())
    assert len(policy.probability(score=score.tolist(), group=people["group"].tolist())) == 300
