import asyncio
import os
import subprocess
import sys
from asyncio import run

import pytest

from stepwire.errors import Failure, StorageError
from stepwire.graph.model import StateKey
from stepwire.values.operations import Op

KEYS = {
    "messages": StateKey(merge="append", scope="conversation"),
    "greeted": StateKey(merge="append", scope="conversation", default=["hello"]),
    "total": StateKey(merge="sum", scope="conversation", default=10),
    "facts": StateKey(merge="update", scope="conversation"),
    "name": StateKey(scope="conversation"),
    "code": StateKey(merge="append", scope="conversation", ttl=60.0),
}
DAY = 86_400


def apply(store, run_id, *changes, conversation="c", keys=KEYS):
    run(store.conversations.apply("g", conversation, run_id, changes, keys))


def load(store, conversation="c"):
    return run(store.conversations.load("g", conversation))


def count(store, table):
    return run(store.database.read(f"SELECT count(*) FROM stepwire_{table}"))[0][0]


def test_writes_are_merged_into_what_is_there_by_then(store):
    apply(store, "1", ("messages", "append", ["a"]), ("total", "sum", 1), ("facts", "update", {"x": 1}))
    apply(store, "2", ("messages", "extend", ["b", "c"]), ("total", "sum", 2), ("messages", "append", "d"))
    apply(store, "3", ("facts", "update", {"y": 2}), ("name", "set", None), ("greeted", "append", "again"))
    assert load(store) == {
        "messages": [["a"], "b", "c", "d"],
        "total": 13,
        "facts": {"x": 1, "y": 2},
        "name": None,
        "greeted": ["hello", "again"],
    }
    assert KEYS["greeted"].initial == ["hello"] and KEYS["messages"].initial == []
    apply(store, "4", ("name", "unset", None), ("messages", "set", ["z"]))
    assert "name" not in load(store) and load(store)["messages"] == ["z"]


def test_a_run_is_applied_once(store):
    for _ in range(2):
        apply(store, "1", ("messages", "append", "a"))
    assert load(store) == {"messages": ["a"]}


def test_a_run_is_applied_whole_or_not_at_all(store):
    with pytest.raises(KeyError):
        apply(store, "1", ("messages", "append", "a"), ("undeclared", "set", 1))
    assert load(store) == {}
    apply(store, "1", ("messages", "append", "a"))
    assert load(store) == {"messages": ["a"]}


def test_an_append_leaves_the_earlier_messages_where_they_are(store):
    apply(store, "1", ("messages", "extend", ["x" * 1000] * 100))
    apply(store, "2", ("messages", "append", "new"))
    parts = run(store.database.read("SELECT value FROM stepwire_conversation_parts ORDER BY part"))
    assert len(parts) == 2 and parts[1][0] == b'["new"]'


def test_a_key_is_forgotten_its_ttl_after_the_last_write(store, later):
    apply(store, "1", ("code", "append", 1), ("name", "set", "Ann"))
    later(50)
    apply(store, "2", ("code", "append", 2))
    later(50)
    assert load(store)["code"] == [1, 2]
    later(20)
    assert load(store) == {"name": "Ann"}
    apply(store, "3", ("code", "append", 3))
    assert load(store)["code"] == [3]
    later(DAY)
    run(store.cache("k", 1))
    assert count(store, "conversation_parts") == 1


def test_a_key_that_the_graph_has_since_made_a_list_starts_afresh(store):
    apply(store, "1", ("name", "set", "Ann"))
    apply(store, "2", ("name", "append", "Bo"), keys={"name": KEYS["messages"]})
    assert load(store) == {"name": ["Bo"]}


def test_any_text_names_a_conversation_of_its_own(store):
    names = ["", "c", "C", "c ", "'; DROP TABLE x; --", "%s ?", "\0", os.urandom(20_000).hex()]
    for name in names:
        apply(store, "1", ("name", "set", name), conversation=name)
    assert [load(store, name)["name"] for name in names] == names
    assert run(store.conversations.load("other graph", "c")) == {}


def test_processes_that_start_on_an_empty_store_at_once_lose_nothing(store):
    script = """if True:
        import asyncio, sys
        from stepwire.graph.model import StateKey
        from stepwire.services.store import open_store
        keys = {"all": StateKey(merge="append"), "total": StateKey(merge="sum")}
        async def main():
            runs = [f"{sys.argv[1]}-{n}" for n in range(15)] + ["same"]
            await asyncio.gather(*(
                open_store().conversations.apply("g", "c", run, [("all", "append", run), ("total", "sum", 1)], keys)
                for run in runs))
        asyncio.run(main())"""
    processes = [subprocess.Popen([sys.executable, "-c", script, str(number)]) for number in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    kept = load(store)
    assert len(set(kept["all"])) == len(kept["all"]) == kept["total"] == 46


def test_a_damaged_value_is_a_storage_error(store):
    apply(store, "r", ("name", "set", "Ann"))
    spoil = "UPDATE stepwire_conversation_parts SET value = ?"
    run(store.database.write("", lambda connection: connection.execute(spoil, b"{{")))
    with pytest.raises(StorageError, match="damaged"):
        load(store)


def test_a_key_that_changed_since_it_was_read_is_a_conflict_and_nothing_is_applied(store):
    keys = KEYS | {"balance": StateKey(scope="conversation", default=100)}
    apply(store, "1", ("balance", Op.EXPECT, [100]), ("balance", Op.SET, 50), keys=keys)
    late = ("messages", Op.APPEND, "spent"), ("balance", Op.EXPECT, [100]), ("balance", Op.SET, 70)
    for _ in range(2):
        with pytest.raises(Failure, match=r"'balance'.*new run") as caught:
            apply(store, "2", *late, keys=keys)
    assert (caught.value.kind, load(store)) == ("conflict", {"balance": 50})
    apply(store, "1", ("balance", Op.EXPECT, [100]), ("balance", Op.SET, 50), keys=keys)  # The first run, resumed.


def test_no_value_null_and_values_of_other_types_are_told_apart(store):
    apply(store, "1", ("name", Op.EXPECT, []), ("name", Op.SET, None))
    with pytest.raises(Failure):
        apply(store, "2", ("name", Op.EXPECT, []), ("name", Op.SET, 2))
    apply(store, "3", ("name", Op.EXPECT, [None]), ("name", Op.SET, 1))
    with pytest.raises(Failure):
        apply(store, "4", ("name", Op.EXPECT, [True]), ("name", Op.SET, 2))


def test_a_key_that_expired_meanwhile_is_no_conflict(store, later):
    keys = {"code": StateKey(scope="conversation", ttl=60.0)}
    apply(store, "1", ("code", Op.SET, 1), keys=keys)
    later(100)
    apply(store, "2", ("code", Op.EXPECT, [1]), ("code", Op.SET, 2), keys=keys)
    assert load(store) == {"code": 2}


def test_of_runs_that_read_one_value_at_once_only_one_replaces_it(store):
    async def race():
        tries = ([("name", Op.EXPECT, []), ("name", Op.SET, number)] for number in range(12))
        applied = (store.conversations.apply("g", "c", str(changes), changes, KEYS) for changes in tries)
        return await asyncio.gather(*applied, return_exceptions=True)

    outcomes = run(race())
    assert outcomes.count(None) == 1 and load(store) == {"name": outcomes.index(None)}
