import weakref

from support.graphs import LIST, branch, document, value
from support.mirrors import mirror_of


def test_a_long_list_reads_the_same_at_any_step(bench):
    nodes = {"add": value("{{ seen | length }}", output="seen"), "more": branch(yes="seen | length < 4300")}
    graph = document("start-add-more more:yes-add(5000) more:else-done", {"seen": LIST}, **nodes)
    run = mirror_of(bench.run(graph))
    for rounds in (4300, 4097, 4096, 17):
        assert run.trace.value(run.trace.by_id[f"add#{rounds}"], "seen", after=True) == list(range(rounds))
    trace = weakref.ref(run.trace)
    del run
    assert trace() is None
