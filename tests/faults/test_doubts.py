"""A limit that is kept only for want of decisions, or of some people, does not pass."""

import pytest

GATE = "--decision approved --count n --group g --require impact_ratio=0.8"


def table(saved, **groups):
    """Each group has its people who were approved, refused and left blank."""
    lines = [
        f"{name},{decision},{n}"
        for name, people in groups.items()
        for decision, n in zip((1, 0, ""), people, strict=True)
        if n
    ]
    saved("\n".join(["g,approved,n", *lines]))


@pytest.mark.parametrize("command", ["audit", "impact"])
@pytest.mark.parametrize("observed", ["", "--observed"])
@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ({"A": (700, 300, 0), "B": (0, 0, 900), "C": (700, 300, 0)}, '100.0% of "B", against 0.0%'),
        ({"A": (700, 300, 0), "B": (350, 150, 500)}, '50.0% of "B", against 0.0%'),
        ({"A": (700, 0, 300), "B": (300, 0, 700)}, '70.0% of "B", against 30.0%'),
        ({"A": (700, 0, 300), "B": (700, 0, 300)}, "Everybody is selected"),
    ],
)
def test_dropped_rows_that_could_hide_a_breach_leave_it_open(
    cli, saved, command, observed, groups, said
):
    table(saved, **groups)
    line = f"{command} t.csv {GATE} --drop-missing {observed}"
    assert said in cli(line, 3).prose
    (checked,) = cli(f"{line} --json", 3).json["requirements"]
    assert (checked["value"], checked["verdict"]) == (1, "inconclusive")


def test_a_tally_remembers_whom_it_dropped(cli, saved):
    table(saved, A=(700, 300, 0), B=(350, 150, 500))
    cli("tally t.csv --decision approved --count n --group g --drop-missing --out t.tally")
    assert '50.0% of "B"' in cli("audit t.tally --require impact_ratio=0.8", 3).prose


@pytest.mark.parametrize(
    ("groups", "code"),
    [
        ({"A": (700, 300, 400), "B": (700, 300, 410)}, 0),
        ({"A": (700, 300, 0), "B": (700, 300, 50)}, 0),
        ({"A": (700, 300, 0), "B": (700, 300, 0), "tiny": (0, 0, 20)}, 0),
        ({"A": (900, 0, 0), "B": (900, 0, 0)}, 0),
        ({"A": (700, 300, 0), "B": (150, 350, 500)}, 1),
    ],
)
def test_even_or_harmless_drops_change_no_verdict(cli, saved, groups, code):
    table(saved, **groups)
    cli(f"audit t.csv {GATE} --drop-missing --min-group-size 30", code)


def test_uneven_drops_are_said_without_a_requirement(cli, saved):
    table(saved, A=(700, 300, 0), B=(350, 150, 500))
    found = cli("audit t.csv --decision approved --count n --group g --drop-missing")
    assert '50.0% of "B", against 0.0% of the others' in " ".join(found.err.split())


@pytest.mark.parametrize("limit", ["demographic_parity=0.1", "equalized_odds=0.1", "fpr_max=1"])
@pytest.mark.parametrize(("threshold", "whom"), [(0.5, "Everybody"), (500, "Nobody")])
def test_a_threshold_on_another_scale_passes_nothing(cli, saved, limit, threshold, whom):
    rows = [f"{g},{y},{s},500" for g, s in (("A", 80), ("B", 20)) for y in (0, 1)]
    saved("\n".join(["g,y,s,n", *rows]))
    line = f"audit t.csv --label y --score s --count n --group g --threshold {threshold}"
    assert f"{whom} is selected" in cli(f"{line} --require {limit}", 3).prose
    cli(f"{line} --require base_rate_gap=0.1")


def test_recorded_decisions_that_select_nobody_pass_nothing(cli, saved):
    table(saved, A=(0, 900, 0), B=(0, 900, 0))
    line = "audit t.csv --decision approved --count n --group g --require demographic_parity=0.1"
    assert "Nobody is selected" in cli(line, 3).prose


def test_validation_data_in_which_nobody_is_selected_settle_nothing(cli, saved):
    rows = [(g, y, score) for g in "AB" for y, score in ((1, 0.8), (0, 0.2))]
    for name, scale in (("fit.csv", 1), ("later.csv", 0.01)):
        saved("\n".join(["g,y,s,n", *(f"{g},{y},{s * scale},500" for g, y, s in rows)]), name)
    line = "optimize fit.csv --label y --score s --count n --group g --require impact_ratio=0.8"
    assert (
        "cannot show whether impact_ratio is kept" in cli(f"{line} --validate later.csv", 3).prose
    )


def test_a_period_that_selects_nobody_is_not_excused_by_its_late_outcomes(cli, saved):
    cells = {"2026-01": ["1,1", "0,1", "0,0"], "2026-02": ["0,"]}
    rows = [f"{month},{g},{cell},300" for month in cells for cell in cells[month] for g in "AB"]
    saved("\n".join(["month,g,approved,y,n", *rows]))
    line = "monitor t.csv --decision approved --label y --count n --group g --date month"
    assert "nobody is selected" in cli(f"{line} --require equal_opportunity=0.1", 3).prose
