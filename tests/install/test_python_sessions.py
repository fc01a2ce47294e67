"""What a live session carries from turn to turn, and through a restart."""

import time

import pandas as pd
import pytest


def test_a_large_frame_that_is_given_again_replaces_its_variable(abacist):
    session, big = abacist.session(), pd.DataFrame({"a": range(150_000)})
    session.exec("big = big.head(3)", variables={"big": big})
    assert session.exec("len(big)").value == 3
    assert session.exec("len(big)", variables={"big": big}).value == 150_000


def test_functions_find_their_tables_and_submodules_after_a_restart(abacist):
    with abacist.serve() as client:
        session = client.session()
        source = "import os, xml.dom.minidom\nsums = {'a': lambda: sum(t.a[n] for n in range(2))}"
        session.exec(source, files={"t": pd.DataFrame({"a": [2, 4]})})
        for _ in range(2):
            client.close()
            assert session.exec("sums['a']()").value == 6
            assert (
                session.exec("xml.dom.minidom.parseString('<b/>').firstChild.tagName").text == "b"
            )


def test_an_open_file_is_still_the_sessions_own_in_later_turns(abacist):
    session = abacist.session()
    session.exec("""import sqlite3
log, db = open("log.txt", "w"), sqlite3.connect("a.db", isolation_level=None)
log.write("one ")
db.execute("CREATE TABLE t (n)")
reader = open("log.txt", "rb", buffering=0)""")
    with pytest.raises(abacist.NoAnswer):
        session.exec("print('lost', file=log, flush=True)\nreader.read(2)\nopen('b', 'w')\n1 / 0")
    session.exec("log.write('two')\nlog.close()\ndone = db.execute('INSERT INTO t VALUES (5)')")
    source = """import os
rows = sqlite3.connect("a.db").execute("SELECT n FROM t")
[reader.read().decode(), *rows, sorted(os.listdir())]"""
    assert session.exec(source).value == ["one two", [5], ["a.db", "log.txt"]]


@pytest.mark.parametrize("mode", ["w", "a"])
@pytest.mark.parametrize("mishap", ["os.remove('log.txt')", "os.replace('other', 'log.txt')"])
def test_an_open_file_outlives_a_failed_turn_that_removes_it(abacist, mode, mishap):
    session = abacist.session()
    session.exec(f"import os\nlog = open('log.txt', {mode!r})\nlog.write('one ')")
    with pytest.raises(abacist.NoAnswer):
        session.exec(f"open('other', 'w').close()\n{mishap}\n1 / 0")
    session.exec("log.write('two')\nlog.close()")
    assert session.exec("open('log.txt').read()").value == "one two"


def test_numpys_generator_is_no_deeper_in_a_later_turn(abacist):
    session = abacist.session()
    source = """import numpy, traceback
try:
    numpy.random.default_rng("no seed")
except TypeError as error:
    answer = len(traceback.extract_tb(error.__traceback__))"""
    assert len({session.exec(source).value for _ in range(3)}) == 1


@pytest.mark.parametrize(
    "source",
    [
        "import os\nos.environ.clear()",
        "globals()[1] = 2",
        "import signal\nold = signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "import signal\nold = signal.setitimer(signal.ITIMER_REAL, 0.3)",
        "a = (1,)\nfor _ in range(28):\n    a = (a, a)",
        "a = [[[[0] * 999] * 999] * 999] * 999",
    ],
)
def test_a_session_outlives_an_odd_turn(abacist, source):
    session = abacist.session()
    session.exec("unsaved = (n for n in [7])\nopen('kept', 'w').close()")
    assert session.exec(source).warnings == []
    time.sleep(0.5)
    assert session.exec("open('kept').close()\nnext(unsaved)").value == 7


def test_a_turn_after_a_pause_starts_from_the_state_as_it_is_then(abacist, tmp_path):
    (tmp_path / "t.csv").write_text("n\n1\n2\n")
    session = abacist.session()

    def after_a_pause(source, **arguments):
        time.sleep(0.2)
        return session.exec(source, **arguments).value

    session.exec("items = [0]", files=tmp_path / "t.csv")
    assert after_a_pause("items.append(len(t))\nitems") == [0, 2]
    with pytest.raises(abacist.NoAnswer):
        after_a_pause("items.append(9)\n1 / 0")
    assert after_a_pause("items") == [0, 2]
    after_a_pause("import threading\nthreading.Timer(0.1, items.append, [3]).start()")
    time.sleep(1)
    assert after_a_pause("items") == [0, 2, 3]


def test_saving_a_turn_does_not_change_its_variables(abacist):
    session = abacist.session()
    session.exec("""saves = []
class Counted:
    def __reduce__(self):
        saves.append(1)
        return int, ()
held = {"deep": [(Counted(),)]}
del Counted""")
    assert session.exec("len(saves)").value == 0
