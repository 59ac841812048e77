"""Seeded synthetic people, and a combination of options to ask about them.

To add an option, write a function under `@option` that sets it and changes the people or their
cells to suit, and teach `recount.py` what it means. Options are drawn in the order of this file,
so a function sees those above it. Each has its own random numbers, so a new one leaves the others'
draws as they were.
"""

import random
from dataclasses import dataclass, field

from combinations.recount import CELLS, Recount

SCORED = ("audit", "impact", "monitor", "optimize", "compare", "challenge")
JUDGING, FITTING = SCORED[:3], SCORED[3:]
LABELLED = ("audit", "monitor", *FITTING)
MONTHS = ["2026-01", "2026-02", "2026-03", "2026-04"]
LATER = slice(60, None)  # The people who are also in the file for --validate.
STAGES = ["applied", "seen", "offered"]
REFERENCES = {"race": "north", "sex": "m", "age": "40 and over", "kind": "p"}


@dataclass
class Person:
    """What is true of one row. `cells` is how the file says it."""

    score: float | None
    rival: float
    good: int | None
    hidden_good: int  # The outcome, even if the file leaves it blank.
    decided: int
    amount: int
    values: dict  # By column: groups, the stratum, the segment and the month. Unknown is None.
    cells: dict
    size: float = 1
    shares: dict | None = None
    left_out: bool = False
    fixed: int | None = None  # A rule gives this decision, whatever the threshold.


@dataclass
class Draw:
    command: str
    people: list[Person]
    options: dict = field(default_factory=dict)
    policy: dict | None = None  # A policy file to give as --policy.
    source: str = "csv"
    drawn: list[str] = field(default_factory=list)

    def set(self, **options):
        self.options |= options

    def has(self, *names):
        return any(name in self.options or name in self.drawn for name in names)

    @property
    def columns(self):
        return [*self.options.get("group", []), *self.options.get("membership", {})]


OPTIONS = []


def option(chance, commands=SCORED, needs=(), unless=()):
    """Draw this in so many of these commands. `needs` and `unless` name options or functions."""

    def register(change):
        OPTIONS.append((change, chance, commands, needs, unless))
        return change

    return register


def draw(command, seed):
    drawn = Draw(command, _people(random.Random(seed)), {"score": "score", "group": ["race"]})
    if command in LABELLED:
        drawn.set(label="good")
    if command == "monitor":
        drawn.set(date="day", every="month")
    if command in FITTING:
        drawn.set(folds=2 if command == "challenge" else 0)
    if command == "challenge":
        drawn.set(challenger=["rival"])
    for change, chance, commands, needs, unless in OPTIONS:
        rng = random.Random(f"{command} {seed} {change.__name__}")
        allowed = command in commands and all(map(drawn.has, needs)) and not drawn.has(*unless)
        if allowed and rng.random() < chance:
            change(drawn, rng)
            drawn.drawn.append(change.__name__)
    return drawn


def _people(rng):
    """Scores are sixteenths, so that they tie, and so that formulas of them are exact."""
    people = []
    for number in range(rng.randint(220, 280)):
        race = rng.choices(["north", "south", "west"], [5, 4, 2])[0]
        score = (2 * min(max(rng.randint(0, 8) - (race == "south"), 0), 7) + 1) / 16
        good = int(rng.random() < 0.1 + 0.8 * score)
        rival = (2 * min(rng.randint(0, 5) + 2 * good, 7) + 1) / 16
        age, month = rng.randint(20, 64), MONTHS[number % len(MONTHS)]
        values = {
            "race": race,
            "sex": rng.choice("mf"),
            "site": rng.choice("uv"),
            "product": rng.choice(["car", "card"]),
        }
        decided, amount = int(score + rng.random() / 2 > 0.75), rng.randint(1, 20)
        cells = values | {"score": score, "rival": rival, "good": good, "decided": decided}
        cells |= {"id": f"synthetic-{number}", "amount": amount, "age": age}
        cells["day"] = f"{month}-{rng.choice([1, 15, 30 if month == MONTHS[-1] else 28]):02}"
        values |= {"age": "under 40" if age < 40 else "40 and over", "month": month}
        people.append(Person(score, rival, good, good, decided, amount, values, cells))
    return people


