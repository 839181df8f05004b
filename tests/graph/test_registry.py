"""No type is special. A copy of a built-in type under another name is treated as the original is."""

import importlib.util
import json
import re
from pathlib import Path

import pytest

from stepwire.graph import registry
from stepwire.graph.checks import check
from stepwire.graph.checks.available import names_at
from stepwire.graph.editing import edits, nesting, renames, wiring
from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.expand import expand
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.program import build_program
from stepwire.graph.speakers import speakers
from stepwire.headless.export.models import model_use
from stepwire.headless.export.requirements import pinned_requirements
from stepwire.runs.hosting.chat_messages import history_keys
from stepwire.services.store import always_needs_store
from stepwire.services.tools.needs import tool_needs
from stepwire.values.updates import EditError
from support.asking import llm
from support.graphs import LIST, branch, call, collect, document, finish, include, question, required, value

BUILT_IN = [
    "start",
    "end",
    "llm",
    "tool",
    "condition",
    "aggregator",
    "memory",
    "set",
    "code",
    "human",
    "reply",
    "subgraph",
    "catch",
]
CHAT = {"q": required("string"), "log": LIST | {"scope": "conversation"}}
INNER = document("start-v-done", {"x": required("string")}, v=value({"size": "{{ x }}"}), done=finish("v"))

# Each type has a part in these that draws a warning, needs a package, names a key or lets a reply stream.
GRAPHS = {
    "chat": document(
        "start-ask-note-trim-all-c c:yes-done c:else-done",
        CHAT,
        ask=llm("{{ q }}", history="log"),
        note=value("{{ ask.size }}"),
        trim={"type": "memory", "op": "compact", "key": "log"},
        all=collect("text"),
        c=branch(yes="all > 3"),
        done=finish("ask"),
    ),
    "work": document(
        "start-find-sub-calc-py-ok ok:yes-all ok:no-agent-all-done rescue-oops",
        CHAT,
        find={"type": "memory", "op": "recall", "query": "{{ q }}"},
        sub=include(INNER, {"x": "{{ q }}"}),
        calc=call("calculator", {"expression": "{{ sub.v.sise }}"}),
        py={"type": "code", "source": "calc"},
        ok=question("{{ py }}?"),
        agent=llm("{{ ok == 'yse' }} {{ ok == 'no' }}", tools=["calculator"]),
        all=collect("object"),
        rescue={"type": "catch"},
        oops=finish(why="error.message", lost="py"),
        done=finish(out="all.agent"),
    ),
    "say": document(
        "start-ask-say-done", CHAT, ask=llm("{{ q }}"), say={"type": "reply", "text": "{{ q }}: {{ ask }}"}
    ),
    "rules": document(
        "start-n-c c:big-done c:else-done",
        n=value({"size": 1}),
        c=branch(big="n.size > 5"),
        done=finish(out="c == 'bgi'", typo="n.sise"),
    ),
}


@pytest.fixture
def types(monkeypatch):
    monkeypatch.setattr(registry, "_types", dict(registry._types))


def separate_copy(name):
    """The same code as the built-in type, but neither that class nor a subclass of it."""
    original = registry.node_type(name)
    spec = importlib.util.find_spec(original.__module__)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return getattr(module, original.__name__)


def retyped(value, names):
    """As plain JSON, with nodes of these types given other types."""
    return json.loads(re.sub(r'(?<="type": ")\w+', lambda found: names.get(found[0], found[0]), json.dumps(value)))


def attempt(edit, *arguments):
    try:
        return edit(*arguments)
    except EditError as error:
        return str(error)


def warnings(graph):
    return [(problem.node, problem.message) for problem in check(graph)]


def needs(graph):
    program = build_program(graph)
    return pinned_requirements(program, tool_needs(program), model_use(program))[0], always_needs_store(program)


def streaming(graph):
    program = build_program(graph)
    return sorted(speakers(program)), history_keys(program)


def renaming(graph):
    index = GraphIndex(graph)
    return [
        *(attempt(renames.rename_key, index, key, "renamed") for key in graph["state"]),
        *(attempt(renames.rename_node, index, node, "renamed") for node in index.nodes),
        *(
            attempt(renames.rename_port, index, node, port, "renamed")
            for node in index.nodes
            for port in index.ports(node)
        ),
        *(attempt(renames.rename_input, index, node, "x", "renamed") for node in index.nodes),
    ]


def editing_help(graph):
    index, found = GraphIndex(graph), [[scope for scope, _ in nesting.walk(graph, Path())]]
    for node, settings in index.nodes.items():
        found += [names_at(graph, node), attempt(collapse, index, [node]), attempt(expand, index, node, Path())]
        found.append(GraphIndex(edits.set_setting(index, node, "title", 7)).ports(node))
        drawn = {"id": "new", "type": settings["type"], **registry.type_in(settings).starter}
        for new in (drawn, {"id": "new", **llm("Say hello in one sentence.")}):
            larger = GraphIndex(graph | {"nodes": [*graph["nodes"], new]})
            found += [attempt(wiring.connect, larger, EdgeId(node, port, "new")) for port in index.ports(node)]
    return found


@pytest.mark.parametrize("observe", [warnings, needs, streaming, renaming, editing_help])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_type_keeps_everything_under_another_name(types, name, observe):
    registry.register_node(f"my_{name}", separate_copy(name))
    used = [graph for graph in GRAPHS.values() if retyped(graph, {name: "other"}) != graph]
    assert used
    for graph in used:
        copied = observe(retyped(graph, {name: f"my_{name}"}))
        assert retyped(copied, {f"my_{name}": name}) == retyped(observe(graph), {})


@pytest.mark.parametrize("observe", [warnings, needs, streaming, renaming])
def test_a_built_in_name_gives_nothing_to_another_type(types, observe):
    """Every name is passed on to the next type, so anything that still goes by a name meets the wrong node."""
    expected = [retyped(observe(graph), {}) for graph in GRAPHS.values()]
    shifted = dict(zip(BUILT_IN, BUILT_IN[1:] + BUILT_IN[:1], strict=True))
    for name, model in {shifted[name]: separate_copy(name) for name in BUILT_IN}.items():
        registry.register_node(name, model)
    back = {new: old for old, new in shifted.items()}
    assert [retyped(observe(retyped(graph, shifted)), back) for graph in GRAPHS.values()] == expected


def test_the_graphs_put_those_declarations_to_use():
    assert [
        name for name, model in registry.node_types().items() if model.__module__.startswith("stepwire.")
    ] == BUILT_IN
    assert streaming(GRAPHS["chat"]) == (["ask"], ["log"])
    packages, needs_store = needs(GRAPHS["work"])
    assert needs_store and {"pydantic-monty", "onnxruntime", "rapidfuzz"} <= {line.split("==")[0] for line in packages}
    warned = {node for graph in GRAPHS.values() for node, _ in warnings(graph)}
    assert warned >= {"note", "c", "calc", "py", "agent", "oops", "done"}
