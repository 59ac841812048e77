"""What the readers say: flags on the command line, keywords in Python, and notes word for word."""

import pickle

import pytest

import faircut


@pytest.mark.parametrize(
    ("content", "options", "flag", "keyword"),
    [
        ("y,s\n1,\n0,1\n", {}, "with --drop-missing.", "with drop_missing=True."),
        ('y,s\n1,"1,234"\n', {}, "--decimal . or --decimal ,", "decimal='.' or decimal=','"),
        ("y,s\n1,0.5\n", {"decimal": ","}, "with --decimal ','.", "with decimal=','."),
        ("y,s\na,1\nb,0\n", {"positive": "c"}, "--positive 'c' was", "positive='c' was"),
        ("y,s,g\n1,1,#N/A\n", {"group": "g"}, "pass --unknown '#N/A'.", "pass unknown='#N/A'."),
        (b"y,s\n\xe9,1\n", {}, "with --encoding:", "with encoding=:"),
    ],
)
def test_an_error_names_flags_and_keywords(route, saved, content, options, flag, keyword):
    with pytest.raises(faircut.InputError) as refusal:
        faircut.tally(saved(content), label="y", score="s", **options)
    # A process pool sends errors back to its parent by pickling them.
    for error in (refusal.value, pickle.loads(pickle.dumps(refusal.value))):
        assert flag in error.args[0]
        assert keyword in str(error)
        assert "--" not in str(error)


def test_a_tally_names_the_option_that_it_was_counted_with():
    tally = faircut.tally({"y": [1, 0], "s": [1, 0], "g": ["a", "b"]}, score="s", group="g")
    with pytest.raises(faircut.InputError, match="with group='g', so") as refusal:
        faircut.audit(tally, group="h")
    assert "with --group 'g', so" in refusal.value.args[0]


@pytest.mark.parametrize(
    ("data", "options", "note"),
    [
        (
            {"y": ["paid"] * 2, "s": [0, 1]},
            {"score": "s", "positive": "late"},
            "No row of 'y' holds the positive value 'late': all are 'paid'.",
        ),
        (
            {"y": ["yes", "no"], "d": [0, 1]},
            {"decision": "d", "positive": "no"},
            "'d' does not use the label's words, so its 1, true or yes is read as deciding for "
            "'no'.",
        ),
        (
            {"y": [0] * 25, "s": [0] * 25, "c": [number / 2 for number in range(25)]},
            {"score": "s", "given": "c"},
            "'c' has many values, so it was cut into 5 quantile bins, at 2.5, 5, 7.5, 10. Choose "
            "other edges with --bins.",
        ),
    ],
)
def test_notes_keep_their_released_wording(data, options, note):
    assert faircut.tally(data, label="y", **options).notes == (note,)
