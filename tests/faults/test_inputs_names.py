"""The names of groups stay text wherever they are written, and near twins are pointed out."""

import csv
import html
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import faircut


def table(*names):
    return {"d": [1, 0] * len(names), "g": [name for name in names for _ in range(2)]}


def alike(result):
    notes = result.to_dict()["note_codes"]
    return [note["values"]["names"] for note in notes if note["code"] == "spellings_alike"]


@pytest.mark.parametrize(
    "twin", ["North.", "\uff2e\uff4f\uff52\uff54\uff48", "Nórth", "Nor\u200bth"]
)
def test_groups_that_look_alike_get_a_note(twin):
    whole = faircut.audit(table("North", "South", twin), decision="d", group="g")
    parts = [faircut.tally(table(name), decision="d", group="g") for name in ("North", twin)]
    assert alike(whole) == alike(faircut.audit(parts)) == [[f"'North' / {twin!r}"]]
    assert "look alike but count as different groups" in " ".join(str(whole).split())
    assert len(whole.to_dict()["groups"]) == 3


def test_groups_that_a_sign_tells_apart_get_no_note():
    names = ("<62", ">62", "A+", "A-", "A", "1.1", "11", "-1", "1", "north", "North", ".", ",")
    assert alike(faircut.audit(table(*names), decision="d", group="g")) == []


@pytest.mark.parametrize("name", ["x;=1+1;", "x\t=1+1", 'x"y,z'])
def test_a_cell_that_a_spreadsheet_might_split_is_quoted(tmp_path, name):
    path = Path(tmp_path, "out.csv")
    faircut.impact(table(name, "b"), decision="d", group="g").to_csv(path)
    assert ',"' + name.replace('"', '""') + '",' in path.read_text()
    with path.open(newline="") as file:
        assert {row["group"] for row in csv.DictReader(file)} == {name, "b"}


@pytest.mark.parametrize(
    "name", ["ops@example.com", "@someone #1", "@org/team`@a@b_*c*", "GH-7|o/r#12", "@a_#1"]
)
def test_markdown_holds_addresses_and_mentions_as_code(name):
    text = faircut.audit(table(name, "b"), decision="d", group="g").to_markdown()
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert not re.search("@|#[0-9]|GH-", re.sub("<code>.*?</code>", "", page))
    assert f">{name}</td>" in html.unescape(re.sub("</?code>", "", page))
