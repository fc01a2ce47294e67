"""The page's Review and Runs screens, and how it shows a value."""

import re

from harness import FOREVER, eventually, upload
from page_helpers import (
    SALES,
    add_runs,
    ask,
    button,
    column,
    disagree,
    downloaded,
    go,
    link,
    post,
    repair_and_vote,
)
from playwright.sync_api import expect

pytest_plugins = ["page_helpers"]


def test_a_review_is_accepted_edited_or_rejected(visitor):
    server, model = visitor.server, visitor.model
    runs = [disagree(server, model) for _ in range(2)]
    page = visitor.open()
    button(page, "Options").click()
    page.get_by_label("Programs that vote").select_option("3")
    page.get_by_label("Send it to Review").check()
    model.writes("answer = 6 * 7", "answer = 6 + 7", "answer = 7 - 6")
    turn = ask(page, "On which date do 6 weeks of 7 days end?")
    expect(turn.locator(".candidates > li")).to_contain_text(["1 vote · weight"] * 3)
    runs.append(server.http.get("/v1/runs/last").json()["id"])
    expect(link(turn, "Go to its review")).to_have_attribute("href", f"/review/{runs[2]}")
    link(page, "Review 3 waiting").click()
    first, second, third = (page.locator(".review").nth(n) for n in range(3))
    expect(first.locator(".headline")).to_have_text(["42", "13", "1"])
    expect(third.locator(".candidates > li")).to_contain_text(["1 vote · weight"] * 3)
    assert len({one.bounding_box()["y"] for one in first.locator(".candidates > li").all()}) == 1
    button(first, "Accept candidate 2").click()
    expect(first.locator(".headline")).to_have_text(["13"])

    button(second, "Edit candidate 1").click()
    button(second, "Cancel").click()
    expect(button(second, "Edit candidate 1")).to_be_focused()
    page.keyboard.press("Enter")
    editor, use = page.get_by_label("Your program"), button(second, "Make this the answer")
    editor.fill("answer = 1 / 0")
    button(second, "Run").click()
    expect(second.locator(".trial")).to_contain_text("ZeroDivisionError")
    expect(use).to_be_hidden()
    editor.fill("answer = 6 * 8")
    page.keyboard.press("Control+Enter")
    use.click()
    expect(second.locator(".headline")).to_have_text(["48"])

    # Someone else decides first.
    visitor.refusals = {409}
    post(server, f"/v1/reviews/{runs[2]}", decision="reject")
    button(third, "Accept candidate 1").click()
    expect(third).to_contain_text(re.compile("decided elsewhere.*Rejected"))
    expect(link(page, "Review")).to_be_visible()

    chosen = server.http.get(f"/v1/reviews/{runs[0]}").json()["answer"]
    button(first, "Undo the decision").click()
    expect(button(first, "Reject them all")).to_be_visible()
    link(page, "Runs").click()
    states = page.locator(".runs .badge", has_text="review")
    expect(states).to_have_text(["Rejected in review", "Answered in review", "Waits for review"])
    go(page, f"/runs/{chosen}")
    expect(page.get_by_text("A person chose this answer, and that was undone")).to_be_visible()
    expect(page.get_by_label("Timeline")).not_to_contain_text("Asked")
    go(page, f"/runs/{runs[1]}")
    link(page, "See the answer").click()
    expect(page.locator(".headline")).to_have_text(["48"])


def test_trying_a_program_in_a_review_decides_nothing(visitor):
    server = visitor.server
    visitor.model.says(*["I would rather not."] * 9)
    method = {"files": [upload(server.http, content=SALES)], "fallbacks": ["repair", "person"]}
    review = post(server, "/v1/ask", question="How many sales are there?", **method)["id"]
    page = visitor.open(f"/review/{review}")
    button(page, "Write my own").click()
    page.get_by_label("Your program").fill("print(list(sales.columns))")
    button(page, "Run").click()
    expect(page.locator(".trial")).to_contain_text("region")

    page.get_by_label("Your program").fill(FOREVER)
    button(page, "Run").click()
    eventually(lambda: server.http.get("/v1/runs/last").json()["status"] == "unfinished")
    button(page, "Cancel").click()
    eventually(lambda: server.http.get("/v1/runs/last").json()["status"] == "interrupted")
    assert server.http.get(f"/v1/reviews/{review}").json().get("decision") is None
    button(page, "Reject").click()
    expect(page.get_by_text("It is closed with no answer")).to_be_visible()


