import pytest

from stepwire.errors import GraphError
from stepwire.prompting.chat_history import SUMMARY
from support.asking import asking, contents, llm, roles
from support.graphs import LIST, document, finish
from support.scripted_server import MODEL, OVERFLOW, Say, use


def user(text):
    return {"role": "user", "content": text}


def turns(count, padding=""):
    return [one for n in range(count) for one in (user(f"q{n}{padding}"), {"role": "assistant", "content": f"a{n}"})]


def chat(earlier, prompt="now", **settings):
    node = llm(prompt, history="log", **settings)
    return document("start-ask-done", {"log": LIST | {"default": earlier}}, ask=node, done=finish("ask", "log"))


def summarising(body):
    return "Summarise the conversation" in contents(body)[-1]


def test_a_turn_is_recorded_whole_and_without_its_corrections(bench, serve):
    server = serve(use("count"), "one", "<think>Oh</think>1")
    graph = chat(turns(1), "With context: now", message="now", tools=["count"], schema={"type": "integer"}, system="S")
    log = bench.outputs(graph)["log"]
    assert [(one["role"], one["content"]) for one in log[2:]] == [
        ("user", "now"),
        ("assistant", ""),
        ("tool", "1"),
        ("assistant", "1"),
    ]
    assert contents(server.requests[0]) == ["S", "q0", "a0", "With context: now"]


def test_a_history_can_be_only_read_or_answered_as_it_stands(bench, serve):
    server = serve("ok")
    assert bench.outputs(chat(turns(1), record=False))["log"] == turns(1)
    assert len(bench.outputs(chat([*turns(2), user({"a": 1}) | {"at": 5}], None, window=1))["log"]) == 6
    assert server.requests[-1]["messages"] == [*turns(2)[2:], user('{"a": 1}')]


@pytest.mark.parametrize(("window", "sent"), [(0, []), (1, ["q2", "a2"]), (9, ["q0", "a0", "q1", "a1", "q2", "a2"])])
def test_a_window_counts_turns_and_keeps_standing_instructions(bench, serve, window, sent):
    server = serve("ok")
    assert len(bench.outputs(chat([{"role": "system", "content": "S"}, *turns(3)], window=window))["log"]) == 9
    assert contents(server.requests[0]) == ["S", *sent, "now"]


def test_a_window_keeps_a_call_with_its_result(bench, serve):
    server = serve(use("count"), "ok")
    log = bench.outputs(chat(turns(2), tools=["count"]))["log"]
    bench.outputs(chat(log, window=1))
    assert roles(server.requests[-1]) == ["user", "assistant", "tool", "assistant", "user"]


def test_older_turns_roll_into_one_summary(bench, serve):
    server = serve("first summary", "ok", "second summary", "ok")
    log = bench.outputs(chat(turns(3), window=1, summarize=True))["log"]
    assert "q1" in contents(server.requests[0])[0] and "q2" not in contents(server.requests[0])[0]
    assert contents(server.requests[1]) == [SUMMARY + "first summary", "q2", "a2", "now"]
    log = bench.outputs(chat(log, "later", window=1, summarize=True))["log"]
    assert "first summary" in contents(server.requests[2])[0]
    assert [one["content"] for one in log] == [SUMMARY + "second summary", "now", "ok", "later", "ok"]


@pytest.mark.parametrize("summarize", [False, True])
def test_an_overflow_compacts_and_tries_again(bench, serve, summarize):
    def reply(body):
        return OVERFLOW if len("".join(contents(body))) > 1500 else "gist" if summarising(body) else "ok"

    server, earlier = serve(reply), turns(8, "." * 500)
    outputs = bench.outputs(chat(earlier, summarize=summarize))
    assert outputs["ask"] == "ok"
    assert contents(server.requests[-1]) == [SUMMARY + "gist", *(one["content"] for one in earlier[-4:]), "now"]
    assert len(outputs["log"]) == (7 if summarize else 18)


def test_a_prompt_that_cannot_fit_says_so(bench, serve):
    server = serve(OVERFLOW)
    assert "larger context" in bench.error(asking())["message"] and len(server.requests) == 1


def test_the_memory_node_compacts_between_turns(bench, serve):
    serve("gist")
    node = {"type": "memory", "op": "compact", "key": "log", "window": 1}
    graph = document("start-short-done", {"log": LIST | {"default": turns(3)}}, short=node, done=finish("log"))
    assert [one["content"] for one in bench.outputs(graph)["log"]] == [SUMMARY + "gist", "q2", "a2"]


def test_a_history_must_be_a_list_of_messages(bench):
    assert "not a message" in bench.error(chat(["hello"]))["message"]
    with pytest.raises(GraphError, match="not an append key"):
        bench.program(asking(history="log"))


def overflowing(body):
    return OVERFLOW if len("".join(contents(body))) > 1500 else "gist" if summarising(body) else "ok"


def test_later_turns_use_the_summary_of_an_overflow_and_the_key_keeps_every_turn(bench, serve):
    server, earlier = serve(overflowing), turns(8, "." * 500)
    log = bench.outputs(chat(earlier))["log"]
    for settings in ({}, {"record": False}, {"window": 7}):
        calls = len(server.requests)
        assert bench.outputs(chat(log, "later", **settings))["log"][:16] == earlier
        assert len(server.requests) == calls + 1
        sent = contents(server.requests[-1])
        assert sent == [SUMMARY + "gist", *(one["content"] for one in earlier[-4:]), "now", "ok", "later"]


def test_a_summary_is_not_used_once_its_turns_have_changed_or_lie_outside_the_window(bench, serve):
    server = serve(overflowing)
    log = bench.outputs(chat(turns(8, "." * 500)))["log"]
    bench.outputs(chat([*turns(8), *log[16:]]))
    assert contents(server.requests[-1])[0] == "q0"
    bench.outputs(chat(log, window=1))
    assert contents(server.requests[-1]) == ["now", "ok", "now"]


def test_another_model_is_given_the_summary_only_if_it_overflows_too(bench, serve):
    server = serve(overflowing)
    log = bench.outputs(chat(turns(8, "." * 500)))["log"]
    calls = len(server.requests)
    bench.outputs(chat(log, model=MODEL, record=False))
    assert [contents(request)[0][:2] for request in server.requests[calls:]] == ["q0", SUMMARY[:2]]


def test_reasoning_state_stays_with_its_tool_call_in_the_history(bench, serve):
    server = serve(Say(calls=[("count", {})], reasoning="I should count"), "One")
    log = bench.outputs(chat([], tools=["count"]))["log"]
    assert ["reasoning_state" in one for one in log] == [False, True, False, False]
    bench.outputs(chat(log, tools=["count"]))
    assert [one["messages"][1].get("reasoning_content") for one in server.requests[1:]] == ["I should count"] * 2
