import json

import pytest

from stepwire import UsageError
from stepwire.evaluation import wording
from stepwire.journal.store import default_journal
from support.evaluations import COLOURS, TEXT, cells_of, echo, evaluated, judge, last_word, means_of, two_calls
from support.graphs import branch, call, document, finish, reply

SCORES = """
def short(outputs, case):
    return {"score": len(outputs["label"]) < 4, "reason": case["expected"]}

def broken(outputs):
    return outputs["none"]

def needy(answer):
    return 1
"""


def test_an_expression_sees_the_state_the_path_and_the_tool_calls(project):
    nodes = {"pick": branch(red="text == 'red'"), "look": call("kit.find", {"text": "{{ text }}"})}
    graph = document("start-pick pick:red-look-done pick:else-done", TEXT, **nodes, done=finish(label="text"))
    rules = ["'look' in path", "visits.look == 1", "state.pick == 'red'", "pick == 'red'", "'kit.find' in tools"]
    rules += ["tool_calls | map(attribute='result') | list == [['red']]"]
    summary = evaluated(project, graph, scores={rule: {"that": rule} for rule in rules})
    assert means_of(summary) == dict.fromkeys(rules, 1 / 3)
    assert cells_of(summary)[1].scores["state.pick == 'red'"].reason == "Not true: \"else\" == 'red'"


def test_a_new_score_runs_no_graph(project, serve):
    server = serve(last_word)
    before = evaluated(project, two_calls())
    after = evaluated(project, scores={"length": {"that": "second | length / 4", "at_least": 1}})
    assert (means_of(before), means_of(after)) == ({"right": 2 / 3}, {"length": 2 / 3})
    assert [cell.run for cell in cells_of(after)] == [cell.run for cell in cells_of(before)]
    assert (len(server.requests), len(default_journal().runs())) == (6, 3)


def test_a_failed_run_or_score_counts_as_nothing_and_is_told(project):
    graph = document("start-done", TEXT, done=finish(label="text[3]"))
    summary = evaluated(project, graph, scores={"any": {"that": "true"}, "big": {"that": "7"}})
    assert (means_of(summary), summary.variants["now"].failed) == ({"any": 2 / 3, "big": 0}, 1)
    failed_run, failed_score = wording.caveats(summary)
    assert "1 run failed" in failed_run and "'big' failed for 2 cells" in failed_score and "0 to 1" in failed_score


def test_a_case_with_nothing_expected_is_left_out_and_told(project):
    summary = evaluated(project, echo(), [*COLOURS[:1], {"text": "x", "expected": ""}])
    assert means_of(summary) == {"right": 1}
    assert wording.caveats(summary) == ["'right' leaves out 1 cell with no expected value."]


def test_a_judge_gives_its_reason_is_reused_and_is_no_part_of_a_variant(project, serve):
    server = serve(judge)
    settings = {"scores": {"fair": {"judge": "It is {{ case.text }}."}}, "variants": {"now": {}, "b": {"model": "x/y"}}}
    for _ in range(2):
        summary = evaluated(project, echo(), **settings)
    score = cells_of(summary)[0].scores["fair"]
    assert (means_of(summary), score.reason, len(server.requests)) == ({"fair": 2 / 3}, "I looked.", 3)
    assert default_journal().summary(score.run).labels["judge"] == "fair"
    assert summary.variants["now"].usage.tokens == 0 and "rose" not in json.dumps(server.requests)


def test_a_judge_that_gives_no_verdict_is_counted_and_asked_again(project, serve):
    serve("Hm", "Hm", "Hm", judge)
    scores = {"fair": {"judge": "It is fair."}}
    failed = evaluated(project, echo(), COLOURS[:1], scores=scores)
    assert (means_of(failed), failed.variants["now"].scores["fair"].failed) == ({"fair": 0}, 1)
    assert "The judge failed" in wording.caveats(failed)[0]
    assert means_of(evaluated(project, cases=COLOURS[:1], scores=scores)) == {"fair": 1}


def test_closeness_is_by_meaning(project):
    cases = [
        {"text": text, "expected": "Your parcel arrives on Monday."}
        for text in ("The package comes Monday.", "I like jazz.")
    ]
    summary = evaluated(project, echo(), cases, scores={"near": {"close_to": "expected", "at_least": 0.6}})
    assert [cell.scores["near"].value for cell in cells_of(summary)] == [1, 0]


def test_a_function_takes_the_facts_that_it_names(project):
    project.write("scores.py", SCORES)
    scores = {
        "short": {"python": "scores.py:short"},
        "broken": {"python": "scores.py:broken"},
        "own": {"python": "own"},
    }
    summary = evaluated(project, echo(), scores=scores, options={"tools": {"own": lambda path: len(path) / 4}})
    assert means_of(summary) == {"short": 1 / 3, "broken": 0, "own": 0.5}
    last = cells_of(summary)[2].scores
    assert last["short"].reason == "rose" and last["broken"].failed and "KeyError" in last["broken"].reason


@pytest.mark.parametrize(("function", "message"), [("needy", "takes 'answer'"), ("shrt", "short")])
def test_a_function_that_cannot_be_called_is_refused_before_any_run(project, function, message):
    project.write("scores.py", SCORES)
    with pytest.raises(UsageError, match=message):
        evaluated(project, echo(), scores={"a": {"python": f"scores.py:{function}"}})
    assert not default_journal().runs()


def test_a_judge_sees_what_was_said_on_the_way(project, serve):
    serve(judge)
    graph = document("start-say-done", TEXT, say=reply("I like pink"))
    assert means_of(evaluated(project, graph, COLOURS[:1], scores={"fair": {"judge": "It is fair."}})) == {"fair": 0}