def test_runs_are_found_by_their_words_and_their_rating(visitor):
    visitor.model.writes("quota = 6\nanswer = quota * 7")
    question = f"For Österreich, {'and it is a long story, ' * 12}what are 6 times 7 pencils?"
    run = post(visitor.server, "/v1/ask", question=question)["id"]
    post(visitor.server, "/v1/exec", source="1")
    page = visitor.open(f"/runs/{run}")
    button(page, "Wrong").click()
    expect(page.get_by_text("Rated wrong")).to_be_visible()
    link(page, "Runs").click()
    rows = page.locator(".runs li")
    expect(rows).to_have_count(2)
    page.get_by_label("Search").fill("pencils österreich quota")
    expect(rows).to_have_text([re.compile("Österreich.*Wrong")])
    page.get_by_label("Rating").select_option("right")
    link(page, "clear the filters").click()
    expect(page.get_by_label("Search")).to_have_value("")
    page.get_by_label("Rating").select_option("wrong")
    expect(rows).to_have_count(1)
    rows.click()
    button(page, "Wrong").click()
    expect(page.get_by_text("The rating is cleared")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_runs_timeline_and_its_replay(visitor):
    server, model = visitor.server, visitor.model
    run = repair_and_vote(server, model)
    page = visitor.open("/runs")
    page.get_by_role("link", name="How many pens").click()
    expect(page).to_have_url(f"/runs/{run}")
    attempts = page.locator(".attempt")
    expect(attempts).to_contain_text(["600 tokens · $0.003"] * 4)
    expect(attempts.first).to_contain_text("NameError")
    expect(attempts.nth(1).locator("del")).to_have_text("answer = boxes * pen")
    expect(attempts.nth(1).locator("ins")).to_have_text("answer = boxes * pens")
    attempts.first.get_by_text(re.compile("^Prompt")).click()
    expect(attempts.first.locator("pre", has_text="How many pens are in 6")).to_be_visible()
    expect(attempts.first.locator("pre:visible")).to_have_count(2)
    expect(page.get_by_text("The vote of 3 samples")).to_be_visible()
    button(page, "Replay").click()
    expect(page.get_by_text("The replay gave the same result")).to_be_visible()

    clock = post(server, "/v1/exec", source="import time\ntime.time_ns()")
    go(page, f"/runs/{clock['id']}")
    button(page, "Replay").click()
    expect(page.get_by_text("The replay gave another result")).to_be_visible()
    expect(page.locator(".candidates .headline").first).to_have_text(clock["result"]["text"])


def test_the_timelines_of_a_flow_an_agent_and_a_held_request(serve, model, site, visit):
    server = serve(config=f'server.allow_host = ["{site.host}"]')
    page = visit(server).open()

    def shown(path, **body):
        go(page, f"/runs/{post(server, path, **body)['id']}")
        return page.get_by_role("main")

    model.writes("answer = 6 * 7")
    steps = "[[step]]\nname = 'one'\nprogram = '1'\n[[step]]\nname = 'two'\nquestion = '6 by 7?'"
    flow = shown("/v1/flows", flow=steps)
    expect(flow).to_contain_text(re.compile("Flow without a name.*2 steps.*two ended: answered"))
    expect(flow).not_to_contain_text("overhead")

    model.writes("answer = 6 * 7")
    expect(shown("/v1/ask", question="6 by 7?", agent=True)).to_contain_text("Action 1")

    model.writes(site.program("post", "/pay"))
    held = shown("/v1/ask", question="Pay the bill", allow_host=[site.host])
    expect(held).to_contain_text("Its writes wait to be applied")


def test_100000_runs_come_a_page_at_a_time(server, visit):
    add_runs(server, 100_000)
    visitor = visit(server)
    visitor.refusals = {400, 404}
    page = visitor.open("/runs")
    subjects = page.locator(".subject")
    expect(subjects).to_have_count(50)
    link(page, "Older").click()
    expect(subjects).to_have_text([f"Question {n}" for n in range(99_949, 99_899, -1)])
    subjects.last.click()
    expect(page.get_by_label("Search")).to_be_hidden()
    page.go_back()
    expect(subjects.last).to_be_in_viewport()
    # Some of these have the digits in their ids.
    page.get_by_label("Search").fill("question 7777")
    expect(subjects).to_have_count(21)
    page.get_by_label("Status").select_option("answered")
    expect(subjects).to_have_text(["Question 77770"])
    page.reload()
    expect(subjects).to_have_text(["Question 77770"])
    page.get_by_label("Kind").select_option("flow")
    link(page, "clear the filters").click()
    expect(subjects).to_have_count(50)


def test_10000_rows_come_a_page_at_a_time_and_sort_by_every_digit(visitor):
    server = visitor.server
    source = """from decimal import Decimal
rows = [(n * 7 % 10000) for n in range(10000)]
answer = [{"big": 2**70 + n, "fine": Decimal(-1) - Decimal(n) / 10**20} for n in rows]"""
    run = post(server, "/v1/exec", source=source, type="table")
    page = visitor.open(f"/runs/{run['id']}")
    expect(page.get_by_text("Rows 1\N{EN DASH}100 of 10,000")).to_be_visible()
    expect(column(page, 1)).to_have_count(100)
    button(page, "big").click()
    button(page, "Next").click()
    expect(column(page, 1)).to_have_text([str(2**70 + n) for n in range(100, 200)])
    button(page, "fine").click()
    expect(column(page, 2).first).to_have_text("-1.00000000000000009999")


def test_amounts_sort_by_size_and_a_download_has_that_order(visitor):
    source = """[
    {"city": "Köln", "cost": "$1,200.00", "share": "12.5%", "part": "1/2", "net": "1.000,5 €"},
    {"city": "Bonn", "cost": "$950.00", "share": "12.25%", "part": "1/10", "net": "999,75 €"},
    {"city": "Ulm", "cost": "-$2,000.00", "share": "100%", "part": "2/5", "net": "-3,00 €"},
]"""
    page = visitor.open(f"/runs/{post(visitor.server, '/v1/exec', source=source)['id']}")
    orders = {
        "share": ["Bonn", "Köln", "Ulm"],
        "net": ["Ulm", "Bonn", "Köln"],
        "part": ["Bonn", "Ulm", "Köln"],
        "cost": ["Ulm", "Bonn", "Köln"],
    }
    for name, cities in orders.items():
        button(page, name).click()
        expect(column(page, 1)).to_have_text(cities)
    link(page, "Runs").click()
    page.go_back()
    expect(column(page, 1)).to_have_text(orders["cost"])
    lines = downloaded(page, button(page, "Download CSV")).decode().splitlines()
    assert [line.split(",")[0] for line in lines] == ["\N{BOM}city", *orders["cost"]]


def test_records_dicts_and_lists_are_tables_and_a_long_text_starts_short(visitor):
    server = visitor.server

    def show(source):
        go(page, f"/runs/{post(server, '/v1/exec', source=source)['id']}")

    page = visitor.open()
    show('[{"name": "b", "big": 2**70 + 1}, {"big": 9.5, "name": "a"}]')
    button(page, "big").click()
    expect(column(page, 2)).to_have_text(["9.5", str(2**70 + 1)])
    assert downloaded(page, button(page, "Download CSV")).split()[0].endswith(b"name,big")
    assert downloaded(page, button(page, "Download Excel")).startswith(b"PK")
    show('{"all": 3, "2027": 2, "1999": 1}')
    expect(column(page, 1)).to_have_text(["all", "2027", "1999"])
    button(page, "Value").click()
    saved = downloaded(page, button(page, "Download CSV")).decode("utf-8-sig")
    assert saved.split() == ["1999,1", "2027,2", "all,3"]
    show('[["a", 1], ["b", 2]]')
    expect(column(page, 2)).to_have_text(["1", "2"])
    value = page.get_by_role("group", name="Value", exact=True)
    show('[{"name": "b" * 60}, {"size": 1}]')
    expect(value).to_contain_text('{"size": 1}')
    show('"word " * 5000 + "end"')
    expect(value).to_contain_text("…")
    button(page, "Show all 25,003 characters").click()
    expect(value).to_contain_text("end")
    formula = post(server, "/v1/exec", source="=6*7", language="formula")
    go(page, f"/runs/{formula['id']}")
    expect(page.locator(".headline")).to_have_text("42")
    assert downloaded(page, button(page, "Download Excel")).startswith(b"PK")
    show("-1234567.25")
    expect(page.locator(".headline")).to_have_text("-1234567.25")
    expect(page.locator(".digits > span")).to_have_text(["-1", "234", "567"])
