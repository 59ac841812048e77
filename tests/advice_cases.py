"""Errors that give advice, the change that each advises, and what must then come out.

Every file holds the same twenty people. Of ten in A, eight are selected, and of ten in B, four,
so the impact ratio is 0.5. Those selected are all good but one in each group.
"""

SELECTED = [1] * 8 + [0] * 2 + [1] * 4 + [0] * 6
PEOPLE = {
    "id": list(range(20)),
    "g": ["A"] * 10 + ["B"] * 10,
    "d": SELECTED,
    "s": [0.9 if selected else 0.1 for selected in SELECTED],
    "y": [int(selected and at % 10 > 0) for at, selected in enumerate(SELECTED)],
    "site": ["north", "south"] * 10,
    "day": ["2026-01-05"] * 20,
}


def where(column, chosen, others):
    return {column: [chosen if one else others for one in PEOPLE["d" if column != "y" else "y"]]}


def plus(**cells):
    """One more person, who is in neither group."""
    return {name: [*PEOPLE[name], cells.get(name, PEOPLE[name][0])] for name in PEOPLE}


BOOKED = {"y": [y if d else None for y, d in zip(PEOPLE["y"], SELECTED, strict=True)]}
COUNTS = {"g": list("AABB"), "d": [1, 0, 1, 0], "n": [8, 2, 4, 6]}
COUNTED = {
    "counts": COUNTS,
    "named_totals": {
        "g": ["Total", "Total", *COUNTS["g"]],
        "d": [1, 0] * 3,
        "n": [12, 8, *COUNTS["n"]],
    },
    "blank_totals": {"g": [None, None, *COUNTS["g"]], "d": [1, 0] * 3, "n": [12, 8, *COUNTS["n"]]},
}
FILES = {
    "p": {},
    "booked": BOOKED,
    "booked_unscored": BOOKED | {"s": [*PEOPLE["s"][:-1], None]},
    "booked_points": BOOKED | where("s", 700, 500),
    "booked_amounts": BOOKED | {"amount": [(-1) ** at for at in range(20)]},
    "points": where("s", 700, 500),
    "commas": where("s", "1,900", "1,100"),
    "words": where("y", "paid", "lost"),
    "hired": where("d", "hired", "refused"),
    "pending": {
        "y": [
            ("lost", "paid")[y] if d else "pending"
            for y, d in zip(PEOPLE["y"], SELECTED, strict=True)
        ]
    },
    "r_blank": plus(g="B", d=0, site="NA"),
    "no_score": plus(g="C", s=None),
    "no_group": plus(g=None),
    "new_group": plus(g="C"),
    "error_group": plus(g="#N/A"),
    "ages": {"g": [20 + at / 10 for at in range(10)] + [50 + at / 10 for at in range(10)]},
    "day_first": {"day": ["05/01/2026"] * 20},
    "no_amounts": BOOKED | {"amount": [2 if selected else None for selected in SELECTED]},
    "amounts": {"amount": [2] * 20},
    "booked_filled": BOOKED | {"amount": [2] * 20},
    "exempt": plus(g="C", s="Exempt"),
    "one_decision": {"y": where("y", "paid", "lost")["y"]} | where("d", "approved", "denied"),
    "codes": where("d", 30, 10),
    "shares": {"a": [1] * 10 + [0] * 10, "b": [0] * 10 + [1] * 10},
    "shares_blank": {"a": [1] * 10 + [None] * 10, "b": [0] * 10 + [1] * 10},
    "guessed": {"a": [0.9] * 10 + [0.1] * 10, "b": [0.1] * 10 + [0.9] * 10},
    "totalled": plus(id=None, g="Total", d=12, s=None, y=10, site=None, day=None),
    "good_in_a": {
        "a": [0.9] * 10 + [0.1] * 10,
        "b": [0.1] * 10 + [0.9] * 10,
        "y": PEOPLE["y"][:10] + [0] * 10,
    },
    "two_scores": {"t": [None, *PEOPLE["s"][1:]]},
    "two_scores_filled": {"t": PEOPLE["s"]},
    "odd_days": {"day": ["2026#01#05"] * 20},
}

