"""`by_group` against fairlearn's MetricFrame, and five scores in one audit against one."""

from functools import partial

import numpy as np

from benchmarks.speed.harness import run, table

ROWS = 1_000_000


def _people():
    import pandas as pd

    random = np.random.default_rng(0)
    risk = random.random(ROWS)
    scores = {f"s{at}": (risk + random.random(ROWS) * at / 10) / (1 + at / 10) for at in range(5)}
    people = {"y": (random.random(ROWS) < risk) * 1, "decided": (risk >= 0.5) * 1}
    return pd.DataFrame(people | scores | {"group": random.integers(0, 4, ROWS)})


def _metrics():
    from sklearn.metrics import cohen_kappa_score, fbeta_score, matthews_corrcoef

    return {
        "f2": partial(fbeta_score, beta=2),
        "mcc": matthews_corrcoef,
        "kappa": cohen_kappa_score,
    }


def by_group(intervals):
    import faircut

    data, metrics = _people(), _metrics()

    def work():
        audit = faircut.audit(data, label="y", decision="decided", group="group")
        return round(float(audit.by_group(metrics=metrics, intervals=intervals).kappa.sum()), 9)

    return work


def metric_frame():
    from fairlearn.metrics import MetricFrame

    data, metrics = _people(), _metrics()
    columns = {"y_true": data.y, "y_pred": data.decided, "sensitive_features": data.group}
    return lambda: round(float(MetricFrame(metrics=metrics, **columns).by_group.kappa.sum()), 9)


def scores(challengers):
    import faircut

    data = _people()
    options = {"label": "y", "score": "s0", "group": "group", "challenger": challengers or None}
    return lambda: faircut.audit(data, threshold=0.5, **options).overall.tp


def tables():
    theirs = run("results:metric_frame", repeats=1)
    plain, bounded = (run("results:by_group", intervals=on, repeats=3) for on in (False, True))
    one, five = (
        run("results:scores", challengers=others, repeats=2)
        for others in ([], ["s1", "s2", "s3", "s4"])
    )
    pairs = {
        "Three of scikit-learn's metrics, against MetricFrame": (plain, theirs),
        "The same with intervals, against MetricFrame without": (bounded, theirs),
        "Five scores, against one": (five, one),
    }
    lines = [
        [name, f"{ours.seconds:.3g}", f"{other.seconds:.3g}", f"{ours.seconds / other.seconds:.3g}"]
        for name, (ours, other) in pairs.items()
    ]
    table(f"Results on {ROWS:,} rows in four groups", ["", "Seconds", "The other", "Ratio"], lines)
    return plain.answer == theirs.answer