def _some(drawn, rng, share):
    return [person for person in drawn.people if rng.random() < share]


# Whom the rows stand for.


@option(0.4)
def second_group(drawn, rng):
    drawn.options["group"].append(second := rng.choice(["sex", "sex", "age"]))
    if second == "age":
        drawn.set(bins={"age": [40]})


@option(0.2, ("audit", "impact", *FITTING), unless=["second_group"])
def membership(drawn, rng):
    del drawn.options["group"]
    drawn.set(membership={"kind": ["p", "q"]})
    for person in drawn.people:
        north = person.values["race"] == "north"
        person.shares = {"p": int(north or rng.random() < 0.2), "q": int(not north)}
        person.cells |= person.shares


@option(0.6, needs=["membership"])
def probabilities(drawn, rng):
    for person in drawn.people:
        share = rng.choice([0.75, 0.875, 1] if person.values["race"] == "north" else [0, 0.125])
        person.shares = {"p": share, "q": 1 - share}
        person.cells |= person.shares


@option(0.35, needs=["group"])
def unknown_groups(drawn, rng):
    column, mark = rng.choice(drawn.columns), rng.choice([None, "?"])
    if mark and column != "age":
        drawn.set(unknown=[mark])
    for person in _some(drawn, rng, 0.1):
        person.values[column], person.cells[column] = None, None if column == "age" else mark


@option(0.2, needs=["group"])
def other_spellings(drawn, rng):
    for person in _some(drawn, rng, 0.15):
        if race := person.values["race"]:
            person.cells["race"] = rng.choice([race.upper(), f" {race} "])


@option(0.25)
def count(drawn, rng):
    drawn.set(count="n")
    for person in drawn.people:
        person.size = person.cells["n"] = rng.choice([1, 2, 5, 40])


@option(0.25, unless=["count"])
def weight(drawn, rng):
    drawn.set(weight="w")
    for person in drawn.people:
        person.size = person.cells["w"] = rng.choice([0.25, 1.0, 1.5, 3.75])


@option(0.3, unless=["membership"])
def given(drawn, rng):
    drawn.set(given=["site"])
    for person in _some(drawn, rng, rng.choice([0, 0.05])):
        person.values["site"] = person.cells["site"] = None


# How people are decided.


@option(0.3, JUDGING)
def decision(drawn, rng):
    del drawn.options["score"]
    drawn.set(decision="decided")


@option(0.5, needs=["decision"])
def words_for_decisions(drawn, rng):
    drawn.set(selected=["hired", "offered"], ignore=["withdrew"])
    for person in drawn.people:
        person.left_out = rng.random() < 0.05
        word = rng.choice(["hired", "offered"]) if person.decided else "refused"
        person.cells["decided"] = "withdrew" if person.left_out else word


@option(0.25, needs=["score"])
def reverse(drawn, rng):
    drawn.set(reverse=True)
    for person in drawn.people:
        person.score = person.cells["score"] = 1 - person.score
        person.rival = person.cells["rival"] = 1 - person.rival


@option(0.25)
def adverse(drawn, rng):
    drawn.set(adverse=True)


@option(0.7, ["impact"], needs=["decision"], unless=["words_for_decisions", "adverse"])
def stages(drawn, rng):
    drawn.set(stages=",".join(STAGES))
    for person in drawn.people:
        person.cells["decided"] = STAGES[2 if person.decided else rng.randint(0, 1)]


@option(0.15, needs=["score"])
def formula(drawn, rng):
    drawn.set(score="(doubled - 1) / 2")
    for person in drawn.people:
        person.cells["doubled"] = 2 * person.cells.pop("score") + 1