SCORED = "--score s --group g"
AUDIT = f"audit p.csv {SCORED}"
FIT = f"--label y {SCORED} --payoff tp=1,fp=-1 --folds 0"
RATIO = {"criteria/impact_ratio/value": 0.5}
FAILS = {"requirements/0/value": 0.5, "requirements/0/met": False}
BEST = {"profit": 8, "audit/criteria/impact_ratio/value": 0.5}
MONTH = {"periods/0/period": "2026-01", "periods/0/selected": 12}

# Each case is words of an error, a command that gives it, the change that it advises, and then
# figures of the result or words of the next refusal. A change is added, or is "old -> new".
CASES = [
    (
        "whom --worse-by counts as refused",
        f"optimize booked.csv {FIT} --assume worst --decision d",
        "--decision d -> ",
        BEST,
    ),
    (
        "may stand for a blank. Make it one with",
        "audit r_blank.csv --decision d --group g --where site!=\\'west\\'",
        "--missing site=NA",
        RATIO,
    ),
    (
        "If the two really differ, take the column",
        "audit p.csv --decision d --group g --where site!=\\'worth\\'",
        "--missing site=",
        RATIO,
    ),
    (
        "A trend needs",
        f"optimize booked.csv {FIT} --assume trend",
        "--assume trend -> --assume worst",
        BEST,
    ),
    (
        "neither an outcome nor a score",
        f"optimize booked_unscored.csv {FIT} --unscored reject --require tpr_min=0 --assume score",
        "--assume score -> --assume worst",
        BEST,
    ),
    (
        "takes the score as their probability",
        f"optimize booked.csv {FIT}",
        "--assume worst",
        BEST,
    ),
    (
        "takes the score as their probability",
        f"optimize booked.csv {FIT}",
        "--assume score",
        BEST,
    ),
    (
        "takes the score as their probability",
        f"optimize booked.csv {FIT}",
        "--drop-missing",
        BEST,
    ),
    (
        "takes the score as their probability",
        f"optimize booked.csv {FIT} --require impact_ratio=0.8",
        "--drop-missing",
        "score' takes the score as their probability, which is right only if it",
    ),
    (
        "takes the score as their probability",
        f"compare booked.csv {FIT} --strategy single",
        "--drop-missing",
        {"best_profit": 8},
    ),
    (
        "takes the score as their probability",
        f"optimize booked_points.csv {FIT}",
        "--assume score",
        "score' needs a score that",
    ),
    (
        "score' takes the score as their probability, which is right only if it",
        f"optimize booked.csv {FIT} --require impact_ratio=0.8 --drop-missing",
        "--assume worst",
        {"profit": 0},
    ),
    (
        "score' takes the score as their probability, which is right only if it",
        f"optimize booked.csv {FIT} --require impact_ratio=0.8 --drop-missing",
        "--assume score",
        {"profit": 8 - 8 * 0.8},
    ),
    (
        "score' needs a score that",
        f"optimize booked_points.csv {FIT} --assume score",
        "--assume score -> --assume worst",
        BEST,
    ),
    (
        "With these amounts, the outcome",
        f"optimize booked_amounts.csv --label y {SCORED} --payoff tp=amount --assume worst",
        "--assume worst -> --assume score",
        {"profit": 0},
    ),
    (
        "depends on outcomes that are",
        f"optimize booked.csv {FIT} --assume worst --require tpr_min=1 --guarantee 0.9",
        "--guarantee 0.9 -> ",
        BEST,
    ),
    (
        "is blank or NaN. Fill it in,",
        f"audit no_score.csv {SCORED} --require impact_ratio=0.8",
        "--drop-missing",
        FAILS,
    ),
    (
        "those that stand for no known",
        f"audit pending.csv --label y {SCORED} --positive paid --require impact_ratio=0.8",
        "--missing pending",
        FAILS,
    ),
    (
        "If that value is bad for a",
        f"audit words.csv --label y {SCORED}",
        "--positive paid",
        RATIO | {"overall/tp": 10},
    ),
    (
        "If that value is bad for a",
        "audit hired.csv --decision d --group g",
        "--positive hired",
        RATIO,
    ),
    (
        "If that value is bad for a",
        "audit hired.csv --decision d --group g",
        "--positive refused --adverse",
        RATIO,
    ),
    (
        "Say which mark is the decimal",
        f"audit commas.csv {SCORED} --threshold 1.5",
        "--decimal ,",
        RATIO,
    ),
    (
        "is a spreadsheet error. Correct it, or pass",
        f"audit error_group.csv {SCORED}",
        "--unknown '#N/A'",
        RATIO,
    ),
    (
        "cp1252 is usual for CSV from Excel in Western Europe and the Americas,",
        f"audit latin.csv {SCORED}",
        "--encoding cp1252",
        RATIO,
    ),
    (
        "cp1252 is usual for CSV from Excel in Western Europe and the Americas,",
        f"audit latin.csv {SCORED} --encoding windows",
        "--encoding windows -> --encoding cp1252",
        RATIO,
    ),
    ("has the columns on more than", f"audit sheets.xlsx {SCORED}", "--sheet first", RATIO),
    (
        "is not a decision. These look",
        "audit p.csv --decision s --group g",
        "--decision -> --score",
        RATIO,
    ),
    ("Name one column with", "audit p.csv --group g", "--decision d", RATIO),
    ("a score at or above it is", f"audit points.csv {SCORED}", "--threshold 600", RATIO),
    (
        "cuts scores, and these are",
        "audit p.csv --decision d --group g --threshold 0.5",
        "--decision -> --score",
        RATIO,
    ),
    (
        "selects by score, and these",
        "audit p.csv --decision d --group g --capacity 12",
        "--decision -> --score",
        RATIO,
    ),
    (
        "give only one of them",
        f"{AUDIT} --capacity 12 --threshold 0.5",
        "--threshold 0.5 -> ",
        RATIO,
    ),
    (
        "turns scores around, and these",
        "audit p.csv --decision d --group g --reverse",
        "--reverse -> --positive 0 --adverse",
        RATIO,
    ),
    (
        "Give either",
        "impact p.csv --score s --group g --decision d",
        "--score s -> ",
        {"tables/0/rows/1/impact_ratio": 0.5},
    ),
    (
        "the opposite of the cutoff",
        f"{AUDIT} --threshold 0.5 --decision 'd == 0'",
        "--selected 0",
        RATIO,
    ),
    ("A policy needs", "audit p.csv --score s --group g --save x.json", "--threshold 0.5", RATIO),
    ("There is no gains", f"{AUDIT} --csv gains.csv", "--bands 10", {"bands/1/impact_ratio": 0.5}),
    (
        "Profit needs outcomes: name",
        f"{AUDIT} --payoff tp=1,fp=-1",
        "--label y",
        {"overall/profit/value": 8},
    ),
    (
        "needs outcomes: name their column with",
        f"audit booked.csv {SCORED} --require equal_opportunity=0.1",
        "--label y",
        {"requirements/0/met": None},
    ),
    (
        "compares groups: name their",
        "audit p.csv --score s --require impact_ratio=0.8",
        "--group g",
        FAILS,
    ),
    (
        "needs scores, not decisions:",
        "audit p.csv --label y --decision d --require auc_min=0.5",
        "--decision d -> --score s",
        {"requirements/0/value": 0.9},
    ),
    ("compares groups within each", "audit p.csv --score s --given site", "--group g", RATIO),
    (
        "compares the groups within",
        f"{AUDIT} --require strata:impact_ratio=0.8",
        "--given site",
        FAILS,
    ),
    (
        "judges groups: name their",
        "audit p.csv --score s --require each:impact_ratio=0.8",
        "--group g",
        FAILS,
    ),
    (
        "reference' says how a gap",
        f"{AUDIT} --versus reference --reference A",
        "--require each:impact_ratio=0.8",
        FAILS,
    ),
    (
        "says how to judge the requirements:",
        f"{AUDIT} --observed",
        "--require impact_ratio=0.8",
        FAILS,
    ),
    ("names one of the groups: add", "audit p.csv --score s --reference A", "--group g", RATIO),
    (
        "). Lower that, or choose another",
        f"{AUDIT} --require impact_ratio=0.8 --versus reference --reference A --min-group-size 11",
        "--min-group-size 11 -> --min-group-size 10",
        FAILS,
    ),
    (
        "must be one or more rising numbers,",
        f"audit ages.csv {SCORED} --bins g=60,40",
        "--bins g=60,40 -> --bins g=40,60",
        RATIO,
    ),
    ("names the column of a policy's", f"{AUDIT} --segment site", "--segment -> --given", RATIO),
    ("is about the groups of a policy:", f"{AUDIT} --fallback", "--policy policy.json", RATIO),
    ("and this policy's threshold", "audit no_group.csv --policy policy.json", "--fallback", RATIO),
    (
        "to give such rows the policy's single threshold",
        "audit new_group.csv --policy policy.json",
        "--fallback",
        {"overall/selected": 13},
    ),
    (
        "Impact ratios compare groups:",
        "impact p.csv --decision d",
        "--group g",
        {"tables/0/rows/1/impact_ratio": 0.5},
    ),
    (
        "Choosing a threshold needs",
        f"optimize booked.csv {SCORED}",
        "--label y",
        "takes the score as their probability",
    ),
    (
        "compare sets groups against",
        "compare p.csv --label y --score s --strategy single",
        "--group g",
        {"best_profit": 18},
    ),
    (
        "strategy needs groups: give",
        "optimize p.csv --label y --score s --strategy per-group",
        "--group g",
        {"profit": 18},
    ),
    ("give one or the other", f"optimize p.csv {FIT} --objective f1", "--objective f1 -> ", BEST),
    (
        "needs a requirement to guarantee:",
        f"optimize p.csv {FIT} --guarantee 0.5",
        "--require impact_ratio=0",
        BEST,
    ),
    (
        "or choose a requirement on",
        f"optimize new_group.csv {FIT} --require tpr_min=1",
        "--min-group-size 2",
        {"profit": 7},
    ),
    (
        "a policy by segments never",
        f"optimize p.csv {FIT} --segment g",
        "--segment g -> --strategy per-group",
        BEST,
    ),
    (
        "and no other row settles which.",
        f"monitor day_first.csv {SCORED} --date day --every month",
        "--date-format %d/%m/%Y",
        MONTH,
    ),
    (
        "is not a date. Correct it,",
        f"monitor odd_days.csv {SCORED} --date day --every month",
        "--date-format '%Y#%m#%d'",
        MONTH,
    ),
]

