import pytest

import stepwire
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.remembering import recorders, remember
from stepwire.graph.program import build_program
from support.graphs import LIST, branch, call, document, finish, question, required, value
from support.scripted_server import ScriptedServer

ASKED = {"q": required("string")}
LLM = {"type": "llm", "prompt": "Answer: {{ q }}"}


def remembered(data, *nodes):
    for node in nodes:
        data = remember(GraphIndex(data), node)
    return GraphIndex(data)


@pytest.mark.parametrize(
    ("prior", "port", "said"),
    [
        (branch(yes="q"), "yes", "q"),
        (question("?"), "yes", "q"),
        (question("?", ()), "next", "prior"),
        (question("?", ()), "error", "q"),
        ({"type": "memory", "op": "recall", "query": "{{ q }}"}, "next", "q"),
        ({"type": "memory", "op": "remember", "value": 1}, "next", "q"),
        (call("list_files"), "next", "q"),
        (call("list_files"), "error", "q"),
        (value("x"), "next", "q"),
        (LLM, "next", "q"),
    ],
)
def test_the_history_gets_what_the_user_said(prior, port, said):
    graph = remembered(document(f"start-prior prior:{port}-a", ASKED, prior=prior, a=LLM), "a")
    assert graph.nodes["a"] == {"id": "a"} | LLM | {"history": "messages", "message": "{{ " + said + " }}"}
    assert graph.declaration("messages")["scope"] == "conversation"


@pytest.mark.parametrize(
    ("state", "top", "settings", "message"),
    [
        ({"user": required("string")} | ASKED, {}, {}, "{{ q }}"),
        ({"user": required("string")} | ASKED, {}, {"prompt": "{{ user }}: {{ q }}"}, None),
        ({"user": required("string")} | ASKED, {"chat": {"input": "q"}}, {"prompt": "{{ user }}"}, "{{ q }}"),
        ({}, {}, {"prompt": "Hello"}, None),
        (ASKED, {}, {"for_each": [1, 2]}, None),
        (ASKED, {}, {"message": "Mine"}, "Mine"),
    ],
)
def test_the_message_is_guessed_only_where_it_is_clear(state, top, settings, message):
    assert remembered(document("start-a", state, top, a=LLM | settings), "a").nodes["a"].get("message") == message


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize(
    ("chains", "recording"),
    [
        ("start-gate gate:yes-a-done gate:else-b-done", {"ab": "ab", "ba": "ab"}),
        ("start-a-b-done", {"ab": "b", "ba": "b"}),
        ("start-a-gate gate:yes-b-done gate:else-done", {"ab": "a", "ba": "b"}),
        ("start-a-done start-b-done", {"ab": "a", "ba": "b"}),
        ("start-a-b-gate gate:yes-a gate:else-done", {"ab": "a", "ba": "b"}),
        ("start-a-ask-b-done", {"ab": "ab", "ba": "ab"}),
        ("start-ask-gate gate:yes-a-ask gate:else-b-ask", {"ab": "ab", "ba": "ab"}),
    ],
)
def test_nodes_share_one_history_and_one_of_them_records_a_turn(chains, recording, order):
    data = document(chains, ASKED, a=LLM, b=LLM, gate=branch(yes="q"), ask=question("?", ()))
    graph = remembered(data, *order)
    assert list(graph.mapped("state")) == ["q", "messages"]
    assert graph.nodes["a"]["history"] == graph.nodes["b"]["history"] == "messages"
    assert "".join(recorders(graph, "messages")) == recording[order]


def test_a_list_that_is_no_history_is_left_alone():
    state = ASKED | {"messages": LIST | {"scope": "conversation"}}
    graph = remembered(document("start-log-a", state, log=value(1, output="messages"), a=LLM), "a")
    assert graph.nodes["a"]["history"] == "messages_2"


def test_each_branch_hears_what_was_said_on_the_other(monkeypatch):
    chains = "start-gate gate:yes-a-done gate:else-b-done"
    data = document(chains, ASKED, gate=branch(yes="'bill' in q"), a=LLM, b=LLM, done=finish("q"))
    graph = build_program(remembered(data, "a", "b").data)
    with ScriptedServer("Noted.") as server:
        for name, setting in server.environment.items():
            monkeypatch.setenv(name, setting)
        for said in ("My bill is wrong", "Thanks"):
            assert stepwire.run(graph, {"q": said}, conversation="c").status == "finished"
    heard = [message["content"] for message in server.requests[-1]["messages"]]
    assert heard == ["My bill is wrong", "Noted.", "Answer: Thanks"]


def test_a_node_records_again_once_the_one_that_took_over_is_gone():
    graph = remembered(document("start-a-b-done", ASKED, a=LLM, b=LLM), "a", "b")
    assert recorders(remembered(edits.remove(graph, ["b"]), "a"), "messages") == ["a"]
