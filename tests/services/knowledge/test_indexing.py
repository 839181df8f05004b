import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stepwire.engine.events import Progress
from stepwire.services import documents
from stepwire.services.knowledge import base, indexing
from stepwire.services.knowledge.parts import PART_SIZE
from support.graphs import call, document, finish


@pytest.fixture
def work(monkeypatch):
    """The names that are read and the texts that are embedded."""
    done, read, embed = [], documents.read, indexing.embed
    monkeypatch.setattr(documents, "read", lambda path, name, *rest: done.append(name) or read(path, name, *rest))
    monkeypatch.setattr(indexing, "embed", lambda texts, *rest: done.extend(texts) or embed(texts, *rest))
    return done


def test_only_what_has_changed_is_read_and_embedded(shed, docs, paths, work):
    paths("honey")
    work.clear()
    base._kept.cache_clear()
    assert paths("honey")[0] == "bees.md" and work == []
    shed.write("Wasps build paper nests.", "docs/wasps.txt")
    (docs / "bees.md").rename(docs / "hive.md")
    assert paths("honey")[0] == "hive.md" and work == ["hive.md", "wasps.txt", "Wasps build paper nests."]
    (docs / "hive.md").unlink()
    assert paths("honey", by="words") == []


@pytest.mark.skipif(os.name == "nt", reason="Windows gives Python no other time of change.")
def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(shed, paths):
    before = (file := shed.write("code 1234", "docs/door.txt")).stat()
    assert paths("1234", by="words") == ["door.txt"]
    file.write_text("code 5678")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert paths("1234", by="words") == [] and paths("5678", by="words") == ["door.txt"]


def test_a_file_that_was_locked_is_tried_again(shed, docs, paths, monkeypatch):
    def locked(path, *given, opened=Path.open, **named):
        if path.name == "bees.md":
            raise PermissionError(13, "Permission denied")
        return opened(path, *given, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", locked)
        assert "Permission denied" in shed.answer("search_files", {"query": "honey"}).notes["warning"]
    assert paths("honey")[0] == "bees.md"


def test_indexing_shows_progress_and_outlasts_the_timeout(shed, docs, monkeypatch):
    read = documents.read
    monkeypatch.setattr(documents, "read", lambda *given: time.sleep(0.6) or read(*given))
    assert shed.answer("search_files", {"query": "honey"}, timeout=0.5, retries=0).value
    shown = [event[1:] for event in shed.events if isinstance(event, Progress)]
    assert {("Reading files", 0, 2), ("Reading files", 1, 2), ("Indexing passages", 0, 3)} <= set(shown)


def test_a_stopped_search_keeps_what_it_had_done(shed, docs, paths, work):
    shed.write("\n\n".join(f"Note {number}" for number in range(2 * PART_SIZE)), "docs/notes.txt")

    async def stopped_halfway():
        def watch(event):
            if isinstance(event, Progress) and event.text == "Indexing passages" and event.done:
                task.cancel()

        made = shed.prepared("tool", {"tool": "search_files", "args": {"query": "honey"}})
        task = asyncio.ensure_future(shed.services.perform(made, watch))
        await asyncio.wait([task])
        return task.cancelled()

    assert shed.runner.run(stopped_halfway()) and "Note 0" in work
    work.clear()
    assert paths("honey")[0] == "bees.md" and "Note 0" not in work and f"Note {PART_SIZE}" in work


def test_searches_that_begin_together_share_the_work(shed, docs, work):
    async def together():
        request = {"tool": "search_files", "args": {"query": "honey"}}
        return await asyncio.gather(*(shed.perform(shed.prepared("tool", request)) for _ in range(5)))

    assert {answer.value[0]["path"] for answer in shed.runner.run(together())} == {"bees.md"}
    assert len(work) == len(set(work)) == 5


def test_processes_share_an_index(shed, docs):
    search = call("search_files", {"query": "honey", "by": "words"})
    graph = shed.write(json.dumps(document("start-find-done", find=search, done=finish("find")) | shed.top), "g.json")
    command = [sys.executable, "-m", "stepwire", "run", str(graph), "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert {json.loads(run.communicate()[0])["outputs"]["find"][0]["path"] for run in runs} == {"bees.md"}
