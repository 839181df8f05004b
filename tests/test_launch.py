# ruff: noqa: F811 - fixtures are imported, and then named as parameters
import asyncio

import stepwire
from stepwire.engine.events import CallStarted
from stepwire.journal.store import default_journal
from stepwire.services.memory.service import PRIVATE_SECONDS
from support.databases import later, postgres_store, sqlite_store, store  # noqa: F401
from support.graphs import LIST, document, finish, question, required, value

CHAT = {"messages": LIST | {"scope": "conversation"}}


def memory(op, **settings):
    return {"type": "memory", "op": op} | settings


def diary(chain="start-keep-find-done", scope="conversation", **more):
    keep, find = memory("remember", value="{{ text }}", scope=scope), memory("recall", scope=scope)
    done = finish(found="find | map(attribute='value') | sort")
    return document(chain, {"text": required("string")}, keep=keep, find=find, done=done, **more)


def test_runs_with_no_conversation_share_only_shared_memory(bench, store):
    for record in (True, False):
        private, shared = bench.program(diary()), bench.program(diary(scope="shared"))
        for text in "ab":
            assert stepwire.run(private, {"text": text}, record=record).outputs == {"found": [text]}
            stepwire.run(shared, {"text": text}, record=record)
    assert bench.outputs(diary(scope="shared"), {"text": "c"}) == {"found": ["a", "b", "c"]}


def test_a_resume_and_a_line_of_reruns_keep_the_runs_own_memory(bench):
    graph = diary("start-keep-ask:yes-find-done", ask=question("?"))
    waiting, _ = bench.run(graph, {"text": "mine"}), bench.run(graph, {"text": "theirs"})
    result = bench.resume(waiting, {"ask": "yes"})
    for _ in range(2):
        assert result.outputs == {"found": ["mine"]}
        result = bench.rerun(result, graph, from_step="find")
        assert not bench.trace(result).by_id["find#1"].reused


def test_a_recorded_request_does_not_say_which_run_or_graph_made_it(bench):
    for conversation in (None, "c"):
        events = default_journal().open(bench.run(diary(), {"text": "a"}, conversation=conversation).run).events
        request = next(event.request for event in events if isinstance(event, CallStarted))
        assert list(request.items()) == [
            *(("op", "remember"), ("scope", "conversation"), ("conversation", conversation)),
            *(("value", "a"), ("ttl", None)),
        ]


def test_a_run_with_no_conversation_leaves_nothing_in_the_store_for_good(bench, store, later):
    keep, note = memory("remember", value="a remark"), value("said") | {"output": "messages"}
    graph = document(
        "start-keep-note-find-done", CHAT, keep=keep, note=note, find=memory("recall"), done=finish("find")
    )
    for conversation in (None, None, "named"):
        assert len(bench.outputs(graph, conversation=conversation)["find"]) == 1
    later(PRIVATE_SECONDS + 1)
    bench.outputs(graph, conversation="named")
    for table in ("memories", "spaces", "conversation_keys"):
        assert asyncio.run(store.database.read(f"SELECT count(*) FROM stepwire_{table}")) == [(1,)], table


def test_shared_memory_outlasts_the_run_that_had_no_conversation(bench, later):
    bench.outputs(diary(scope="shared"), {"text": "a"})
    later(PRIVATE_SECONDS + 1)
    assert bench.outputs(diary(scope="shared"), {"text": "b"}) == {"found": ["a", "b"]}
