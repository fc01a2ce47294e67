"""The glossary and asking back, over HTTP."""

import json

from harness import ask, fenced, guest, ok, upload

ENTRY = "A dear sale costs over 20."


def last_prompt(model):
    return json.dumps(model.requests[-1]["messages"])


def test_a_glossary_entry_belongs_to_its_token_and_its_data(server, model):
    file = upload(server.http)
    entry = ok(server.http.post("/v1/glossary", json={"text": ENTRY, "files": [file]}))
    model.writes("len(sales)", "len(sales)")
    ask(server.http, "How many dear sales?", files=[file], glossary="North means Norway.")
    assert ENTRY in last_prompt(model)
    assert "North means Norway." in last_prompt(model)

    other = guest(server)
    assert ok(other.get("/v1/glossary"))["entries"] == []
    assert other.delete(f"/v1/glossary/{entry['id']}").status_code == 404
    ask(other, "How many dear sales?", files=[upload(other)])
    assert ENTRY not in last_prompt(model)

    assert [own["text"] for own in ok(server.http.get("/v1/glossary"))["entries"]] == [ENTRY]
    assert server.http.delete(f"/v1/glossary/{entry['id']}").status_code == 204
    assert ok(server.http.get("/v1/glossary"))["entries"] == []


def test_a_reply_continues_its_question_with_its_file(server, model):
    model.says("AMBIGUOUS: Which region do you mean?", fenced("sales['price'].max()"))
    asked = ask(server.http, "What is the region's price?", files=[upload(server.http)])
    assert (asked["status"], asked["asks"]) == ("abstained", "Which region do you mean?")
    answer = ask(server.http, "the dearest", session=asked["session"])
    assert answer["result"]["value"] == 32
    assert "What is the region's price?" in model.requests[-1]["messages"][-1]["content"]


def test_a_request_can_have_a_paid_models_value_confirmed(server, model):
    model.writes("6 * 7", "7 * 6", "6 * 7")
    assert ask(server.http, "What is 6 times 7?", confirm=True)["confident"]
    assert not ask(server.http, "What is 6 times 7?", fresh=True)["confident"]


def test_a_request_can_turn_looks_off(server, model):
    model.writes("len(sales)", "len(sales)")
    for max_looks, is_offered in [(1, True), (0, False)]:
        ask(server.http, "How many?", files=[upload(server.http)], max_looks=max_looks, fresh=True)
        assert ("LOOK" in last_prompt(model)) == is_offered
