from stepwire.journal.store import default_journal
from support.bench import boom, say
from support.graphs import NUMBER, branch, call, document, question, value
from support.past_runs import past_run, summed


def test_real_runs_add_up(bench):
    loop = document(
        "start-n-each-more more:yes-n(3) more:else-done",
        {"n": NUMBER, "stop": NUMBER | {"input": True}},
        n=value("{{ n + 1 }}"),
        each=say("{{ item }}", for_each=list(range(10))),
        more=branch(yes="n < stop"),
    )
    for stop in (1, 3, 9):
        bench.run(loop, {"stop": stop})
    bench.run(document("start-bad-done", bad=boom()))
    bench.run(document("start-ok-done", ok=question("Well?", ())))
    total = summed().total
    assert total.endings == {"finished": 2, "loop_limit": 1, "tool": 1, "waiting": 1}
    assert (total.success_rate, total.rounds, total.max_rounds) == (0.5, (1 + 3 + 4 + 1) / 4, 4)
    assert [(name, one.calls, one.success_rate) for name, one in total.tools.items()] == [
        ("boom", 1, 0),
        ("say", 80, 1),
    ]
    assert total.nodes["each"].count == 8


def test_a_fallback_does_not_hide_a_failing_tool(bench):
    bench.outputs(document("start-a-done", a=call("boom", {"text": "x"}, fallbacks=["say"])))
    assert {name: one.success_rate for name, one in summed().total.tools.items()} == {"boom": 0, "say": 1}


def test_waits_reused_answers_and_tests_do_not_count(bench):
    graph = document("start-a-ok-done", a=say("x", idempotent=True), ok=question("Well?", ()))
    result = bench.resume(bench.run(graph), {"ok": "fine"})
    bench.rerun(result, graph)
    past_run(test="a.test.json")
    total = summed().total
    assert (total.runs, total.rounds, total.tools["say"].calls, total.nodes["a"].count) == (2, 1, 1, 1)
    assert "ok" not in total.nodes


def test_an_evaluations_runs_do_not_count():
    past_run()
    past_run(error="model", evaluation="1f2e", variant="small model")
    assert summed().total.endings == {"finished": 1}


def test_a_damaged_run_leaves_the_others_standing(caplog):
    past_run()
    past_run()
    default_journal().rows("UPDATE chunks SET checksum = 0 WHERE key = (SELECT min(key) FROM chunks)")
    assert summed().total.runs == 1 and "left out" in caplog.text
