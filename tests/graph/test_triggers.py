import pytest

from stepwire.graph.checks import check
from stepwire.graph.editing import renames
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.triggers import add_trigger, start_summary
from support.graphs import document, finish, required
from support.triggered import HOOK, marking


def test_renames_follow_into_triggers():
    renamed = renames.rename_key(GraphIndex(marking(order=HOOK)), "text", "note")
    renamed = renames.rename_secret(GraphIndex(renamed), "HOOK_KEY", "SHOP")
    assert renamed["triggers"] == {"order": {"webhook": {"secret": "SHOP"}, "inputs": {"note": "{{ body.note }}"}}}


@pytest.mark.parametrize(
    ("kind", "state", "summary"),
    [
        ("webhook", {"text": required("string")}, "Webhook hook"),
        ("cron", {}, "At 09:00 on Monday through Friday"),
        ("folder", {}, "New files in inbox"),
        ("folder", {"scans": {"items": "file", "input": True}}, "New files in inbox"),
    ],
)
def test_a_new_trigger_works_as_it_stands(tmp_path, kind, state, summary):
    added = add_trigger(GraphIndex(document("start-done", state, done=finish(*state))), kind)
    assert [problem for problem in check(added, tmp_path / "a.json") if problem.severity == "error"] == []
    assert start_summary(GraphIndex(added)) == summary
