from functools import partial

from stepwire.graph.checks import check
from stepwire.values.messages import message
from support.asking import asking, contents, llm, roles
from support.graphs import LIST, document, finish

EXAMPLES = [{"user": "Is {{ thing }} red?", "assistant": "{{ {'red': true} }}"}, {"user": "Half", "assistant": " "}]
EARLIER = [message("system", "Be kind"), *(message(role, n) for n in "12" for role in ("user", "assistant"))]


def chat():
    state = {"thing": {"default": "a rose"}, "log": LIST | {"default": EARLIER}}
    ask = llm("And snow?", system="Judge", examples=EXAMPLES, history="log", window=1, temperature=0)
    return document("start-ask-done", state, ask=ask, done=finish("log"))


def test_examples_are_sent_after_the_system_messages_and_are_not_stored(bench, serve):
    server = serve("No")
    log = bench.outputs(chat())["log"]
    sent = server.requests[0]
    assert contents(sent) == ["Judge\n\nBe kind", "Is a rose red?", '{"red": true}', "2", "2", "And snow?"]
    assert roles(sent)[1:3] == ["user", "assistant"]
    assert log == [*EARLIER, message("user", "And snow?"), message("assistant", "No")]


def test_the_first_request_is_known_without_running(bench, serve):
    serve("No")
    trace = bench.trace(bench.run(chat()))
    step = trace.by_id["ask#1"]
    assert trace.node_of(step).first_request(partial(trace.value, step)) == step.calls[0].started.request


def test_half_an_example_draws_a_warning(bench):
    problems = check(asking(examples=[{"user": "Hi"}]), None)
    assert [(one.severity, one.setting) for one in problems] == [("warning", "examples")]
