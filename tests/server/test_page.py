"""The page as a whole, in Chromium: signing in, addresses, safety, access and looks.

Every test of the page also fails on a console error or a foreign request.
"""

import subprocess

import pytest
from harness import TOKEN
from page_helpers import (
    CONFIG,
    SALES,
    WEB,
    ask,
    attach,
    button,
    check_looks,
    disagree,
    downloaded,
    go,
    link,
    post,
    repair_and_vote,
    run_three_evals,
    save_tax_recipe,
    serious_violations,
    text_box,
)
from playwright.sync_api import expect

pytest_plugins = ["page_helpers"]

HOSTILE = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"


def test_the_types_are_those_of_the_api(shared_visitor):
    server = shared_visitor.server
    spec = server.http.get("/openapi.json").text
    check = ["node", "scripts/types.js", "--check"]
    done = subprocess.run(check, cwd=WEB, input=spec, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_signing_in_and_as_another_token(visitor):
    server = visitor.server
    visitor.refusals = {401}
    disagree(server, visitor.model)
    page = visitor.page
    page.goto("/review")
    expect(page.get_by_text("Open the link that")).to_be_visible()
    assert serious_violations(page) == []

    def sign_in(token):
        page.get_by_label("Token or link").fill(token)
        page.keyboard.press("Enter")

    sign_in("wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    sign_in(visitor.token)
    expect(page.locator(".review")).to_be_visible()
    link(page, "Ask").click()
    text_box(page).fill("A draft of the first token's")

    page.goto("/runs#token=an-old-one")
    expect(page.get_by_role("alert")).to_contain_text("signed in as before")
    expect(link(page, "Review 1 waiting")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    sign_in(server.new_token("reader", "--scope", "runs"))
    expect(page.get_by_text("No runs yet")).to_be_visible()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Runs", "Dashboard"])
    link(page, "Dashboard").click()
    expect(page.get_by_text("No questions in this period")).to_be_visible()
    expect(page.get_by_text("No evals yet")).to_be_visible()
    go(page, "/recipes/tax")
    expect(page.get_by_text("This screen needs the scope “exec”")).to_be_visible()

    page.goto(f"/#token={TOKEN}")
    expect(text_box(page)).to_have_value("")
    expect(link(page, "Review")).to_be_visible()
    history = visitor.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert not any(TOKEN in url for url in [page.url, *(entry["url"] for entry in history)])


def test_any_address_shows_its_screen_or_says_that_there_is_none(visitor):
    visitor.refusals = {404}
    page = visitor.open("/recipes/")
    expect(page.get_by_text("No recipes yet")).to_be_visible()
    for path in ("/runs/%E0", "/dashboard/a/b"):
        page.goto(path)
        expect(page.get_by_text("There is no such page")).to_be_visible()
    for path, way_out in (
        ("/runs/0123456789abcdef/", "runs"),
        ("/conversations/x", "conversations"),
    ):
        go(page, path)
        expect(link(page.get_by_role("alert"), f"See all {way_out}")).to_be_visible()


def test_a_first_visit_shows_the_download_and_an_example_works(serve, model, visit):
    server = serve("--no-auth")
    visitor, about = visit(server, token=None), server.http.get("/v1/server").json()
    about["progress"] = {"task": "downloading", "bytes_done": 500_000, "bytes_due": 2_000_000}
    visitor.context.route("**/v1/server", lambda route: route.fulfill(json=about))
    page = visitor.open()
    expect(page.locator(".download")).to_contain_text("500 kB of 2 MB")
    about["progress"] = None
    expect(page.get_by_role("progressbar")).to_be_hidden()

    # The example's file joins the user's own.
    attach(page, "sales.csv", SALES)
    model.writes('answer = int(orders["quantity"].sum()) + len(sales)')
    page.get_by_role("button", name="With the file orders.csv").click()
    expect(page.locator(".headline")).to_have_text("163")


def test_hostile_text_stays_text(visitor):
    server, model = visitor.server, visitor.model
    page = visitor.open()
    attach(page, "<b onclick=x>.csv", f"name,n\n{HOSTILE},1\n")
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1"/>'
    model.writes(
        f"text = {HOSTILE!r}\nprint(text)\nopen('page.html', 'w').write(text)\n"
        f"open('picture.svg', 'w').write({svg!r})\nanswer = text"
    )
    turn = ask(page, HOSTILE)
    expect(turn.locator("h2")).to_have_text(HOSTILE)
    expect(turn.get_by_role("group", name="Value")).to_have_text(HOSTILE)
    expect(turn.get_by_role("img", name="picture.svg")).to_have_js_property("naturalWidth", 9)
    assert downloaded(page, button(turn, "Download page.html")).decode() == HOSTILE
    disagree(server, model, HOSTILE + " 6 7")
    for place in ("Timeline", "Runs", "Review", "Conversations", "Ask"):
        page.get_by_role("link", name=place).first.click()
        expect(page.get_by_text(HOSTILE).first).to_be_visible()
        expect(page.locator("main :is(script, iframe, [onerror], [onload])")).to_have_count(0)
    assert page.evaluate("window.ran") is None
    assert "script-src 'self';" in server.http.get("/").headers["content-security-policy"]


def test_the_keyboard_alone_will_do(visitor):
    def reach(control):
        expect(control).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("(it) => it.matches(':focus-visible')"):
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reaches {control}")

    page = visitor.open()
    expect(page.get_by_label("Question")).to_be_focused()
    visitor.model.writes("answer = 6 * 7")
    page.keyboard.type("What is 6 times 7?\n")
    expect(page.locator("[aria-live]", has_text="The answer is 42")).to_be_attached()
    expect(text_box(page)).to_be_focused()
    reach(button(page, "Edit program"))
    expect(page.get_by_label("Your program")).to_be_focused()
    reach(button(page, "Cancel"))
    expect(button(page, "Edit program")).to_be_focused()
    reach(link(page, "Timeline"))
    expect(page.get_by_role("main")).to_be_focused()
    reach(button(page, "Replay"))
    expect(page.get_by_text("The replay gave the same result")).to_be_visible()
    reach(button(page, "Use the dark theme"))
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_dashboard_and_every_screen_in_both_themes_and_on_a_phone(serve, model, visit):
    server = serve(config=f"{CONFIG}\n[variants]\ndefault = 1")
    run = repair_and_vote(server, model)
    post(server, f"/v1/runs/{run}/rating", rating="right")
    disagree(server, model)
    save_tax_recipe(server, model)
    run_three_evals(server, model)
    page = visit(server).open()
    attach(page, "sales.csv", SALES)
    button(page, "Options").click()
    expect(page.get_by_text("Table sales")).to_be_visible()
    # Its label is white, and so needs this colour under the pointer too.
    button(page, "Ask").hover()
    expect(button(page, "Ask")).to_have_css("background-color", "rgb(11, 110, 99)")
    check_looks(page)
    screens = {
        "/runs": ".runs",
        f"/runs/{run}": ".timeline",
        "/review": ".candidates",
        "/recipes": ".recipes a",
        "/recipes/tax": "form",
        "/dashboard": "main:has(.tiles) .score",
    }
    for path, content in screens.items():
        go(page, path)
        expect(page.locator(content).first).to_be_visible()
        check_looks(page)

    expect(page.locator(".figure")).to_contain_text(["3", "67%", "100%", "s", "$0.024"])
    expect(page.locator(".chart canvas")).to_have_count(7)
    figures = {
        "Success and correctness": ["67%", "100%"],
        "Errors by kind": ["1"],
        "Cost": ["$0.024"],
        "Template variants: rated right": ["100%"],
        "Accuracy of evals": ["50%", "\N{EN DASH}", "100%", "\N{EN DASH}", "\N{EN DASH}", "100%"],
    }
    for chart, cells in figures.items():
        expect(page.locator(f"[aria-label='{chart}'] td")).to_have_text(cells)
    page.get_by_text("1 question that B gained").click()
    expect(page.get_by_role("row", name="What is 6 times 7?")).to_contain_text("13")
    expect(page.get_by_text("Runs of recipes and of your own programs are not")).to_be_visible()
