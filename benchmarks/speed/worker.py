"""Times one contender. A contender prepares its input and returns the call to be timed."""

import importlib
import json
import resource
import sys
import time

_SECONDS_WORTH_REPEATING = 10
_MOST_REPEATS = 15


def main(contender, arguments):
    module, function = contender.split(":")
    prepare = getattr(importlib.import_module(f"benchmarks.speed.{module}"), function)
    options = json.loads(arguments)
    repeats = options.pop("repeats", _MOST_REPEATS)
    call = prepare(**options)
    times = []
    # The best run counts, so no tool pays for the imports that its first call makes.
    while len(times) < repeats and sum(times) < _SECONDS_WORTH_REPEATING:
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    answer = answer() if callable(answer) else answer  # checking it is not part of the race
    print(json.dumps({"seconds": min(times), "megabytes": megabytes, "answer": answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
