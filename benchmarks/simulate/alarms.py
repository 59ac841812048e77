"""The alarms of `monitor`, over runs of 36 periods."""

import numpy as np

import faircut
from benchmarks.simulate.targets import Target, endless, sizes_text

PERIODS, FALL_AFTER, CAUGHT_WITHIN = 36, 30, 5
# Each has a requirement, the groups' sizes in a period, and selection rates that are on its limit.
ON_THE_LIMIT = [
    ("impact_ratio=0.8", (500, 1500), (0.48, 0.6)),
    ("impact_ratio=0.8", (15, 40), (0.48, 0.6)),
    ("impact_ratio=0.8", (20_000, 60_000), (0.48, 0.6)),
    ("impact_ratio=0.8", (5_000, 30), (0.04, 0.05)),
    ("impact_ratio=0.8", (20, 50, 400, 2_000), (0.48, 0.6, 0.48, 0.6)),
    ("demographic_parity=0", (200, 200), (0.5, 0.5)),
    ("demographic_parity=0.12,impact_ratio=0.8", (25, 3_000), (0.48, 0.6)),
]
# Each has the people of a period, the groups' shares, and the factor that makes outcomes rare.
UNCHANGED = [
    (15, (0.5, 0.5), 1),
    (60, (0.7, 0.2, 0.07, 0.03), 1),
    (200, (0.75, 0.25), 0.05),
    (400, (0.05,) * 20, 1),
    (2_000, (0.75, 0.25), 1),
]
# Each has the approved of a period, their bad rate, and the share of them with a blank outcome.
STEADY_BLANKS = [
    (6_000, 0.03, 0.15),
    (300, 0.01, 0.5),
    (100_000, 0.001, 0.15),
    (100, 0.2, 0.3),
    (2_000, 0.002, 0),
]


def _standing(rows, kinds, **options):
    """For each period, whether an alarm of one of these kinds stands."""
    periods = faircut.monitor(rows, date="t", **options).to_dict()["periods"]
    return np.array([any(alarm["kind"] in kinds for alarm in each["alarms"]) for each in periods])


def requirement_alarms(random, require, sizes, rates_by_period):
    selected = random.binomial(sizes, rates_by_period)
    people = np.array([sizes - selected, selected])
    decision, period, group = np.indices(people.shape).reshape(3, -1)
    rows = {"d": decision, "t": period, "g": group, "n": people.ravel()}
    return _standing(rows, ["requirement"], decision="d", group="g", count="n", require=require)


def drift_alarms(random, people, shares, rarity):
    score = random.beta(3, 2, people * PERIODS)
    rows = {
        "t": np.arange(PERIODS).repeat(people),
        "g": random.choice(len(shares), len(score), p=shares),
        "s": score,
        "y": random.random(len(score)) < score * rarity,
    }
    kinds = "scores", "outcomes", "groups"
    return _standing(rows, kinds, label="y", score="s", threshold=0.5, group="g")


def outcome_alarms(random, approved, bad_rates, blank, **options):
    """As many again are refused, and have no outcome."""
    chances = [[1, (1 - blank) * (1 - bad), (1 - blank) * bad, blank] for bad in bad_rates]
    rows = {
        "t": np.arange(len(chances)).repeat(4),
        "d": [0, 1, 1, 1] * len(chances),
        "y": [None, 1, 0, None] * len(chances),
        "n": random.multinomial(2 * approved, np.divide(chances, 2)).ravel(),
    }
    kinds = "requirement", "outcomes"
    return _standing(rows, kinds, label="y", decision="d", count="n", **options)


def on_the_limit(require, sizes, rates):
    case = f"{require}, {sizes_text(sizes)}"

    def alarmed(random):
        return requirement_alarms(random, require, sizes, [rates] * PERIODS).any()

    return Target("a run on the limit raises an alarm", case, endless(case, alarmed), 0.05, False)


def unchanged(people, shares, rarity):
    case = f"{people:,} people in {len(shares)} groups{', rare outcomes' if rarity < 1 else ''}"
    runs = endless(case, lambda random: drift_alarms(random, people, shares, rarity).any())
    return Target("an unchanged run raises a drift alarm", case, runs, 0.05, False)


def steady_blanks(approved, bad, blank):
    """The bad rate is also on a limit, so both error rates are spent."""
    case = f"{approved:,} approved, {bad:.1%} bad, {blank:.0%} blank"

    def alarmed(random):
        limit = {"overall:bad_rate_max": bad}
        return outcome_alarms(random, approved, [bad] * PERIODS, blank, require=limit).any()

    measure = "a run with steady blanks and rare outcomes raises an alarm"
    return Target(measure, case, endless(case, alarmed), 0.05, False)


def sampled_outcomes():
    """A tenth of the bad loans are kept, and each of them weighs ten."""
    case = "2,000 rows, with weights that follow the outcome"

    def alarmed(random):
        bad = random.random(2_000 * PERIODS) < 0.005
        rows = {"t": np.arange(PERIODS).repeat(2_000), "d": bad | True, "y": ~bad, "w": 1 + 9 * bad}
        return _standing(rows, ["outcomes"], label="y", decision="d", weight="w").any()

    return Target(
        "an unchanged run raises a drift alarm", case, endless(case, alarmed), 0.05, False
    )


def late_fall(sizes):
    rates = [(0.85 * 0.6, 0.6)] * FALL_AFTER + [(0.7 * 0.6, 0.6)] * CAUGHT_WITHIN

    def caught(random):
        return requirement_alarms(random, "impact_ratio=0.8", sizes, rates)[FALL_AFTER:].any()

    case = sizes_text(sizes)
    measure = "a fall from 0.85 to 0.70 is caught in five periods"
    return Target(measure, case, endless(case, caught), 0.9, True)


def late_rise():
    rates = [0.01] * FALL_AFTER + [0.03] * CAUGHT_WITHIN

    def caught(random):
        return outcome_alarms(random, 6_000, rates, 0.15)[FALL_AFTER:].any()

    case = "6,000 approved, 15% blank"
    measure = "a rise of the bad rate from 1% to 3% is caught in five periods"
    return Target(measure, case, endless(case, caught), 0.9, True)


def alarms(quick):
    cases = slice(1 if quick else None)
    yield from (on_the_limit(*case) for case in ON_THE_LIMIT[cases])
    yield from (unchanged(*case) for case in UNCHANGED[cases])
    yield from (steady_blanks(*case) for case in STEADY_BLANKS[cases])
    yield sampled_outcomes()
    yield from map(late_fall, [(500, 1500), (20_000, 60_000)][cases])
    yield late_rise()
