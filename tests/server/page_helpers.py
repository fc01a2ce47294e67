"""Chromium on a server's page, and a home with something on every screen.

The page's test files load this as a plugin, for its fixtures. They have imported it by then, and so
this keeps pytest from warning: PYTEST_DONT_REWRITE
"""

import json
import secrets
import shutil
import sqlite3
from contextlib import closing, contextmanager
from functools import cached_property
from urllib.parse import urlsplit

import pytest
from harness import MODEL, ROOT, TOKEN, Model, Server
from playwright.sync_api import expect, sync_playwright

WEB = ROOT / "crates/abacist-server/web"
DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 740}
# It only keeps a failure from hanging the suite.
PATIENCE_MS = 60_000
CONFIG = f"""
[models."{MODEL}"]
input_price = 3
output_price = 15
"""
SALES = "region,day,price\nNorth,2027-01-04,10.50\nSouth,2027-01-05,20.00\nNorth,2027-02-01,4.50\n"
PLOT = """import matplotlib.pyplot as plt
totals = sales.groupby("region")["price"].sum()
plt.bar(totals.index, totals.values)
answer = totals.reset_index()"""


@contextmanager
def chromium():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    path = shutil.which("chromium")
    assert path, "install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


class Visitor:
    """A browser's profile. `faults` has each console error, violation and foreign request."""

    def __init__(self, browser, server, token=TOKEN, **options):
        self.server, self.token = server, token
        self.context = browser.new_context(base_url=server.url, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.origin, self.faults = urlsplit(server.url).netloc, []
        # Chromium logs each refusal as an error, so a test names those that it causes.
        self.refusals = set()
        self.context.on("console", self.hear)
        self.context.on("weberror", lambda thrown: self.faults.append(str(thrown.error)))
        self.context.on("request", self.watch)
        self.context.add_init_script(
            "addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))"
        )

    def hear(self, message):
        is_expected = any(f"a status of {status}" in message.text for status in self.refusals)
        if message.type == "error" and not is_expected:
            self.faults.append(message.text)

    def watch(self, request):
        url = urlsplit(request.url.removeprefix("blob:"))
        if url.scheme != "data" and url.netloc != self.origin:
            self.faults.append(f"a request to {request.url}")

    @cached_property
    def page(self):
        return self.context.new_page()

    def open(self, path="/"):
        """Its tab, at a link that has its token."""
        self.page.goto(f"{path}#token={self.token}" if self.token else path)
        return self.page


# Not for the whole session: Playwright's event loop would be in the way of other modules' own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Makes visitors. The test fails if any of them meets a fault."""
    visitors = []

    def start(server, **options):
        visitors.append(Visitor(browser, server, **options))
        return visitors[-1]

    yield start
    for visitor in visitors:
        visitor.context.close()
        assert visitor.faults == [], visitor.faults


@pytest.fixture(scope="module")
def shared_visitor(browser, tmp_path_factory):
    with Model() as model:
        server = Server(tmp_path_factory.mktemp("page") / "home", model, config=CONFIG)
        with closing(server):
            visitor = Visitor(browser, server)
            visitor.model = model
            yield visitor


@pytest.fixture
def visitor(shared_visitor):
    """A file's tests share one server and one tab, since those are slow to start.

    Each test has a token of its own, and so its own data. `visitor.server.http` sends that token.
    """
    visitor, server = shared_visitor, shared_visitor.server
    visitor.token = server.new_token(f"user-{secrets.token_hex(2)}")
    server.http = server.client(visitor.token)
    visitor.faults, visitor.refusals = [], set()
    visitor.model.script.clear()
    visitor.model.requests.clear()
    yield visitor
    visitor.page.evaluate("localStorage.clear()")
    visitor.page.goto("about:blank")
    visitor.page.set_viewport_size(DESKTOP)
    assert visitor.faults == [], visitor.faults


def go(page, path):
    """Changes the screen as a link does, which is faster than loading the page."""
    script = """(href) => {
        const link = Object.assign(document.createElement("a"), { href });
        document.body.append(link);
        link.click();
        link.remove();
    }"""
    page.evaluate(script, path)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def column(within, number):
    return within.locator(f".data tbody td:nth-child({number})")


def downloaded(page, control):
    with page.expect_download() as saving:
        control.click()
    return saving.value.path().read_bytes()


def text_box(page):
    return page.locator(".composer > textarea")


def confirm(page, control):
    page.once("dialog", lambda dialog: dialog.accept())
    control.click()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def ask(page, question):
    """Gives the new turn, once it has ended with a card."""
    text_box(page).fill(question)
    turn = page.locator(".turn").nth(page.locator(".turn").count())
    button(page, "Ask").click()
    expect(turn.locator(".answer")).to_be_visible()
    return turn


def attach(page, name, content):
    with page.expect_file_chooser() as choosing:
        button(page, "Add files").click()
    buffer = content.encode() if isinstance(content, str) else content
    choosing.value.set_files({"name": name, "mimeType": "text/csv", "buffer": buffer})


def drop(page, *paths):
    """Drags files or folders from the disk, as only the browser's own input events can."""
    expect(button(page, "Add files")).to_be_visible()
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 20, "y": 200, "data": data})
    devtools.detach()


