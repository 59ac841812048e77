"""The tests on scores themselves, and the intervals of the metrics that are not shares."""

from itertools import product, tee
from operator import itemgetter

import numpy as np

from benchmarks.simulate.targets import covered, endless, false_alarms, found, sizes_text
from faircut.core.counts.ladder import PEOPLE, ROWS, WEIGHT_SQUARED, Ladder
from faircut.core.counts.layout import Layout, RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.money import parse_money
from faircut.core.rates import AGAINST_BACKGROUND, OTHER_METRICS
from faircut.measure.audit import audit_tally
from faircut.measure.calibration import score_tests
from faircut.options.goal import Question

SIZES = [
    (10, 10),
    (27, 10_000),
    (500, 500),
    (10, 30, 100, 300, 1_000, 10_000),
    (10,) * 20,
    (250,) * 20,
    (10,) * 19 + (10_000,),
]
# The mean and deviation of the log odds. Base rates are about 0.5, 0.02 and, very skewed, 0.02.
SHAPES = {"even": (0, 1.5), "rare": (-4.4, 1), "skewed": (-8, 3.5)}
METRICS = ["balanced_accuracy", "f1", *OTHER_METRICS, "profit"]
METRICS = [name for name in METRICS if name not in AGAINST_BACKGROUND]  # Those need groups.
LEVELS = 20_000  # scores in a population, from which large samples are drawn as counts


def logistic(log_odds):
    return 1 / (1 + np.exp(-log_odds))


class Population:
    """Calibrated scores, normal on the log-odds scale. Masses are by outcome and score."""

    def __init__(self, shape):
        mean, deviation = SHAPES[shape]
        self.deviates = np.linspace(-6, 6, LEVELS)
        self.log_odds = mean + deviation * self.deviates
        self.score = logistic(self.log_odds)

    def mass(self, shift=0.0, log_odds=None):
        risk = self.score if log_odds is None else logistic(log_odds)
        mass = np.exp(-((self.deviates - shift) ** 2) / 2) * np.array([1 - risk, risk])
        return mass / mass.sum()

    def sampler(self, mass, size, survey=False):
        """A function from a generator to a ladder of so many people."""
        reached = mass.ravel().cumsum()

        def sample(random):
            if size > LEVELS:
                people = random.multinomial(size, mass.ravel()).reshape(2, -1).astype(float)
                return Ladder(self.score, {PEOPLE: people}).take(people.any(axis=0))
            drawn = reached.searchsorted(np.sort(random.random(size)) * reached[-1])
            label, level = np.divmod(drawn, LEVELS)
            weight = random.lognormal(0, 0.7, size) if survey else np.ones(size)
            powers = {PEOPLE: 1, ROWS: 0, WEIGHT_SQUARED: 2} if survey else {PEOPLE: 1}
            levels, place = np.unique(level, return_inverse=True)
            slots = label * len(levels) + place
            sums = {
                key: np.bincount(slots, weight**power, 2 * len(levels)).reshape(2, -1)
                for key, power in powers.items()
            }
            return Ladder(self.score[levels], sums)

        return sample

    def p_values(self, test, case, masses, sizes, survey=False):
        samplers = [self.sampler(*group, survey) for group in zip(masses, sizes, strict=True)]

        def sample(random):
            groups = [[draw(random)] for draw in samplers]
            return score_tests(groups, sum(sizes), has_outcomes=True, design_effect=1)[test].p_value

        return endless(test + case, sample)


def true_nulls(shape, sizes, survey=False):
    """Each criterion holds while the other two fail."""
    population = Population(shape)
    case = f"{sizes_text(sizes)}, {shape}{', survey weights' if survey else ''}"
    shifts, plain = np.linspace(-0.75, 0.75, len(sizes)), population.mass()
    by_outcome = [plain * np.array([[1], [np.exp(shift)]]) for shift in shifts]
    nulls = {
        "independence": [population.mass(0, population.log_odds + shift) for shift in shifts],
        "separation": [mass / mass.sum() for mass in by_outcome],
        "sufficiency": [population.mass(shift) for shift in shifts],
    }
    for test, masses in nulls.items():
        p_values = population.p_values(test, case, masses, sizes, survey)
        yield false_alarms(test, case, p_values)


def score_levels(quick):
    for sizes, shape in list(product(SIZES, ["even", "skewed"]))[:: 9 if quick else 1]:
        yield from true_nulls(shape, sizes)
    yield from true_nulls("rare", (250,) * 6)
    yield from true_nulls("even", (100, 300, 1_000), survey=True)


def million(quick):
    cases = [("skewed", (500_000,) * 2), ("even", (500_000,) * 2), ("rare", (10, 990, 999_000))]
    for shape, sizes in cases[:1] if quick else [*cases, ("even", (200_000,) * 5)]:
        yield from true_nulls(shape, sizes)


def score_power(quick):
    population = Population("even")
    plain, odds = population.mass(), population.log_odds
    # Half of one group and 35% of the other score above the middle.
    shifted = population.mass(-0.3853)
    middle = abs(population.deviates) < 0.6745
    for test, case, other, size in [
        ("independence", "selection rates 0.35 and 0.5", shifted, 500),
        ("separation", "both error rates 0.15 apart", _both_shifted(plain), 500),
        ("sufficiency", "outcome rates 0.15 apart", population.mass(0, odds - 0.89), 500),
        ("sufficiency", "slopes 1 and 0.4, crossing", population.mass(0, 0.4 * odds), 1_000),
        ("sufficiency", "only the middle is off", population.mass(0, odds + 0.5 * middle), 2_500),
    ]:
        case = f"2 of {size:,}, {case}"
        p_values = population.p_values(test, case, [plain, other], (size, size))
        yield found(test, case, p_values)


def _both_shifted(mass):
    """Each outcome's scores moved down until 15% more of it lies under its old median."""
    shares = mass.cumsum(axis=1) / mass.sum(axis=1, keepdims=True)
    moves = [row.searchsorted(0.65) - row.searchsorted(0.5) for row in shares]
    return np.array([np.roll(row, -move) for row, move in zip(mass, moves, strict=True)])


def metrics(quick):
    """The truth is the audit of the population itself."""
    cases = [("even", 30), ("even", 100), ("even", 2_000), ("rare", 500), ("rare", 2_000)]
    for (shape, size), bend in list(product(cases, [0, 0.5]))[:: 7 if quick else 1]:
        yield from _one_population(shape, size, bend)


def _one_population(shape, size, bend):
    population, question = Population(shape), Question(money=parse_money("tp=300,fp=-700", None))
    case = f"{size:,} people, {shape}, {'mis' if bend else ''}calibrated"
    mass = population.mass(0, population.log_odds + bend)
    rule = ((float(logistic(SHAPES[shape][0] + 1)), 1.0),)

    def audit(ladder):
        tally = Tally(Layout(label="y", score="r"), {((), ()): ladder}, RowCounts(size))
        overall = audit_tally(tally, question, rule).overall
        return overall.metrics | {"profit": overall.profit}

    truth = audit(Ladder(population.score, {PEOPLE: mass * size}))
    draw = population.sampler(mass, size)
    audits = tee(endless(case, lambda random: audit(draw(random))), len(METRICS))
    for name, estimates in zip(METRICS, audits, strict=True):
        yield covered(name, case, map(itemgetter(name), estimates), truth[name].value)
