"""Command lines and Python calls that worked in the release, in the order of recording.

A case may read a policy, tally or pickle that an earlier one wrote. It finds the release's copy
in `stored/`, so every such case also shows that a stored file still opens. It is run again for each
older release that stored the same files.
"""

import inspect
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

import faircut

STORED = Path(__file__).resolve().parent / "stored"
LATEST, OLDER = "95bfeb5", ["7944ade"]

SCORED = "--label repaid --score score"
LOANS = f"loans.csv {SCORED}"
BY_REGION = f"{LOANS} --group region"
MONEY = "--payoff tp=200,fp=-300"
EUROPEAN = "european.csv --encoding cp1252 --decimal ,"
UNKNOWN = "--group channel --unknown ? --min-group-size 20"
RISK = "--label status --positive default --score points --adverse"

BOOK = f"book.csv {SCORED}"
SHARES = "--membership area=p_south,p_other"
AMOUNTS = "--payoff tp=0.6*amount,fp=-amount"
MONTHS = "--date day --every month"
FOUR_FIFTHS = "--require impact_ratio=0.8"
GATE = f"--decision approved --group region {FOUR_FIFTHS}"
TODAY = f"{BOOK} --group region {MONEY} --threshold 0.6"
EVERY_COUNT = "--thresholds thresholds.csv --json"
FORMATS = ["few.feather", "few.orc", "few.sav", "few.dta", "few.json", "few.jsonl", "few.tsv"]
FORMATS += ["few.csv.gz", "few.zip", "titled.csv", "remarks.csv", "parts"]


def counted(options, name, question):
    """A written tally is compared by the answers that it gives, since its bytes may change."""
    asked, _, more = question.partition(" ")
    return f"tally {options} --out {name}.tally && {asked} {name}.tally {more}"


