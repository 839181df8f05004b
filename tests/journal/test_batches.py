import asyncio

import pytest

import stepwire
from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.journal.store import default_journal
from support.batches import FINISHED, PAID_ONCE, STATE, charges, resume_batch, run_batch, shop, statuses
from support.graphs import document, required


def prune():
    return default_journal().prune(most_bytes=1)


def test_pruning_spares_an_unfinished_batch_and_then_leaves_receipts(project):
    project.graph(shop())
    run_batch(project)
    assert prune() == 0
    project.write("mended", "")
    assert [row.result.outputs["mail"] for row in resume_batch(project)] == ["ok", "mended", "ok"]
    assert prune() == 3
    with pytest.raises(stepwire.UsageError, match="side effects"):
        run_batch(project)
    results = resume_batch(project)
    assert statuses(results) == FINISHED and all(row.deleted for row in results) and charges(project) == PAID_ONCE


def test_an_unfinished_batch_is_not_spared_for_ever(project, monkeypatch):
    project.graph(shop())
    run_batch(project)
    monkeypatch.setattr("stepwire.journal.batches.KEPT_SECONDS", 0)
    assert prune() == 3
    project.write("mended", "")
    assert resume_batch(project)[1].result.error["kind"] == "unknown_outcome" and charges(project) == PAID_ONCE
    assert statuses(resume_batch(project, allow_effects=True)) == FINISHED and charges(project)[3:] == ["pay B"]


def test_a_rerun_that_acted_is_remembered_once_it_is_deleted(project):
    project.graph(shop(charge="{{ order.missing }}"))
    (failed,) = run_batch(project, "order\nA\n")
    project.graph(shop())
    default_journal().delete(stepwire.rerun(failed.result.run, allow_effects=True).run)
    assert statuses(resume_batch(project, "order\nA\n")) == ["finished"] and charges(project) == ["pay A"]


def test_deleting_a_conversation_leaves_no_text_and_repeats_nothing(project, home):
    graph, rows = project.graph(shop()), "order\nfourteen-elm-street\n"
    run_batch(project, rows, conversation="c")
    stepwire.delete_conversation(graph, "c")
    assert not [path for path in home.rglob("*") if path.is_file() and b"elm-street" in path.read_bytes()]
    assert resume_batch(project, rows, conversation="c")[0].deleted and len(charges(project)) == 1


def test_a_batch_with_no_side_effects_is_pruned_whole(project):
    project.graph(document("start-done", STATE))
    run_batch(project)
    assert prune() == 3
    tables = "batches", "batch_rows", "batch_receipts"
    assert [default_journal().rows(f"SELECT * FROM {table}") for table in tables] == [[], [], []]


def old_batch(graph, **shared):
    """As 0.2.0 recorded one."""

    async def record(order, note):
        spec = RunSpec(inputs={"order": order, "note": note} | shared, conversation=f"one-off:{order}")
        spec.labels = {"rows": "digest of the paths", "batch": "old", "row": f"{order}#1"}
        return await (await launch.start(stepwire.load(graph), spec)).execute()

    return [asyncio.run(record(*row)) for row in (("A", "ok"), ("B", "bad"), ("C", "ok"))]


@pytest.mark.parametrize("tone", ["warm", "cold"])
def test_a_batch_from_0_2_0_carries_on(project, tone):
    old = old_batch(project.graph(shop(state=STATE | {"tone": required("string")})), tone="warm")
    project.write("mended", "")
    with pytest.raises(stepwire.UsageError, match="side effects"):
        run_batch(project, shared={"tone": tone})
    results = resume_batch(project, shared={"tone": tone})
    assert statuses(results) == FINISHED and results[0].result == old[0] and charges(project) == PAID_ONCE


def test_a_batch_from_0_2_0_outlasts_a_move_a_rerun_and_deletion(project):
    old = old_batch(graph := project.graph(shop()))
    project.write("mended", "")
    mended = stepwire.rerun(old[1].run, allow_effects=True)
    default_journal().delete(old[0].run)
    graph.rename(project.folder / "moved.json")
    results = resume_batch(project, graph="moved.json")
    assert statuses(results) == FINISHED and results[1].result.run == mended.run and charges(project) == PAID_ONCE