def serious_violations(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })")["violations"]
    return [
        (one["id"], [node["html"][:200] for node in one["nodes"]])
        for one in found
        if one["impact"] in ("serious", "critical")
    ]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def check_looks(page):
    """It is accessible and fits, in the dark on a phone and in the light on a desktop."""
    for scheme, size in (("dark", PHONE), ("light", DESKTOP)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        violations = serious_violations(page)
        assert violations == [], (page.url, scheme, violations)
        assert not scrolls_sideways(page), (page.url, scheme)


def post(server, path, **body):
    reply = server.http.post(path, json=body)
    assert reply.is_success, reply.text
    return reply.json()


def disagree(server, model, question="What do 6 boxes of 7 pens hold?"):
    model.writes("answer = 6 * 7", "answer = 6 + 7", "answer = 7 - 6")
    method = {"samples": 3, "approaches": ["usual"], "fallbacks": ["repair", "person"]}
    return post(server, "/v1/ask", question=question, **method)["id"]


def repair_and_vote(server, model):
    right = "boxes = 6\npens = 7\nanswer = boxes * pens"
    model.writes(right.replace("* pens", "* pen"), right, "answer = 6 + 7", "answer = 7 * 6")
    method = {"samples": 3, "approaches": ["usual"], "explain": True}
    return post(server, "/v1/ask", question="How many pens are in 6 boxes of 7?", **method)["id"]


def save_tax_recipe(server, model):
    file = server.http.post("/v1/files?name=sales.csv", content=SALES).json()["id"]
    model.writes('rate = 0.2\nanswer = sales["price"].sum() * rate')
    run = post(server, "/v1/ask", question="What is 20% tax on the sales?", files=[file])
    post(server, "/v1/recipes", run=run["id"], name="tax")


def run_three_evals(server, model):
    """The second gains a question on the first. The third is on another set."""

    def evaluate(name, numbers, *programs):
        cases = [{"input": f"What is {n} times 7?", "target": n * 7} for n in numbers]
        (server.home / name).write_text("".join(f"{json.dumps(one)}\n" for one in cases))
        model.writes(*programs)
        done = server.command("eval", name, "--fresh")
        assert done.returncode == 0, done.stderr

    evaluate("times.jsonl", (5, 6), "answer = 5 * 7", "answer = 6 + 7")
    evaluate("times.jsonl", (5, 6), "answer = 5 * 7", "answer = 6 * 7")
    evaluate("other.jsonl", (8,), "answer = 8 * 7")


@contextmanager
def store(server):
    [path] = [path for path in server.home.rglob("*") if path.suffix in (".db", ".sqlite")]
    with closing(sqlite3.connect(path)) as connection, connection:
        yield connection


def add_runs(server, count):
    """Rows for the list and its search alone: they have no steps."""
    rows = (
        (f"{n:016x}", f"Question {n}", "failed" if n % 10 else "answered") for n in range(count)
    )
    with store(server) as connection:
        connection.executemany(
            "INSERT INTO runs (id, started_at, command, subject, status)"
            " VALUES (?, '2026-01-01T00:00:00Z', 'ask', ?, ?)",
            rows,
        )
        connection.execute(
            "INSERT INTO search_texts SELECT id, lower(id || ' ' || subject) FROM runs"
        )
