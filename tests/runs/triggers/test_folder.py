import asyncio
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from stepwire.errors import StepwireError, UsageError
from stepwire.journal.store import default_journal
from stepwire.journal.triggers import TriggerRecords
from stepwire.runs.triggers import folder
from stepwire.runs.triggers.arrivals import Arrivals
from support.graphs import call, document, finish, required
from support.made_documents import pdf
from support.triggered import INBOX, at_rest, hosted, marking, marks


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def serve(tmp_path, inbox):
    """One start of a server. It gives the runs that follow the start, and then those that follow each change."""

    async def serving(changes, graph):
        async with hosted(tmp_path, graph) as triggers:
            (serve.watch,), found = triggers.folders, []
            for change in (list, *changes):
                before = len(marks(tmp_path))
                change()
                for _ in range(3):
                    await asyncio.sleep(0.002)
                    await serve.watch.look()
                    await at_rest(serve.watch.source)
                found.append(marks(tmp_path)[before:])
            return found

    def serve(*changes, graph=None, **settings):
        return asyncio.run(serving(changes, graph or marking(new=INBOX | settings)))

    return serve


def write(path, content="x", date=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if date:
        os.utime(path, (date, date))


def test_files_that_were_there_first_run_only_if_asked(serve, inbox):
    write(inbox / "old.txt")
    assert serve(lambda: (inbox / "old.txt").rename(inbox / "older.txt")) == [[], []]
    write(inbox / "while down.txt", date=1000)
    assert serve() == [["while down.txt 1"]] and serve.watch.left_alone == 1
    assert serve(existing=True) == [["older.txt 1"]]
    default_journal().prune(older_than=0)
    assert serve(existing=True) == [[]]


def test_changed_touched_renamed_copied_and_returning_files(serve, inbox, tmp_path):
    a, b = inbox / "a.txt", inbox / "b.txt"
    changes = [
        (lambda: write(a, "1", 1000), ["a.txt 1"]),
        (lambda: write(a, "1", 2000), []),
        (lambda: write(a, "22", 3000), ["a.txt 2"]),
        (lambda: write(a, "33", 3001 if os.name == "nt" else 3000), ["a.txt 2"]),  # Windows has only this date.
        (lambda: write(a, "1", 4000), ["a.txt 1"]),
        (lambda: (a.rename(b), write(a, "4444", 500)), ["a.txt 4"]),
        (lambda: shutil.copy2(b, inbox / "copy.txt"), ["copy.txt 1"]),
        (lambda: b.rename(tmp_path / "away"), []),
        (lambda: (tmp_path / "away").rename(b), []),
        (b.unlink, []),
        (lambda: write(b, "1", 6000), ["b.txt 1"]),
    ]
    assert serve(*(change for change, _ in changes))[1:] == [runs for _, runs in changes]


def test_which_names_count(serve, inbox, tmp_path):
    def fill():
        temporary = (".a.pdf", "~$a.pdf", "a.pdf.part", "a.pdf.crdownload", ".git/a.pdf", "Thumbs.db")
        for date, name in enumerate(("b.PDF", "a.jpg", "2027/c.pdf", "d.txt", *temporary), 1):
            write(inbox / name, date=date)
        (inbox / "link.pdf").symlink_to(tmp_path / "kit.py")

    assert serve(fill, pattern="*.pdf, .jpg") == [[], ["b.PDF 1", "a.jpg 1"]]
    finish_download = lambda: (inbox / "a.pdf.part").rename(inbox / "2027/a.pdf")  # noqa: E731
    assert serve(finish_download, subfolders=True) == [[], ["2027/a.pdf 1"]] and serve.watch.left_alone == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8(serve, inbox):
    assert serve(lambda: write(inbox / os.fsdecode(b"M\xe4rz.txt"))) == [[], ["M\ufffdrz.txt 1"]]
    assert serve() == [[]]


def test_a_copy_that_stalls_runs_once_when_it_is_whole(serve, inbox):
    serve()
    with (inbox / "rows.csv").open("wb", buffering=0) as copy:
        assert serve(lambda: copy.write(b"a,b\n"), lambda: copy.write(b"1,2\n"), copy.close) == [[]] * 3 + [
            ["rows.csv 8"]
        ]
    whole = pdf("Total 12")
    write(inbox / "scan.pdf", whole[:200])
    assert serve() == [[]] and "cut off" in serve.watch.held_files()[0][1]
    assert serve(lambda: write(inbox / "scan.pdf", whole)) == [[], [f"scan.pdf {len(whole)}"]]


def test_a_text_that_comes_in_pieces_runs_once(serve, inbox, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(folder, "time", clock)
    scan, whole = inbox / "scan.pdf", pdf("Total 12")

    def pause():
        clock.now += 5

    steps = [
        (lambda: (write(inbox / "rows.csv", "a,b\n"), write(scan, whole, 1000)), []),
        (pause, [f"scan.pdf {len(whole)}"]),
        (lambda: write(inbox / "rows.csv", "a,b\n1,2\n"), []),
        (pause, []),
        (pause, ["rows.csv 8"]),
        (lambda: (scan.rename(inbox / "scan.old"), write(scan, whole + b"\n")), []),
        (pause, [f"scan.pdf {len(whole) + 1}"]),
        (pause, []),
    ]
    assert serve(*(change for change, _ in steps), quiet=3)[1:] == [runs for _, runs in steps]


def test_a_crash_after_the_run_began_then_a_rename_and_pruning(serve, inbox, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Arrivals, "note_done", lambda *_: None)
        assert serve(lambda: write(inbox / "a.txt")) == [[], ["a.txt 1"]]
    (inbox / "a.txt").rename(inbox / "b.txt")
    default_journal().prune(older_than=0)
    assert serve() == [[]]


def test_a_file_that_does_not_fit_runs_once_the_graph_is_mended(serve, inbox):
    assert serve(lambda: write(inbox / "a.txt"), inputs={"text": "{{ file.nmae }}"}) == [[], []]
    assert "cannot be filled" in serve.watch.held_files()[0][1]
    assert serve() == [["a.txt 1"]]


def test_a_folder_that_is_away_for_a_while(serve, inbox, tmp_path):
    with pytest.raises(StepwireError, match="Cannot read"):
        serve(lambda: write(inbox / "a.txt"), lambda: inbox.rename(tmp_path / "away"))
    assert serve() == [[]]
    inbox.rmdir()
    (tmp_path / "away").rename(inbox)
    assert serve() == [[]] and marks(tmp_path) == ["a.txt 1"]
    with pytest.raises(UsageError, match=r"cannot watch .*kit\.py: It is a file"):
        serve(folder="kit.py")


def test_a_run_that_fails_is_logged_and_not_begun_again(serve, inbox, caplog):
    graph = marking(new=INBOX)
    graph["nodes"][1]["tool"] = "kit.boom"
    serve(lambda: write(inbox / "a.txt"), list, graph=graph)
    (run,) = default_journal().runs()
    assert f"Run {run.run} of the trigger new failed" in caplog.text


def test_what_the_graph_writes_in_the_folder_is_no_event(serve, inbox):
    top = {"access": {"folder": "inbox"}, "triggers": {"new": INBOX | {"inputs": {"scan": "{{ file }}"}}}}
    row = call("write_table", {"path": "rows.csv", "rows": [{"name": "{{ scan.name }}"}], "append": True})
    graph = document("start-row-done", {"scan": required("file")}, top, row=row, done=finish("row"))
    serve(lambda: write(inbox / "a.txt"), lambda: write(inbox / "b.txt"), graph=graph)
    serve(graph=graph)
    assert (inbox / "rows.csv").read_text("utf-8-sig").split() == ["name", "a.txt", "b.txt"]


def test_the_first_format_of_the_record_opens(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "triggers_format1.sqlite", tmp_path / "triggers.sqlite")
    with closing(TriggerRecords(tmp_path / "runs.sqlite")) as records:
        assert records.receipt("0123456789abcdef") == 1_800_000_000
        assert records.position("graph/new") == ["/inbox", "*", False]
        assert records.refusals("graph/order")[0].payload == {"body": {"nite": 1}}
        assert Arrivals(records, "graph/new").known()["a.pdf"].state == "existing"
