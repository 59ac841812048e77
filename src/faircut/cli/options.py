"""Every option, defined once. Values stay text here: the API checks them, for both front doors."""

from typing import Annotated, Any

import typer

_COLUMNS, _DECISIONS, _AIM = "Columns", "Decisions", "Money and requirements"
_SEARCH, _STATISTICS, _READING, _OUTPUT = "Search", "Statistics", "Reading the data", "Output"
SECTIONS = (_COLUMNS, _DECISIONS, _AIM, _SEARCH, _STATISTICS, _READING, _OUTPUT)
One = str | None
Many = list[str] | None


def _option(usage: str, section: str, text: str) -> Any:
    flag, _, value = usage.partition(" ")
    return typer.Option(
        flag, metavar=value or None, help=text, rich_help_panel=section, show_default=False
    )


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="CSV, TSV, Parquet, JSON Lines or xlsx files, a folder of them, saved tallies, or - "
        "for standard input.",
    ),
]
PolicyFile = Annotated[
    str, typer.Argument(metavar="POLICY", help="A policy file, as written by optimize --save.")
]

Label = Annotated[One, _option("--label COLUMN", _COLUMNS, "The true outcome.")]
Score = Annotated[One, _option("--score COLUMN", _COLUMNS, "The classifier's score.")]
Decision = Annotated[
    One, _option("--decision COLUMN", _COLUMNS, "The decision made, in place of a score.")
]
Group = Annotated[
    Many, _option("--group COLUMN", _COLUMNS, "The groups. Repeat it for intersections.")
]
Given = Annotated[
    Many,
    _option("--given COLUMN", _COLUMNS, "Also compare the groups within each value of this."),
]
Count = Annotated[One, _option("--count COLUMN", _COLUMNS, "How many people a row stands for.")]
Weight = Annotated[One, _option("--weight COLUMN", _COLUMNS, "A row's survey weight.")]
Id = Annotated[One, _option("--id COLUMN", _COLUMNS, "What keys the draw of a randomized policy.")]
Bins = Annotated[
    Many,
    _option("--bins COLUMN=EDGES", _COLUMNS, "Groups from a numeric column: age=25,40,62."),
]

Threshold = Annotated[
    One,
    _option(
        "--threshold T",
        _DECISIONS,
        "Select those who score T or more. Default 0.5, if all scores lie from 0 to 1.",
    ),
]
Cutoff = Annotated[
    One,
    _option("--threshold T", _DECISIONS, "Select from the score T up, not from above the median."),
]
ExactAt = Annotated[
    Many,
    _option(
        "--threshold T",
        _DECISIONS,
        "Keep the counts exact at T, should a large file need bins. Repeatable.",
    ),
]
Policy = Annotated[
    One,
    _option(
        "--policy FILE",
        _DECISIONS,
        "Decide by a saved policy. Its columns and options become the defaults.",
    ),
]
Fallback = Annotated[
    bool,
    _option("--fallback", _DECISIONS, "Give blank and unseen groups the single threshold."),
]
Positive = Annotated[
    One,
    _option(
        "--positive VALUE",
        _DECISIONS,
        "The value that counts as 1, unless it is 1, true or yes.",
    ),
]
Reverse = Annotated[bool, _option("--reverse", _DECISIONS, "Low scores mean positive.")]
Adverse = Annotated[
    bool, _option("--adverse", _DECISIONS, "Being selected harms the person, as a flag does.")
]

