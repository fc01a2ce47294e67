"""OpenAI's own client."""

import json
import uuid

import openai
import pydantic
import pytest
from harness import MODEL, PATIENCE, TOKEN, fenced
from protocols import PLOT, PNG, one_server

NOTHING = "NO COMPUTATION"
QUESTION = [{"role": "user", "content": "What is 6 times 7?"}]
GREETING = [{"role": "user", "content": "Hello"}]
AS_JSON = {"type": "json_object"}


class Product(pydantic.BaseModel):
    product: int


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with one_server(tmp_path_factory) as started:
        yield started


@pytest.fixture
def model(server):
    server.model.script.clear()
    server.model.requests.clear()
    return server.model


def connect(server, token=TOKEN):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=token, timeout=PATIENCE)


@pytest.fixture
def chat(server):
    """A token for each test, so that none finds another's program in the cache."""
    name = uuid.uuid4().hex
    with connect(server, server.new_token(name)) as client:
        yield client.chat.completions


def complete(chat, messages=QUESTION, **fields):
    return chat.create(model="any", messages=messages, **fields)


def content_of(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def test_the_content_is_the_programs_value(chat, model):
    model.writes("print('noise')\nanswer = 6 * 7")
    raw = complete(chat.with_raw_response)
    completion = raw.parse()
    [choice] = completion.choices
    assert (choice.message.role, choice.message.content) == ("assistant", "42")
    assert (choice.finish_reason, completion.model) == ("stop", MODEL)
    assert (completion.usage.prompt_tokens, completion.usage.total_tokens) == (500, 600)
    assert (raw.headers["x-abacist-computed"], completion.abacist["computed"]) == ("true", True)
    assert "6 * 7" in completion.abacist["program"]["source"]


def test_a_stream_has_the_value_and_none_of_the_program(chat, model):
    model.writes("answer = 1 / 0", "answer = 6 * 7")
    *chunks, last, usage = complete(chat, stream=True, stream_options={"include_usage": True})
    assert (content_of(chunks), chunks[0].choices[0].delta.role) == ("42", "assistant")
    assert (last.choices[0].finish_reason, last.abacist["computed"]) == ("stop", True)
    assert (usage.choices, usage.usage.total_tokens) == ([], 1200)
    assert {chunk.id for chunk in (*chunks, last, usage)} == {f"chatcmpl-{last.abacist['id']}"}


def test_system_messages_and_history_reach_the_model(chat, model):
    model.writes("answer = 42 * 2")
    messages = [
        {"role": "system", "content": "Count in apples."},
        {"role": "developer", "content": [{"type": "text", "text": "Round down."}]},
        *QUESTION,
        {"role": "assistant", "content": "Forty-two"},
        {"role": "user", "content": [{"type": "text", "text": "And twice that?"}]},
    ]
    assert complete(chat, messages).choices[0].message.content == "84"
    prompt = json.dumps(model.requests[0]["messages"])
    for words in ("Count in apples.", "Round down.", "6 times 7", "Forty-two", "twice that"):
        assert words in prompt


def test_the_same_words_after_another_history_are_another_question(chat, model):
    model.writes("answer = 3 * 2", "answer = 5 * 2")
    for number, twice in (("3", "6"), ("5", "10")):
        said = [("user", "Pick a number."), ("assistant", number), ("user", "Double it.")]
        messages = [{"role": role, "content": content} for role, content in said]
        assert complete(chat, messages).choices[0].message.content == twice


def test_a_long_history_loses_its_oldest_messages(chat, model):
    model.writes("answer = 6 * 7")
    history = [{"role": "user", "content": f"note {n}: " + "word " * 400} for n in range(300)]
    assert complete(chat, history + QUESTION).choices[0].message.content == "42"
    prompt = json.dumps(model.requests[0]["messages"])
    assert ("note 299:" in prompt, "note 0:" in prompt) == (True, False)


def test_a_value_is_repaired_until_it_fits_the_format(chat, model):
    model.writes("answer = {'other': 6 * 7}", "answer = {'product': 6 * 7}")
    parsed = chat.parse(model="any", messages=QUESTION, response_format=Product)
    assert parsed.choices[0].message.parsed == Product(product=42)
    model.writes("answer = {'sum': 6 + 7}")
    messages = [{"role": "user", "content": "Add 6 and 7."}]
    with chat.stream(model="any", messages=messages, response_format=AS_JSON) as stream:
        assert json.loads(stream.get_final_completion().choices[0].message.content) == {"sum": 13}


def test_a_table_is_markdown_and_a_chart_a_link(server, model):
    chat = connect(server).chat.completions
    model.writes("import pandas as pd\nanswer = pd.DataFrame({'n': [1, 2], 'm': [6 * 7, 0]})", PLOT)
    table = complete(chat, [{"role": "user", "content": "Make a table."}])
    assert "| 1 | 42 |" in table.choices[0].message.content
    chart = complete(chat, [{"role": "user", "content": "Plot the squares."}])
    link = chart.abacist["artifacts"][0]["url"]
    assert link in chart.choices[0].message.content
    assert server.http.get(link).content.startswith(PNG)


@pytest.mark.parametrize("first", [NOTHING, fenced("answer = 'Hi'")])
def test_small_talk_passes_through_and_is_marked(chat, model, first):
    model.says(first, "Good morning to you")
    messages = [{"role": "system", "content": "Be polite."}, *GREETING]
    raw = complete(chat.with_raw_response, messages, max_tokens=50, temperature=0.5)
    completion = raw.parse()
    assert completion.choices[0].message.content == "Good morning to you"
    assert (raw.headers["x-abacist-computed"], completion.abacist["computed"]) == ("false", False)
    sent = model.requests[1]
    assert (sent["messages"], sent["temperature"]) == (messages, 0.5)
    assert sent.get("max_completion_tokens", sent.get("max_tokens")) == 50


def test_each_chunk_that_passes_through_is_marked(chat, model):
    model.says(NOTHING, "Good morning to you")
    chunks = list(complete(chat, GREETING, stream=True))
    assert content_of(chunks) == "Good morning to you"
    assert {chunk.abacist["computed"] for chunk in chunks} == {False}


def test_a_reply_that_passes_through_must_fit_the_format(chat, model):
    model.says(NOTHING, '```json\n{"mood": "fine"}\n```')
    reply = complete(chat, GREETING, response_format=AS_JSON)
    assert json.loads(reply.choices[0].message.content) == {"mood": "fine"}
    model.says(NOTHING, "Fine, thanks")
    with pytest.raises(openai.APIError, match="does not fit"):
        next(complete(chat, GREETING, response_format=AS_JSON, stream=True))


def test_a_number_that_is_only_stated_is_not_computed(chat, model):
    model.writes("answer = 42")
    completion = complete(chat)
    assert (completion.choices[0].message.content, completion.abacist["computed"]) == ("42", False)


def test_config_can_forbid_passing_through(serve, model):
    chat = connect(serve(config="[server]\npass_through = false")).chat.completions
    for reply in (NOTHING, fenced("answer = 42")):
        model.says(reply)
        with pytest.raises(openai.UnprocessableEntityError, match="needs no computation"):
            complete(chat)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("replies", "status", "kind"),
    [
        ([fenced("answer = 1 / 0")] * 3, 422, "runtime"),
        (["It is 42."] * 3, 422, "no_program"),
        (["MISSING FACTS: the price"], 422, "missing_facts"),
        ([NOTHING, ""], 422, "no_value"),
        ([NOTHING, 400], 502, "model"),
        ([400], 502, "model"),
    ],
)
def test_a_failure_raises_and_is_not_tried_again(chat, model, replies, status, kind):
    model.says(*replies)
    with pytest.raises(openai.APIStatusError) as whole:
        complete(chat)
    assert (whole.value.status_code, whole.value.body["kind"]) == (status, kind)
    assert len(model.requests) == len(replies)
    model.says(*replies)
    with pytest.raises(openai.APIError) as streamed:
        next(complete(chat, stream=True))
    assert streamed.value.body["kind"] == kind


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"n": 2}, "n must be 1"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"messages": []}, "last message"),
        ({"messages": [*QUESTION, {"role": "assistant", "content": "4"}]}, "last message"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "text alone"),
    ],
)
def test_what_is_not_covered_is_refused(chat, model, fields, said):
    with pytest.raises(openai.BadRequestError, match=said):
        complete(chat, **fields)
    assert model.requests == []


def test_the_key_is_the_token(server):
    assert [card.id for card in connect(server).models.list()] == [MODEL]
    with pytest.raises(openai.AuthenticationError):
        connect(server, "wrong").models.list()
    with pytest.raises(openai.PermissionDeniedError):
        complete(connect(server, server.new_token("runner", "--scope", "exec")).chat.completions)