@option(0.25, ("audit", "monitor"), needs=["score", "group"], unless=["formula"])
def policy(drawn, rng):
    """A policy made by hand, which supplies the score and its direction."""
    strategy = rng.choice(["single", "per-group", "randomized", "per-segment"])
    drawn.policy = {
        "format": 2,
        "strategy": strategy,
        "columns": {"score": drawn.options.pop("score"), "group": ["race"], "id": "id"},
        "reverse": drawn.options.pop("reverse", False),
        "adverse": drawn.options.pop("adverse", False),
        "unknown": drawn.options.pop("unknown", []),
        "bins": {},
        "threshold": 0.5,
        "groups": [],
        "seed": 3,
    }
    if strategy == "per-segment":
        drawn.policy["columns"]["segment"] = ["product"]
        drawn.policy["segments"] = [
            {"segment": {"product": name}, "threshold": threshold}
            for name, threshold in [("car", 0.375), ("card", 0.625)]
        ]
    elif strategy != "single":
        south = {"threshold": 0.375}
        if strategy == "randomized":
            strict, lenient = sorted([0.25, 0.625], reverse=not drawn.policy["reverse"])
            south = {
                "mix": [{"threshold": strict, "share": 0.25}, {"threshold": lenient, "share": 0.75}]
            }
        drawn.policy["groups"] = [
            {"group": {"race": "north"}, "threshold": 0.625},
            {"group": {"race": "south"}, **south},
        ]
        drawn.set(fallback=True)


@option(0.2, ("audit", "impact"), needs=["score"])
def top_scores(drawn, rng):
    drawn.set(capacity=rng.choice([0.4, 0.6, 130]))


@option(1, (*JUDGING, "challenge"), needs=["score"], unless=["capacity"])
def threshold(drawn, rng):
    drawn.set(threshold=rng.choice([0.3125, 0.4, 0.5, 0.5625]))


# Outcomes and blanks.


@option(0.25, needs=["label"])
def words_for_outcomes(drawn, rng):
    words = rng.choice([("lost", "paid"), ("No", "YES"), (-1, 1)])
    if "paid" in words:
        drawn.set(positive=["paid"])
    for person in drawn.people:
        person.cells["good"] = words[person.good]


@option(0.25, needs=["label"])
def blank_outcomes(drawn, rng):
    for person in _some(drawn, rng, 0.08):
        person.good = person.cells["good"] = None


@option(0.2, unless=["blank_outcomes", "formula"])
def blank_rows(drawn, rng):
    column = "decided" if drawn.has("decision") else "score"
    mark = rng.choice([None, "NA", "Exempt"])
    drawn.set(drop_missing=True)
    if mark == "Exempt":
        drawn.set(missing=[mark])
    for person in _some(drawn, rng, 0.03):
        person.left_out, person.cells[column] = True, mark
        person.cells["rival"] = mark


@option(0.3, needs=["score"])
def eligible(drawn, rng):
    drawn.set(eligible='debt < 9 and stage != "barred"')
    for person in drawn.people:
        debt, stage = rng.randint(0, 9), rng.choices(["open", "Barred"], [12, 1])[0]
        person.cells |= {"debt": debt, "stage": stage}
        person.fixed = 0 if debt == 9 or stage == "Barred" else None
        if person.left_out and person.fixed == 0:  # Those who fail the rule need no score.
            person.left_out, person.score = False, None


@option(0.3, needs=["score"], unless=["blank_rows"])
def unscored(drawn, rng):
    drawn.set(unscored=(fate := rng.choice(["reject", "select", "select", "review"])))
    for person in _some(drawn, rng, 0.08):
        person.fixed = int(fate == "select" and person.fixed is None)
        person.score = person.cells["doubled" if drawn.has("formula") else "score"] = None
        person.cells["rival"] = None


@option(0.2, needs=["label"], unless=["words_for_outcomes"])
def condition_for_outcomes(drawn, rng):
    drawn.set(label="late < 90")
    for person in drawn.people:
        person.cells["late"] = {None: None, 0: 90, 1: rng.choice([0, 89])}[person.cells.pop("good")]


