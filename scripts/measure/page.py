"""Takes pictures of every tab of the editor's page, and runs axe-core on each.

python scripts/measure/page.py RUN OUT AXE --channel NAME --files FILE ... --headlines TEXT ...
AXE is axe.min.js, from the npm package axe-core.
"""

import argparse
import itertools
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from serving import served

import popnet

parser = argparse.ArgumentParser(description=__doc__)
for name in ("run", "out", "axe"):
    parser.add_argument(name, type=Path)
parser.add_argument("--channel")
parser.add_argument("--files", nargs="+", default=[])
parser.add_argument("--headlines", nargs="+", default=[])
args = parser.parse_args()

with served(popnet.load(args.run), args.out) as client, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(str(client.base_url))
    if args.channel:
        field = page.get_by_label("Channel")  # a few channels are a list, and many a search
        (field.select_option if field.locator("option").count() else field.fill)(args.channel)
    page.locator("#media").set_input_files(args.files)
    for number, headline in enumerate(args.headlines, 1):
        page.get_by_label(f"Headline {number}", exact=True).fill(headline)
    page.get_by_role("button", name="Suggest").click()
    page.evaluate(args.axe.read_text(encoding="utf-8"))
    for tab, width, theme in itertools.product(("try", "insights", "review", "trust"), (1280, 390), ("light", "dark")):
        page.locator(f"#{tab}-tab").click()
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        expect(page.locator('[aria-busy="true"], p:text("Working…")')).to_have_count(0, timeout=120_000)
        page.screenshot(path=args.out / f"{tab}-{width}-{theme}.png", full_page=True)
        found = [
            (each["id"], each["impact"], each["nodes"][0]["target"])
            for each in page.evaluate("axe.run()")["violations"]
        ]
        overflow = page.evaluate("document.documentElement.scrollWidth") - width
        print(f"{tab}, {width} px, {theme}: {found or 'nothing'}{f'; {overflow} px too wide' if overflow > 0 else ''}")