COMMANDS = {
    "tally": counted(f"{BY_REGION} --threshold 0.6", "loans", f"audit {EVERY_COUNT}"),
    "tally of money and weights": counted(
        f"{LOANS} --group age --bins age=40 --given term --weight weight "
        "--payoff tp=0.2*amount --cost fp=amount",
        "weighted",
        f"audit --payoff tp=0.2*amount --cost fp=amount {EVERY_COUNT}",
    ),
    "tally of decisions": counted(
        "counted.csv --decision approved --label repaid --group region --count people",
        "decisions",
        "audit --json",
    ),
    "tally with blanks": counted(
        "loans.csv --label checked --positive 1 --score score --group channel --unknown ? "
        "--drop-missing",
        "blanks",
        f"audit {EVERY_COUNT}",
    ),
    "tally of european text": counted(
        f"{EUROPEAN} {SCORED} --group region", "european", "audit --json"
    ),
    "tally of a sheet": counted(
        f"loans.xlsx --sheet Loans {SCORED} --group region", "sheet", "audit --json"
    ),
    "tally of tallies": counted(
        "stored/loans.tally stored/european.tally", "sum", f"audit {EVERY_COUNT}"
    ),
    "tally of days": counted(
        f"{BOOK} --group region --date day --every day",
        "days",
        "monitor --threshold 0.6 --every quarter --json",
    ),
    "tally of shares": counted(f"{BOOK} {SHARES}", "shares", "audit --json"),
    "tally of weighted shares": counted(
        f"{BOOK} {SHARES} --weight weight", "weighted-shares", "impact --threshold 0.6 --json"
    ),
    "tally of segments": counted(
        f"{BOOK} --group sex --segment product {AMOUNTS} --budget amount=500000",
        "segments",
        f"optimize {AMOUNTS} --budget amount=500000 --strategy per-segment --folds 0 --json",
    ),
    "tally of words": counted(
        "book.csv --decision stage --selected funded --selected offered --negative refused "
        "--ignore withdrawn --group region",
        "words",
        "impact --json",
    ),
    "optimize accuracy": f"optimize {LOANS} --json",
    "optimize single": f"optimize {BY_REGION} {MONEY} --require impact_ratio=0.45 "
    "--save single.json --json",
    "optimize per group": f"optimize {BY_REGION} {MONEY} --require equal_opportunity=5% "
    "--strategy per-group --save per-group.json --json",
    "optimize randomized": f"optimize {BY_REGION} {MONEY} --require equalized_odds=0.01 "
    "--strategy randomized --id id --seed 7 --folds 3 --save randomized.json --json",
    "optimize randomized without ids": f"optimize {BY_REGION} --require demographic_parity=0 "
    "--strategy randomized --folds 0 --save no-id.json --json",
    "optimize bins in reverse": "optimize loans.csv --label repaid --score points --reverse "
    "--group sex --group age --bins age=40 --strategy per-group --require demographic_parity=0.05 "
    "--cost fp=3,fn=2 --folds 0 --save bins.json --json",
    "optimize adverse": f"optimize loans.csv {RISK} --group region --reference South "
    "--require impact_ratio=0.8 --objective balanced_accuracy --save adverse.json --json",
    "optimize f1 within a capacity": f"optimize {LOANS} --group sex --objective f1 "
    "--capacity 0.3 --confidence 0.9 --time-limit 600 --json",
    "optimize weights and amounts": f"optimize {LOANS} --group sex --given term --weight weight "
    "--payoff tp=0.6*amount,fp=-amount --require fpr_max=0.2 --save amounts.json --json",
    "optimize with a guarantee": f"optimize counted.csv {SCORED} --group region --count people "
    f"{MONEY} --require equal_opportunity=0.1 --strategy per-group --guarantee 0.9 --json",
    "optimize precision": f"optimize {LOANS} --group sex --require predictive_parity=0.02 "
    "--require tpr_min=0.5 --strategy per-group --folds 0 --json",
    "optimize unknown groups": f"optimize loans.csv --label checked --score score {UNKNOWN} "
    "--drop-missing --require predictive_equality=0.05 --strategy per-group --folds 2 "
    "--save unknown.json --json",
    "optimize a loss": f"optimize {EUROPEAN} {SCORED} --payoff tp=-1,fp=-9 --json",
    "optimize a sheet": f"optimize loans.xlsx --sheet Loans {SCORED} --folds 0 --json",
    "optimize segments": f"optimize {BOOK} --group region --segment product {MONEY} "
    "--require impact_ratio=0.6 --strategy per-segment --folds 2 --save segments.json --json",
    "optimize a budget": f"optimize {BOOK} --group sex {AMOUNTS} --budget amount=400000 "
    "--require demographic_parity=0.02 --strategy per-group --folds 2 --save budget.json --json",
    "optimize a randomized budget": f"optimize {BOOK} --group sex {AMOUNTS} --id id "
    "--budget amount=400000 --require equal_opportunity=0.01 --strategy randomized --folds 0 "
    "--json",
    "optimize a formula": "optimize book.csv --label repaid --score '0.7*score + 0.3*cash_flow' "
    "--payoff 'tp=0.6*amount - 50,fp=-amount' --folds 0 --save formula.json --json",
    "optimize by value": f"optimize {BOOK} --group region {AMOUNTS} --rank-by value --folds 0 "
    "--save value.json --json",
    "optimize by return": f"optimize {BOOK} {AMOUNTS} --rank-by return --budget amount=300000 "
    "--folds 0 --json",
    "optimize shares": f"optimize {BOOK} {SHARES} {MONEY} --require impact_ratio=0.6 --folds 2 "
    "--save shares.json --json",
    "optimize each column": f"optimize {BOOK} --group region --group sex {MONEY} "
    "--require each:impact_ratio=0.6 --versus reference --reference North --reference male "
    "--folds 0 --save scopes.json --json",
    "optimize coupled groups": f"optimize {LOANS} --group region --group sex {MONEY} "
    "--require each:demographic_parity=0.1 --require overall:bad_rate_max=0.3 "
    "--strategy per-group --folds 0 --json",
    "optimize within strata": f"optimize {BOOK} --group sex --given term {MONEY} "
    "--require strata:demographic_parity=0.06 --folds 0 --json",
    "optimize a number of people": f"optimize {BOOK} --group sex {MONEY} --capacity 300 "
    "--validate validation.csv --require equal_opportunity=0.1 --save capacity.json --json",
    "optimize assuming the worst": "optimize book.csv --label booked --score score "
    f"--group region {MONEY} --require impact_ratio=0.5 --assume worst --folds 2 --json",
    "optimize assuming the score": "optimize book.csv --label booked --score score --group sex "
    f"{MONEY} --require equal_opportunity=0.05 --assume score --folds 0 --json",
    "optimize blanks with no assumption": "optimize book.csv --label booked --score score --json",
    "optimize a missing word": "optimize book.csv --label repaid --score bureau --reverse "
    f"--missing Exempt --drop-missing {MONEY} --folds 0 --save missing.json --json",
    "optimize a tally": f"optimize stored/loans.tally {MONEY} --require impact_ratio=0.5 --json",
    "challenge": f"challenge {TODAY} --challenger cash_flow --challenger noise "
    "--save challenger.json --json",
    "challenge a limit": f"challenge {TODAY} --challenger cash_flow {FOUR_FIFTHS} --folds 3 --json",
    "challenge with a blend": f"challenge {TODAY} --challenger cash_flow --blend "
    "--tolerance 3% --validate validation.csv --json",
    "challenge with segments": f"challenge {TODAY} --segment product --folds 2 --json",
    "challenge a policy": "challenge book.csv --policy stored/single.json "
    "--challenger cash_flow --folds 2 --json",
    "challenge shares": f"challenge {BOOK} {SHARES} {MONEY} --challenger cash_flow --folds 2 "
    "--json",
    "challenge with weights": f"challenge {TODAY} --weight weight --challenger '1 - points/1000' "
    "--folds 2 --json",
    "optimize infeasible": f"optimize {BY_REGION} --require tpr_min=0.9 --capacity 0.1 --json",
    "optimize an unknown strategy": f"optimize {LOANS} --strategy best --json",
    "audit": f"audit {BY_REGION} {MONEY} --thresholds thresholds.csv --json",
    "audit intersections": f"audit {BY_REGION} --group sex --threshold 0.6 --reference South "
    "--reference female --confidence 0.9 --json",
    "audit strata": f"audit {LOANS} --group sex --given term --given age --bins age=40 "
    "--reference sex=female --json",
    "audit weights": f"audit {BY_REGION} --weight weight --cost fp=amount,fn=50 --json",
    "audit counted decisions": "audit counted.csv --label repaid --decision approved "
    "--group region --count people --require impact_ratio=0.8 --json",
    "audit without outcomes": "audit loans.csv --score points --reverse --threshold 600 "
    "--group sex --require demographic_parity=0.3 --json",
    "audit adverse": f"audit loans.csv {RISK} --group region --threshold 650 --json",
    "audit unknown groups": f"audit loans.csv --label checked --score score {UNKNOWN} "
    "--drop-missing --json",
    "audit undefined rates": f"audit {LOANS} --group sex --threshold 2 "
    "--require predictive_parity=0.1 --json",
    "audit inconclusive": f"audit {LOANS} --group sex --require equal_opportunity=0.1 --json",
    "audit observed": f"audit {LOANS} --group sex --require equal_opportunity=0.1 --observed",
    "audit european text": f"audit {EUROPEAN} {SCORED} --group region --json",
    "audit a sheet": f"audit loans.xlsx --sheet Loans {SCORED} --json",
    "audit parquet": f"audit loans.parquet {SCORED} --group region --json",
    "audit two files": f"audit loans.csv later.csv {SCORED} --json",
    **{f"audit {name}": f"audit {name} {SCORED} --group region --json" for name in FORMATS},
    "audit spaces": f"audit few.txt --separator space {SCORED} --group region --json",
    "audit utf-16": f"audit utf16.csv --encoding utf-16 {SCORED} --group region --json",
    "audit without a header": "audit bare.csv --no-header --label 4 --score 3 --group 2 --json",
    "audit a ragged row": f"audit ragged.csv {SCORED} --json",
    "audit an open quotation mark": f"audit open-quote.csv {SCORED} --json",
    "audit shares": f"audit {BOOK} {SHARES} --group sex --threshold 0.6 {FOUR_FIFTHS} --json",
    "audit overlapping groups": f"audit {BOOK} --membership ages=young,old --threshold 0.6 "
    "--require fpr_gap=0.1 --json",
    "audit scopes": f"audit {BOOK} --group region --group sex --given term --threshold 0.6 "
    "--require each:impact_ratio=0.8 --require sex:equal_opportunity=0.2 "
    "--require overall:bad_rate_max=0.4 --require strata:demographic_parity=0.3 "
    "--require adjusted:demographic_parity=0.3 --json",
    "audit against a reference": f"audit {BOOK} --group region --reference Québec --threshold 0.6 "
    f"--versus reference {FOUR_FIFTHS} --require auc_min=0.6 --json",
    "audit a capacity": f"audit {BOOK} --group sex --capacity 250 {FOUR_FIFTHS} --json",
    "audit bounded outcomes": "audit book.csv --label booked --score score --group sex "
    "--threshold 0.6 --require equal_opportunity=0.15 --json",
    "audit a formula": "audit book.csv --label repaid --score '(score + cash_flow) / 2' "
    "--threshold 0.55 --group region --payoff 'tp=0.2*amount - 50,fp=-amount' --json",
    "audit words": "audit book.csv --label status --positive paid --decision stage "
    "--selected funded --selected offered --ignore withdrawn --group region --json",
    "audit fifths": f"audit {BOOK} --group sex --given noise --threshold 0.6 --json",
    **{
        f"audit the policy of {name}": f"audit validation.csv --policy stored/{name}.json --json"
        for name in ("segments", "budget", "formula", "value", "shares", "scopes", "challenger")
    },
    "audit a tally of shares": "audit stored/shares.tally --threshold 0.6 --json",
    "audit a tally of weighted shares": "audit stored/weighted-shares.tally --json",
    "audit a tally of segments": f"audit stored/segments.tally {AMOUNTS} --json",
    "audit a tally of words": "audit stored/words.tally --json",
    "audit a tally": "audit stored/weighted.tally --threshold 0.6 --payoff tp=0.2*amount --json",
    "audit a tally of decisions": "audit stored/decisions.tally --json",
    "audit a tally with blanks": "audit stored/blanks.tally --json",
    "audit a single policy": "audit loans.csv --policy stored/single.json --group sex --json",
    "audit a randomized policy": "audit loans.csv --policy stored/randomized.json --json",
    "audit a policy of amounts": "audit later.csv --policy stored/amounts.json --json",
    "audit with a fallback": "audit unseen.csv --policy stored/per-group.json --fallback --json",
    "audit a missing column": "audit loans.csv --label repayed --score score --json",
    "audit a missing file": f"audit absent.csv {SCORED} --json",
    "audit a score as the label": "audit loans.csv --label points --score score --json",
    "audit an unknown flag": f"audit {LOANS} --colour --json",
    "compare": f"compare {LOANS} --group sex {MONEY} --require equal_opportunity=0.02 --json",
    "compare the named criteria": f"compare {EUROPEAN} {SCORED} --group region "
    "--strategy single --objective balanced_accuracy --json",
    "compare in reverse": "compare loans.csv --label checked --positive 1 --drop-missing "
    "--score points --reverse --adverse --group age --bins age=40 --weight weight --cost fp=2,fn=1 "
    "--capacity 0.4 --require impact_ratio=0.9 --strategy single --strategy randomized --id id "
    "--seed 3 --folds 2 --time-limit 600 --confidence 0.9 --json",
    "compare with a guarantee": f"compare counted.csv {SCORED} --group region --count people "
    "--unknown Québec --min-group-size 5 --require demographic_parity=0.1 --guarantee 0.8 "
    "--strategy single --json",
    "compare segments": f"compare {BOOK} --group sex --segment product {AMOUNTS} "
    "--budget amount=600000 --require impact_ratio=0.9 --strategy single --strategy per-segment "
    "--json",
    "compare shares": f"compare {BOOK} {SHARES} {MONEY} --require impact_ratio=0.6 --json",
    "monitor decisions": f"monitor book.csv {GATE} {MONTHS} --html monitor.html --json",
    "monitor with no alarm": f"monitor {BOOK} --threshold 0.6 --group sex "
    "--require impact_ratio=0.6 --date day --every quarter --json",
    "monitor drift": "monitor book.csv --score drifting --threshold 0.6 --group region "
    f"{MONTHS} --json",
    "monitor late outcomes": "monitor book.csv --label matured --score score --threshold 0.6 "
    f"--group sex --require equal_opportunity=0.2 {MONEY} {MONTHS} --json",
    "monitor weeks": "monitor validation.csv --decision approved --group sex --capacity 0.5 "
    "--date day_first --date-format %d/%m/%Y --every week --json",
    "monitor weights and scopes": "monitor book.csv --decision approved --group region --group sex "
    "--given term --weight weight --require each:impact_ratio=0.8 "
    "--require strata:demographic_parity=0.5 --date day --every quarter --json",
    "monitor against a reference": f"monitor book.csv {GATE} --versus reference --reference North "
    "--adverse --date day --every quarter --json",
    "monitor a policy": f"monitor book.csv --policy stored/single.json {MONTHS} --json",
    "monitor a randomized policy": "monitor book.csv --policy stored/randomized.json "
    "--date day --every quarter --json",
    "monitor a budget": "monitor book.csv --policy stored/budget.json --budget amount=60000 "
    f"{MONTHS} --json",
    "monitor segments": "monitor book.csv --policy stored/segments.json --date day --every quarter "
    "--json",
    "monitor a tally": "monitor stored/days.tally --policy stored/single.json --every month --json",
    "impact": "impact loans.csv --decision approved --group region --group sex "
    "--csv impact.csv --json",
    "impact at the median": "impact loans.csv --score score --group age --bins age=30,50 "
    "--weight weight --confidence 0.9 --html impact.html --json",
    "impact without small groups": "impact loans.csv --score points --threshold 600 --reverse "
    "--adverse --group channel --unknown ? --exclude-small --csv small.csv --json",
    "impact of counts": "impact counted.csv --decision approved --count people --group region "
    "--json",
    "impact with blanks": "impact loans.csv --decision checked --positive 0 --drop-missing "
    "--group sex --json",
    "impact of a summary": "impact summary.csv --count applied --count-selected hired "
    f"--group region --group sex {FOUR_FIFTHS} --about tool=screen --json",
    "impact without totals": "impact totals.csv --count applied --count-selected hired "
    "--group region --totals skip --json",
    "impact with totals": "impact totals.csv --count applied --count-selected hired "
    "--group region --json",
    "impact of tiers": "impact book.csv --decision tier --tiers High,Medium,Low --group sex "
    f"{FOUR_FIFTHS} --json",
    "impact within strata": f"impact book.csv {GATE} --given product --reference North "
    "--csv strata.csv --json",
    "impact of shares": f"impact book.csv --decision approved {SHARES} {FOUR_FIFTHS} "
    "--csv shares.csv --json",
    "impact of a tally": "impact stored/sum.tally --threshold 0.6 --json",
    "apply single": "apply stored/single.json later.csv --out decided.csv",
    "apply randomized": "apply stored/randomized.json later.csv --name approve --out decided.csv",
    "apply bins": "apply stored/bins.json later.csv --out decided.csv",
    "apply to other columns": "apply stored/no-id.json later.csv --score weight --group region "
    "--id age --out decided.csv",
    "apply with a fallback": "apply stored/unknown.json later.csv --fallback --out decided.csv",
    "apply to european text": f"apply stored/per-group.json {EUROPEAN} --out decided.parquet",
    "apply to a sheet": "apply stored/per-group.json loans.xlsx --sheet Loans --out decided.csv",
    **{
        f"apply {name}": f"apply stored/{name}.json next.csv --out decided.csv"
        for name in ("segments", "budget", "formula", "value", "shares", "challenger")
    },
    **{
        f"apply {name} to {out}": f"apply stored/per-group.json {name} --out decided.{out}"
        for name in ("next.parquet", "remarks.csv", "few.jsonl", "few.sav", "few.feather", "parts")
        for out in ("csv", "parquet")
    },
    "apply to tabs": "apply stored/randomized.json remarks.csv --out decided.tsv",
    "apply to a gzip": "apply stored/single.json few.csv.gz --out decided.csv.gz",
    "apply in the same encoding": f"apply stored/per-group.json {EUROPEAN} --out decided.csv",
    "apply below a title": "apply stored/single.json titled.csv --out decided.csv",
    "apply to two files": "apply stored/single.json later.csv unseen.csv --out decided.csv",
    "apply to a ragged row": "apply stored/single.json ragged.csv --out decided.csv",
    "apply to a blank score": "apply stored/missing.json next.csv --out decided.csv",
    "apply to an unseen group": "apply stored/per-group.json unseen.csv --out decided.csv",
    "apply over the input": "apply stored/single.json later.csv --out later.csv",
    **{
        f"export {policy} to {dialect}": f"export stored/{policy}.json --sql {dialect} {more}"
        for dialect in ("duckdb", "postgresql", "sqlite", "spark")
        for policy, more in [
            ("adverse", ""),
            ("per-group", ""),
            ("bins", "--fallback"),
            ("unknown", "--fallback"),
            ("randomized", ""),
            ("no-id", "--id id"),
            ("segments", ""),
            ("formula", ""),
            ("value", ""),
        ]
    },
    "demo": "demo --out demo",
}


