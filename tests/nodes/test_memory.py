import json
import re
import shutil
from pathlib import Path

import pytest

from stepwire.errors import GraphError
from support.graphs import LIST, document, finish, include, required, value

CHAT = {"messages": LIST | {"scope": "conversation"}}


def memory(op, **settings):
    return {"type": "memory", "op": op} | settings


def test_a_conversation_recalls_its_own_entries_and_the_shared_ones(bench):
    graph = document(
        "start-own-common-keep-share-done",
        {"text": required("string")},
        own=memory("recall", key="last"),
        common=memory("recall", key="last", scope="shared"),
        keep=memory("remember", key="last", value="{{ text }}"),
        share=memory("remember", key="last", value="{{ text }}", scope="shared"),
        done=finish("own", "common"),
    )
    seen = [bench.outputs(graph, {"text": text}, conversation=text[0]) for text in ("a1", "b1", "a2")]
    assert [(one["own"], one["common"]) for one in seen] == [(None, None), (None, "a1"), ("a1", "b1")]


def test_a_subgraphs_cache_does_not_keep_a_recall(bench):
    inner = include(document("start-find-done", find=memory("recall", key="last"), done=finish("find")), cache=60)
    keep = memory("remember", key="last", value="{{ text }}")
    graph = document("start-keep-s-done", {"text": required("string")}, keep=keep, s=inner, done=finish(last="s.find"))
    assert [bench.outputs(graph, {"text": text})["last"] for text in "ab"] == ["a", "b"]


def test_a_rerun_asks_before_it_changes_memory(bench):
    first = bench.run(document("start-keep-done", keep=memory("remember", value="old")))
    assert bench.rerun(first, document("start-keep-done", keep=memory("remember", value="new"))).status == "waiting"


def test_an_empty_collection_fails_rather_than_being_shared(bench):
    graph = document("start-find-done", {"user": required("string")}, find=memory("recall", collection="{{ user }}"))
    assert bench.error(graph, {"user": ""})["kind"] == "arguments"


def test_compact_and_clear_reach_the_stored_conversation(bench):
    turns = [{"role": role, "content": str(turn)} for turn in range(3) for role in ("user", "assistant")]

    def after(node):
        bench.outputs(document("start-step-done", CHAT, {"id": "chat"}, step=node), conversation="c")
        return bench.outputs(document("start-done", CHAT, {"id": "chat"}, done=finish("messages")), conversation="c")[
            "messages"
        ]

    assert after(value(turns, output="messages", write="extend")) == turns
    assert after(memory("compact", key="messages", window=1, summarize=False)) == turns[-2:]
    assert after(memory("clear", key="messages")) == []


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (memory("remember", key="k"), "value to remember"),
        (memory("forget"), "what to forget"),
        (memory("recall", key="k", query="q"), "not both"),
        (memory("clear", key="{{ messages }}"), "plain name"),
        (memory("clear", key="mesages"), "Did you mean 'messages'"),
        (memory("compact", key="name"), "append"),
    ],
)
def test_settings_that_make_no_sense_stop_the_graph(bench, node, message):
    with pytest.raises(GraphError, match=message):
        bench.program(document("start-step-done", CHAT | {"name": {}}, step=node))


def test_a_store_of_format_1_still_opens(bench, home):
    home.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).parents[1] / "fixtures" / "store_format1.db", home / "store.db")
    graph = document(
        "start-named-found-done",
        CHAT,
        named=memory("recall", key="pet"),
        found=memory("recall", query="花生 cafés", scope="shared", by="words"),
        done=finish("named", "messages", found="found | map(attribute='value') | sort"),
    )
    assert bench.outputs(graph, conversation="c") == {
        "named": {"name": "Rex"},
        "messages": ["one", "two"],
        "found": ["The cafe opens at nine", "对花生过敏"],
    }


def test_the_manuals_example(bench):
    page = (Path(__file__).parents[2] / "docs" / "memory.md").read_text(encoding="utf-8")
    graph = json.loads(re.search(r"```json(.*?)```", page, re.DOTALL)[1])
    for message in ("My sister lives in Lisbon", "The printer is out of toner"):
        bench.outputs(graph, {"message": message}, conversation="c")
    related = bench.outputs(graph, {"message": "Do I have family in Portugal?"}, conversation="c")["related"]
    assert [entry["value"] for entry in related] == ["My sister lives in Lisbon"]


def test_a_query_that_is_null_forgets_nothing(bench):
    keep, drop = memory("remember", value={"phone": None}), memory("forget", query="{{ none }}")
    assert "no words" in bench.run(document("start-keep-drop-done", keep=keep, drop=drop)).error["message"]
