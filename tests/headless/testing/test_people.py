import json
import os
import subprocess

import pytest

import stepwire
from stepwire.headless.testing import save_test
from stepwire.journal.store import default_journal
from support.fleet import wait_until
from support.graph_tests import edit, note, outcome_of, recorded
from support.graphs import call, document, finish, question
from support.scripted_server import use

MODES = [{"update": True}, {"live": True}, {"update": True, "live": True}]


def refund(amount, *, first="look"):
    return document("start-a-pay-done", a=call("kit.find", {"text": first}), pay=note(amount), done=finish())


def approved(amount, prompt="Go ahead?"):
    return document("start-ok ok:yes-pay-done", ok=question(prompt), pay=note(amount), done=finish())


def person(*answers):
    left = list(answers)

    async def ask(asked):
        ask.prompts.append(asked["prompt"])
        return left.pop(0)

    ask.prompts = []
    return ask


@pytest.mark.parametrize("mode", MODES)
def test_a_real_side_effect_needs_consent(project, mode):
    path = recorded(project, refund("$5"))
    before = path.read_bytes()
    project.graph(refund("$6", first="again"))
    (failure,) = outcome_of(path, **mode).failures
    assert "$6" in failure and "--allow-effects" in failure
    assert "not allowed" in outcome_of(path, ask=person("no"), **mode).failures[0]
    assert project.calls == ["again", "again"] and path.read_bytes() == before
    assert outcome_of(path, ask=(ask := person("yes")), **mode).passed
    assert "$6" in ask.prompts[0] and project.calls[2:] == ["again", "$6"]


def test_a_side_effect_that_is_only_replayed_needs_none(project):
    path = recorded(project, refund("$5"))
    project.graph(refund("$5", first="again"))
    assert outcome_of(path, update=True).updated and project.calls == ["again"]
    assert json.loads(path.read_bytes())["calls"][1]["acts"]


def test_one_recorded_call_does_not_cover_two_equal_ones(project):
    def each(count):
        return document("start-pay-done", pay=note("$5", for_each=list(range(count))))

    path = recorded(project, each(1))
    project.graph(each(3))
    assert not outcome_of(path, update=True).passed and project.calls == []
    assert outcome_of(path, update=True, ask=person("all")).updated and project.calls == ["$5", "$5"]


def test_a_side_effect_that_was_cut_short_needs_consent(project):
    path = recorded(project, refund("$5"))
    calls = json.loads(path.read_bytes())["calls"]
    edit(path, calls=[calls[0], calls[1] | {"unanswered": True}])
    assert not outcome_of(path, update=True).passed and project.calls == []


def test_an_injected_fault_and_scratch_memory_need_no_consent(project):
    keep = {"type": "memory", "op": "remember", "value": "x", "scope": "shared"}
    path = recorded(project, document("start-keep-pay-done pay:error-done", keep=keep, pay=note("$5")))
    edit(path, inject={"pay": "error"}, expect={})
    assert outcome_of(path, live=True).failures == [] and project.calls == []


@pytest.mark.parametrize("mode", MODES)
def test_a_human_nodes_yes_does_not_cover_a_changed_call(project, mode):
    path = recorded(project, approved("$5"), answers={"ok": "yes"})
    project.graph(approved("$5000"))
    assert "was not given for this call" in outcome_of(path, allow_effects=True, **mode).failures[0]
    assert project.calls == []
    assert outcome_of(path, allow_effects=True, ask=person("yes"), **mode).passed and project.calls == ["$5000"]


def test_a_human_nodes_yes_covers_the_call_that_followed_it(project):
    path = recorded(project, approved("$5"), answers={"ok": "yes"})
    assert not outcome_of(path, live=True).passed
    assert outcome_of(path, live=True, allow_effects=True).passed and project.calls == ["$5"]


def test_a_changed_question_is_asked_again(project):
    path = recorded(project, approved("$5"), answers={"ok": "yes"})
    project.graph(approved("$5", "Really?"))
    assert "does not hold" in outcome_of(path, update=True, allow_effects=True).failures[0]
    assert outcome_of(path, update=True, ask=person("yes")).updated and outcome_of(path).passed
    assert project.calls == []


