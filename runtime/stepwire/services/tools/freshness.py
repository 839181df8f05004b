"""Whether a tool's earlier answer still holds, given the files that it read.

A call *touches* the file or folder that a built-in file tool is given, or the `data` of its tool's source. A *stamp*
names those paths and their state on disk: sizes, times and which files there are. It is part of a cache key, and is
recorded in the answer's notes: as `files_read` before a call that reads, and as `files_left` after one that may write.

A rerun reuses a read whose stamp is the same. If it differs or is missing, a built-in tool reads again, and the
answer still counts as reused if it comes out the same. A call that may write is never repeated because of its files.

Release 0.2.0 recorded no stamps, and its tools gave other texts for the same files. So its reads are *dated* instead,
and one is reused if nothing that it touched has changed since.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from typing import NamedTuple

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import CallStarted
from stepwire.engine.replay import CallId
from stepwire.graph.file import source_path
from stepwire.graph.program import Program
from stepwire.services.service import FILES_READ, Dispatcher
from stepwire.services.tools.builtin import NEEDS, WRITES_FILES
from stepwire.services.tools.fallbacks import tool_names
from stepwire.services.tools.threads import in_thread
from stepwire.values import digest, same
from stepwire.values.requests import CallKind, ToolRequest

FILES_LEFT = "files_left"
_DATED = "files_read_at"

_CLOCK_TICK = 0.02
"""Seconds within which two changes to a file may get the same time."""
_SLOW_STAMP = 0.02
"""Seconds of processor time."""


class Touched(NamedTuple):
    paths: tuple[Path, ...]
    by_built_in: bool
    only_reads: bool


def has_files(program: Program) -> bool:
    """Whether any of the graph's calls could touch a file."""
    return bool(program.access.folder) or any(source.data for source in program.tools.values())


def touched_by(call: Call[ToolRequest]) -> Touched | None:
    """For a prepared call. This does not look at the disk."""
    program = call.program
    paths: list[Path] = []
    names = [name for name in tool_names(call.request) if name not in program.functions]
    built_in = [name for name in names if NEEDS.get(name) == "folder"]
    if built_in and program.access.folder:
        paths.append(_path_given(call.request, _folder(program)))
    for name in names:
        if "." in name and (source := program.tools.get(name.partition(".")[0])):
            paths += [source_path(program.folder, entry) for entry in source.data]
    if not paths:
        return None
    only_reads = WRITES_FILES.isdisjoint(built_in) and (bool(call.idempotent) or names == built_in)
    return Touched(tuple(paths), bool(built_in), only_reads)


def _folder(program: Program) -> Path:
    return source_path(program.folder, program.access.folder or "")


def _folder_digest(program: Program) -> str:
    return digest(ascii(_folder(program)))[:8]


def _path_given(request: ToolRequest, folder: Path) -> Path:
    """The one file that the arguments name, or else the whole folder."""
    path = request["args"].get("path") if isinstance(request["args"], dict) and not request.get("secrets") else None
    file = source_path(folder, path) if isinstance(path, str) else folder
    return file if file.is_relative_to(folder) else folder


class Stamps:
    """Makes stamps on a thread, since a folder may be large."""

    def __init__(self) -> None:
        self._slow: dict[Touched, str] = {}

    def forget(self) -> None:
        self._slow.clear()

    async def now(self, touched: Touched) -> str:
        return await in_thread(partial(self._make, touched)).result()

    def _make(self, touched: Touched) -> str:
        began, stamp = time.thread_time(), _stamp(touched)
        if time.thread_time() - began > _SLOW_STAMP:
            self._slow[touched] = stamp
        return stamp

    async def recent(self, touched: Touched) -> str:
        """To record with a read. A slow one is not made for every call: at worst, an old stamp costs a second read."""
        return self._slow.get(touched) or await self.now(touched)

    async def is_current(self, services: Dispatcher, call: Call[ToolRequest], touched: Touched, old: Answer) -> bool:
        recorded = (old.notes or {}).get(FILES_READ)
        if recorded == await self.now(touched):
            return True
        if not touched.by_built_in:
            return recorded is None  # With nothing to compare, the answer stands.
        if (dated := (old.notes or {}).get(_DATED)) and dated["folder"] == _folder_digest(call.program):
            last_change = await in_thread(partial(_last_change, touched, _folder(call.program))).result()
            if last_change < dated["time"] - _CLOCK_TICK:
                return True
        if "fallbacks" in call.request:
            return False
        again = await services.perform(replace(call, cache=None), lambda _: None)
        return same(again.value, old.value) and again.error == old.error


