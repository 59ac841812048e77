"""How the page looks in a real browser."""

import json

import pytest
from pages import AWKWARD, COLUMNS, LONG, PAYOFF, download, synthetic

import faircut

# Every line of visible text, checked for size, for the edges of the page and against the others.
_FAULTS = """() => {
  const faults = [], lines = [], width = document.documentElement.clientWidth;
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, holder = node.parentElement, text = node.data.trim();
    const spoken = holder.closest("thead, #verdict"); // These may be for screen readers only.
    if (!text || (spoken && getComputedStyle(spoken).clipPath !== "none")) continue;
    const range = document.createRange();
    range.selectNode(node);
    for (const box of range.getClientRects()) {
      if (box.width < 5) continue;
      if (parseFloat(getComputedStyle(holder).fontSize) < 11) faults.push(`tiny: ${text}`);
      if (box.left < 0 || box.right > width) faults.push(`cut off: ${text}`);
      lines.push({ box, text });
    }
  }
  lines.sort((a, b) => a.box.top - b.box.top);
  lines.forEach(({ box, text }, at) => {
    for (let next = at + 1; lines[next]?.box.top < box.bottom - 5; next++) {
      const other = lines[next].box;
      if (other.left < box.right - 1 && box.left < other.right - 1) {
        faults.push(`overlap: ${text} / ${lines[next].text}`);
      }
    }
  });
  if (lines.length < 50) faults.push("an empty page");
  return faults.slice(0, 10);
}"""


def results():
    data, many = synthetic(("a", "b")), synthetic(LONG, size=3000)
    huge = data | {"s": data["s"] * 1e6 - 123456.5, "w": data["w"] * 1e6}
    fair = {"payoff": PAYOFF, "require": "equalized_odds=0.05"}
    return {
        "two groups": lambda: faircut.optimize(data, **COLUMNS, **fair, strategy="randomized"),
        "long names": lambda: faircut.audit(many, **COLUMNS, **fair, given="c"),
        "large numbers": lambda: faircut.audit(huge, **COLUMNS, **fair, count="w", threshold=4e5),
        "skewed scores": lambda: faircut.audit(
            data | {"s": data["s"] ** 40}, **COLUMNS, threshold=0.01
        ),
        "impact": lambda: faircut.impact(many, score="s", group=["g", "c"]),
        "monitor": lambda: faircut.monitor(
            many | {"month": many["id"] % 2}, **COLUMNS, **fair, threshold=0.5, date="month"
        ),
        "challenge": lambda: faircut.challenge(
            synthetic(LONG[::8]), **COLUMNS, payoff=PAYOFF, threshold=0.7, challenger="s + w/9"
        ),
    }


@pytest.mark.parametrize("case", results())
def test_no_text_is_tiny_cut_off_or_on_top_of_other_text(open_report, case):
    page = open_report(results()[case]())
    for width in (1280, 910, 700, 390):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(_FAULTS) == [], width


def test_awkward_names_show_as_text(open_report, tmp_path):
    data = synthetic(AWKWARD)
    data |= {
        "__proto__": data["g"],
        "<i>y": data["y"],
        "</style>": data["s"],
        "<u>": data["amount"],
    }
    options = {"label": "<i>y", "score": "</style>", "group": "__proto__", "given": "c"}
    page = open_report(faircut.audit(data, **options, payoff={"tp": "<u>", "fp": -900}))
    for section in ("#criteria", "#explorer", "#ranking", "#strata"):
        text = page.inner_text(section)
        assert [name for name in AWKWARD if name not in text] == []
    assert page.locator("u, b:has(*), i:not(:empty)").count() == 0
    page.check("#by-group")
    policy = json.loads(download(page, tmp_path / "policy.json").read_text())
    assert sorted(rule["group"]["__proto__"] for rule in policy["groups"]) == sorted(AWKWARD)


def test_the_findings_read_and_print_without_scripts(open_report):
    audit = faircut.audit(synthetic(), **COLUMNS, payoff=PAYOFF, require="impact_ratio=0.99")
    page = open_report(audit, java_script_enabled=False)
    page.emulate_media(media="print")
    gap = audit.to_dict()["criteria"]["demographic_parity"]["value"]
    assert f"{100 * gap:.1f} points" in page.inner_text("#finding")
    assert "Fails" in page.inner_text("#finding")
    for drawn in (".lane .dot", ".bars svg", "#price .frame", "#ranking .frame"):
        assert page.locator(drawn).first.is_visible()
    assert not page.is_visible("#download")
    assert not page.locator(".matrix").first.is_visible()


def test_a_dot_sits_where_its_axis_says(open_report):
    audit = faircut.audit(synthetic(), **COLUMNS)
    chart = open_report(audit).locator("#criteria .dots").first

    def middle(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    first, last = chart.locator(".ticks span").first, chart.locator(".ticks span").last
    low, high = (float(tick.inner_text().rstrip("%")) / 100 for tick in (first, last))
    for dot, group in zip(chart.locator(".dot").all(), audit.to_dict()["groups"], strict=True):
        along = (middle(dot) - middle(first)) / (middle(last) - middle(first))
        rate = group["metrics"]["selection_rate"]["value"]
        assert low + along * (high - low) == pytest.approx(rate, abs=0.003)
