"""Brings a folder's index up to date: reads the files that have changed, and embeds the parts that are new.

The work is done and stored a little at a time, so a run that is stopped loses almost none of it. None of it counts
against the step's timeout, except each request to a provider of embeddings.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

from filelock import FileLock, Timeout

from stepwire.errors import Failure
from stepwire.home import private_file
from stepwire.services import documents
from stepwire.services.knowledge.index import FileRecord, FolderIndex, Reading
from stepwire.services.knowledge.parts import PART_SIZE, parts_of
from stepwire.services.models.embeddings import Embedder, embed
from stepwire.services.search.ranking import stored_vectors
from stepwire.services.service import Attempt
from stepwire.values import brief

Value = TypeVar("Value")
Status: TypeAlias = tuple[int, int, int, int]
"""A file's size, times of change and inode."""

_CLUTTER = ("~$", "Thumbs.db", "desktop.ini")
"""What Windows and Office leave in folders, and hide."""
_STEP_SECONDS = 0.5
_CLOCK_TICK = 0.02
"""Seconds within which two changes to a file may get the same time."""


def statuses(files: Iterable[tuple[str, str]]) -> dict[str, Status]:
    """From each file's name and path."""
    found = {}
    for name, path in files:
        if name.rpartition("/")[2].startswith(_CLUTTER):
            continue
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            continue
        found[name] = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return found


async def off_the_clock(attempt: Attempt, work: Callable[[], Value]) -> Value:
    with attempt.untimed():
        return await asyncio.to_thread(work)


class Indexing:
    """On behalf of one attempt at a search."""

    def __init__(self, root: Path, index: FolderIndex, attempt: Attempt) -> None:
        self._root, self._index, self._attempt = root, index, attempt
        self._loop, self._abandoned = asyncio.get_running_loop(), threading.Event()

    async def follow(self, files: Mapping[str, Status]) -> dict[str, FileRecord]:
        """Gives the records of the whole index, once those of these files are up to date."""
        stamps = {name: f"{documents.VERSION} {status}" for name, status in files.items()}
        records, changed = await off_the_clock(self._attempt, partial(self._compared, stamps))
        if not changed:
            return records
        async with self._turn():
            # Whoever had the turn before may have done the work.
            _, changed = await off_the_clock(self._attempt, partial(self._compared, stamps))
            await asyncio.sleep(_CLOCK_TICK)  # So that any change after the reading gets a later time.
            waiting = deque(name for name in stamps if name in changed)
            total = len(waiting)
            try:
                while waiting:
                    self._attempt.progress("Reading files", total - len(waiting), total)
                    await off_the_clock(self._attempt, partial(self._read_some, waiting, stamps))
            finally:
                self._abandoned.set()
            # Last, so that a file that was renamed finds its parts still there.
            await off_the_clock(self._attempt, partial(self._index.replace, dict.fromkeys(changed - stamps.keys())))
            return await off_the_clock(self._attempt, self._index.records)

    async def embed(self, sizes: Mapping[str, int], embedder: Embedder) -> None:
        """Give vectors to those of these parts that have none. `sizes` has the number of passages in each."""
        embedded = partial(self._index.embedded, embedder.model)
        if sizes.keys() <= await off_the_clock(self._attempt, embedded):
            return
        async with self._turn():
            known = await off_the_clock(self._attempt, embedded)
            waiting = deque(part for part in sizes if part not in known)
            done, total = 0, sum(sizes[part] for part in waiting)
            while waiting:
                self._attempt.progress("Indexing passages", done, total)
                some, goal = [], done + PART_SIZE
                while waiting and done < goal:
                    some.append(waiting.popleft())
                    done += sizes[some[-1]]
                await self._embed_parts(some, embedder)

    async def _embed_parts(self, parts: list[str], embedder: Embedder) -> None:
        passages = await off_the_clock(self._attempt, partial(self._index.passages, parts))
        texts = [placed.passage.searched() for part in parts for placed in passages[part]]
        vectors, made = await embed(texts, embedder, self._attempt), {}
        for part in parts:
            made[part], vectors = stored_vectors(vectors[: len(passages[part])]), vectors[len(passages[part]) :]
        await off_the_clock(self._attempt, partial(self._index.keep_vectors, embedder.model, made))

    def _compared(self, stamps: Mapping[str, str]) -> tuple[dict[str, FileRecord], set[str]]:
        """The records, and the names of the files that are new, changed or gone."""
        records = self._index.records()
        self._index.mark_used()
        changed = {name for name, stamp in stamps.items() if name not in records or records[name].stamp != stamp}
        return records, changed | {name for name in records.keys() - stamps.keys() if not self._is_file(name)}

    def _is_file(self, name: str) -> bool:
        return os.path.isfile(self._root / name)  # noqa: PTH113  Which, unlike Path's, never raises.

    def _read_some(self, waiting: deque[str], stamps: Mapping[str, str]) -> None:
        readings, until = dict[str, Reading](), time.monotonic() + _STEP_SECONDS
        while waiting and (not readings or time.monotonic() < until):
            name = waiting.popleft()
            readings[name] = self._read(name, stamps[name])
        self._index.replace(readings)

    def _read(self, name: str, stamp: str) -> Reading:
        try:
            document = documents.read(self._root / name, name, partial(self._tell_page, name))
        except Failure as failure:
            # A file that another program has locked is tried again, as unlocking it will not change its stamp.
            return Reading(stamp if _opens(self._root / name) else "", failure.message, [])
        problem = None
        if pages := document.unread_pages:
            listed = ", ".join(map(str, pages[:10])) + (", …" if pages[10:] else "")
            problem = f"{brief(name)} has scanned pages ({listed}), which were left out. {documents.NEEDS_OCR}"
        return Reading(stamp, problem, list(parts_of(document)))

    def _tell_page(self, name: str, done: int, total: int) -> None:
        if self._abandoned.is_set():
            raise asyncio.CancelledError
        self._loop.call_soon_threadsafe(self._attempt.progress, f"Reading the pages of {name}", done, total)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Runs take turns, in any process, so that none repeats another's work. The index is safe without that."""
        lock, told = FileLock(private_file(self._index.path.with_suffix(".lock")), mode=0o600), False
        with self._attempt.untimed():
            while not _acquired(lock):
                if not told:
                    self._attempt.progress("Waiting for another run to index the folder")
                    told = True
                await asyncio.sleep(0.05)
        try:
            yield
        finally:
            lock.release()


def _opens(file: Path) -> bool:
    try:
        with file.open("rb"):
            return True
    except OSError:
        return False


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
