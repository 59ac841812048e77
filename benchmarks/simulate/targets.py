"""Something that should happen at least, or at most, so often; and how often it does."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

LEVEL = 0.05
COVERAGE, FALSE_ALARMS, POWER = 0.93, 0.07, 0.95
# Sampling goes on to the next total unless the share is clear of its target by so many standard
# errors. The last total must reach the target itself. A quick run only catches gross faults.
TOTALS, ERRORS_CLEAR = (250, 1_000, 5_000), 1.5
QUICK_TOTAL, QUICK_ERRORS_ALLOWED = 60, 3.5


@dataclass(frozen=True)
class Target:
    measure: str
    case: str
    happened: Iterator[bool]  # in each of endless samples
    share: float
    at_least: bool

    def run(self, quick):
        seen = []
        for total in [QUICK_TOTAL] if quick else TOTALS:
            seen += islice(self.happened, total - len(seen))
            room = (np.mean(seen) - self.share) * (1 if self.at_least else -1)
            errors = room / math.sqrt(self.share * (1 - self.share) / total)
            if errors >= ERRORS_CLEAR:
                break
        return Result(self, np.mean(seen), total, errors >= -QUICK_ERRORS_ALLOWED * quick)


@dataclass(frozen=True)
class Result:
    target: Target
    share: float
    samples: int
    reached: bool


def covered(measure, case, estimates, truth):
    """An undefined estimate claims nothing, so it is not counted."""
    held = (it.low - 1e-12 <= truth <= it.high + 1e-12 for it in estimates if it.value is not None)
    return Target(f"{measure} covers", case, held, COVERAGE, True)


def false_alarms(measure, case, p_values):
    return Target(f"{measure} rejects a true null", case, _rejected(p_values), FALSE_ALARMS, False)


def found(measure, case, p_values):
    return Target(f"{measure} finds a difference", case, _rejected(p_values), POWER, True)


def _rejected(p_values):
    return (p_value is not None and p_value <= LEVEL for p_value in p_values)


def endless(case, sample):
    """Samples from a generator seeded by the name of the case, so any part can be run alone."""
    random = np.random.default_rng(zlib.crc32(case.encode()))
    while True:
        yield sample(random)


def sizes_text(sizes):
    values, counts = np.unique(sizes, return_counts=True)
    if len(values) > 3:
        return f"{len(sizes)} groups of {min(sizes):,} to {max(sizes):,}"
    return " + ".join(f"{count} of {size:,}" for size, count in zip(values, counts, strict=True))
