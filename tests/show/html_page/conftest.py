import shutil

import pytest

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="package")
def browser(unavailable):
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = next(found, None)
    if program is None:
        unavailable("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a result's report. Any other request, or a console message, fails the test."""
    problems, contexts = [], []

    def open_(result, width=1280, **options):
        path = tmp_path / f"report-{len(contexts)}.html"
        result.to_html(path)
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(path.as_uri())
        return page

    yield open_
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def page_of(tmp_path):
    def read(result):
        result.to_html(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text("utf-8")

    return read


@pytest.fixture
def without_price_curves(monkeypatch):
    """The curves take most of the time of making a page, and the explorer does not use them."""
    monkeypatch.setattr("faircut.api.report_data._GROUPS_WITH_PRICE_CURVES", 0)
