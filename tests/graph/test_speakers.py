import pytest

from stepwire.graph.program import build_program
from stepwire.graph.speakers import speakers
from support.asking import llm
from support.graphs import LIST, branch, call, document, finish, include, question, reply, required, value

STATE = {"name": required("string"), "log": LIST}
INNER = document("start-ask-done", ask=llm("Hi"), done={"type": "end", "outputs": {"text": "In: {{ ask }}"}})
CATCH = {"type": "catch"}


def end(text):
    return {"type": "end", "outputs": {"said": text}}


def leads(chains, **nodes):
    nodes = {"ask": llm("Hi"), "done": end("{{ ask }}")} | nodes
    program = build_program(document(chains, STATE, **{name: one for name, one in nodes.items() if name in chains}))
    return {path: speaker.lead for path, speaker in speakers(program).items()}


@pytest.mark.parametrize(
    ("chains", "nodes", "lead"),
    [
        ("start-ask-done", {}, ""),
        ("start-ask-c1 c1:a-n1-done c1:else-done", {"c1": branch(a="true"), "n1": value(1)}, ""),
        ("start-c1 c1:a-ask-done c1:else-n1-done", {"c1": branch(a="true"), "n1": value("x", output="ask")}, ""),
        ("start-ask-n1-done n1:error-done", {"n1": value("{{ ask | int }}")}, ""),
        ("start-ask-done", {"done": end("Dear {{ name }}, {{ ask }} Bye")}, "Dear {{ name }}, "),
        ("start-ask-n1-done", {"n1": value("B {{ ask }}"), "done": end("A {{ n1 }}")}, "A B "),
        ("start-ask-done", {"done": end("{% if name %}Hi {% endif %}{{ask}}")}, "{% if name %}Hi {% endif %}"),
        ("start-ask-say-ok-done", {"say": reply("So: {{ ask }}"), "ok": question("Good?", ())}, "So: "),
        ("start-ask-say-c1 c1:a-ask c1:else-done", {"say": reply("{{ ask }}"), "c1": branch(a="false")}, ""),
        ("start-ask-say ask-t1-done", {"say": reply("{{ ask }}"), "t1": call("date_time")}, ""),
        ("start-c1 c1:a-ask-say-done c1:else-say", {"c1": branch(a="true"), "say": reply("{{ ask }}")}, ""),
    ],
)
def test_an_answer_that_is_sure_to_be_said_has_its_lead(chains, nodes, lead):
    assert leads(chains, **nodes) == {"ask": (lead,)}


@pytest.mark.parametrize(
    ("chains", "nodes"),
    [
        ("start-ask-c1 c1:a-done", {"c1": branch(a="true")}),
        ("start-ask-c1 c1:a-ask c1:else-done", {"c1": branch(a="false")}),
        ("start-ask-c1 c1:a-done c1:else-e2", {"c1": branch(a="true"), "e2": end("No: {{ ask }}")}),
        ("start-ask-n1-done n1:error-e2", {"n1": value("{{ ask | int }}"), "e2": end("Sorry")}),
        ("start-ask-ok-done", {"ok": question("Send?", ())}),
        ("start-ask-t1-done", {"t1": call("date_time")}),
        ("start-ask-n1-done", {"n1": value("other", output="ask")}),
        ("start-ask-n1-done start-c1 c1:a-n1", {"c1": branch(a="true"), "n1": value(1)}),
        ("start-ask-say-done", {"say": reply("First this.")}),
        ("start-ask-done rescue-e2", {"rescue": CATCH, "e2": end("Sorry")}),
        ("start-ask-done", {"done": end("{{ ask | upper }}")}),
        ("start-ask-done", {"done": end("{% if name %}{{ ask }}{% endif %}")}),
        ("start-ask-done", {"done": end("{% raw %}{{ ask }}{% endraw %}")}),
        ("start-ask-done", {"done": end("{% set ask = name %}{{ ask }}")}),
        ("start-ask-done", {"done": end("{{ ask | length }}: {{ ask }}")}),
        ("start-ask-n1-done", {"n1": value("late"), "done": end("{{ n1 }} {{ ask }}")}),
        ("start-ask-done start-n1-done", {"n1": value("beside"), "done": end("{{ n1 }} {{ ask }}")}),
        ("start-ask-done", {"ask": llm("Hi", output="log"), "done": end("{{ log }}")}),
        ("start-ask-done", {"ask": llm("Hi", schema={"type": "string"})}),
    ],
)
def test_an_answer_that_may_yet_change_is_not_spoken(chains, nodes):
    assert leads(chains, **nodes) == {}


def test_an_answer_is_followed_out_of_a_subgraph():
    assert leads("start-sub-done", sub=include(INNER), done=end("Out: {{ sub.text }}")) == {
        "sub/ask": ("In: ", "Out: ")
    }
    assert leads("start-sub-done", sub=include(INNER), done=finish("sub")) == {}
