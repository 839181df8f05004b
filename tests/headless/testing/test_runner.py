import asyncio
import json
import random
from xml.etree import ElementTree

import pytest

import stepwire
from stepwire.debug.faults import request_under
from stepwire.headless.testing import find_tests, run_test, save_test
from stepwire.journal.store import default_journal
from support.graph_tests import edit, note, outcome_of, recorded
from support.graphs import NUMBER, branch, call, collect, document, finish, include, question, required, value
from support.reference import random_graph


def letter(line="Dear {{ name }},", ending="bye"):
    nodes = {"a": note(f"Hello.\n{line}\nThanks."), "b": note(ending), "done": finish("a", "b")}
    return document("start-a-b-done", {"name": required("string")}, **nodes)


SEARCH = document(
    "start-search-some some:found-done some:else-none search:error-sorry",
    search=call("kit.find", {"text": "x"}),
    some=branch(found="search | length > 0"),
    done=finish("search"),
    none=finish(said="'nothing'"),
    sorry=finish(said="error.kind"),
)


def test_a_replay_calls_nothing_and_leaves_nothing(project):
    path = recorded(project, letter(), {"name": "Ann"})
    edit(path)
    assert outcome_of(path).failures == []
    assert (project.calls, len(default_journal().runs())) == ([], 1)


def test_code_that_reads_the_clock_replays_and_changed_code_runs(project):
    def dated(source):
        return document("start-a-done", a={"type": "code", "source": source}, done=finish("a"))

    path = recorded(project, dated("import datetime\nstr(datetime.datetime.now())"))
    assert outcome_of(path).failures == []
    project.graph(dated("6 * 7"))
    assert "but is 42" in outcome_of(path).failures[0]


def test_a_test_written_by_hand_can_make_an_agent_fail(project):
    agent = {"type": "llm", "prompt": "Hi", "tools": ["kit.*"]}
    project.graph(document("start-a:error-done", a=agent, done=finish(kind="error.kind")))
    case = {"format": 1, "graph": "graph.json", "inject": {"a": "error"}, "expect": {"outputs": {"kind": "model"}}}
    assert outcome_of(project.write("graph.down.test.json", json.dumps(case))).failures == []


def test_the_first_changed_request_is_a_diff_and_opens_as_a_run(project):
    path = recorded(project, letter(), {"name": "Ann"})
    project.graph(letter("Hi {{ name }},", "later"))
    outcome = outcome_of(path, record=True)
    changed = [line.split() for line in outcome.diff.splitlines()[2:] if line[0] in "+-"]
    assert (outcome.passed, outcome.step, changed) == (False, "a#1", [["-", "Dear", "Ann,"], ["+", "Hi", "Ann,"]])
    assert "Hi Ann" in stepwire.trace(outcome.run)[1]["calls"][0]["request"]["args"]["text"]
    assert project.calls == []


def test_update_makes_only_the_changed_calls_and_live_makes_all(project):
    path = recorded(project, letter(), {"name": "Ann"})
    project.graph(letter(ending="later"))
    assert outcome_of(path, update=True, allow_effects=True).updated and project.calls == ["later"]
    assert outcome_of(path).passed and not outcome_of(path, update=True).updated
    assert outcome_of(path, live=True, allow_effects=True).passed and project.calls[1:] == [
        "Hello.",
        "Dear Ann,",
        "Thanks.",
        "later",
    ]


def test_update_does_not_turn_a_failure_into_the_expectation(project):
    path = recorded(project, letter(), {"name": "Ann"})
    before = path.read_bytes()
    project.graph(document("start-a-done", {"name": required("string")}, a=call("kit.fail", {"text": "offline"})))
    assert "ValueError: offline" in outcome_of(path, update=True, allow_effects=True).failures[0]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ({"outputs": {"search": ["y"]}}, "The output 'search' should be"),
        ({"path": ["start", "search", "some.else", "none"]}, "After search, the path should reach some.else"),
        ({"that": ["visits.sorry == 0", "search | length == 2"]}, 'Not true: search | length == 2 (search is ["x"])'),
        ({"that": ["serch"]}, "Cannot check serch"),
        ({"that": ["1 +"]}, "Cannot check 1 +"),
        ({"status": "failed"}, "The status should be failed"),
        ({"output": {}}, "There is no setting 'expect.output'"),
    ],
)
def test_each_kind_of_expectation_can_fail(project, expect, message):
    edit(path := recorded(project, SEARCH), expect=expect)
    (failure,) = outcome_of(path).failures
    assert message in failure


@pytest.mark.parametrize(("fault", "said"), [("timeout", "timeout"), ("error", "tool"), ("empty", "nothing")])
def test_an_injected_fault_takes_its_path(project, fault, said):
    edit(path := recorded(project, SEARCH), inject={"search": fault}, expect={"outputs": {"said": said}})
    assert outcome_of(path).failures == []


def test_a_fallback_is_tried_recorded_and_replayed(project):
    project.write("desks.py", "def main(text): return 'main'\ndef spare(text): return 'spare'\n")
    ask = call("desks.main", {"text": "x"}, fallbacks=["desks.spare"])
    graph = document("start-a-done", top={"tools": {"desks": {"python": "desks.py"}}}, a=ask, done=finish("a"))
    edit(path := recorded(project, graph), inject={"a": "fallback"}, expect={"outputs": {"a": "spare"}})
    assert "desks.spare" in outcome_of(path).diff  # The first tool's answer does not pass for the fallback's.
    assert outcome_of(path, update=True, allow_effects=True).updated and outcome_of(path).passed
    assert project.command("run", project.graph(graph), "--inject", "a=fallback").stdout == "spare\n"
    assert outcome_of(save_test(default_journal().open("last"))).passed
    assert (
        "lists no fallbacks"
        in project.command("run", project.graph(SEARCH), "--inject", "search=fallback", code=2).stderr
    )


