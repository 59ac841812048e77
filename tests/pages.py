"""Synthetic tables for the report's tests, and readers for the page and for its explorer."""

import html
import re

import numpy as np
import pytest

AWKWARD = ["</script><b>", "R&D", "a.b[0]", "__proto__", 'say "it\'s"', "{{ 7*7 }}", "<!--\\"]
LONG = [
    f"{people}, {kind}"
    for people in (
        "Native Hawaiian or Other Pacific Islander",
        "American Indian or Alaska Native",
        "Middle Eastern or North African",
        "Two or more races, not Hispanic or Latino",
        "One_very_long_name_with_nowhere_to_break_it_at_all",
        "Not stated",
    )
    for kind in ("under 25, first loan", "25 to 39", "40 to 61", "62 and over", "self-employed")
]
COLUMNS = {"label": "y", "score": "s", "group": "g"}
PAYOFF = {"tp": 3, "fp": -7, "fn": -0.5}


def synthetic(names=("a", "b", "c"), size=600, seed=0, places=3):
    random = np.random.default_rng(seed)
    codes = np.arange(size) % len(names)
    score = random.beta(2 + codes % 3, 2).round(places)
    return {
        "id": np.arange(size),
        "y": random.random(size) < score,
        "s": score,
        "g": [names[code] for code in codes],
        "w": random.uniform(0.2, 3, size),
        "amount": random.integers(100, 5000, size) / 4,
        "c": random.choice(["x", "z"], size),
    }


def words(page):
    """The text of a page's HTML, as one line."""
    visible = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())


READ_EXPLORER = """() => {
  const values = (within, name) => Object.fromEntries(
    [...within.querySelectorAll(`[data-${name}]`)].map((element) => {
      const shown = element.querySelector("b") ?? element;
      const value = shown.dataset.value === "" ? null : Number(shown.dataset.value);
      return [element.dataset[name], { value, text: shown.textContent }];
    }));
  const profit = document.querySelector("#profit");
  return {
    profit: profit && { value: Number(profit.dataset.value), text: profit.textContent },
    criteria: values(document, "criterion"),
    limits: Object.values(values(document, "limit")).map((limit, at) => {
      const row = document.querySelector(`[data-limit="${at}"]`);
      const verdict = row.querySelector(".verdict").dataset.verdict;
      return { ...limit, verdict, line: row.textContent.replace(/\\s+/g, " ") };
    }),
    tracks: [...document.querySelectorAll(".track")].map((track) => ({
      mode: track.dataset.mode,
      threshold: track.querySelector("input").value,
      message: track.querySelector("output").textContent,
      cells: values(track, "cell"),
      rates: values(track, "rate"),
    })),
  };
}"""


def read_explorer(page):
    """Everything that the explorer shows. The first track is everybody; groups follow in order."""
    return page.evaluate(READ_EXPLORER)


def type_threshold(page, text, track=0):
    box = page.locator(".track input").nth(track)
    box.fill(text)
    box.press("Enter")


def drag(page, to, track=0):
    """Drag a handle to a share of its histogram's width."""
    bars = page.locator(".bars").nth(track)
    bars.evaluate("element => element.scrollIntoView({block: 'center'})")
    box, handle = bars.bounding_box(), bars.locator(".handle").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(handle["x"] + 1, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + to * box["width"], middle, steps=2)
    page.mouse.up()


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
        if page.is_visible("#download-anyway"):
            page.click("#download-anyway")
    started.value.save_as(path)
    return path


def observed_verdict(check):
    """The explorer's word for one of an audit's requirements."""
    if check["met"] is False:
        return "broken"
    return "met" if check["met"] and check["value"] is not None else "open"


def assert_agrees(shown, audit):
    """The explorer's counts, rates, gaps and profit are those of the audit."""
    found = audit.to_dict()
    tracks = [track for track in shown["tracks"] if track["mode"] != "per-segment"]
    for track, people in zip(tracks, [found["overall"], *found["groups"]], strict=False):
        if people["tp"] is None:
            people |= {"fp": people["selected"], "tn": people["n"] - people["selected"]}
        cells = 2 if people["tp"] is None else 4
        if "blank_outcomes" in found:
            cells, selected = 6, people["selected"] - people["tp"] - people["fp"]
            others = people["n"] - people["outcomes_known"] - selected
            people |= {"blank_selected": selected, "blank_not_selected": others}
        assert len(track["cells"]) == cells
        for name, cell in track["cells"].items():
            assert cell["value"] == pytest.approx(people[name], rel=1e-12, abs=1e-9)
            assert float(cell["text"].replace(",", "")) == pytest.approx(people[name], abs=0.051)
        for name, rate in track["rates"].items():
            expected = people["metrics"][name]
            assert rate["value"] == pytest.approx(expected["value"])
            assert rate["text"][-1] == "%" or rate["text"] == expected["reason"]
    for name, criterion in shown["criteria"].items():
        if "attributes" not in found:
            assert criterion["value"] == pytest.approx(found["criteria"][name]["value"], abs=1e-12)
    if "profit" in found["overall"]:
        profit = found["overall"]["profit"]["value"]
        assert shown["profit"]["value"] == pytest.approx(profit, abs=1e-7)
        assert float(shown["profit"]["text"].replace(",", "")) == pytest.approx(profit, abs=0.0051)