@option(0.2)
def where(drawn, rng):
    drawn.set(where='desk in ("branch", "online")')
    for person in drawn.people:
        person.cells["desk"] = rng.choices(["Branch", "online", "broker"], [5, 5, 1])[0]
        person.left_out |= person.cells["desk"] == "broker"


# Money.


@option(0.7, needs=["label"])
def money(drawn, rng):
    choices = [
        {"payoff": {"tp": 3, "fp": -2}},
        {"payoff": {"tp": 2, "tn": 0.5}, "cost": {"fp": 2, "fn": 0.25}},
        {"payoff": {"tp": "0.75*amount", "fp": "-0.5*amount"}},
        {"payoff": {"tp": "amount - 0.5"}, "cost": {"fp": "amount"}},
    ]
    drawn.set(**rng.choice(choices))


@option(1, FITTING, needs=["blank_outcomes"])
def assume(drawn, rng):
    if not drawn.has("money"):
        drawn.set(payoff={"tp": 1, "fp": -1})
    ways = (
        ["worst"] if drawn.command == "challenge" or drawn.has("unscored") else ["worst", "score"]
    )
    drawn.set(assume=rng.choice(ways))


@option(0.6, needs=["assume"], unless=["unscored"])
def trend(drawn, rng):
    drawn.set(assume="trend", worse_by=rng.choice([1, 1.5, 4]))


@option(0.5, ("optimize", "compare"), unless=["payoff"])
def objective(drawn, rng):
    drawn.set(objective=rng.choice(["balanced_accuracy", "f1"]))


@option(0.25, ("monitor", *FITTING))
def budget(drawn, rng):
    total = sum(person.size * person.amount for person in drawn.people)
    periods = len(MONTHS) if drawn.command == "monitor" else 1
    drawn.set(budget={"amount": round(total * rng.uniform(0.3, 0.6) / periods)})


@option(0.25, FITTING)
def capacity(drawn, rng):
    drawn.set(capacity=rng.choice([0.4, 0.6, round(sum(p.size for p in drawn.people) / 2)]))


# The search.


@option(0.3, FITTING)
def segment(drawn, rng):
    drawn.set(segment=["product"])


@option(0.6, ("optimize",), needs=["group"], unless=["segment"])
def strategy(drawn, rng):
    drawn.set(strategy=rng.choice(["per-group", "randomized"]), id="id")


@option(0.25, ("optimize",), needs=["money"], unless=["reverse", "assume", "strategy"])
def rank_by(drawn, rng):
    """From here on, a person's score is the expected gain from selecting them."""
    drawn.set(rank_by="value")
    recount = Recount(drawn)
    for person in drawn.people:
        tp, fp, fn, tn = (recount.earns(cell, person) for cell in CELLS)
        if person.score is not None:
            person.score = person.score * (tp - fn) + (1 - person.score) * (fp - tn)


@option(0.25, ("optimize",), needs=["money"])
def validate(drawn, rng):
    del drawn.options["folds"]
    drawn.set(validate="later.csv")


@option(0.25, ("challenge",))
def blend(drawn, rng):
    drawn.set(blend=True)


@option(0.4, ("optimize",), needs=["folds"])
def held_out_folds(drawn, rng):
    drawn.set(folds=2)


@option(1, ("compare",))
def strategies(drawn, rng):
    others = ["per-segment"] * 2 if drawn.has("segment") else ["per-group", "randomized"]
    if (drawn.has("membership") and not drawn.has("segment")) or rng.random() < 0.5:
        drawn.set(strategy=["single"])
    else:
        drawn.set(strategy=["single", rng.choice(others)])


# Limits.