def keywords():
    from faircut.sklearn import FairThresholdClassifier, profit_scorer

    functions = [faircut.apply, faircut.audit, faircut.compare, faircut.impact, faircut.optimize]
    functions += [faircut.tally, faircut.Policy.predict, faircut.Policy.probability]
    functions += [faircut.monitor, faircut.challenge]
    functions += [faircut.Policy.to_sql, FairThresholdClassifier, profit_scorer]
    return {
        function.__name__: {
            name: "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
            for position, (name, parameter) in enumerate(
                inspect.signature(function).parameters.items()
            )
        }
        for function in functions
    }


def audit_of_arrays():
    loans = pd.read_csv("loans.csv")
    result = faircut.audit(
        label=loans["repaid"].to_numpy(),
        score=loans["score"].to_numpy(np.float32),
        group=loans["sex"].tolist(),
        threshold=0.6,
        payoff={"tp": loans["amount"].to_numpy(), "fp": -500},
        require={"equal_opportunity": 0.05},
    )
    newer = ["observed_over_expected", "calibration_slope"]
    return {
        "json": result.to_dict(),
        "verdicts": [result.verdict(), result.verdict(observed=True)],
        "table": result.to_polars().filter(~pl.col("metric").is_in(newer)).to_dict(as_series=False),
        "roc": pl.DataFrame(result.roc()).to_dict(as_series=False),
        "precision_recall": pl.DataFrame(result.precision_recall()).to_dict(as_series=False),
    }


