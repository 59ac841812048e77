"""python -m benchmarks.simulate [--quick] [SECTION ...]: exits with 1 if a target is missed."""

import argparse
import sys
from collections import defaultdict

from benchmarks.simulate import alarms, challengers, people, rates, scores

# Each is a function from `quick` to its targets.
SECTIONS = {
    "intervals": rates.intervals,
    "tests": rates.tests,
    "strata": rates.strata,
    "metrics": scores.metrics,
    "scores": scores.score_levels,
    "million": scores.million,
    "power": scores.score_power,
    "alarms": alarms.alarms,
    "challenge": challengers.challenges,
    "people": people.audits,
    "people-challenge": people.challenges,
    "people-monitor": people.panels,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulate", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer cases and samples")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    print("| Section | Measure | Cases | Lowest | Highest | Target | Worst case |")
    print("| --- " * 7 + "|")
    misses = []
    for section in options.sections or SECTIONS:
        by_measure = defaultdict(list)
        for target in SECTIONS[section](options.quick):
            by_measure[target.measure].append(target.run(options.quick))
        for results in by_measure.values():
            print(f"| {section} | {_summary(results)} |", flush=True)
            misses += [result for result in results if not result.reached]
    for miss in misses:
        target = miss.target
        print(f"Missed: {target.measure} in {miss.share:.1%} of {miss.samples}: {target.case}")
    return 1 if misses else 0


def _summary(results):
    by_share = sorted(results, key=lambda result: result.share)
    lowest, highest = by_share[0], by_share[-1]
    worst, sign = (lowest.target, ">=") if lowest.target.at_least else (highest.target, "<=")
    return (
        f"{worst.measure} | {len(results)} | {lowest.share:.1%} | {highest.share:.1%} "
        f"| {sign} {worst.share:.0%} | {worst.case}"
    )


if __name__ == "__main__":
    sys.exit(main())
