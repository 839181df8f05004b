"""`clear` and `compact` take away what their step saw, and nothing that is merely equal to it."""

import json
import random

import pytest

from support.graphs import LIST, branch, document, finish, include, question, required, value

KEPT = {"scope": "conversation"}


def clear():
    return {"type": "memory", "op": "clear", "key": "log"}


def compact(window):
    return {"type": "memory", "op": "compact", "key": "log", "window": window, "summarize": False}


def turn(text):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "ok"}]


def random_graph(seed, scope):
    """Gives the graph, and its log by a plain reading in which every item has a name."""
    chance = random.Random(seed)
    nodes, wires = {}, []
    seen = {"start": [("add", "first", None)]}
    for name in (f"n{number}" for number in range(10)):
        sources = chance.sample(list(seen)[-4:], min(len(seen), chance.choice([1, 1, 2, 3])))
        wires += [f"{source}-{name}" for source in sources]
        writes = list(dict.fromkeys(write for source in sources for write in seen[source]))
        if chance.random() < 0.6:
            nodes[name], write = value(letter(name), output="log"), ("add", name, None)
        else:
            window, names = chance.randrange(2), folded(writes)
            nodes[name] = compact(window) if window else clear()
            write = "take", name, tuple(names[: len(names) - window])
        seen[name] = [*writes, write]
    last = [name for name in nodes if not any(wire.startswith(f"{name}-") for wire in wires)]
    wires += [f"{name}-done" for name in last]
    state = {"log": LIST | {"default": [letter("first")], "scope": scope}, "other": KEPT}
    names = folded(dict.fromkeys(write for name in last for write in seen[name]))
    return document(" ".join(wires), state, **nodes, done=finish("log")), list(map(letter, names))


def letter(name):
    return "ab"[ord(name[-1]) % 2]


def folded(writes):
    names = []
    for op, name, taken in writes:
        names = [*names, name] if op == "add" else [one for one in names if one not in taken]
    return names


@pytest.mark.parametrize("scope", ["run", "conversation"])
def test_the_run_its_trace_and_its_conversation_agree_with_a_plain_reading(bench, scope):
    for seed in range(60):
        graph, expected = random_graph(seed, scope)
        result = bench.run(graph | {"id": "g"}, conversation=str(seed))
        trace = bench.trace(result)
        assert result.outputs["log"] == trace.value(trace.by_id["done#1"], "log") == expected, seed
        if scope == "conversation":
            reading = document("start-done", graph["state"], {"id": "g"}, done=finish("log"))
            assert bench.outputs(reading, conversation=str(seed))["log"] == expected, seed


def test_a_sum_that_two_branches_clear_is_cleared_once(bench):
    graph = document(
        "start-a-b-done a-c-done a-d-done",
        {"log": {"merge": "sum", "default": 10}},
        a=value(1, output="log"),
        b=value(2, output="log"),
        c=clear(),
        d=clear(),
        done=finish("log"),
    )
    assert bench.outputs(graph) == {"log": 2}


@pytest.mark.parametrize("nested", [False, True])
def test_two_runs_that_compact_at_once_lose_no_new_message(bench, nested):
    state = {"log": LIST | KEPT, "text": required("string")}
    add = value(turn("{{ text }}"), output="log", write="extend")
    graph = document(
        "start-add-cut-ask-done", state, add=add, cut=compact(2), ask=question("?", ()), done=finish("log")
    )
    if nested:
        chat = include(graph, {"text": "{{ text }}"})
        graph = document("start-chat-done", {"text": state["text"]}, chat=chat, done=finish(log="chat.log"))

    def begin(text):
        return bench.run(graph, {"text": text}, conversation="c")

    def end(run):
        return bench.resume(run, {run.waiting[0]["step"]: ""}).outputs["log"]

    end(begin("yes"))
    end(begin("two"))
    first, second = begin("yes"), begin("four")
    end(first)
    end(second)
    last = begin("five")
    trace = bench.trace(last)
    step = next(step for step in trace.steps if step.node == "add")
    assert trace.value(step, "log") == [*turn("two"), *turn("yes"), *turn("four")]


def test_an_input_adds_to_a_conversation_key(bench):
    state = {"log": LIST | KEPT | {"input": True}}
    graph = document("start-add-done", state, add=value("ok", output="log"), done=finish("log"))
    bench.outputs(graph, {"log": ["a"]}, conversation="c")
    assert bench.outputs(graph, {"log": ["b"]}, conversation="c") == {"log": ["a", "ok", "b", "ok"]}
    assert bench.outputs(graph, conversation="c") == {"log": ["a", "ok", "b", "ok", "ok"]}


@pytest.mark.parametrize("nested", [False, True])
def test_runs_that_clear_a_sum_at_once_clear_it_once_and_keep_what_came_since(bench, nested):
    state = {"log": {"merge": "sum"} | KEPT, "add": required("integer"), "wipe": required("boolean")}
    graph = document(
        "start-if:yes-reset-more-ask-done if:else-more",
        state,
        **{"if": branch(yes="wipe")},
        reset=clear(),
        more=value("{{ add }}", output="log", needs="any"),
        ask=question("?", ()),
        done=finish("log"),
    )
    if nested:
        inner = include(graph, {"add": "{{ add }}", "wipe": "{{ wipe }}"})
        inputs = {name: state[name] for name in ("add", "wipe")}
        graph = document("start-inner-done", inputs, inner=inner, done=finish(log="inner.log"))

    def begin(add, wipe=False):
        return bench.run(graph, {"add": add, "wipe": wipe}, conversation="c")

    def end(run):
        return bench.resume(run, {run.waiting[0]["step"]: ""}).outputs["log"]

    for _ in range(2):
        end(begin(1000))
        first = begin(1, wipe=True)
        end(begin(500))
        second, third = begin(2, wipe=True), begin(4, wipe=True)
        end(first)
        end(begin(8))
        end(second)
        end(third)
        assert end(begin(0)) == 15


@pytest.mark.parametrize(("merge", "default", "added", "left"), [("sum", 10, 2, 2), ("append", ["a"], "b", ["b"])])
def test_items_that_each_clear_a_key_clear_it_once(bench, merge, default, added, left):
    graph = document(
        "start-add-done start-wipe-done",
        {"log": {"merge": merge, "default": default}},
        add=value(added, output="log"),
        wipe=clear() | {"for_each": [1, 2]},
        done=finish("log"),
    )
    assert bench.outputs(graph) == {"log": left}


@pytest.mark.parametrize("order", ["start-add-done start-idle-done", "start-idle-done start-add-done"])
@pytest.mark.parametrize(
    ("merge", "default", "added", "edited", "joined"),
    [
        ("append", ["a", "b"], "c", ["B"], ["B", "c"]),
        ("sum", 10, 2, 5, 7),
        ("update", {"a": 1, "b": 1}, {"c": 1}, {"b": 2}, {"b": 2, "c": 1}),
    ],
)
def test_an_edit_in_one_branch_keeps_what_another_adds(bench, order, merge, default, added, edited, joined):
    state = {"log": {"merge": merge, "default": default}}
    idle = question("{{ log }}", ())
    graph = document(order, state, add=value(added, output="log"), idle=idle, done=finish("log"))
    fork = bench.rerun(bench.run(graph), graph, {"log": edited}, from_step="idle")
    assert json.loads(fork.waiting[0]["prompt"]) == edited
    result = bench.resume(fork, {"idle": ""})
    trace = bench.trace(result)
    assert trace.value(trace.by_id["idle#1"], "log") == edited
    assert result.outputs["log"] == trace.value(trace.by_id["done#1"], "log") == joined