def optimize_a_frame():
    best = faircut.optimize(
        pl.read_csv("loans.csv"),
        label="repaid",
        score="score",
        group="region",
        id="id",
        payoff={"tp": 200, "fp": -300},
        require={"equalized_odds": 0.02},
        strategy="randomized",
        folds=0,
    )
    Path("policy.pickle").write_bytes(pickle.dumps(best.policy))
    figures = ("profit", "bound", "status", "unconstrained_profit")
    return {name: getattr(best, name) for name in figures} | {"json": best.to_dict()}


def a_pickled_policy():
    policy = pickle.loads(Path("stored/policy.pickle").read_bytes())
    later = pd.read_csv("later.csv")
    return {
        "content": policy.to_dict(),
        "rule": [policy.strategy, policy.threshold],
        "predict": policy.predict(later).tolist(),
        "probability": policy.probability(score=later["score"], group=later["region"]).tolist(),
        "apply": faircut.apply(policy, later)["decision"].tolist(),
        "apply to a file": faircut.apply(policy, "later.csv", out="decided.csv"),
    }


def added_tallies():
    later = faircut.tally("later.csv", label="repaid", score="score", group="region")
    both = faircut.tally("stored/loans.tally") + later
    return faircut.impact(both, threshold=0.5).to_dict()


