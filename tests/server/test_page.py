"""The page, in Chromium. Every test also fails on a console error or a foreign request."""

import re
import subprocess
import threading

import pytest
from harness import PATIENCE, TOKEN, eventually, fenced
from page_helpers import (
    CONFIG,
    PHONE,
    PLOT,
    SALES,
    WEB,
    Visitor,
    add_runs,
    ask,
    attach,
    button,
    chromium,
    disagree,
    drop,
    post,
    repair_and_vote,
    run_two_evals,
    save_tax_recipe,
    scrolls_sideways,
    serious_violations,
)
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"


# Not for the whole session: Playwright's event loop would be in the way of other modules' own.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    visitors = []

    def start(server, **options):
        visitors.append(Visitor(browser, server, **options))
        return visitors[-1]

    yield start
    for visitor in visitors:
        visitor.context.close()
        assert visitor.faults == []


@pytest.fixture
def visitor(server, visit):
    return visit(server)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def column(within, number):
    return within.locator(f".data tbody td:nth-child({number})")


def downloaded(page, control):
    with page.expect_download() as saving:
        control.click()
    return saving.value.path().read_bytes()


def test_the_types_are_those_of_the_api(server):
    spec = server.http.get("/openapi.json").text
    check = ["node", "scripts/types.js", "--check"]
    done = subprocess.run(check, cwd=WEB, input=spec, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_signing_in(visitor):
    visitor.refusals = {401}
    page = visitor.open("/runs", token=None)
    expect(page.get_by_text("Open the link that")).to_be_visible()
    assert serious_violations(page) == []
    page.get_by_label("Token or link").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    page.get_by_label("Token or link").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token or link")).to_be_visible()

    page = visitor.open()
    expect(page.get_by_label("Question")).to_be_visible()
    history = visitor.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert not any(TOKEN in url for url in [page.url, *(entry["url"] for entry in history)])
    expect(visitor.open("/review", token=None).get_by_text("Nothing waits")).to_be_visible()


def test_a_narrow_token_and_a_missing_run_say_what_to_do(server, visitor):
    visitor.refusals = {404}
    page = visitor.open(token=server.new_token("reader", "--scope", "runs"))
    expect(page.get_by_text("This screen needs the scope “ask”")).to_be_visible()
    page.goto("/runs/0123456789abcdef")
    link(page.get_by_role("alert"), "See all runs").click()
    link(page, "Dashboard").click()
    expect(page.get_by_text("No questions in this period")).to_be_visible()
    expect(page.get_by_text("No evals yet")).to_be_visible()


def test_a_first_visit_shows_the_download_and_an_example_works(serve, model, visit):
    server = serve("--no-auth")
    visitor, about = visit(server), server.http.get("/v1/server").json()
    about["progress"] = {"task": "downloading", "bytes_done": 500_000, "bytes_due": 2_000_000}
    visitor.context.route("**/v1/server", lambda route: route.fulfill(json=about))
    page = visitor.open(token=None)
    expect(page.locator(".download")).to_contain_text("500 kB of 2 MB")
    about["progress"] = None
    expect(page.get_by_role("progressbar")).to_be_hidden()

    model.writes('answer = int(orders["quantity"].sum())')
    page.get_by_role("button", name="orders.csv").click()
    expect(page.locator(".headline")).to_have_text("160")


def test_asking_with_an_upload_gives_a_table_and_a_chart(model, visitor):
    visitor.refusals = {400}
    page = visitor.open()
    attach(page, "sales.csv", "region,day,price\nNorth,03/04/2027,9.50\nSouth,05/06/2027,20.00\n")
    expect(page.get_by_role("alert")).to_contain_text("could be 3 April or 4 March")
    page.get_by_role("alert").get_by_label("Order of dates").select_option("mdy")
    expect(page.get_by_text("Table sales: 2 rows, 3 columns")).to_be_visible()
    expect(page.get_by_role("row", name="day")).to_contain_text("2027-03-04 to 2027-05-06")

    model.writes(PLOT)
    turn = ask(page, "Chart the sales of each region")
    plot = turn.get_by_role("img", name="plot.png")
    assert plot.evaluate("(it) => it.decode().then(() => it.naturalWidth)") > 300
    expect(turn.locator(".is-keyword").first).to_have_text("import")
    expect(column(turn, 2)).to_have_text(["9.5", "20"])
    button(turn, "price").dblclick()
    expect(column(turn, 1)).to_have_text(["South", "North"])
    assert downloaded(page, button(turn, "Download CSV")).split()[1] == b"North,9.5"
    assert downloaded(page, button(turn, "Download Excel")).startswith(b"PK")
    assert downloaded(page, button(turn, "Download plot.png")).startswith(b"\x89PNG")
    assert serious_violations(page) == []


def test_a_follow_up_an_edit_a_rating_and_a_recipe(server, model, visitor):
    page = visitor.open()
    model.writes("boxes = 6\nanswer = boxes * 7", "answer = answer + 8")
    first = ask(page, "How many pens are in 6 boxes of 7?")
    expect(first.locator(".line samp")).to_have_text(["boxes = 6", "answer = 42"])
    second = ask(page, "And with 8 more?")
    expect(second.locator(".headline")).to_have_text("50")
    expect(button(second, "Save as recipe")).to_be_hidden()

    # The edit starts from 42, as the turn that it replaces did.
    button(second, "Edit program").click()
    page.get_by_label("Your program").fill("answer = answer + 100")
    button(second, "Run").click()
    expect(page.locator(".headline")).to_have_text(["42", "50", "142"])
    expect(second).to_contain_text("Replaced by an edit")
    assert len(model.requests) == 2

    button(first, "Right").click()
    expect(button(first, "Right")).to_have_attribute("aria-pressed", "true")
    button(first, "Save as recipe").click()
    page.get_by_label("Recipe name").fill("pens")
    button(first, "Save").click()
    expect(link(first, "pens")).to_be_visible()
    assert server.http.get("/v1/recipes/pens").json()["parameters"]["boxes"] == "6"
    link(first, "Timeline").click()
    expect(button(page, "Right")).to_have_attribute("aria-pressed", "true")
    expect(button(page, "Save as recipe")).to_be_visible()
    page.go_back()
    link(second, "Timeline").click()
    expect(button(page, "Replay")).to_be_visible()
    expect(button(page, "Save as recipe")).to_be_hidden()


def test_a_program_streams_in_and_can_be_stopped(server, model, visitor):
    released = threading.Event()
    model.says(fenced("answer = 6 / 0"), lambda _: released.wait(PATIENCE) and 418)
    page = visitor.open()
    try:
        page.get_by_label("Question").fill("What is 6 times 7?")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Program 1 failed with ZeroDivisionError")).to_be_visible()
        expect(page.get_by_text("Repairing the program, try 2")).to_be_visible()
        eventually(lambda: len(model.requests) == 2)
        button(page, "Stop").click()
        expect(page.get_by_text("You stopped it")).to_be_visible()
        eventually(lambda: server.http.get("/v1/runs/last").json()["status"] == "interrupted")
    finally:
        released.set()
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that the model's server is up")
    link(page.get_by_role("alert"), "See how far it got").click()
    expect(page.locator(".answer")).to_contain_text("Check that the model's server is up")


def test_a_reply_is_highlighted_before_it_has_ended(visitor):
    # The scripted model sends its reply at once, so this stream stays open in the browser.
    visitor.context.add_init_script(r"""
        const real = fetch;
        const text = JSON.stringify({ text: "Here:\n```python\nfor n in ran" });
        const event = `event: text\ndata: ${text}\n\n`;
        const start = (to) => to.enqueue(new TextEncoder().encode(event));
        window.fetch = async (request) => request.url.endsWith("/v1/ask")
            ? new Response(new ReadableStream({ start })) : real(request);
    """)
    page = visitor.open()
    page.get_by_role("button", name="A word problem").click()
    expect(page.locator(".live code")).to_have_text("for n in ran")
    expect(page.locator(".live .is-keyword")).to_have_text(["for", "in"])


def test_agreement_and_formulas(model, visitor):
    page = visitor.open()
    button(page, "Options").click()
    page.get_by_label("Programs that vote").select_option("3")
    root = "import sympy\nanswer = sympy.sqrt(8) / 3"
    model.writes(root, "answer = 8 / 2", root)
    turn = ask(page, "Simplify the square root of 8, over 3, exactly")
    expect(turn).to_contain_text("2 of 3 programs agree")
    expect(turn).to_contain_text("Outvoted: 4 (1 vote)")
    expect(turn.locator("math mfrac msqrt")).to_have_text("2")


def test_a_review_is_accepted_edited_or_rejected(server, model, visitor):
    runs = [disagree(server, model) for _ in range(2)]
    page = visitor.open()
    button(page, "Options").click()
    page.get_by_label("Programs that vote").select_option("3")
    page.get_by_label("Send it to Review").check()
    model.writes("answer = 6 * 7", "answer = 6 + 7", "answer = 7 - 6")
    turn = ask(page, "On which date do 6 weeks of 7 days end?")
    expect(turn.locator(".candidates > li")).to_have_count(3)
    runs.append(server.http.get("/v1/runs/last").json()["id"])
    link(turn, "Go to Review").click()
    expect(page.get_by_role("link", name="Review 3 waiting")).to_be_visible()
    first, second, third = (page.locator(".review").nth(n) for n in range(3))
    expect(first.locator(".headline")).to_have_text(["42", "13", "1"])
    assert len({one.bounding_box()["y"] for one in first.locator(".candidates > li").all()}) == 1
    button(first, "Accept candidate 2").click()
    expect(first.locator(".headline")).to_have_text(["13"])

    button(second, "Edit candidate 1").click()
    button(second, "Cancel").click()
    expect(button(second, "Edit candidate 1")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_label("Your program").fill("answer = 1 / 0")
    button(second, "Run").click()
    expect(second.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    page.get_by_label("Your program").fill("answer = 6 * 8")
    page.keyboard.press("Control+Enter")
    expect(second.locator(".headline")).to_have_text(["48"])

    button(third, "Reject them all").click()
    expect(link(page, "Review")).to_be_visible()
    decisions = [server.http.get(f"/v1/reviews/{run}").json()["decision"] for run in runs]
    assert decisions == ["accepted", "edited", "rejected"]

    page.goto(f"/runs/{runs[2]}")
    expect(page.get_by_text("A person has closed it with no answer")).to_be_visible()
    page.goto(f"/runs/{runs[0]}")
    link(page, "See the answer").click()
    expect(page.locator(".headline")).to_have_text(["13"])


def test_a_runs_timeline_and_its_replay(serve, model, visit):
    server = serve(config=CONFIG)
    run = repair_and_vote(server, model)
    page = visit(server).open("/runs")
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
    page.goto(f"/runs/{clock['id']}")
    button(page, "Replay").click()
    expect(page.get_by_text("The replay gave another result")).to_be_visible()
    expect(page.locator(".candidates .headline").first).to_have_text(clock["result"]["text"])


def test_the_timelines_of_a_flow_an_agent_and_a_held_request(serve, model, site, visit):
    server = serve(config=f'server.allow_host = ["{site.host}"]')
    visitor = visit(server)

    def shown(path, **body):
        return visitor.open(f"/runs/{post(server, path, **body)['id']}").get_by_role("main")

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


def test_staged_changes_wait_to_be_applied(serve, model, visit, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    server = serve(config=f'[server]\napply = true\n[server.mounts]\ninbox = "{inbox}:rw"')
    page = visit(server).open()
    button(page, "Options").click()
    page.get_by_label("Folder").select_option("inbox:rw")
    page.get_by_label("Language").select_option("python")
    model.writes('with open("note.txt", "w") as file:\n    answer = file.write("hello")')
    expect(ask(page, "Leave a note")).to_contain_text(re.compile(r"Added: \S*note\.txt"))
    assert not (inbox / "note.txt").exists()
    button(page, "Apply the changes").click()
    expect(page.get_by_text("The changes are applied")).to_be_visible()
    assert (inbox / "note.txt").read_text() == "hello"


def test_a_recipe_runs_on_a_dropped_file(server, model, visitor):
    visitor.refusals = {400}
    save_tax_recipe(server, model)
    page = visitor.open("/recipes")
    page.get_by_role("link", name="tax").click()
    attach(page, "may.csv", "region,cost\nWest,100\n")
    button(page, "Run the recipe").click()
    expect(page.get_by_role("alert")).to_contain_text("price")
    drop(page, "june.csv", "region,price\nWest,100\nEast,300\n")
    expect(page.get_by_label("Rate")).to_have_value("0.2")
    page.get_by_label("Rate").fill("0.25")
    button(page, "Run the recipe").click()
    expect(page.locator(".headline")).to_have_text("100")
    assert len(model.requests) == 1

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.get_by_text("No recipes yet")).to_be_visible()


def test_100000_runs_come_a_page_at_a_time(server, visitor):
    add_runs(server, 100_000)
    page = visitor.open("/runs")
    subjects = page.locator(".subject")
    expect(subjects).to_have_count(50)
    link(page, "Older").click()
    expect(subjects).to_have_text([f"Question {n}" for n in range(99_949, 99_899, -1)])
    page.get_by_label("Search").fill("question 7777")
    expect(subjects).to_have_count(11)
    page.get_by_label("Status").select_option("answered")
    expect(subjects).to_have_text(["Question 77770"])
    page.reload()
    expect(subjects).to_have_text(["Question 77770"])
    page.get_by_label("Kind").select_option("flow")
    link(page, "clear the filters").click()
    expect(subjects).to_have_count(50)


def test_10000_rows_come_a_page_at_a_time_and_sort_by_every_digit(server, visitor):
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


def test_a_list_of_records_is_a_table_and_a_long_text_starts_short(server, visitor):
    def show(source):
        page.goto(f"/runs/{post(server, '/v1/exec', source=source)['id']}")

    page = visitor.open()
    show('[{"name": "b", "big": 2**70 + 1}, {"big": 9.5, "name": "a"}]')
    button(page, "big").click()
    expect(column(page, 2)).to_have_text(["9.5", str(2**70 + 1)])
    assert downloaded(page, button(page, "Download CSV")).split()[0] == b"name,big"
    assert downloaded(page, button(page, "Download Excel")).startswith(b"PK")
    value = page.get_by_role("group", name="Value", exact=True)
    show('[{"name": "b" * 60}, {"size": 1}]')
    expect(value).to_contain_text('{"size": 1}')
    show('"word " * 5000 + "end"')
    expect(value).to_contain_text("…")
    button(page, "Show all 25,003 characters").click()
    expect(value).to_contain_text("end")
    show("-1234567.25")
    expect(page.locator(".headline")).to_have_text("-1234567.25")
    expect(page.locator(".digits > span")).to_have_text(["-1", "234", "567"])


def test_a_follow_up_scrolls_to_its_answer(model, visitor):
    page = visitor.open()
    page.set_viewport_size(PHONE)
    lines = "".join(f"step{n} = {n}\n" for n in range(20))
    model.writes(f"{lines}answer = 6 * 7", f"{lines}answer = answer + 8")
    ask(page, "What is 6 times 7?")
    turn = ask(page, "And with 8 more?")
    expect(turn.locator("h2")).to_be_in_viewport()
    eventually(lambda: turn.bounding_box()["y"] < 50)


def test_hostile_text_stays_text(server, model, visitor):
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
    for place in ("Ask", "Timeline", "Runs", "Review"):
        page.get_by_role("link", name=place).first.click()
        expect(page.get_by_text(HOSTILE).first).to_be_visible()
        expect(page.locator("main :is(script, iframe, [onerror], [onload])")).to_have_count(0)
    assert page.evaluate("window.ran") is None
    assert "script-src 'self';" in server.http.get("/").headers["content-security-policy"]


def test_the_keyboard_alone_will_do(model, visitor):
    def reach(control):
        expect(control).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("(it) => it.matches(':focus-visible')"):
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reaches {control}")

    page = visitor.open()
    expect(page.get_by_label("Question")).to_be_focused()
    model.writes("answer = 6 * 7")
    page.keyboard.type("What is 6 times 7?\n")
    expect(page.locator("[aria-live]", has_text="The answer is 42")).to_be_attached()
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
    run_two_evals(server, model)
    page = visit(server).open()

    def check():
        for scheme, size in (("dark", PHONE), ("light", {"width": 1280, "height": 720})):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size(size)
            assert serious_violations(page) == [], (page.url, scheme)
            assert not scrolls_sideways(page), (page.url, scheme)

    attach(page, "sales.csv", SALES)
    button(page, "Options").click()
    expect(page.get_by_text("Table sales")).to_be_visible()
    check()
    screens = {
        "/runs": ".runs",
        f"/runs/{run}": ".timeline",
        "/review": ".candidates",
        "/recipes": ".recipes a",
        "/recipes/tax": "form",
        "/dashboard": "main:has(.tiles) .score",
    }
    for path, content in screens.items():
        page.goto(path)
        expect(page.locator(content).first).to_be_visible()
        check()

    expect(page.locator(".figure")).to_contain_text(["3", "67%", "100%", "s", "$0.024"])
    expect(page.locator(".chart canvas")).to_have_count(7)
    figures = {
        "Success and correctness": ["67%", "100%"],
        "Errors by kind": ["1"],
        "Cost": ["$0.024"],
        "Template variants: rated right": ["100%"],
        "Accuracy of evals": ["50%", "100%"],
    }
    for chart, cells in figures.items():
        expect(page.locator(f"[aria-label='{chart}'] td")).to_have_text(cells)
    page.get_by_text("1 question that B gained").click()
    expect(page.get_by_role("row", name="What is 6 times 7?")).to_contain_text("13")
