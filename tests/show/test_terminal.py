"""Terminal text fits 80 columns, keeps every number whole, and shows names as text."""

import random
import re

import numpy as np
import pytest
from pages import words
from rich.cells import cell_len

import faircut
from faircut.core.messages import Message
from faircut.show import formats
from faircut.show.document import Cell, Column, Deferred, Detail, Document, Paragraph, Table
from faircut.show.html import render
from faircut.show.terminal import Screen


def document(headline, *blocks, notes=()):
    return Document(
        kind="Trial",
        data_name="",
        about=[],
        confidence=0.95,
        headline=[Paragraph(headline)],
        summary=blocks,
        sections=[],
        notes=notes,
    )


def test_random_tables_fit_and_lose_nothing():
    draw = random.Random(0)
    for _ in range(200):
        names = ["".join(draw.choices("ab 東é", k=draw.randint(1, 120))) for _ in range(4)]
        numbers = [
            [f"{draw.randrange(10 ** draw.randint(1, 15)):,}" for _ in names]
            for _ in range(draw.randint(1, 9))
        ]
        columns = [Column("group", names, text=True), *(Column("n", n) for n in numbers)]
        text = Screen(document(names[0], Table("", columns))).body()
        assert max(map(cell_len, text.splitlines())) <= 80
        assert sorted(re.findall("[0-9,]+", text)) == sorted(n for row in numbers for n in row)
        assert text.count("東") >= "".join(names).count("東")


def test_each_level_of_detail_adds_to_the_one_before():
    made = []

    def costly():
        made.append(True)
        return [Paragraph("costly")]

    columns = [Column("name", ["a"]), Column("n", [Cell("1", remark="aside")])]
    trial = document(
        "finding", Table("", columns), Paragraph("more", detail=Detail.FULL), Deferred(costly)
    )

    def shown(text):
        return [word for word in ("finding", "aside", "more", "costly") if word in text]

    assert shown(Screen(trial).body()) == ["finding"]
    assert shown(Screen(trial, Detail.FULL).body()) == ["finding", "aside", "more"]
    assert shown(words(render.fragment(trial))) == ["finding", "aside"]
    assert not made
    assert shown(render.page(trial).split("<main>")[1]) == ["finding", "aside", "more", "costly"]


def test_messages_name_flags_on_the_command_line_and_keywords_in_python():
    message = Message("Add --require.")
    table = Table("", [Column("name", ["a"]), Column("n", [Cell("x", reason=message)])], [message])
    trial = document(message, table, notes=[message])
    flags, keywords = Screen(trial), Screen(trial, python=True)
    for text in (flags.body() + flags.notes(), render.page(trial)):
        assert (text.count("--require"), text.count("require=")) == (4, 0)
    for text in (keywords.body() + keywords.notes(), render.fragment(trial)):
        assert (text.count("--require"), text.count("require=")) == (0, 4)


def test_a_reason_keeps_the_case_of_the_name_it_starts_with():
    audit = faircut.audit(
        label=[1, 0, 0, 0], decision=[1, 0, 1, 0], group=list("aabb"), require="tpr_gap=0.1"
    )
    assert "is undefined. The reason: b has no positive outcomes." in " ".join(str(audit).split())


def results_for(names):
    draw = np.random.default_rng(0)
    size = 40 * len(names)
    score = draw.random(size).round(2)
    data = {
        "y": draw.random(size) < score,
        "s": score,
        "g": list(names) * 40,
        "c": draw.choice(["x", "y"], size),
        "n": draw.integers(1, 10**8, size),
    }
    shared = {"score": "s", "group": "g", "count": "n"}
    money = {**shared, "label": "y", "payoff": "tp=1234.56,fp=-999", "require": "tpr_gap=0.3"}
    return [
        faircut.audit(data, **money, given="c"),
        faircut.optimize(data, **money, strategy="randomized", folds=0),
        faircut.compare(data, **money, strategy="per-group", time_limit=1),
        faircut.impact(data, **shared),
    ]


def test_thirty_long_names_and_huge_counts_fit():
    names = [f"Native Hawaiian or Other Pacific Islander, not Hispanic, {n}" for n in range(30)]
    audit, *others = results_for(names)
    for result in (audit, *others):
        for text in (str(result), Screen(result._document(), Detail.FULL).body()):
            assert max(map(cell_len, text.splitlines())) <= 80
    words = format(audit, "all").split()
    for group in audit.to_dict()["groups"]:
        assert {f"{group[cell]:,}" for cell in ("n", "tp", "fp", "fn", "tn")} <= set(words)


def test_names_are_text_and_never_control_the_terminal():
    for result in results_for(["[bold]x[/]", "a\x1b[2Jb", "c\rd\u202ee"]):
        text = format(result, "all")
        assert str(result).replace("\n", "").isprintable()
        assert "[bold]x[/]" in text
        assert r"a\x1b[2Jb" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("adverse", "verb", "word"), [(False, "selects", "gains"), (True, "spares", "loses")]
)
def test_being_selected_is_a_loss_when_it_is_adverse(adverse, verb, word):
    best = faircut.optimize(
        label=[1, 1, 1, 0, 0, 0],
        score=[0.9, 0.8, 0.7, 0.6, 0.2, 0.1],
        group=list("aaabbb"),
        require={"demographic_parity": 0.7},
        adverse=adverse,
        payoff="tp=5,fp=-1",
    )
    assert re.search(rf"^b +3 +0 +1 +\+1 +{word}$", format(best, "all"), re.MULTILINE)
    assert f'{verb} 1 {"fewer" if adverse else "more"} in "b"' in " ".join(str(best).split())


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (formats.decimal(0.79996, 0.8), "0.79996"),
        (formats.decimal(0.6 / 0.75, 0.8), "0.800"),
        (formats.decimal(0.0002), "0.0002"),
        (formats.percent(0.99999), "99.999%"),
        (formats.percent(0.00004), "0.004%"),
        (formats.percent(None), "n/a"),
        (formats.p_value(0.0499999), "0.0499999"),
        (formats.amount(-0.0), "0"),
        (formats.amount(101243.2), "101,243.20"),
        (formats.count(14701.999999999), "14,702"),
        (formats.threshold_text(0.123456789012), "0.123456789012"),
    ],
)
def test_rounding_never_moves_a_number_onto_a_line_that_matters(written, text):
    assert written == text


@pytest.mark.parametrize("adverse", [False, True])
def test_a_sure_gap_is_never_credited_to_a_tiny_extreme_group(adverse):
    audit = faircut.audit(
        decision=[1, 0, 1, 0, 1],
        group=["a", "a", "b", "b", "tiny"],
        count=[600, 400, 300, 700, 1],
        adverse=adverse,
    )
    gap = audit.to_dict()["criteria"]["demographic_parity"]
    assert (gap["highest"], gap["surest"]) == ({"group": "tiny"}, [{"group": "b"}, {"group": "a"}])
    sure, rest = " ".join(str(audit).split()).split("The widest gap")
    assert "gap of 30.0 points is more than chance" in sure
    assert "tiny" not in sure
    assert rest.startswith(', 70.0 points between "tiny" (1 person) and "b", is less sure.')


@pytest.mark.parametrize("names", ["ABCD", "DCBA"])
def test_among_tied_categories_the_headline_names_the_largest(names):
    tables = faircut.impact(
        decision=[1, 0] * 4, group=np.repeat(list(names), 2), count=[200, 200, 30, 70, 1, 1, 3, 7]
    )
    headline = " ".join(str(tables).split())
    assert f'"{names[1]}" are selected 0.60 times as often as those in "{names[0]}"' in headline
