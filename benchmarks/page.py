"""How long the web page takes to open 100,000 runs, and a table of 10,000 rows.

The times are Chromium's own, from a fresh navigation to the first frame that has the content.

It uses the page tests' server and browser, so it needs tests/server/requirements.txt and Chromium:

    ABACIST_BINARY=target/release/abacist python benchmarks/page.py
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/server"))

from harness import Model, Server
from page_helpers import Visitor, add_runs, chromium, post

ROUNDS = 9
TABLE = """answer = [
    {"id": n, "name": f"item {n * 7919 % 10000}", "day": f"2027-01-{n % 28 + 1:02}",
     "price": n * 37 % 1000 / 4, "big": 2**70 + n * 7 % 10000}
    for n in range(10000)
]"""
# The page's own clock, once a frame with the element in it has been painted.
PAINTED = """(selector) => new Promise((done) => {
    const look = () => document.querySelector(selector)
        ? setTimeout(() => done(performance.now()))
        : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def painted(page: Page, selector: str) -> float:
    return float(page.evaluate(PAINTED, selector))


def opening(page: Page, path: str, selector: str) -> float:
    """From the start of a fresh navigation. The server lets nothing be cached."""
    page.goto(path, wait_until="commit")
    return painted(page, selector)


def sorting(page: Page, path: str) -> float:
    opening(page, path, ".data td")
    click = "(button) => { const start = performance.now(); button.click(); return start }"
    start = float(page.locator(".data th button", has_text="big").evaluate(click))
    return painted(page, "[aria-sort]") - start


def report(name: str, measure: Callable[[], float]) -> None:
    times = [measure() for _ in range(ROUNDS)]
    print(f"{name:<44} median {statistics.median(times):5.0f} ms, slowest {max(times):5.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Model() as model, chromium() as browser:
        server = Server(Path(folder) / "home", model)
        try:
            add_runs(server, 100_000)
            table = f"/runs/{post(server, '/v1/exec', source=TABLE, type='table')['id']}"
            page = Visitor(browser, server).open()
            painted(page, ".composer")
            time.sleep(1)  # The browser's own start-up is not the page's.
            print(f"Chromium {browser.version}, {ROUNDS} rounds, load {os.getloadavg()[0]:.1f}")
            report("Open the list of 100,000 runs", lambda: opening(page, "/runs", ".runs li"))
            report(
                "Open a search that only the oldest matches",
                lambda: opening(page, f"/runs?q={0:016x}", ".runs li"),
            )
            report("Open a table of 10,000 rows", lambda: opening(page, table, ".data td"))
            report("Sort it by integers of 22 digits", lambda: sorting(page, table))
        finally:
            server.close()


if __name__ == "__main__":
    main()
