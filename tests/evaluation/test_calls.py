"""Which calls are made, which are reused, and which are held back."""

import itertools

import pytest

import stepwire
from stepwire.engine.replay import Replay
from stepwire.evaluation import wording
from stepwire.evaluation.outcome import origin_of
from stepwire.evaluation.stored import load_evaluation
from stepwire.journal.store import default_journal
from support.evaluations import (
    COLOURS,
    LOUD,
    TEXT,
    ask,
    cells_of,
    echo,
    evaluated,
    labels_of,
    last_word,
    one_node,
    two_calls,
)
from support.graphs import call, document, finish
from support.scripted_server import Say, use


def counting():
    numbers = itertools.count()
    return lambda request: f"n{next(numbers)}"


def test_variants_share_a_call_that_is_still_under_way(project, serve):
    server = serve(lambda request: Say(last_word(request), pause=0.02))
    summary = evaluated(project, two_calls(), variants=LOUD)
    assert (labels_of(summary), labels_of(summary, "loud")) == (["red", "blue", "pink"], ["red!", "blue!", "pink!"])
    assert len(server.requests) == sum(one.calls_made for one in summary.variants.values()) == 9


def test_a_reused_call_counts_at_its_first_cost_and_time(project, serve):
    serve(lambda request: Say(last_word(request), pause=0.02))
    first = evaluated(project, two_calls()).variants["now"]
    same = evaluated(project).variants["now"]
    edited = evaluated(project, two_calls("Say {{ first }}")).variants["now"]
    assert (same.usage, same.seconds, same.calls_made, same.spent.cost) == (first.usage, first.seconds, 0, 0)
    assert (edited.usage, edited.calls_made, edited.calls_reused) == (first.usage, 3, 3)
    assert edited.seconds >= 0.04 and edited.spent.cost == pytest.approx(first.usage.cost / 2)


def test_repeats_are_independent_and_each_is_reused_as_itself(project, serve):
    server = serve(counting())
    before = labels_of(evaluated(project, two_calls(cache=3600), COLOURS[:1], repeats=2))
    renamed = two_calls(cache=3600, top={"name": "Another"})
    after = labels_of(evaluated(project, renamed, COLOURS[:1], repeats=3))
    assert after[:2] == before and len(set(after)) == 3 and len(server.requests) == 6


def test_cases_that_make_the_same_request_keep_their_own_answers(project, serve):
    server = serve(counting())
    cases = [{"text": "a"}, {"text": "a"}, {"text": "b"}]
    before = labels_of(evaluated(project, one_node(ask("A joke")), cases))
    edited = labels_of(evaluated(project, cases=[{"text": "c"}, *cases[:2]]))
    assert len(set(before)) == len(server.requests) == 3
    assert edited == [before[2], *before[:2]]


def test_fresh_asks_again_and_is_then_what_is_reused(project, serve):
    serve(counting())
    first, fresh = evaluated(project, two_calls()), evaluated(project, options={"fresh": True})
    assert fresh.variants["now"].calls_made == 6
    assert labels_of(first) != labels_of(fresh) == labels_of(evaluated(project))


def test_another_default_model_is_another_request(project, serve, monkeypatch):
    server = serve(last_word)
    evaluated(project, two_calls())
    monkeypatch.setenv("STEPWIRE_MODEL", "openai/gpt-4o")
    summary = evaluated(project, variants={"now": {}, "mini": {"model": "openai/gpt-4o-mini"}})
    assert [one.calls_made for one in summary.variants.values()] == [6, 0]
    assert server.requests[-1]["model"] == "gpt-4o"


def test_a_changed_tool_or_document_is_another_request(project):
    source = "def say(text):\n    return text + '{}'\nsay.idempotent = True\n"
    top = {"tools": {"own": {"python": "own.py"}}, "access": {"folder": "docs"}}
    nodes = {"read": call("read_file", {"path": "a.txt"}), "say": call("own.say", {"text": "{{ read }}"})}
    graph = document("start-read-say-done", TEXT, top, **nodes, done=finish(label="say"))
    seen = []
    for text, ending in (("one", "."), ("one", "."), ("one", "!!"), ("three", "!!")):
        if not seen or text != "one":
            project.write("docs/a.txt", text)
        project.write("own.py", source.format(ending))
        summary = evaluated(project, graph, COLOURS[:1])
        seen.append((*labels_of(summary), summary.variants["now"].calls_made))
    assert seen == [("one.", 2), ("one.", 0), ("one!!", 1), ("three!!", 2)]


