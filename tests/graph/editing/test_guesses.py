"""Each guess, after each kind of node."""

import pytest

import stepwire
from stepwire.graph.editing import edits, guesses, wiring
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.program import build_program
from support.graphs import LIST, branch, call, collect, document, finish, include, question, required, value

ASKED = {"count": required("integer"), "q": required("string")}
DRAFT = {"type": "llm", "prompt": "{{ q }}"}
INNER = document("start-done", done=finish(line="'a line'"))
SORTER = {"type": "condition", "by": "model", "about": "{{ draft }}", "cases": [{"port": "a", "means": "A"}]}

# What `prior` is, the port by which the wire leaves it, and the value that the next node should work on.
AFTER = {
    "llm": (DRAFT, "next", "prior"),
    "tool": (call("list_files"), "next", "prior"),
    "set": (value("text"), "next", "prior"),
    "code": ({"type": "code", "source": "1"}, "next", "prior"),
    "aggregator": (collect("text"), "next", "prior"),
    "another key": (value("text", output="other"), "next", "other"),
    "an append key": (value("text", output="all"), "next", "all[-1]"),
    "an extended key": (value([1], output="all", write="extend"), "next", "all"),
    "subgraph": (include(INNER), "next", "prior.line"),
    "a case": (branch(yes="draft"), "yes", "draft"),
    "else": (branch(yes="draft"), "else", "draft"),
    "a model's case": (SORTER, "a", "draft"),
    "a half-written condition": (branch(yes="draft") | {"by": 5}, "yes", "draft"),
    "a choice": (question("?"), "yes", "draft"),
    "a free answer": (question("?", ()), "next", "prior"),
    "remember": ({"type": "memory", "op": "remember", "value": 1}, "next", "draft"),
    "forget": ({"type": "memory", "op": "forget", "query": "x"}, "next", "draft"),
    "compact": ({"type": "memory", "op": "compact", "key": "chat"}, "next", "draft"),
    "recall": ({"type": "memory", "op": "recall", "key": "x"}, "next", "prior"),
    "an error": (DRAFT, "error", "error.message"),
    "a limit": (branch(yes="draft"), "limit", "draft"),
}
READS = {
    "llm": lambda key: {"prompt": "{{ " + key + " }}"},
    "end": lambda key: {"outputs": {"result": "{{ " + key + " }}"}},
    "set": lambda key: {"value": "{{ " + key + " }}"},
    "human": lambda key: {"prompt": "Go ahead with this?\n{{ " + key + " }}"},
    "memory": lambda key: {"op": "recall", "query": "{{ " + key + " }}"},
    "code": lambda key: {"inputs": {"value": "{{ " + key + " }}"}, "source": "value"},
}


def wired(data, source, node_type, port="next", **settings):
    """The graph with a node `new` drawn and wired in."""
    graph = GraphIndex(edits.add_node(GraphIndex(data), "new", node_type, (0, 0), settings))
    return GraphIndex(wiring.connect(graph, EdgeId(source, port, "new")))


def after(case, node_type, **settings):
    prior, port, _ = AFTER[case]
    data = document("start-draft-prior", ASKED | {"all": LIST, "chat": LIST}, draft=DRAFT, prior=prior)
    return wired(data, "prior", node_type, port, **settings)


@pytest.mark.parametrize("node_type", READS)
@pytest.mark.parametrize("case", AFTER)
def test_a_new_node_reads_the_working_value(case, node_type):
    assert READS[node_type](AFTER[case][2]).items() <= after(case, node_type).nodes["new"].items()


@pytest.mark.parametrize("case", AFTER)
def test_a_condition_sorts_and_tests_the_working_value(case):
    graph, expected = after(case, "condition"), AFTER[case][2]
    assert guesses.texts_now_needed(graph, "new", ["about"]) == {"about": "{{ " + expected + " }}"}
    assert graph.nodes["new"]["cases"][0]["when"].startswith(expected.removesuffix("message"))


@pytest.mark.parametrize("case", [case for case, (*_, expected) in AFTER.items() if expected == "draft"])
def test_no_guess_takes_a_decision_or_a_receipt(case):
    graph = after(case, "tool")
    text = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
    assert guesses.likely_arguments(graph, "new", text) == {"text": "{{ draft }}"}
    assert guesses.likely_entry(graph, "new", {}) == "draft"
    assert guesses.likely_list(graph, "new") == "all"


