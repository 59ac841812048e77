"""python -m benchmarks [SECTION ...]: run it alone, on an otherwise idle machine."""

import argparse
import os
import platform
import sys

from benchmarks.speed import (
    challenge,
    chosen,
    coupled,
    files,
    monitoring,
    parquet,
    profits,
    results,
    scan,
    searches,
    sections,
    steps,
    strata,
    time_limit,
)

SECTIONS = {
    "decisions": sections.decisions,
    "scores": sections.scores,
    "fitting": sections.fitting,
    "optimizer": sections.optimizer,
    "time-limit": time_limit.time_limit,
    "strata-limit": searches.strata_in_time,
    "compare": searches.compare_with_segments,
    "coupled": coupled.races,
    "files": files.against_duckdb,
    "people": files.with_ids,
    "formats": files.against_release,
    "results": results.tables,
    "where": chosen.where,
    "join": chosen.join,
    "rules": chosen.rules,
    "steps": steps.steps,
    "powers": parquet.powers,
    "large": parquet.large,
    "billion": parquet.billion,
    "monitor": monitoring.against_audit,
    "monitor-days": monitoring.many_periods,
    "challenge": challenge.against_optimize,
    "challenge-large": challenge.large,
    "strata": strata.many_strata,
    "audits": strata.against_release,
    "scan": scan.against_bincount,
    "scan-peer": scan.against_divexplorer,
    "scan-large": scan.large,
    "startup": sections.startup,
    "profits": profits.against_peers,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    agreed = [SECTIONS[name]() for name in chosen]
    return 0 if all(agreed) else "Some answers disagree."


if __name__ == "__main__":
    sys.exit(main())
