"""`ask`, `exec`, sessions and errors, with a private server and with another."""

import os
import pickle
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import harness
import pandas as pd
import pytest
from harness import TOKEN, Server, Site
from pages import blocks

SALES = pd.DataFrame({"region": ["north", "south", "north"], "price": [10, 30, 2]})


@pytest.fixture
def remote(venv, model, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", venv / "bin/abacist")
    server = Server(tmp_path / "home", model)
    yield server
    server.close()


def test_the_page_prints_what_its_comments_say(
    abacist, module_model, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("shop.sqlite")) as shop:
        shop.executescript("CREATE TABLE orders (n); INSERT INTO orders VALUES (1), (2)")
    module_model.writes("answer = sales.groupby('region')['price'].sum()")
    source = "".join(blocks("python.md"))
    exec(source, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", source)


def test_a_question_about_a_frame_gives_a_frame(abacist, module_model):
    program = "answer = sales.groupby('region')['price'].sum()"
    module_model.writes(program)
    result = abacist.ask("What did each region sell?", files={"sales": SALES})
    assert result.value.to_dict("list") == {"region": ["north", "south"], "price": [12, 30]}
    assert (result.status, result.language, result.confident) == ("answered", "python", False)
    assert result.program.strip() == program
    assert "Table sales (3 rows)" in str(module_model.requests[-1])


def test_a_question_can_name_any_model(abacist, module_model):
    module_model.writes("answer = 6 * 7")
    assert abacist.ask("What is 6 times 7?", model="openai/another").value == 42
    assert module_model.requests[-1]["model"] == "another"


def test_other_fields_reach_the_server(abacist):
    result = abacist.exec("print('read'); answer = input()", stdin="18.0", type="integer")
    assert (repr(result.value), result.text, result.record["stdout"]) == ("18", "18", "read\n")
    assert repr(result) == "<abacist.Result ok: '18'>"


def test_a_folder_and_a_document_give_a_cited_answer_and_a_report(abacist, module_model, tmp_path):
    (folder := tmp_path / "orders").mkdir()
    (folder / "may.csv").write_text("Item,units\nBrass bolt,2\n")
    (folder / "june.csv").write_text("UNITS,item\n3,Brass bolt\n")
    prices = harness.ROOT / "crates/abacist/tests/files/documents/prices.pdf"
    assert abacist.exec("answer = len(may)", files={"may": folder / "m*.csv"}).value == 1
    module_model.writes(
        "answer = int(orders.iloc[:, :2].sum(numeric_only=True).sum()) * len(prices)"
    )
    report = tmp_path / "report.html"
    result = abacist.ask("Units times items?", files=[folder, prices], report=report)
    assert result.value == 300
    assert [(each["file"], each["pages"]) for each in result.citations] == [("prices.pdf", [1, 2])]
    assert "Units times items?" in report.read_text()
    assert str(tmp_path) not in report.read_text()


def test_files_come_back_as_bytes(abacist):
    result = abacist.exec("open('a b.bin', 'wb').write(b'\\0\\xff')")
    assert (result.value, result.artifacts) == (None, {"a b.bin": b"\0\xff"})


def test_a_failed_program_is_no_answer(abacist):
    with pytest.raises(abacist.NoAnswer, match="line 2: ZeroDivisionError") as caught:
        abacist.exec("print(1)\n1 / 0")
    failure = pickle.loads(pickle.dumps(caught.value))
    assert (failure.kind, failure.result.status) == ("runtime", "failed")
    assert failure.result.record["stdout"] == "1\n"
    for name in ("value", "text"):
        with pytest.raises(abacist.NoAnswer):
            getattr(failure.result, name)


def test_an_abstention_is_no_answer(abacist, module_model):
    module_model.writes("answer = 2 * 3", "answer = 2 + 3")
    with pytest.raises(abacist.NoAnswer) as caught:
        abacist.ask("What do 2 and 3 make?", samples=2, approaches=["usual"])
    assert (caught.value.kind, caught.value.result.status) == ("no_winner", "abstained")
    assert len(caught.value.result.record["candidates"]) == 2


def test_an_error_has_its_kind_and_its_hint(abacist, tmp_path):
    (tmp_path / "costs.csv").write_text("day,n\n03/04/2026,1\n")
    with pytest.raises(abacist.Error, match="could be 3 April or 4 March") as caught:
        abacist.exec("1", files=tmp_path / "costs.csv")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.kind) == (abacist.Error, "usage")
    assert str(error) == f"{error.message}\nhint: {error.hint}"
    assert list(Path(os.environ["ABACIST_HOME"], "files").iterdir()) == []


@pytest.mark.parametrize("field", ["stream", "no_such_field"])
def test_a_field_that_cannot_apply_is_refused(abacist, field):
    with pytest.raises(abacist.Error, match=field) as caught:
        abacist.ask("What is 1 + 1?", **{field: True})
    assert caught.value.kind == "usage"


def test_a_glossary_entry_reaches_the_model_until_it_is_removed(abacist, module_model):
    text = "A dear sale costs over 20."
    with abacist.serve() as client:
        entry = client.add_to_glossary(text, files=SALES)
        assert client.glossary() == {entry: text}
        module_model.writes("answer = int((data['price'] > 20).sum())")
        assert client.ask("How many dear sales?", files=SALES).value == 1
        assert text in str(module_model.requests[-1])
        client.remove_from_glossary(entry)
        assert client.glossary() == {}


def test_a_session_keeps_its_frame_and_variables_past_its_server(abacist, module_model):
    with abacist.serve() as client:
        session = client.session()
        session.exec("rate = 2", files={"sales": SALES})
    session = abacist.session(session.name)
    module_model.writes("answer = int(sales['price'].sum()) * rate")
    assert session.ask("What is the total at that rate?").value == 84
    session.exec("rate = 3")
    session.undo()
    assert session.exec("rate").value == 2
    session.delete()
    with pytest.raises(abacist.NoAnswer, match="NameError"):
        session.exec("rate")


def test_flags_reach_a_private_server(abacist, tmp_path):
    (tmp_path / "note.txt").write_text("mounted")
    with abacist.serve("--mount", tmp_path) as client:
        assert client.exec("open('note.txt').read()", mount=[tmp_path.name]).value == "mounted"


@pytest.mark.parametrize("flag", ["--no-such-flag", "--timeout=soon"])
def test_a_server_that_cannot_start_says_why(abacist, flag):
    with pytest.raises(abacist.Error, match=flag.split("=")[0]):
        abacist.serve(flag)


def test_a_client_reaches_another_server_past_any_proxy(abacist, remote, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        client = abacist.Client(remote.url + "/", TOKEN)
        assert client.exec("len(df)", files=SALES).value == 3
        assert proxy.requests == []
    assert remote.http.get("/v1/files").json() == {"files": []}
    with pytest.raises(abacist.Error) as caught:
        abacist.Client(remote.url, "wrong").exec("1", files=SALES)
    assert caught.value.kind == "unauthorized"


def test_what_is_no_server_is_a_fault_of_the_connection(abacist):
    with Site() as other, socket.create_server(("127.0.0.1", 0)) as silent:
        for url in (other.url, f"http://127.0.0.1:{silent.getsockname()[1]}"):
            with pytest.raises(abacist.Error) as caught:
                abacist.Client(url, timeout=0.2).exec("1")
            assert caught.value.kind == "connection"
    with pytest.raises(abacist.Error, match="URL"):
        abacist.Client("127.0.0.1:8080")
