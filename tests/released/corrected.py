"""Results that were wrong in the release and now differ from the record on purpose.

An entry is a pattern for the names of cases, a pattern for paths in their outcome, and a sentence
that says what was wrong. A failing test prints the paths, such as `json/groups/0/metrics/tpr/low`,
and `*` stands for any text. Keep each pattern as narrow as the correction. An entry that matches
no difference fails the tests. A case that is run again on an older release's files needs no entry
of its own.
"""

CORRECTED: list[tuple[str, str, str]] = []

CORRECTED += [
    ("optimize a loss", "exit", "A policy that makes no use of the scores was a success.")
]

CORRECTED += [
    ("export value to *", "sql", "SQL took any number for the probability of an expected value."),
    (
        "tally of w*",
        "json/inputs/0/sha256",
        "A tally did not say whether it was counted for money.",
    ),
]

CORRECTED += [
    (f"export {policy} to *", "sql", "A boolean column of a formula gave NULL or an error.")
    for policy in ("formula", "value")
]

_NEW_SCORES = "Scores outside the baseline's shared its outermost bins."
CORRECTED += [
    ("monitor drift", "json/periods/[345]/psi", _NEW_SCORES),
    ("monitor drift", "json/periods/[345]/alarms/0/*value", _NEW_SCORES),
    ("monitor a policy*", "exit", "A ratio that nobody's selection left undefined was no alarm."),
]

_EQUAL_MIXES = "Several mixes earn the same at the same rates, and the solver now reaches another."
CORRECTED += [
    ("optimize randomized", path, _EQUAL_MIXES)
    for path in (
        "json/left_to_chance",
        "json/held_out/*",
        "json/note_codes/[12]/values/*",
        "*/mix*",
    )
]
CORRECTED += [
    ("python optimize a frame", f"result/json/{path}", _EQUAL_MIXES)
    for path in (
        "left_to_chance",
        "*/mix/*",
        "audit/*/lowest/region",
        "audit/*/fpr/difference/value",
    )
]

_LIMITS = "A challenge forgot the requirements of today's policy."
CORRECTED += [("challenge a policy", "json*", _LIMITS), ("challenge a policy*", "exit", _LIMITS)]

_TENTHS = "Calibration was measured in tenths of the scale, so rare outcomes all shared one range."
CORRECTED += [
    ("*", "*/calibration_error/*", _TENTHS),
    ("*", "*calibration/*/points*", _TENTHS),
    ("python audit of arrays", "result/table/value/*", _TENTHS),
    ("python audit of arrays", "result/table/high/*", _TENTHS),
]

_WEIGHTS = "Intervals and tests took survey weights to be unrelated to outcomes and decisions."
_TESTED = "*low", "*high", "*p_value"
CORRECTED += [
    (case, path, _WEIGHTS)
    for case, paths in {
        "tally of money and weights": (*_TESTED, "*/statistic", "*/odds_ratio/value"),
        "optimize weights and amounts": (*_TESTED, "*/statistic", "*/odds_ratio/value"),
        "audit a tally": (*_TESTED, "*/statistic", "*/odds_ratio/value"),
        "audit weights": (*_TESTED, "*/statistic"),
        "audit a policy of amounts": (*_TESTED, "*/statistic", "*/more_rows"),
        "audit a tally of weighted shares": _TESTED,
        "monitor weights and scopes": (*_TESTED, "*/more_rows"),
        "tally of weighted shares": ("*low", "*high", "*/z"),
        "impact at the median": (*_TESTED, "*/z"),
    }.items()
    for path in paths
]

CORRECTED += [("audit fifths", "json/*", "Numbers that most people share were cut into fifths.")]

_CHOICE = "The choice among qualifiers was one more test, and its reasons were many."
_ENDS = "The interval of a change in a ratio reached beyond what a ratio can be."
CORRECTED += [
    ("challenge*", "json/candidates/*/against_simpler*", _CHOICE),
    ("challenge a limit", "json/candidates/0/reason", _CHOICE),
    ("challenge with a blend", "json/candidates/2/reason", _CHOICE),
    ("challenge with segments", "json/candidates/1/*", _CHOICE),
    *(
        ("challenge with segments", f"json/{key}", _CHOICE)
        for key in ("finding", "recommended", "policy")
    ),
    ("*challenge*", "*impact_ratio_difference?high*", _ENDS),
    ("challenge with weights", "*impact_ratio_difference/low", _ENDS),
]