def _stamp(touched: Touched) -> str:
    """The digest of the paths, a colon, and the digest of their state."""
    states, newest = [], 0
    for file in _files(touched.paths):
        with suppress(OSError, ValueError):
            status = os.stat(file)  # noqa: PTH116
            states.append(f"{file!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}")
            newest = max(newest, status.st_ctime_ns)
    if touched.only_reads and 0 <= time.time() - newest / 1e9 < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK)  # So that any change after the read gets a later time.
    return f"{digest(ascii(touched.paths))[:8]}:{digest(sorted(states))[:16]}"


def _last_change(touched: Touched, folder: Path) -> float:
    """Folders and links count too, since a file may have been deleted, or an older one put in its place."""
    entries = [*_files(touched.paths)]
    for path in touched.paths:
        entries += [inner for inner, _, _ in os.walk(path)]
        entries += [str(outer) for outer in path.parents if outer.is_relative_to(folder)]
    try:
        statuses = (look(entry) for entry in entries for look in (os.stat, os.lstat))
        return max((max(status.st_ctime, status.st_mtime) for status in statuses), default=inf)
    except (OSError, ValueError):
        return inf


def _files(paths: tuple[Path, ...]) -> Iterator[str]:
    """Each path that is no folder, and the files under the others, without hidden ones and Python's caches."""
    for path in map(str, paths):
        if not os.path.isdir(path):  # noqa: PTH112
            yield path
            continue
        for folder, folders, files in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
            yield from (folder + os.sep + name for name in files if not name.startswith("."))


def date_unstamped_reads(
    calls: Mapping[CallId, CallStarted], answers: MutableMapping[CallId, Answer], program: Callable[[], Program]
) -> None:
    """`program` gives the recorded run's graph. An answer that it reused is older than its call, so it gets no date."""
    for key, call in calls.items():
        if call.kind != CallKind.TOOL or NEEDS.get(call.request["tool"]) != "folder" or key not in answers:
            continue
        answer, notes = answers[key], answers[key].notes or {}
        is_unstamped = FILES_READ not in notes and call.request["tool"] not in WRITES_FILES
        if is_unstamped and answer.source == "fresh" and not answer.error and program().access.folder:
            dated = {"folder": _folder_digest(program()), "time": call.time}
            answers[key] = answer._replace(notes={**notes, _DATED: dated})


def credit_own_writes(calls: Mapping[CallId, CallStarted], answers: MutableMapping[CallId, Answer]) -> None:
    """Restamp a recorded run's reads, so that its own later writes do not count as changes when it is rerun.

    A run writes a draft, reads it, and overwrites it. A rerun reuses both writes without making them, so reading again
    would give the second draft in place of the first. That read is therefore given the stamp that the last write left:
    it is reused for as long as the file stays that way. The same goes for a tool that reads its `data` before another
    changes it. A built-in read of a file that the run had not yet written keeps its stamp, and so sees the change.
    """
    last_write: dict[str, tuple[int, str]] = {}  # By the paths' digest: its place among the calls, and its stamp.
    reads: list[tuple[int, CallId, str]] = []
    for place, (key, call) in enumerate(calls.items()):
        notes = (answers[key].notes or {}) if key in answers and call.kind == CallKind.TOOL else {}
        if left := notes.get(FILES_LEFT):
            last_write[left.partition(":")[0]] = place, left
        elif read := notes.get(FILES_READ):
            paths = read.partition(":")[0]
            if paths in last_write or call.request["tool"] not in NEEDS:
                reads.append((place, key, paths))
    for place, key, paths in reads:
        written_at, left = last_write.get(paths, (-1, ""))
        if written_at > place:
            answers[key] = answers[key]._replace(notes={**(answers[key].notes or {}), FILES_READ: left})