LIMITS = {
    "impact_ratio": [0.5, 0.8, 0.9],
    "demographic_parity": [0.05, 0.15, 0.4],
    "selection_rate_min": [0.1, 0.3],
    "selection_rate_max": [0.6, 0.9],
    "equal_opportunity": [0.1, 0.25, 0.6],
    "equalized_odds": [0.2, 0.5],
    "tpr_ratio": [0.5, 0.8],
    "accuracy_gap": [0.1, 0.4],
    "tpr_min": [0.3, 0.6],
    "fpr_max": [0.3, 0.7],
    "ppv_min": [0.5, 0.7],
}
WITHOUT_OUTCOMES = list(LIMITS)[:4]


def compares(name):
    return not name.endswith(("_min", "_max"))


@option(0.9)
def require(drawn, rng):
    names = [*LIMITS, "impact_ratio"] if drawn.has("label") else list(WITHOUT_OUTCOMES)
    if drawn.has("probabilities") and drawn.command in FITTING:
        names.remove("ppv_min")
    limits, how_many = {}, 1 if drawn.command == "compare" else rng.randint(1, 3)
    for name in dict.fromkeys(rng.sample(names, how_many)):
        scopes = ["", "", "each:", f"{rng.choice(drawn.columns)}:"]
        if len(drawn.columns) > 1:
            scopes.append("joint:")
        # A search refuses a rate that is undefined, as it may be in a stratum's small groups.
        may_be_undefined = drawn.has("second_group") and name not in WITHOUT_OUTCOMES
        if drawn.has("given") and not (may_be_undefined and drawn.command in FITTING):
            scopes += ["strata:", "strata:"]
        if not compares(name):
            scopes.append("overall:")
        limits[rng.choice(scopes) + name] = rng.choice(LIMITS[name])
    drawn.set(require=limits)


@option(0.35, needs=["require"])
def versus_reference(drawn, rng):
    if any(map(compares, drawn.options["require"])):
        references = {column: REFERENCES[column] for column in drawn.columns}
        drawn.set(versus="reference", reference=references)


@option(0.25, LABELLED, needs=["group"], unless=["versus"])
def min_group_size(drawn, rng):
    """This leaves out the smallest groups. Under weights, a group's size is its rows."""
    people = sum(person.size for person in drawn.people) if drawn.has("count") else 250
    if drawn.command == "monitor":
        people /= len(MONTHS)
    drawn.set(min_group_size=round(people / (10 if drawn.has("second_group") else 5)))


@option(0.15, ("optimize",), needs=["require"], unless=["blank_outcomes", "validate"])
def guarantee(drawn, rng):
    drawn.set(guarantee=rng.choice([0.6, 0.9]))


@option(0.25)
def repeated_people(drawn, rng):
    drawn.set(id="id")
    for person in drawn.people:
        person.cells["id"] = f"synthetic-{rng.randrange(120)}"


@option(0.2)
def confidence(drawn, rng):
    drawn.set(confidence=rng.choice([0.8, 0.99]))


@option(0.2, ("audit", "impact"), needs=["require"])
def observed(drawn, rng):
    drawn.set(observed=True)


@option(0.2, needs=["group"], unless=["validate"])
def join(drawn, rng):
    drawn.set(join="groups.parquet", on="row")
    for row, person in enumerate(drawn.people):
        person.cells["row"] = row


@option(0.4, ["audit"], unless=["decision"])
def bands(drawn, rng):
    drawn.set(bands="0.25,0.5")


@option(1)
def source(drawn, rng):
    sources = ["csv", "csv", "european", "two files", "parquet", "json lines"]
    if not drawn.has("observed"):
        sources += ["pandas", "polars"]
    if drawn.command != "challenge" and not drawn.has("policy", "rank_by", "validate", "stages"):
        sources += ["tally", "two tallies"]
    drawn.source = "csv" if drawn.has("validate") else rng.choice(sources)


@option(0.3, ["audit"], unless=["decision", "top_scores"])
def recorded(drawn, rng):
    if drawn.source not in ("tally", "two tallies"):  # A tally would keep them as --given.
        drawn.set(decision="decided", selected=["1"])


@option(0.6, needs=["trend"])
def recorded_beside_a_trend(drawn, rng):
    recorded(drawn, rng)
