"""Draw the manual's pictures: those that the tutorial's examples save, and the demo's report."""

import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
# The picture has the finding and the explorer, with the first of its charts.
OTHER_PARTS = """
    main > section:not(#finding, #explorer), #finding > :not(.opening), #explorer .intro,
    .track ~ .track { display: none !important; }
    #explorer { margin-top: 24px; }
    body { padding-bottom: 16px; }
"""


def draw_tutorial():
    tutorial = (DOCS / "tutorial.md").read_text("utf-8")
    with chdir(DOCS / "pictures"):
        exec("".join(re.findall(r"^```python\n(.*?)^```$", tutorial, re.MULTILINE | re.DOTALL)), {})


def draw_report():
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo = [sys.executable, "-m", "faircut", "demo"]
        subprocess.run(demo, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": 1120, "height": 900})
        page.goto(Path(folder, "demo-report.html").as_uri())
        page.add_style_tag(content=OTHER_PARTS)
        page.screenshot(path=DOCS / "report.png", full_page=True)


if __name__ == "__main__":
    draw_tutorial()
    draw_report()