def nearest_limits():
    try:
        faircut.optimize("stored/loans.tally", require={"tpr_min": 0.9}, capacity=0.1)
    except faircut.InfeasibleError as error:
        return error.nearest


def the_estimator():
    from sklearn.tree import DecisionTreeClassifier

    from faircut.sklearn import FairThresholdClassifier

    loans = pd.read_csv("loans.csv")
    features, region = loans[["score"]], loans["region"]
    model = FairThresholdClassifier(
        DecisionTreeClassifier(max_depth=3, random_state=0),
        require={"demographic_parity": 0.1},
        strategy="per-group",
    ).fit(features, loans["repaid"], sensitive_features=region)
    decisions = model.predict(features, sensitive_features=region)
    return {"policy": model.policy_.to_dict(), "predict": decisions.tolist()}


def an_estimator_to_pickle():
    from sklearn.linear_model import LogisticRegression

    from faircut.sklearn import FairThresholdClassifier

    loans = pd.read_csv("loans.csv")
    model = FairThresholdClassifier(
        LogisticRegression(),
        require={"demographic_parity": 0.1},
        strategy="per-group",
        payoff={"tp": 200, "fp": -300},
    ).fit(loans[["score"]], loans["repaid"], sensitive_features=loans["region"])
    Path("estimator.pickle").write_bytes(pickle.dumps(model))


