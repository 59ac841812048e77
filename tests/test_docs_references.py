"""Whatever the manual points to exists, and it leaves out no page and no key of a format."""

import json
import re
import zlib
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from urllib.parse import urlsplit

import pytest
from commands import every_flag
from markdown_it import MarkdownIt

from faircut import schema

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "faircut"
README = ROOT / "README.md"
SAMPLES = ROOT / "tests" / "released" / "format-3"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans_of(page):
    return [span for token in tokens_of(page) for span in token.children or []]


def anchors_of(page):
    """The anchors that GitHub gives the headings. A comment in a block of code is no heading."""
    tokens = tokens_of(page)
    titles = [tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    """The file and the anchor of each link and image that stays in the project."""
    addresses = [span.attrs.get("href") or span.attrs.get("src") for span in spans_of(page)]
    local = [url for url in map(urlsplit, filter(None, addresses)) if not url.scheme]
    return [(page.parent / url.path if url.path else page, url.fragment) for url in local]


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]


def code_of(page):
    return [span.content for span in spans_of(page) if span.type == "code_inline"]


@every_page
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `top`, here\n\n```sh\n# comment\n```\n\n"
        "[a](#the-top-here) [b](#comment) [c](absent.md) ![d](absent.png)\n\n"
        "| x |\n|---|\n| [e](page.md#bottom) |\n"
    )
    assert broken_links(page) == [
        ("page.md", "comment"),
        ("absent.md", ""),
        ("absent.png", ""),
        ("page.md", "bottom"),
    ]


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links_of(README)} == {README}


def test_the_source_sends_nobody_to_a_page_that_they_may_lack():
    texts = (path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    assert [name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)] == []


def test_every_json_key_is_described():
    # The data behind the report's explorer are private to the page.
    modules = {found.name for found in iter_modules(schema.__path__)} - {"report_data"}
    keys = {
        key
        for name in modules
        for shape in vars(import_module(f"faircut.schema.{name}")).values()
        if isinstance(shape, type)
        for key in getattr(shape, "__struct_encode_fields__", ())
    }
    assert "impact_ratio_low" in keys
    assert keys - set(code_of(ROOT / "docs" / "json.md")) == set()


def test_every_key_of_the_sample_policies_is_described():
    policies = [json.loads(path.read_bytes()) for path in SAMPLES.glob("*.json")]
    policies = [policy for policy in policies if "strategy" in policy]
    keys = {key for policy in policies for key in [*policy, *policy["columns"], *policy["fitted"]]}
    assert "baseline" in keys
    assert keys - set(code_of(ROOT / "docs" / "policy-format.md")) == set()


def test_every_key_of_the_sample_tallies_is_described():
    keys = set()
    for path in SAMPLES.glob("*.tally"):
        stream = zlib.decompress(path.read_bytes().partition(b"\n")[2])
        header = json.loads(stream[4 : 4 + int.from_bytes(stream[:4], "little")])
        keys.update(header, header["layout"], header.get("remainder", ()), *header["ladders"])
    assert "levels" in keys
    assert keys - set(code_of(ROOT / "docs" / "tally-format.md")) == set()


@every_page
def test_every_option_that_is_named_exists(page):
    named = {flag for code in code_of(page) for flag in re.findall(r"--[a-z][a-z-]+", code)}
    assert named <= every_flag() | {"--help", "--version", "--no-deps"}  # The last is pip's.


@every_page
def test_every_source_file_that_is_named_exists(page):
    for path in filter(re.compile(r"[\w/]+/\w+\.py").fullmatch, code_of(page)):
        assert (SOURCE / path).exists() or (ROOT / path).exists(), path