def test_after_a_failure_a_tool_gets_its_message():
    text = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
    assert guesses.likely_arguments(after("an error", "tool"), "new", text) == {"text": "{{ error.message }}"}
    assert guesses.likely_entry(after("an error", "end"), "new", {}) == "draft"


@pytest.mark.parametrize(
    ("chains", "source", "port", "expected"),
    [
        ("start-draft", "start", "next", "q"),
        ("start-draft start-gate", "gate", "yes", "q"),
        ("start-draft draft:error-gate", "gate", "else", "error.message"),
        ("start-draft", "rescue", "next", "error.message"),
        ("start-draft rescue-gate", "gate", "yes", "error.message"),
    ],
)
def test_with_no_result_before_it_a_node_reads_the_message_or_the_failure(chains, source, port, expected):
    data = document(chains, ASKED, draft=DRAFT, gate=branch(yes="q"), rescue={"type": "catch"})
    assert wired(data, source, "llm", port).nodes["new"]["prompt"] == "{{ " + expected + " }}"


def test_the_chat_binding_says_which_input_is_the_message():
    state = {"user": required("string"), "text": required("string")}
    data = document("", state, {"chat": {"input": "text"}})
    assert wired(data, "start", "llm").nodes["new"]["prompt"] == "{{ text }}"


def test_what_the_user_wrote_stays_and_a_repeated_node_reads_its_item():
    assert after("llm", "llm", prompt="Mine").nodes["new"]["prompt"] == "Mine"
    assert after("llm", "llm", for_each="{{ all }}").nodes["new"]["prompt"] == "{{ item }}"


@pytest.mark.parametrize(
    ("search", "prompt"),
    [
        (call("search_files", {"query": "{{ q }}"}), "{{ found }}\n\n{{ q }}"),
        ({"type": "memory", "op": "recall", "query": "{{ q }}"}, "{{ found }}\n\n{{ q }}"),
        (call("search_files", {"query": "{{ item }}"}, for_each=["a"]), "{{ found }}"),
    ],
)
def test_the_question_goes_with_what_was_found_also_past_a_condition(search, prompt):
    data = document("start-found-gate", ASKED, found=search, gate=branch(yes="found"))
    assert wired(data, "gate", "llm", "yes").nodes["new"]["prompt"] == prompt


@pytest.mark.parametrize(
    ("given", "is_yes"),
    [
        ("No.", False),
        (" Yes, it is", True),
        ("Not yesterday", False),
        ({"ok": False}, False),
        ({"ok": True}, True),
        ([], False),
        (3, True),
    ],
)
def test_a_new_condition_says_yes_only_to_what_means_yes(given, is_yes):
    graph = wired(document("start-said", said=value(given), done=finish("new")), "said", "condition")
    wires = [{"from": "new", "port": port, "to": "done"} for port in ("yes", "else")]
    result = stepwire.run(build_program(graph.data | {"edges": graph.data["edges"] + wires}), record=False)
    assert result.outputs == {"new": "yes" if is_yes else "else"}


def test_a_chat_history_is_no_list_to_repeat_over_and_no_output():
    data = document(
        "start-rows-draft", ASKED | {"messages": LIST}, rows=value([1, 2]), draft=DRAFT | {"history": "messages"}
    )
    graph = wired(data, "draft", "end")
    assert guesses.likely_list(graph, "new") == "rows"
    assert guesses.likely_entry(graph, "new", graph.nodes["new"]["outputs"]) == "rows"


def test_a_choice_fills_an_argument_of_its_own_name():
    graph = wired(document("start-size", size=question("?", ("S", "L"))), "size", "tool", "S")
    assert guesses.likely_arguments(graph, "new", {"required": ["size", "colour"]}) == {"size": "{{ size }}"}


@pytest.mark.parametrize(
    ("after", "text"), [("start", "One moment, please."), ("found", "One moment, please."), ("draft", "{{ draft }}")]
)
def test_a_new_reply_says_only_what_a_node_has_written(after, text):
    found, say = call("search_files", {"query": "{{ q }}"}), {"type": "reply", "text": "One moment, please."}
    graph = GraphIndex(document("start-found-draft", ASKED, found=found, draft=DRAFT, say=say))
    assert GraphIndex(wiring.connect(graph, EdgeId(after, "next", "say"))).nodes["say"]["text"] == text