def a_pickled_estimator():
    model = pickle.loads(Path("stored/estimator.pickle").read_bytes())
    later = pd.read_csv("later.csv")
    decisions = model.predict(later[["score"]], sensitive_features=later["region"])
    return {"policy": model.policy_.to_dict(), "predict": decisions.tolist()}


def policies_to_pickle():
    names = ("segments", "value", "shares", "scopes", "bins", "missing")
    policies = {name: faircut.Policy.load(f"stored/{name}.json") for name in names}
    Path("policies.pickle").write_bytes(pickle.dumps(policies))


def pickled_policies():
    policies = pickle.loads(Path("stored/policies.pickle").read_bytes())
    people = pl.read_csv("next.csv").filter(pl.col("bureau") != "Exempt")
    return {
        name: {"content": policy.to_dict(), "predict": policy.predict(people).tolist()}
        for name, policy in policies.items()
    }


def monitor_a_frame():
    watched = faircut.monitor(
        pd.read_csv("book.csv", parse_dates=["day"]),
        decision="approved",
        group="region",
        require={"impact_ratio": 0.8},
        date="day",
        every="quarter",
    )
    return {"json": watched.to_dict(), "alarms": watched.alarms, "metrics": watched.to_metrics()}


def challenge_an_arrow_table():
    found = faircut.challenge(
        pl.read_csv("book.csv", infer_schema_length=None).to_arrow(),
        label="repaid",
        score="score",
        threshold=0.6,
        challenger=["cash_flow"],
        group="region",
        folds=2,
    )
    table = found.to_polars().to_dict(as_series=False)
    return {"finding": [found.finding, found.recommended], "table": table}


