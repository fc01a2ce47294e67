"""Chromium on a server's page, and a home with something on every screen."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from harness import MODEL, ROOT, TOKEN
from playwright.sync_api import expect, sync_playwright

WEB = ROOT / "crates/abacist-server/web"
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

    def __init__(self, browser, server, **options):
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

    def open(self, path="/", token=TOKEN):
        page = self.context.new_page()
        page.goto(f"{path}#token={token}" if token else path)
        return page


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def ask(page, question):
    """Gives the new turn, once it has ended with a card."""
    turn = page.locator(".turn").nth(page.locator(".turn").count())
    page.locator(".composer > textarea").fill(question)
    button(page, "Ask").click()
    expect(turn.locator(".answer")).to_be_visible()
    return turn


def attach(page, name, text):
    with page.expect_file_chooser() as choosing:
        button(page, "Add files").click()
    choosing.value.set_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def drop(page, name, text):
    expect(button(page, "Add files")).to_be_visible()
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        const event = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
        document.body.dispatchEvent(event);
    }"""
    page.evaluate(script, [name, text])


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


def run_two_evals(server, model):
    """The second gains a question."""
    cases = [{"input": f"What is {n} times 7?", "target": n * 7} for n in (5, 6)]
    (server.home / "times.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in cases))
    for second in ("6 + 7", "6 * 7"):
        model.writes("answer = 5 * 7", f"answer = {second}")
        done = server.command("eval", "times.jsonl", "--fresh")
        assert done.returncode == 0, done.stderr


@contextmanager
def store(server):
    [path] = [path for path in server.home.rglob("*") if path.suffix in (".db", ".sqlite")]
    with closing(sqlite3.connect(path)) as connection, connection:
        yield connection


def add_runs(server, count):
    """Rows for the list alone: they have no steps."""
    rows = (
        (f"{n:016x}", f"Question {n}", "failed" if n % 10 else "answered") for n in range(count)
    )
    with store(server) as connection:
        connection.executemany(
            "INSERT INTO runs (id, started_at, command, subject, status)"
            " VALUES (?, '2026-01-01T00:00:00Z', 'ask', ?, ?)",
            rows,
        )
