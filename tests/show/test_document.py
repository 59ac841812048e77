"""The parts of a document and the forms of numbers, on values that no data set gives at will."""

import random
import re

import pytest
from pages import words
from rich.cells import cell_len

from faircut.core.messages import Message
from faircut.schema.common import Estimate
from faircut.show import formats
from faircut.show.document import Cell, Column, Deferred, Detail, Document, Paragraph, Table
from faircut.show.formats import amount, rough_interval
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


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (-38.63, 176.2, "-39 to 176"),
        (-176.2, 38.63, "-176 to 39"),
        (-0.25, 176.2, "-0.25 to 176"),
        (-38.63, 76.21, "-38.63 to 76.21"),
    ],
)
def test_the_ends_of_an_interval_are_rounded_alike(low, high, said):
    assert rough_interval(Estimate(value=0, low=low, high=high), amount) == said
