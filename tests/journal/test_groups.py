import asyncio

import stepwire
from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.graph.file import save_document
from stepwire.journal.groups import RunGroup, entries, runs_in
from stepwire.journal.store import default_journal
from support.graphs import document


async def run_all(graph, labels):
    return [(await (await launch.start(graph, RunSpec(labels=one))).execute()).run for one in labels]


def test_a_group_is_one_entry_where_its_latest_run_is(tmp_path):
    save_document(document("start-done"), tmp_path / "graph.json")
    batch, evaluation = {"batch": "b"}, {"evaluation": "e"}
    runs = asyncio.run(run_all(stepwire.load(tmp_path / "graph.json"), [{}, batch, evaluation, {}, *[batch] * 4]))

    def listed(limit):
        return [
            (one.kind, one.runs) if isinstance(one, RunGroup) else one.run for one in entries(default_journal(), limit)
        ]

    assert listed(9) == [("batch", 5), runs[3], ("evaluation", 1), runs[0]]
    assert listed(2) == [("batch", 5), runs[3]]
    assert runs_in(default_journal(), "b", 2) == [runs[7], runs[6]]