def test_an_outage_is_tried_again_but_an_unfit_reply_is_a_sample(project, serve):
    server = serve(400, "no number", "7")
    graph = one_node(ask("{{ text }}", schema={"type": "integer"}, corrections=0))
    kinds = [cells_of(evaluated(project, graph, COLOURS[:1]))[0].error["kind"] for _ in range(3)]
    assert (kinds, len(server.requests)) == (["model", "invalid_output", "invalid_output"], 2)


def test_the_graphs_own_limit_holds_for_reused_calls_too(project, serve):
    serve(last_word)
    evaluated(project, two_calls())
    summary = evaluated(project, two_calls(top={"limits": {"tokens": 60}}))
    assert {cell.error["kind"] for cell in cells_of(summary)} == {"budget"}


def test_a_side_effect_needs_a_mock_or_permission_and_is_had_once(project):
    graph = one_node(call("kit.note", {"text": "{{ text }}"}))
    held = evaluated(project, graph)
    assert (held.passed, held.variants["now"].failed, project.calls) == (False, 3, [])
    assert "--allow-effects" in held.unmet[0]
    for name in ("a", "kit.note"):
        assert labels_of(evaluated(project, mocks={name: "mocked"})) == ["mocked"] * 3
    evaluated(project, options={"allow_effects": True}, variants={"now": {}, "same": {}})
    assert evaluated(project, graph | {"name": "Edited"}).passed
    assert sorted(project.calls) == ["blue", "pink", "red"]


def test_neither_an_agent_nor_a_resume_gets_past_a_missing_mock(project, serve):
    serve(use("kit.note", text="paid"), "Done")
    (cell,) = cells_of(evaluated(project, one_node(ask("{{ text }}", tools=["kit.note"])), COLOURS[:1]))
    assert cell.error["kind"] == "side_effect"
    assert (stepwire.resume(cell.run).status, project.calls) == ("waiting", [])


def test_a_graph_as_a_tool_is_mocked_and_varied_by_name(project, serve):
    project.graph(one_node({"type": "set", "value": "real"}), "inner.json")
    serve(
        lambda request: use("inner", text="x") if len(request["messages"]) == 1 else request["messages"][-1]["content"]
    )
    graph = one_node(ask("{{ text }}", tools=["inner"]), top={"tools": {"inner": {"graph": "inner.json"}}})
    varied = {"now": {"nodes": {"a/inner/a": {"value": "varied"}}}}
    assert "varied" in labels_of(evaluated(project, graph, COLOURS[:1], variants=varied))[0]
    assert "mocked" in labels_of(evaluated(project, graph, COLOURS[:1], mocks={"inner": "mocked"}))[0]


@pytest.mark.parametrize("scope", ["shared", "conversation"])
def test_each_cell_has_a_memory_of_its_own(project, scope):
    nodes = {
        "keep": {"type": "memory", "op": "remember", "key": "{{ text }}", "value": 1, "scope": scope},
        "known": {"type": "memory", "op": "recall", "scope": scope},
        "done": finish(label="known | map(attribute='key') | list"),
    }
    graph = document("start-keep-known-done", TEXT, **nodes)
    summary = evaluated(project, graph, repeats=2, variants={"now": {}, "same": {}})
    assert labels_of(summary) == labels_of(summary, "same") == [[one["text"]] for one in COLOURS for _ in range(2)]
    assert stepwire.run(project.folder / "graph.json", {"text": "real"}).outputs == {"label": ["real"]}