@pytest.mark.parametrize("mode", [{}, {"update": True}])
def test_an_agents_approval_does_not_cover_other_arguments(project, mode):
    agent = {"type": "llm", "prompt": "Refund", "tools": ["kit.note"], "approve": ["kit.note"]}
    project.graph(document("start-a-done", a=agent))
    waiting = {"format": 1, "graph": "graph.json"}

    def case(amount):
        asks = {"text": "", "tool_calls": [{"id": "1", "name": "kit.note", "arguments": json.dumps({"text": amount})}]}
        yes = {"prompt": 'Allow kit.note with {"text": "$5"}?', "choices": ["yes", "no"]}
        return waiting | {
            "results": {"a#1/model#1": asks, "a#1/model#2": {"text": "Done."}},
            "calls": [
                {"step": "a#1", "kind": "describe", "request": {"tools": ["kit.note"]}, "result": [offer]},
                {"step": "a#1/kit.note#1", "kind": "human", "request": yes, "result": "yes"},
            ],
        }

    offer = {"name": "kit.note", "description": "", "parameters": {"type": "object"}, "idempotent": False}
    path = project.write("graph.t.test.json", json.dumps(case("$5000")))
    assert "$5000" in outcome_of(path, allow_effects=True, **mode).diff and project.calls == []
    project.write(path.name, json.dumps(case("$5")))
    assert outcome_of(path, update=True, allow_effects=True).updated and project.calls == ["$5"]


def test_the_command_asks_a_program_and_is_allowed_by_a_flag(project):
    recorded(project, refund("$5"))
    assert "--allow-effects" in project.command("test", "--live", stdin="yes\n", code=1).stdout
    asked, outcome = project.lines("test", "--live", "--json", "--ask", code=1)
    assert "$5" in asked["question"]["prompt"] and not outcome["passed"] and "$5" not in project.calls
    assert project.lines("test", "--live", "--json", "--ask", stdin="yes\n")[1]["passed"]
    project.command("test", "--live", "--allow-effects")
    assert project.calls.count("$5") == 2 and len(stepwire.trace("last")) == 4


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_command_asks_on_a_terminal(project):
    recorded(project, refund("$5"))
    ours, theirs = os.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as terminal, os.fdopen(theirs, "r+b", buffering=0) as streams:
        terminal.write(b"y\n")
        words = project.words("test", "--live")
        done = subprocess.run(words, cwd=project.folder, stdin=streams, stdout=subprocess.PIPE, stderr=streams)
        assert b"pay#1 asks" in terminal.read(65536)
    assert done.returncode == 0 and project.calls == ["look", "$5"]


def test_a_recorded_time_out_is_replayed_at_once(project):
    ask = question("Pay?", timeout=0.2)
    waiting = stepwire.run(
        project.graph(document("start-ok ok:yes-done ok:error-late", ok=ask, late=finish(why="error.kind")))
    )
    wait_until(lambda: stepwire.resume(waiting.run).status == "finished")
    path = save_test(default_journal().open(waiting.run))
    assert json.loads(path.read_bytes())["expect"]["outputs"] == {"why": "timeout"} and outcome_of(path).passed


@pytest.mark.parametrize(("answer", "calls"), [("yes: text=$5", ["$5"]), ("no: too much", [])])
def test_a_changed_or_refused_call_is_replayed_as_it_was_answered(project, serve, answer, calls):
    serve(use("kit.note", text="$500"), "Done.")
    agent = {"type": "llm", "prompt": "Pay", "tools": ["kit.note"], "approve": ["kit.note"]}
    path = recorded(project, document("start-a-done", a=agent), answers={"a/kit.note": answer})
    assert [
        one["request"]["args"]["text"] for one in json.loads(path.read_bytes())["calls"] if one["kind"] == "tool"
    ] == calls
    assert outcome_of(path).passed and project.calls == []
