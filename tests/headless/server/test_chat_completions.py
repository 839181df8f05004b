import openai
import pytest

from stepwire.values.chat_questions import WITH_AN_OPERATOR
from support.graphs import branch, document, finish, required
from support.scripted_server import Refuse, Say, ScriptedServer
from support.served import GRAPHS, Served

STATE = {"message": required("string"), "turns": {"type": "array", "merge": "append", "scope": "conversation"}}
REPLY = {"type": "llm", "system": "Be brief.", "prompt": "{{ message }}", "history": "turns"}
PLAIN = document("start-reply-done", STATE, reply=REPLY, done=finish("reply"))
REVIEWED = document(
    "start-reply-check check:rude-refuse check:else-done",
    STATE,
    reply=REPLY,
    check=branch(rude="'fool' in reply"),
    refuse=finish(reply="'I would rather not say.'"),
    done=finish("reply"),
)


def respond(body):
    said = body["messages"][-1]["content"]
    if said == "hang":
        return Say("The beginning", ending="stall")
    if said == "flaky":
        respond.flaky = not getattr(respond, "flaky", False)
        return Say("One answer", ending="cut", pause=0.05) if respond.flaky else "Another answer"
    return Refuse(400) if said == "fail" else f" You said {said}.\n"


@pytest.fixture(scope="module")
def model():
    with ScriptedServer(respond) as scripted:
        yield scripted


@pytest.fixture(scope="module")
def chat(model, tmp_path_factory):
    waits = GRAPHS["ask"] | {"state": {"message": required("string")}}
    graphs = {"plain": PLAIN, "reviewed": REVIEWED, "waits": waits, "mute": GRAPHS["ask"]}
    with Served(tmp_path_factory.mktemp("chat"), graphs, **model.environment) as served:
        served.openai = openai.OpenAI(base_url=f"{served.url}/v1", api_key=served.token)
        yield served


def say(chat, *turns, graph="plain", **options):
    roles = ["assistant", "user"] * len(turns)
    messages = [{"role": role, "content": text} for role, text in zip(roles[-len(turns) :], turns, strict=True)]
    return chat.openai.chat.completions.create(model=graph, messages=messages, **options)


def test_a_graph_answers_as_a_model_does(chat):
    assert [one.id for one in chat.openai.models.list()] == ["plain", "reviewed", "waits", "mute"]
    completion = say(chat, [{"type": "text", "text": "hello"}], temperature=0.2)
    assert (completion.choices[0].message.content, completion.choices[0].finish_reason) == ("You said hello.", "stop")
    assert (completion.usage.prompt_tokens, completion.usage.total_tokens) == (40, 50)
    assert chat.get(completion.id.removeprefix("chatcmpl-"))["status"] == "finished"


def test_history_comes_from_the_client_or_from_a_named_conversation(chat, model):
    def sent():
        return [message["content"] for message in model.requests[-1]["messages"]]

    say(chat, "one", "two", "three")
    assert sent() == ["Be brief.", "one", "two", "three"]
    say(chat, "alone")
    assert sent() == ["Be brief.", "alone"]
    messages = [{"role": "user", "content": "before a reminder"}, {"role": "system", "content": "Be long."}]
    chat.openai.chat.completions.create(model="plain", messages=messages)
    assert sent() == ["Be brief.", "before a reminder"]
    say(chat, "first", extra_body={"conversation": "c"})
    say(chat, "first", "You said first.", "second", extra_body={"conversation": "c"})
    assert sent() == ["Be brief.", "first", "You said first.", "second"]


def test_a_conversation_that_no_one_named_is_not_stored(chat):
    say(chat, "passing remark")
    say(chat, "lasting remark", extra_body={"conversation": "kept"})
    stored = b"".join(path.read_bytes() for path in (chat.folder / "home").glob("store.db*"))
    assert b"lasting remark" in stored and b"passing remark" not in stored


def test_a_stream_adds_up_to_the_reply(chat):
    chunks = list(say(chat, "a good deal", stream=True, stream_options={"include_usage": True}))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == "You said a good deal."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 50)


def test_tokens_come_while_the_model_is_still_writing(chat):
    stream, text = say(chat, "hang", stream=True), ""
    while text != "The beginning":
        chunk = next(stream)
        text += chunk.choices[0].delta.content
    run, text = chunk.id.removeprefix("chatcmpl-"), ""
    for place, event in chat.events(run):
        text += event["text"] if event["event"] == "token" else ""
        if text:
            last = place
            break
    for _, event in chat.events(run, last):
        if (text := text + event["text"]) == "The beginning":
            break
    chat.http.post(f"/runs/{run}/cancel")
    with pytest.raises(openai.APIError, match="was stopped"):
        list(stream)


def test_a_draft_that_the_graph_reviews_is_not_streamed(chat):
    chunks = say(chat, "fool", graph="reviewed", stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "I would rather not say."


def test_two_attempts_are_never_spliced(chat):
    with pytest.raises(openai.APIError, match="another reply"):
        list(say(chat, "flaky", stream=True))


def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(chat, model):
    before = len(model.requests)
    with pytest.raises(openai.InternalServerError, match="failed at reply"):
        say(chat, "fail")
    assert len(model.requests) == before + 1


def test_a_waiting_run_says_so(chat):
    completion = say(chat, "refund", graph="waits")
    assert completion.choices[0].message.content == WITH_AN_OPERATOR
    assert chat.answer(completion.stepwire["run"], ok="yes").json()["status"] == "finished"


def test_bad_requests_are_the_clients_own_errors(chat):
    with pytest.raises(openai.NotFoundError):
        say(chat, "hi", graph="gpt-4o")
    with pytest.raises(openai.UnprocessableEntityError, match=r"chat\.input"):
        say(chat, "hi", graph="mute")
    with pytest.raises(openai.UnprocessableEntityError, match="should be text"):
        say(chat, [{"type": "image_url", "image_url": {"url": "cat.png"}}])
    with pytest.raises(openai.AuthenticationError):
        chat.openai.with_options(api_key="wrong").models.list()