Payoff = Annotated[
    Many,
    _option(
        "--payoff CELL=AMOUNT",
        _AIM,
        "What tp, fp, fn and tn each earn: tp=200,fp=-1000, or from columns, "
        "'tp=0.2*amount,fp=-amount'.",
    ),
]
Cost = Annotated[
    Many, _option("--cost CELL=AMOUNT", _AIM, "What each costs, written alike: fp=5,fn=1.")
]
Objective = Annotated[
    One,
    _option(
        "--objective NAME", _AIM, "In place of money: accuracy (default), balanced_accuracy, f1."
    ),
]
Require = Annotated[
    Many,
    _option(
        "--require NAME=LIMIT",
        _AIM,
        "Repeatable. impact_ratio is kept at or above its limit; the gaps demographic_parity, "
        "equal_opportunity, predictive_equality, equalized_odds and predictive_parity at or "
        "below. Also METRIC_gap, _ratio, _min and _max, as in tpr_min=0.7.",
    ),
]
Observed = Annotated[
    bool, _option("--observed", _AIM, "Judge by the observed values, not by their intervals.")
]
Capacity = Annotated[
    One, _option("--capacity SHARE", _AIM, "Select at most this share of the people.")
]
MinGroupSize = Annotated[
    One,
    _option("--min-group-size N", _AIM, "Leave smaller groups out of gaps and requirements."),
]

Strategy = Annotated[
    One,
    _option(
        "--strategy NAME",
        _SEARCH,
        "single (default): one threshold. per-group: one for each group. randomized: a mix for "
        "each group.",
    ),
]
Strategies = Annotated[
    Many,
    _option(
        "--strategy NAME", _SEARCH, "single, per-group or randomized. Repeatable; default all."
    ),
]
Guarantee = Annotated[
    One,
    _option("--guarantee P", _SEARCH, "Keep the requirements on new data with probability P."),
]
Folds = Annotated[
    One, _option("--folds K", _SEARCH, "Folds of optimize's held-out check. Default 5; 0 for none.")
]
TimeLimit = Annotated[
    One, _option("--time-limit SECONDS", _SEARCH, "Then give the best found. Default 60.")
]
Seed = Annotated[One, _option("--seed N", _SEARCH, "Seeds the folds and the draws. Default 0.")]

Confidence = Annotated[
    One, _option("--confidence P", _STATISTICS, "Level of intervals and verdicts. Default 0.95.")
]
Reference = Annotated[
    Many,
    _option(
        "--reference VALUE",
        _STATISTICS,
        "The group to set the others against; one for each --group. Default the largest.",
    ),
]
ExcludeSmall = Annotated[
    bool,
    _option("--exclude-small", _STATISTICS, "Leave categories under 2% out of the ratios."),
]

Unknown = Annotated[
    Many, _option("--unknown VALUE", _READING, "A group value that means unknown. Repeatable.")
]
DropMissing = Annotated[
    bool, _option("--drop-missing", _READING, "Drop and count rows with a blank score or label.")
]
Encoding = Annotated[
    One, _option("--encoding NAME", _READING, "For text that is not UTF-8: cp1252, utf-16.")
]
Decimal = Annotated[
    One, _option("--decimal MARK", _READING, "The decimal mark, . or , where 1,234 could be both.")
]
Sheet = Annotated[One, _option("--sheet NAME", _READING, "The sheet of an xlsx workbook.")]

Json = Annotated[bool, _option("--json", _OUTPUT, "Print JSON, with every figure, and no text.")]
Html = Annotated[One, _option("--html FILE", _OUTPUT, "Write the report, one offline page.")]
Csv = Annotated[One, _option("--csv FILE", _OUTPUT, "Write the tables as CSV.")]
Thresholds = Annotated[
    One,
    _option("--thresholds FILE", _OUTPUT, "Write the counts and rates at every threshold as CSV."),
]
Save = Annotated[One, _option("--save FILE", _OUTPUT, "Write the policy, for apply and export.")]
Out = Annotated[str, _option("--out FILE", _OUTPUT, "The file to write.")]
OutFolder = Annotated[
    str, _option("--out FOLDER", _OUTPUT, "Where to write. Default the current folder.")
]
Name = Annotated[
    One, _option("--name COLUMN", _OUTPUT, "What to call the new column. Default decision.")
]
Sql = Annotated[str, _option("--sql DIALECT", _OUTPUT, "duckdb, postgresql, sqlite or spark.")]
