import json
import os
import time

import pytest

import stepwire
from stepwire.services.tools.service import ToolService
from support.graphs import call, document, finish

READ = call("read_file", {"path": "a.txt"})
READS = {
    "read_file": READ,
    "read_csv": call("read_csv", {"path": "a.txt"}),
    "search_files": call("search_files", {"query": "days"}),
    "fallback": call("kit.down", {"path": "a.txt"}, fallbacks=["read_file"]),
    "data": call("kit.lookup"),
}
KIT = """
from pathlib import Path
from stepwire import idempotent
FILE = Path(__file__).with_name("docs") / "a.txt"
@idempotent
def lookup(): return FILE.read_text()
@idempotent
def down(path): raise ValueError
def spend(): FILE.write_text("spent")
"""


class Project:
    def __init__(self, shed):
        self.write, self.path = shed.write, shed.folder / "graph.json"
        self.write(KIT)
        self.file = self.write("term\n30 days", "docs/a.txt")

    def save(self, data=True, **nodes):
        tools = {"kit": {"python": "kit.py", "data": ["docs"] if data else []}}
        top = {"access": {"folder": "docs"}, "tools": tools}
        graph = document("-".join(["start", *nodes, "done"]), top=top, **nodes, done=finish(*nodes))
        self.path.write_text(json.dumps(graph))

    def run(self, **nodes):
        self.save(**nodes)
        return stepwire.run(self.path)

    def edit_unnoticeably(self):
        """With the same size and, except on Windows, which gives Python no other, the same time of modification."""
        before = self.file.stat()
        self.file.write_text("term\n14 days")
        if os.name != "nt":
            os.utime(self.file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def project(shed):
    return Project(shed)


def reused(result):
    return [step["node"] for step in stepwire.trace(result.run) if step["reused"]]


@pytest.mark.parametrize("name", READS)
def test_a_rerun_reuses_a_read_until_its_file_changes(project, name):
    first = project.run(read=READS[name], data=name == "data")
    assert reused(stepwire.rerun(first.run)) == ["read"]
    project.edit_unnoticeably()
    second = stepwire.rerun(first.run)
    assert "14 days" in str(second.outputs) and reused(second) == []
    assert reused(stepwire.rerun(second.run)) == ["read"]


@pytest.mark.parametrize("name", READS)
def test_the_cache_keeps_a_read_until_its_file_changes(shed, project, name):
    project.save(data=name == "data")
    shed.top = {key: json.loads(project.path.read_text())[key] for key in ("access", "tools")}
    request = {key: READS[name][key] for key in ("tool", "args")}
    if name == "fallback":
        request["fallbacks"] = {"tools": ["read_file"], "prefer": "order", "idempotent": None}

    def ask():
        return shed.runner.run(shed.perform(shed.prepared("tool", request, cache=600)))

    assert [ask().source, ask().source] == ["fresh", "cache"]
    project.edit_unnoticeably()
    assert "14 days" in str(ask().value)


def test_new_and_deleted_files_are_noticed_and_other_reads_are_still_reused(project):
    first = project.run(read=READ, texts=call("list_files", {"pattern": "*.txt"}), all=call("list_files"))
    project.write("", "docs/sub/b.md")
    second = stepwire.rerun(first.run)
    assert (second.outputs["all"], reused(second)) == (["a.txt", "sub/b.md"], ["read", "texts"])
    project.file.unlink()
    assert "There is no file" in stepwire.rerun(first.run).error["message"]


def test_a_failure_that_was_handled_is_not_reused_once_the_file_is_there(project):
    graph = document("start-read-done read:error-done", read=call("read_file", {"path": "b.txt"}))
    graph["nodes"][-1] |= finish(text="read | default(none)")
    project.path.write_text(json.dumps(graph | {"access": {"folder": "docs"}}))
    first = stepwire.run(project.path)
    project.write("here", "docs/b.txt")
    assert (first.outputs, stepwire.rerun(first.run).outputs) == ({"text": None}, {"text": "here"})


def test_a_read_that_was_recorded_with_no_stamp_is_checked_by_reading_again(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ToolService, "perform", ToolService._call)
        first = project.run(read=READ)
    assert reused(stepwire.rerun(first.run)) == ["read"]
    project.edit_unnoticeably()
    assert "14 days" in stepwire.rerun(first.run).outputs["read"]


@pytest.mark.parametrize("change", [None, "edit", "delete", "another folder"])
def test_an_earlier_releases_read_stands_until_its_files_change(project, monkeypatch, change):
    async def as_it_answered_then(*_):
        return "then"

    project.write("", "other/a.txt")
    spare = project.write("", "docs/sub/b.txt")
    time.sleep(0.05)  # A change in the same tick as the read may have come after it.
    with monkeypatch.context() as patch:
        patch.setattr(ToolService, "perform", as_it_answered_then)
        first = project.run(read=call("list_files"))
    if change == "edit":
        project.edit_unnoticeably()
    elif change == "delete":
        spare.unlink()
    elif change:
        project.path.write_text(project.path.read_text().replace('"folder": "docs"', '"folder": "other"'))
    assert (stepwire.rerun(first.run).outputs == {"read": "then"}) == (change is None)


def test_a_file_that_the_run_writes_itself(project):
    def steps(draft):
        draft, final = (call("write_file", {"path": "a.txt", "text": text}) for text in (draft, "final"))
        return {"draft": draft, "check": READ, "final": final, "last": READ}

    first = project.run(**steps("draft"))
    second = stepwire.rerun(first.run)
    assert second.outputs == first.outputs and reused(second) == ["draft", "check", "final", "last"]
    project.save(**steps("better"))
    assert stepwire.rerun(first.run, allow_effects=True).outputs["check"] == "better"


def test_data_that_the_run_changed_itself_is_no_change_and_an_effect_is_never_repeated(project):
    first = project.run(read=call("kit.lookup"), spend=call("kit.spend"))
    assert reused(stepwire.rerun(first.run)) == ["read", "spend"]
    project.file.write_text("refilled")
    second = stepwire.rerun(first.run)
    assert (second.outputs["read"], reused(second)) == ("refilled", ["spend"])
