import asyncio

import pytest

import stepwire
from stepwire.files import Holder
from stepwire.journal.store import default_journal
from support.graphs import call, document, finish, value
from support.with_files import FILE, FILES, KIT, TOOLS, file_value, kept, read

REMEMBER = {"type": "memory", "op": "remember", "key": "it", "scope": "shared"}
RECALL = REMEMBER | {"op": "recall"}


@pytest.fixture
def run(project, store, monkeypatch):
    """Each run is deleted at once. With PostgreSQL, each is also on a machine of its own."""
    project.write("docs.py", TOOLS)
    homes = (project.folder / f"home{number}" for number in range(100))

    def run(graph, inputs=None, **options):
        if store.database.shared:
            monkeypatch.setenv("STEPWIRE_HOME", str(next(homes)))
        result = stepwire.run(project.graph(graph | KIT | {"id": "one"}), inputs, **options)
        default_journal().delete(result.run)
        return result

    return run


def is_empty(store, home):
    return not kept(home) and not asyncio.run(store.database.read("SELECT 1 FROM stepwire_file_parts"))


@pytest.mark.parametrize("adding", [{"output": "seen"}, {"output": "seen", "write": "extend"}])
def test_a_conversation_keeps_its_files_until_it_is_deleted(run, store, home, adding):
    state = {"doc": FILE, "seen": FILES | {"input": False, "merge": "append", "scope": "conversation"}}
    add = value("{{ [doc] }}" if "write" in adding else "{{ doc }}", **adding)
    graph = document("start-add-all-done", state, add=add, all=read("item", for_each="{{ seen }}"), done=finish("all"))
    for data in (b"first", b"", b"third"):
        result = run(graph, {"doc": data}, conversation="c")
    assert result.outputs == {"all": ["first", "", "third"]}
    stepwire.delete_conversation(None, "c")
    assert is_empty(store, home)


def test_a_replaced_file_goes_and_its_neighbour_stays(run, store, home):
    state = {"doc": FILE, "named": {"merge": "update", "scope": "conversation"}}
    put = value("{{ {doc.name: doc} }}", output="named")
    graph = document("start-put-a-done", state, put=put, a=read("named.a"), done=finish("a"))
    for name, data in (("a", b"stays"), ("b", b"goes"), ("b", b"comes")):
        assert run(graph, {"doc": stepwire.File(data, name)}, conversation="c").outputs == {"a": "stays"}
    asyncio.run(store.files.collect())
    assert len(asyncio.run(store.database.read("SELECT 1 FROM stepwire_files"))) == 2
    assert store.database.shared or kept(home) == [b"comes", b"stays"]


def test_memory_keeps_a_file_until_it_is_forgotten(run, store, home):
    run(document("start-put-done", {"doc": FILE}, put=REMEMBER | {"value": "{{ doc }}"}), {"doc": b"kept"})
    recalled = run(document("start-got-it-done", got=RECALL, it=read("got"), done=finish("it")))
    assert recalled.outputs == {"it": "kept"}
    run(document("start-drop-done", drop=REMEMBER | {"op": "forget"}))
    assert is_empty(store, home)


def test_a_cached_answer_brings_its_file(run):
    made = call("docs.make", {"text": "made once"}, cache=60, idempotent=True)
    graph = document("start-made-it-done", made=made, it=read("made"), done=finish("it"))
    assert [run(graph).outputs for _ in range(2)] == [{"it": "made once"}] * 2


def test_a_typed_value_gains_nothing_by_passing_through_the_store(run):
    typed = file_value(b"private", "file")
    cached = read("doc", cache=60, idempotent=True)
    assert run(document("start-it-done", {"doc": FILE}, it=cached), {"doc": b"private"}).status == "finished"
    Holder.of_run("another").keep(b"private")
    state = {"doc": {"scope": "conversation"}}
    run(document("start-doc-put-done", state, doc=value(typed), put=REMEMBER | {"value": typed}), conversation="c")
    for graph in (
        document("start-it-done", state, it=read("doc")),
        document("start-doc-it-done", doc=RECALL, it=read("doc")),
        document("start-doc-it-done", doc=value(typed | {"media_type": "application/octet-stream"}), it=cached),
    ):
        assert "was not given" in run(graph, conversation="c").error["message"]
