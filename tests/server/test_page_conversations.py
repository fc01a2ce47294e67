"""Conversations on the page, and an analyst's whole job from a folder to a recipe."""

import json
import shutil

from harness import ROOT, TOKEN, fenced
from page_helpers import (
    SALES,
    ask,
    attach,
    button,
    check_looks,
    column,
    confirm,
    downloaded,
    drop,
    link,
    text_box,
)
from playwright.sync_api import expect

pytest_plugins = ["page_helpers"]

PRICES = ROOT / "crates/abacist/tests/files/documents/prices.pdf"
# Each question of the job, with the program that the model writes for it.
JOB = {
    "How many units were sold?": 'answer = int(exports_2026["units"].sum())',
    "What is the revenue by category, at the price list's prices?": """\
sold = exports_2026.merge(prices, on="Item")
sold["revenue"] = sold["units"] * sold["Unit price"]
answer = sold.groupby("Category")["revenue"].sum().reset_index()""",
    "What is the handling fee on that revenue?": 'answer = round(sold["revenue"].sum() * 0.045, 2)',
    "Chart the units of each month": """\
import matplotlib.pyplot as plt
monthly = exports_2026.groupby(exports_2026["day"].dt.month)["units"].sum()
plt.bar(monthly.index, monthly.values)""",
}


def year_of_exports(parent, year, units):
    """Twelve monthly files of two rows, the price list, and a file that must not be uploaded."""
    (folder := parent / f"exports-{year}").mkdir()
    for month in range(1, 13):
        rows = [f"{year}-{month:02}-05,{item},{units}" for item in ("Brass bolt", "Oak rivet")]
        (folder / f"sales-{month:02}.csv").write_text("\n".join(["day,Item,units", *rows, ""]))
    shutil.copy(PRICES, folder)
    (folder / ".env").write_text("KEY=a-secret")
    return folder


def restarted(serve, server):
    """The same home on the same port, which is where a browser's storage is bound to."""
    server.close()
    same_port = f'exec "${{@/127.0.0.1:0/{server.url.removeprefix("http://")}}}"'
    return serve(wrapper=("bash", "-c", same_port, "bash"))


def test_the_whole_job(serve, model, visit, tmp_path):
    server = serve()
    page = visit(server).open()
    drop(page, year_of_exports(tmp_path, 2026, units=10))
    expect(page.get_by_text("Table exports_2026: 24 rows, 4 columns")).to_be_visible()
    expect(page.get_by_text("Table prices: 60 rows, 3 columns, pages 1")).to_be_visible()
    assert len(server.http.get("/v1/files").json()["files"]) == 13

    model.writes(*JOB.values())
    *questions, last_question = JOB
    units, revenue, fee = (ask(page, question) for question in questions)
    expect(units.locator(".headline")).to_have_text("240")
    expect(column(revenue, 1).first).to_have_text("Fasteners")
    expect(fee.get_by_label("Sources")).to_contain_text("4.5% is from prices.pdf, page 1")
    expect(fee.locator("q")).to_contain_text("A handling fee of 4.5%")
    this_years_fee = fee.locator(".headline").inner_text()

    text_box(page).fill(last_question)
    server = restarted(serve, server)
    page.reload()
    expect(page.locator(".headline")).to_have_text(["240", this_years_fee])
    expect(page.locator(".held")).to_contain_text("exports-2026 13 files")
    expect(text_box(page)).to_have_value(last_question)
    button(page, "Ask").click()
    expect(page.get_by_role("img", name="plot.png")).to_be_visible()

    button(page, "Rename").click()
    page.keyboard.type("Sales of the year\n")
    expect(page.locator("h1")).to_have_text("Sales of the year")
    report = downloaded(page, button(page, "Download the report")).decode()
    holds = ["Sales of the year", questions[0], last_question, "240", "Fasteners", this_years_fee]
    holds += ["data:image/png", "A handling fee of 4.5%", "prices.pdf", "sales-12.csv"]
    assert [text for text in holds if text not in report] == []
    assert [text for text in ("<script", "a-secret", TOKEN, str(tmp_path)) if text in report] == []
    check_looks(page)

    button(page, "Save all as recipe").click()
    page.keyboard.type("yearly\n")
    link(page, "yearly").click()
    expect(button(page, "Run the recipe")).to_be_visible()
    drop(page, year_of_exports(tmp_path, 2027, units=20))
    expect(page.get_by_text("24 rows, 4 columns")).to_be_visible()
    button(page, "Run the recipe").click()
    expect(page.locator(".outcome h2")).to_have_text(list(JOB))
    new_units, new_fee = page.locator(".headline").all_inner_texts()
    assert (new_units, float(new_fee)) == ("480", 2 * float(this_years_fee))
    expect(page.get_by_role("img", name="plot.png")).to_be_visible()
    assert "480" in downloaded(page, button(page, "Download the report")).decode()
    assert len(model.requests) == len(JOB)


def test_a_database_a_glossary_and_the_list_of_conversations(serve, model, visit, shop):
    server = serve(config=f'server.databases.shop = "{shop}"')
    visitor = visit(server)
    visitor.refusals = {400}
    page = visitor.open()
    button(page, "Glossary").click()
    page.get_by_label("New entry").fill("Takings are the sum of total.")
    button(page, "Keep the entry").click()
    expect(page.get_by_role("alert")).to_contain_text("or choose a database")
    page.get_by_label("Database").select_option("shop")
    button(page, "Keep the entry").click()
    expect(page.locator(".entries li")).to_contain_text("Takings are the sum of total.")
    model.says(fenced("SELECT sum(total) FROM orders", "sql"))
    expect(ask(page, "What are the takings?")).to_contain_text("42")
    assert "Takings are the sum" in json.dumps(model.requests[-1])
    page.get_by_role("button", name="Remove the entry").click()
    expect(page.locator(".entries li")).to_have_count(0)

    # A browser that has nothing stored gets the turns from the link.
    page.evaluate("localStorage.clear()")
    address = page.url
    page.goto("about:blank")
    visitor.open(address)
    expect(page.locator(".turn")).to_contain_text("42")
    expect(page.get_by_label("Database")).to_have_value("shop")

    link(page, "New conversation").click()
    attach(page, "sales.csv", SALES)
    model.says(fenced("SELECT count(*) FROM sales", "sql"))
    ask(page, "How many sales are there, in SQL?")
    link(page, "Conversations").click()
    titles = page.locator(".conversations .subject")
    expect(titles).to_have_text(["How many sales are there, in SQL?", "What are the takings?"])
    check_looks(page)
    page.get_by_label("Search").fill("SALES many")
    expect(titles).to_have_count(1)
    confirm(page, page.get_by_role("button", name="Delete How many"))
    expect(page.get_by_text("No conversation matches")).to_be_visible()
    assert server.http.get("/v1/files").json()["files"] == []
    assert len(server.http.get("/v1/sessions").json()["sessions"]) == 1