def test_a_model_that_is_down_leaves_the_call_to_its_fallbacks():
    request = request_under({"a": "fallback"}, "a#1/model#1", "model", {"messages": [], "fallbacks": ["b", "c"]})
    assert request == {"messages": [], "model": "b", "fallbacks": ["c"]}


def test_a_test_can_be_written_by_hand_with_mocks_alone(project):
    project.graph(SEARCH)
    expect = {"path": ["start", "search", "some", "none"], "that": ["outputs.said == 'nothing'", "'none' in path"]}
    case = {"format": 1, "graph": "graph.json", "mocks": {"search": []}, "expect": expect}
    path = project.write("by_hand.test.json", json.dumps(case))
    assert outcome_of(path).failures == []
    edit(path, mocks={})
    assert "search#1 makes a tool call that was not recorded" in outcome_of(path).failures[0]
    edit(path, mocks={"serch": []})
    assert "Did you mean 'search'" in outcome_of(path).failures[0]
    assert find_tests(project.folder / "graph.json") == find_tests(project.folder) == [path]


def test_a_race_between_branches_replays_as_it_went(project):
    graph = document(
        "start-bad start-one-two-slow-never start-worse rescue-done",
        bad=call("kit.fail", {"text": "first", "wait": 0.5}, idempotent=True),
        worse=call("kit.fail", {"text": "second", "wait": 1}),
        one=note("one"),
        two=note("two"),
        slow=note("slow", 30, idempotent=True),
        never=note("never"),
        rescue={"type": "catch"},
        done=finish("error"),
    )
    assert outcome_of(recorded(project, graph)).failures == []


def test_any_run_of_a_random_graph_replays(project, bench):
    async def check(seed):
        chance = random.Random(seed)
        graph = random_graph(chance)
        for node in graph["nodes"]:
            if "args" in node:
                node["args"]["wait"] = chance.choice([0, 0.001, 0.004])
        if seed % 2:  # Failures that no wire takes cut the other branches short, wherever they have got to.
            graph["edges"] = [edge for edge in graph["edges"] if edge.get("port") != "error" or "max" in edge]
            graph["nodes"] += [{"id": "rescue", "type": "catch"}, {"id": "rescued"} | finish("error", "log")]
            graph["edges"].append({"from": "rescue", "to": "rescued"})
        try:
            program = stepwire.load(project.graph(graph), bench.tools)
        except stepwire.GraphError:
            return None
        result = await stepwire.arun(program)
        outcome = await run_test(save_test(default_journal().open(result.run)), tools=bench.tools)
        assert outcome.failures == [], (seed, outcome.diff)
        return "error" in result.outputs

    assert {True, False} <= {asyncio.run(check(seed)) for seed in range(60)}


def test_loops_subgraphs_and_answers_replay(project):
    inner = document("start-a-done", {"n": required("integer")}, a=note("{{ n }}"), done=finish("a"))
    graph = document(
        "start-up-more more:again-up more:else-each-both more:else-ok ok:yes-both both-done",
        {"n": NUMBER},
        up=value("{{ n + 1 }}", output="n"),
        more=branch(again="n < 3"),
        each=include(inner, {"n": "{{ item }}"}, for_each=[3, 1, 1]),
        ok=question("Go after {{ n }}?"),
        both=collect(),
        done=finish("both"),
    )
    assert outcome_of(recorded(project, graph)).failures == []
    answered = recorded(project, graph, answers={"ok": "yes"})
    assert outcome_of(answered).failures == []
    graph["nodes"][4]["prompt"] = "Stop?"
    project.graph(graph)
    assert '+prompt: "Stop?"' in outcome_of(answered).diff


def test_a_conversation_is_replayed_and_left_alone(project):
    state = {"turns": NUMBER | {"merge": "sum", "scope": "conversation"}}
    graph = project.graph(document("start-a-done", state, a=value(1, output="turns"), done=finish("turns")))
    runs = [stepwire.run(graph, conversation="c").run for _ in range(2)]
    assert outcome_of(save_test(default_journal().open(runs[1])), live=True).failures == []
    assert stepwire.run(graph, conversation="c").outputs == {"turns": 3}


def test_the_commands_record_a_failure_path_and_report_as_junit(project):
    assert project.command("run", project.graph(SEARCH), "--inject", "search=timeout").stdout == "timeout\n"
    project.command("save-test", "last", "--name", "slow search")
    project.write("broken.test.json", "{\x1b")
    assert "1 passed, 1 failed" in project.command("test", "--junit", "reports/junit.xml", code=1).stdout
    cases = ElementTree.parse(project.folder / "reports/junit.xml").iter("testcase")
    assert {case.get("name"): len(case) for case in cases} == {"broken": 1, "slow_search": 0}


def test_a_rerun_that_waits_for_leave_to_act_is_not_saved(project):
    first = stepwire.run(project.graph(letter()), {"name": "Ada"})
    project.graph(letter(ending="so long"))
    waiting = stepwire.rerun(first.run)
    with pytest.raises(stepwire.UsageError, match="has not come to an end"):
        save_test(default_journal().open(waiting.run))
