from stepwire.debug.decisions import tried_cases
from stepwire.engine.events import Edited
from support.graphs import NUMBER, branch, document, value


def told(trace, step):
    return [str(case) for case in tried_cases(trace, trace.by_id[step])]


def counting(**cases):
    wires = "start-add-c c:else-add " + " ".join(f"c:{port}-done" for port in cases)
    return document(wires, {"n": NUMBER}, add=value("{{ n + 1 }}", output="n"), c=branch(**cases))


def test_each_visit_shows_the_cases_that_it_tested_with_the_values_that_it_saw(bench):
    trace = bench.trace(bench.run(counting(two="n == 2", many="n > 5")))
    assert told(trace, "c#1") == ["two: n == 2 → 1 == 2, false", "many: n > 5 → 1 > 5, false"]
    assert told(trace, "c#2") == ["two: n == 2 → 2 == 2, true"]
    assert told(trace, "add#1") == []


def test_the_case_that_failed_is_the_last(bench):
    trace = bench.trace(bench.run(counting(odd="n > 'many'", other="true")))
    assert told(trace, "c#1") == ["odd: n > 'many' → 1 > 'many', an error"]


def test_a_rule_that_was_changed_during_a_pause_counts_from_that_step_on(bench):
    trace = bench.trace(bench.run(counting(out="n == 3")))
    trace.add(Edited("c#2", {}, {"id": "c"} | branch(out="n >= 3")))
    assert [told(trace, f"c#{visit}")[0][:11] for visit in (1, 2, 3)] == ["out: n == 3", "out: n >= 3", "out: n >= 3"]


def test_cases_by_meaning_show_their_scores(bench, serve, configure):
    server = serve([[2, 0], [0, 1], [4, 3]], default=False)
    configure(embedding_model="far", profiles={"far": {"model": "openai/vectors", "api_base": server.url}})
    cases = [{"port": "a", "means": "Apples"}, {"port": "b", "means": "Pears"}]
    graph = document("start-c c:b-done", c={"type": "condition", "by": "meaning", "about": "x", "cases": cases})
    assert told(bench.trace(bench.run(graph)), "c#1") == [
        "b: Pears → similarity 0.80, the nearest",
        "a: Apples → similarity 0.00",
    ]