def test_a_file_in_a_reused_answer_is_handed_to_the_new_run(project):
    project.write("docs/a.txt", "inside")
    nodes = {"get": call("get_file", {"path": "a.txt"}), "read": call("read_file", {"path": "{{ get }}"})}
    top = {"access": {"folder": "docs"}}
    evaluated(project, document("start-get-done", TEXT, top, get=nodes["get"]), COLOURS[:1], scores={})
    summary = evaluated(
        project, document("start-get-read-done", TEXT, top, **nodes, done=finish(label="read")), COLOURS[:1]
    )
    assert (labels_of(summary), summary.variants["now"].calls_reused) == (["inside"], 1)


def test_a_cell_is_a_run_that_can_be_rerun(project, serve):
    server = serve(last_word)
    summary = evaluated(project, two_calls(), variants=LOUD)
    cell = cells_of(summary, "loud")[0]
    labels = default_journal().summary(cell.run).labels
    assert labels == {"evaluation": summary.evaluation.heading.id, "variant": "loud", "case": "1"}
    assert (stepwire.rerun(cells_of(summary)[0].run).outputs, len(server.requests)) == ({"label": "red"}, 9)


def test_a_fallback_that_answered_for_a_variant_is_told(project, serve):
    serve(lambda request: 400 if request["model"] == "gpt-4o-mini" else "red")
    summary = evaluated(project, one_node(ask("{{ text }}", fallbacks=["openai/gpt-4o"])))
    assert wording.caveats(summary) == ["now: a fallback model answered 3 calls, in place of its own."]


def test_time_is_the_longest_chain_of_calls_even_when_they_are_reused(project):
    slow = call("kit.note", {"text": "x", "wait": 0.01}, idempotent=True)
    nodes = {"a": slow, "b": slow, "each": slow | {"for_each": [1, 2], "concurrency": 1}}
    evaluated(project, graph := document("start-a-each start-b-each each-done", TEXT, **nodes), COLOURS[:1])
    (cell,) = cells_of(evaluated(project, graph | {"name": "Edited"}, COLOURS[:1]))
    answers = Replay(default_journal().open(cell.run).events).answers
    took = {step: origin_of(answer)["seconds"] for (step, _), answer in answers.items()}
    assert (cell.calls_reused, cell.seconds) == (
        4,
        pytest.approx(max(took.pop("a#1"), took.pop("b#1")) + sum(took.values())),
    )


def test_a_secret_in_a_case_is_not_stored(project, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "hunter2-hunter2")
    cases = [{"text": "hunter2-hunter2", "expected": "Not hunter2-hunter2"}]
    summary = evaluated(project, one_node({"type": "set", "value": "{{ text }}"}, top={"secrets": ["KEY"]}), cases)
    assert "hunter2" not in repr(load_evaluation(summary.evaluation.heading.id))


def test_moving_a_model_from_the_variant_into_the_node_pays_for_nothing(project, serve):
    server = serve(last_word)
    evaluated(project, one_node(ask("Say {{ text }}")), variants={"big": {"model": "openai/gpt-4o"}})
    evaluated(project, one_node(ask("Say {{ text }}", model="openai/gpt-4o")))
    assert len(server.requests) == 3
    evaluated(project, one_node(ask("Say {{ text }}")))
    assert [request["model"] for request in server.requests[3:]] == ["gpt-4o-mini"] * 3


def test_a_cells_time_leaves_out_what_held_its_call_up(project, serve, monkeypatch):
    async def find_slowly(keys, endpoint):
        clock[0] += 60
        return "a key"

    def answer_in_two_seconds(request):
        clock[0] += 2
        return "red"

    clock = [0.0]
    for name in ("stepwire.services.service.perf_counter", "stepwire.evaluation.calls.perf_counter"):
        monkeypatch.setattr(name, lambda: clock[0])
    monkeypatch.setattr("stepwire.services.models.endpoints.Keys.find", find_slowly)
    serve(answer_in_two_seconds)
    assert cells_of(evaluated(project, one_node(ask("Say {{ text }}")), COLOURS[:1]))[0].seconds == 2


def test_a_run_that_nothing_scored_has_no_verdict(project):
    summary = evaluated(project, echo(), [{"text": "red"}])
    assert default_journal().evaluations.verdicts([cells_of(summary)[0].run]) == {}
