"""The page's Ask screen: files, turns, edits and options."""

import re
import threading

from harness import FOREVER, PATIENCE, eventually, fenced
from page_helpers import PHONE, PLOT, SALES, ask, attach, button, column, downloaded, drop, link
from playwright.sync_api import expect

pytest_plugins = ["page_helpers"]


def test_asking_with_an_upload_gives_a_table_and_a_chart(visitor):
    model = visitor.model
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
    assert downloaded(page, button(turn, "Download CSV")).split()[1] == b"South,20"
    assert downloaded(page, button(turn, "Download Excel")).startswith(b"PK")
    assert downloaded(page, button(turn, "Download plot.png")).startswith(b"\x89PNG")

    model.writes(f"{PLOT}\nplt.savefig('bars.png')", f"{PLOT}\nplt.savefig('bars.png')")
    for question in ("Save that chart", "Save that chart again"):
        expect(ask(page, question).get_by_role("img", name="bars.png")).to_be_visible()


def test_how_a_file_is_read_can_be_corrected_at_any_time(visitor):
    visitor.refusals = {400}
    page = visitor.open()
    attach(page, "old.csv", "item,units\nTea,1\nMate,2\n")
    attach(page, "fresh.csv", "item,units\nTea,10\nMate,tbd\nChai,20\nTotal,30\n")
    expect(page.get_by_text("(“Keep totals and remarks” keeps it)")).to_be_visible()
    old, new = (page.get_by_label("Type of units").nth(n) for n in range(2))
    new.select_option("integer")
    expect(page.get_by_role("alert")).to_contain_text("Choose another type")
    expect(page.get_by_role("main")).not_to_contain_text("--")
    expect(new).to_have_value("integer")
    button(page, "Count “tbd” as missing").click()
    expect(page.get_by_role("alert")).to_be_hidden()

    # A correction is for one file's column, and goes with that file.
    old.select_option("text")
    expect(page.get_by_role("row", name="units")).to_contain_text(["1, 2", "10 to 20"])
    button(page, "Remove old.csv").click()
    expect(page.get_by_role("row", name="units")).to_have_count(1)

    kind = 'answer = str(type(fresh["units"].tolist()[0]) is str)'
    visitor.model.writes(kind, kind)
    expect(ask(page, "Is it text?").locator(".headline")).to_have_text("False")
    page.reload()
    button(page, "Change how fresh.csv is read").click()
    page.get_by_label("Type of units").select_option("text")
    expect(ask(page, "Is it text now?").locator(".headline")).to_have_text("True")


def test_a_picked_folder_leaves_its_hidden_files_behind(visitor, tmp_path):
    (folder := tmp_path / "exports/.git").mkdir(parents=True)
    (folder / "config").write_text("a secret")
    (folder := folder.parent).joinpath(".env").write_text("a secret")
    page = visitor.open()
    drop(page, folder)
    expect(page.get_by_role("alert")).to_contain_text("The folder exports has no files")
    for month in ("may", "june"):
        (folder / f"{month}.csv").write_text(SALES)
    with page.expect_file_chooser() as choosing:
        button(page, "Add a folder").click()
    choosing.value.set_files(folder)
    expect(page.get_by_text("Table exports: 6 rows, 4 columns")).to_be_visible()
    uploads = visitor.server.http.get("/v1/files").json()["files"]
    assert sorted(one["name"] for one in uploads) == ["june.csv", "may.csv"]


def test_an_edit_replaces_its_turn_only_if_it_ends_well(visitor):
    server, model = visitor.server, visitor.model
    page = visitor.open()
    model.writes("rate = 0.2\nanswer = 50 * rate", "answer = len(sales)", "answer = len(sales) + 1")
    first = ask(page, "What is 20% of 50?")
    expect(first.locator(".line samp")).to_have_text(["rate = 0.2", "answer = 10"])
    attach(page, "sales.csv", SALES)
    second = ask(page, "How many sales are there?")
    expect(button(second, "Save as recipe")).to_be_hidden()
    answers, editor = page.locator(".headline"), page.get_by_label("Your program")

    button(first, "Edit program").click()
    editor.fill("answer = rat")
    button(first, "Run").click()
    expect(first).to_contain_text("NameError")
    editor.fill(FOREVER)
    button(first, "Run").click()
    eventually(lambda: server.http.get("/v1/runs/last").json()["status"] == "unfinished")
    button(first, "Stop").click()
    expect(first).to_contain_text("You stopped it")
    expect(editor).to_have_value(FOREVER)
    expect(answers).to_have_text(["10", "3"])

    # An unsent edit and a rating are still there after a look at another screen.
    program = "rate = 0.2\nanswer = 50 * rate + 1"
    editor.fill(program)
    button(second, "Wrong").click()
    link(second, "Timeline").click()
    expect(button(page, "Replay")).to_be_visible()
    expect(button(page, "Save as recipe")).to_be_hidden()
    page.go_back()
    expect(button(second, "Wrong")).to_have_attribute("aria-pressed", "true")
    expect(editor).to_have_value(program)

    button(first, "Run").click()
    expect(answers).to_have_text(["11"])
    expect(first.locator("h2")).to_have_text("What is 20% of 50? Your program")
    expect(ask(page, "How many sales, plus 1?").locator(".headline")).to_have_text("4")

    button(first, "Save as recipe").click()
    page.get_by_label("Recipe name").fill("share")
    button(first, "Save").click()
    expect(link(first, "share")).to_be_visible()
    recipe = server.http.get("/v1/recipes/share").json()
    assert (recipe["question"], recipe["parameters"]["rate"]) == ("What is 20% of 50?", "0.2")
    assert 'policy = "strict"' in recipe["text"]