PAID = f"audit pending.csv --label y {SCORED} --require impact_ratio=0.8 --positive paid"
OPTIMIZE, BY_VALUE = f"optimize p.csv {FIT}", "--rank-by value"
TWO = f"{OPTIMIZE} --require impact_ratio=0.8 --capacity 12 --require overall:tpr_min=1"
CHALLENGE = f"--label y {SCORED} --threshold 0.5 --challenger 1-s"
TODAY = {"today/impact_ratio": 0.5, "today/selected": 12}
GUESSED = "guessed.csv --label y --score s --membership race=a,b"
CASES += [
    ("is a value that no option", f"{PAID} --negative lost", "--missing pending", FAILS),
    (
        "is not a number. If it stands",
        f"audit exempt.csv {SCORED}",
        "--missing Exempt",
        "is blank or NaN. Fill it in,",
    ),
    (
        "), or 0/1, -1/1, true/false",
        "audit one_decision.csv --label y --positive paid --decision d --group g",
        "--selected approved",
        RATIO | {"overall/tp": 10},
    ),
    (
        "would turn their usual meaning around",
        "audit p.csv --label y --positive 0 --decision d --group g",
        "--selected 1",
        RATIO | {"overall/tp": 2},
    ),
    (
        "If they are codes, name those",
        "audit codes.csv --decision d --group g",
        "--selected 30",
        RATIO,
    ),
    (
        "looks like a row of totals.",
        "audit totalled.csv --decision d --group g",
        "--totals skip",
        RATIO,
    ),
    (
        "either, so what selecting",
        f"optimize no_amounts.csv {FIT} --assume worst --budget amount=24",
        "no_amounts.csv -> booked_filled.csv",
        BEST,
    ),
    *(
        ("which keeps each person's", f"optimize booked.csv {FIT} {BY_VALUE} --assume score", *it)
        for it in [("--assume score -> --assume worst", BEST), (f"{BY_VALUE} -> ", BEST)]
    ),
    (
        "cannot be used",
        f"{OPTIMIZE.replace('--folds 0', '--validate booked.csv')}",
        "--assume worst",
        {"held_out/profit": 8},
    ),
    (
        "give only one of them",
        f"{OPTIMIZE.replace('--folds 0', '--folds 3')} --validate p.csv",
        "--folds 3 -> ",
        {"held_out/profit": 8},
    ),
    (
        "works from money: add",
        f"optimize p.csv --label y {SCORED} {BY_VALUE}",
        "--payoff tp=1,fp=-1",
        BEST,
    ),
    (
        "needs the outcomes: add",
        f"optimize p.csv {SCORED} --payoff tp=1,fp=-1 {BY_VALUE}",
        "--label y",
        BEST,
    ),
    (
        "return' divides each person's",
        f"optimize amounts.csv {FIT} --rank-by return",
        "--budget amount=24",
        BEST,
    ),
    (
        "reads each row more than once,",
        f"optimize p.tally {FIT} {BY_VALUE}",
        "p.tally -> p.csv",
        BEST,
    ),
    (
        "Turn it into a probability",
        f"optimize points.csv {FIT} {BY_VALUE}",
        f"{BY_VALUE} -> ",
        BEST,
    ),
    (
        "whichever the outcome, so",
        f"optimize amounts.csv --label y {SCORED} --payoff tp=amount,fp=amount {BY_VALUE}",
        "fp=amount -> fp=-amount",
        {"profit": 16},
    ),
    (
        "reads the group column",
        f"optimize amounts.csv --label y {SCORED} --payoff tp=amount,fp=-2 "
        f"--group amount {BY_VALUE}",
        "--group amount -> ",
        {"profit": 16},
    ),
    (
        "was given, but column",
        f"audit words.csv --label y {SCORED} --positive repaid",
        "repaid -> paid",
        RATIO | {"overall/tp": 10},
    ),
    *(
        (
            code,
            f"audit {name}.parquet --decision d --group g --count n",
            f"{name} -> counts",
            RATIO | {"overall/n": 20},
        )
        for code, name in [
            ("as a row of totals is. Remove it, or read it as data with", "named_totals"),
            ("people) mirror the sum of", "blank_totals"),
        ]
    ),
    ("names values of a label or", f"{AUDIT} --ignore withdrawn", "--ignore withdrawn -> ", RATIO),
    (
        "as a row of totals is. Remove it, or read it as data with",
        "audit totalled.parquet --decision d --group g",
        "totalled.parquet -> p.csv",
        RATIO,
    ),
    (
        "each challenger would",
        f"challenge booked.csv {CHALLENGE} --assume score",
        "--assume score -> --assume worst",
        TODAY,
    ),
    (
        "A challenge judges its candidates",
        f"challenge p.csv {CHALLENGE} --folds 0",
        "--folds 0 -> --folds 2",
        TODAY,
    ),
    (
        "hold the same people as the",
        f"challenge p.csv {CHALLENGE} --validate p.csv",
        "--validate p.csv -> ",
        TODAY,
    ),
    (
        "Today's policy gives nobody",
        f"challenge p.csv {CHALLENGE.replace('0.5', '0.95')}",
        "--threshold 0.95 -> --threshold 0.5",
        TODAY,
    ),
    (
        "are not blank in the same",
        f"challenge two_scores.csv {CHALLENGE} --challenger t --drop-missing",
        "two_scores.csv -> two_scores_filled.csv",
        TODAY,
    ),
    (
        "cannot be kept under the linear",
        f"optimize {GUESSED.replace('guessed', 'good_in_a')} --require tpr_gap=0.1",
        "--min-group-size 11",
        "of the groups are known and",
    ),
    (
        "_ratio to compare the groups",
        f"{AUDIT} --label y --require overall:bad_rate=0.1",
        "bad_rate= -> bad_rate_max=",
        {"requirements/0/value": 2 / 12, "requirements/0/met": False},
    ),
    (
        "overall: takes everybody together,",
        f"{AUDIT} --require overall:impact_ratio=0.8",
        "overall: -> each:",
        FAILS,
    ),
    (
        "nor each, joint, overall",
        f"{AUDIT} --require site:impact_ratio=0.8",
        "--group site",
        {"requirements/0/value": 1},
    ),
    (
        "adjusted: is for a gap or",
        f"{AUDIT} --given site --require adjusted:selection_rate_min=0.5",
        "adjusted: -> strata:",
        {"requirements/0/value": 0.4, "requirements/0/met": False},
    ),
    (
        "which keeps the limit inside",
        f"{OPTIMIZE} --given site --require adjusted:impact_ratio=0.5",
        "adjusted: -> strata:",
        BEST,
    ),
    *(
        (
            "or for one threshold for everybody,",
            f"{OPTIMIZE} --segment site --require ppv_gap=0.2",
            *it,
        )
        for it in [("ppv_gap=0.2 -> ppv_min=0.7", BEST), ("--segment site -> ", BEST)]
    ),
    (
        "The optimiser limits rates,",
        f"optimize p.csv --label y {SCORED} --require overall:auc_min=0.95",
        "optimize -> audit",
        {"requirements/0/value": 0.9, "requirements/0/met": False},
    ),
    (
        "of the groups are known and",
        f"{OPTIMIZE} --require impact_ratio=0.5 --min-group-size 11",
        "--min-group-size 11 -> --min-group-size 10",
        BEST,
    ),
    ("The nearest that can be met", TWO, "impact_ratio=0.8 -> impact_ratio=0.5", BEST),
    ("The nearest that can be met", TWO, "--capacity 12 -> --capacity 20", {"profit": 0}),
    *(
        (
            "needs outcomes, which impact",
            "impact p.csv --decision d --group g --require tpr_gap=0.1",
            *it,
        )
        for it in [
            ("tpr_gap=0.1 -> impact_ratio=0.8", FAILS),
            ("impact -> audit --label y", {"requirements/0/value": 0}),
        ]
    ),
    (
        "is blank in some of these",
        "audit shares_blank.csv --score s --membership race=a,b --require impact_ratio=0.8",
        "shares_blank.csv -> shares.csv",
        FAILS,
    ),
    (
        "has no linear estimate. Ask",
        f"audit {GUESSED} --require auc_gap=0.1",
        "auc_gap=0.1 -> impact_ratio=0.8",
        {"requirements/0/value": 0.35 / 0.85, "requirements/0/met": False},
    ),
    (
        "divides by a fit that moves",
        f"optimize {GUESSED} --payoff tp=1,fp=-1 --require ppv_min=0.8",
        "ppv_min -> overall:ppv_min",
        {"profit": 8},
    ),
    (
        "needs the outcomes: add",
        "scan p.csv --decision d --group g --min-group-size 5 --metric fpr",
        "--label y",
        {"overall": 0.2},
    ),
    (
        "has a rate to set against",
        "scan p.csv --decision d --group g",
        "--min-group-size 5",
        {"searched": 2},
    ),
    (
        "--challenger needs --label",
        "audit p.csv --score s --challenger s*s --threshold 0.5",
        "--label y",
        {"models/1/overall/selected": 12},
    ),
    (
        "are on another scale than those",
        "audit p.csv --label y --score s --challenger 100*s --threshold 0.5",
        "--threshold 0.5 -> --capacity 12",
        {"models/1/overall/selected": 12},
    ),
    (
        "--challenger goes with",
        "audit p.csv --label y --decision d --challenger s*s",
        "--decision d -> --score s --threshold 0.5",
        {"models/1/swapped_in": 0},
    ),
]