def a_duckdb_relation():
    import duckdb

    with duckdb.connect() as database:
        people = database.read_parquet("next.parquet")
        decided = faircut.apply("stored/per-group.json", people)
        return {
            "json": faircut.audit(people, label="repaid", score="score", group="sex").to_dict(),
            "decisions": decided.select("decision").fetchall(),
        }


CALLS = {
    f"python {call.__name__.replace('_', ' ')}": call
    for call in (
        keywords,
        audit_of_arrays,
        optimize_a_frame,
        a_pickled_policy,
        added_tallies,
        nearest_limits,
        the_estimator,
        an_estimator_to_pickle,
        a_pickled_estimator,
        policies_to_pickle,
        pickled_policies,
        monitor_a_frame,
        challenge_an_arrow_table,
        a_duckdb_relation,
    )
}


class Case(NamedTuple):
    name: str
    run: str | Callable[[], object]
    release: str  # The release whose files it finds in `stored/`.


def _has_its_files(release, run):
    files = re.findall(
        r"stored/([^\s\"]+)", run if isinstance(run, str) else inspect.getsource(run)
    )
    return bool(files) and all((STORED / release / file).exists() for file in files)


CASES = {name: Case(name, run, LATEST) for name, run in (COMMANDS | CALLS).items()}
CASES |= {
    f"{name}, as stored by {release}": Case(name, run, release)
    for release in OLDER
    for name, run in (COMMANDS | CALLS).items()
    if _has_its_files(release, run)
}