def test_a_failed_turn_marks_the_line_of_its_call_and_outlives_a_reload(visitor):
    page = visitor.open()
    visitor.model.writes("def share(n):\n    return 60 / n\nanswer = share(6)")
    ask(page, "What is 60 over 6?")
    visitor.model.writes(*["boxes = 0\npens = 1\nmore = 2\nanswer = share(boxes)"] * 9)
    failed = ask(page, "And over 0?")
    expect(failed.locator(".line.failed code")).to_have_text("answer = share(boxes)")
    page.reload()
    expect(failed.locator(".line.failed code")).to_have_text("answer = share(boxes)")
    expect(page.locator(".turn h2")).to_have_text(["What is 60 over 6?", "And over 0?"])


def test_a_question_back_is_answered_even_after_a_reload(visitor):
    page = visitor.open()
    button(page, "Options").click()
    page.get_by_label("Keep my data's values from the model").check()
    page.reload()
    expect(page.get_by_label("Options in use")).to_have_text("Values are kept from the model")
    visitor.model.says("MISSING FACTS: the price of a pen")
    expect(ask(page, "What do 6 pens cost?")).to_contain_text("A question for you")
    page.reload()
    expect(page.get_by_label("Reply")).to_have_attribute(
        "placeholder", re.compile("price of a pen")
    )
    expect(page.get_by_label("Options in use")).to_have_text("Values are kept from the model")
    visitor.model.writes("answer = 6 * 3")
    expect(ask(page, "3 dollars").locator(".headline")).to_have_text("18")
    assert "What do 6 pens cost?" in visitor.model.requests[-1]["messages"][-1]["content"]


def test_a_question_for_review_has_the_conversations_files(visitor):
    page = visitor.open()
    attach(page, "sales.csv", SALES)
    visitor.model.writes("answer = len(sales)", "answer = len(sales) * 2")
    ask(page, "How many sales are there?")
    button(page, "Options").click()
    page.get_by_label("Send it to Review").check()
    expect(ask(page, "What is 2 times the number of sales?")).to_contain_text("By itself")
    page.reload()
    expect(page.locator(".headline")).to_have_text(["3", "6"])


def test_a_program_streams_in_and_can_be_stopped(visitor):
    server, model = visitor.server, visitor.model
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
        expect(page.get_by_text("It was stopped")).to_be_visible()
        eventually(lambda: server.http.get("/v1/runs/last").json()["status"] == "interrupted")
    finally:
        released.set()
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that the model's server is up")
    # The server has no session, since no turn has ended well. The browser has the conversation.
    visitor.refusals = {404}
    page.goto("/conversations")
    page.get_by_role("link", name="What is 6 times 7?").click()
    link(page.get_by_role("alert"), "See how far it got").click()
    expect(page.locator(".answer")).to_contain_text("Check that the model's server is up")


def test_a_reply_is_highlighted_before_it_has_ended(shared_visitor, visit):
    visitor = visit(shared_visitor.server)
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


def test_agreement_and_formulas(visitor):
    model = visitor.model
    page = visitor.open()
    button(page, "Options").click()
    page.get_by_label("Programs that vote").select_option("3")
    root = "import sympy\nanswer = sympy.sqrt(8) / 3"
    model.writes(root, "answer = 8 / 2", root)
    turn = ask(page, "Simplify the square root of 8, over 3, exactly")
    expect(turn).to_contain_text("2 of 3 programs agree")
    expect(turn).to_contain_text("Outvoted: 4 (1 vote)")
    expect(turn.locator("math mfrac msqrt")).to_have_text("2")


def test_staged_changes_wait_to_be_applied(serve, model, visit, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    server = serve(config=f'[server]\napply = true\n[server.mounts]\ninbox = "{inbox}:rw"')
    page = visit(server).open()
    button(page, "Options").click()
    page.get_by_label("Server's folder").select_option("inbox:rw")
    page.get_by_label("Language").select_option("python")
    model.writes('with open("note.txt", "w") as file:\n    answer = file.write("hello")')
    expect(ask(page, "Leave a note")).to_contain_text(re.compile(r"Added: \S*note\.txt"))
    assert not (inbox / "note.txt").exists()
    button(page, "Apply the changes").click()
    expect(page.get_by_text("The changes are applied")).to_be_visible()
    assert (inbox / "note.txt").read_text() == "hello"
    page.reload()
    expect(page.locator(".answer")).to_have_count(1)
    expect(button(page, "Apply the changes")).to_be_hidden()


def test_a_follow_up_scrolls_to_its_answer_and_so_does_its_link(visitor):
    model = visitor.model
    page = visitor.open()
    page.set_viewport_size(PHONE)
    lines = "".join(f"step{n} = {n}\n" for n in range(20))
    model.writes(f"{lines}answer = 6 * 7", f"{lines}answer = answer + 8")
    ask(page, "What is 6 times 7?")
    turn = ask(page, "And with 8 more?")
    expect(turn.locator("h2")).to_be_in_viewport()
    eventually(lambda: turn.bounding_box()["y"] < 50)

    # Back returns to the place that was left.
    link(turn, "Timeline").click()
    expect(button(page, "Replay")).to_be_visible()
    page.go_back()
    expect(link(turn, "Timeline")).to_be_in_viewport()
    page.go_forward()
    link(page, "See it in its conversation").click()
    eventually(lambda: turn.bounding_box()["y"] < 50)
