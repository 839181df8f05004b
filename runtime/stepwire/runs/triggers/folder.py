"""Watches a folder, and fires each new file once it has come to rest.

It lists the folder again and again, because notices of change are lost on shared folders and in containers. A file is
*at rest* when it has not changed for the trigger's quiet time, nothing is writing it, and it is not cut off.
"""

from __future__ import annotations

import asyncio
import hashlib
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from stepwire.engine.events import CallEnded, CallStarted, Event, node_path
from stepwire.errors import StepwireError, UsageError
from stepwire.files.handle import File
from stepwire.files.shelf import too_large
from stepwire.graph.file import source_path
from stepwire.graph.trigger_checks import watched_folder
from stepwire.runs.hosting.ledger import SERVED
from stepwire.runs.launcher import HostedRun
from stepwire.runs.triggers.arrivals import Arrivals, Known
from stepwire.runs.triggers.listing import Selection, Stamp
from stepwire.runs.triggers.source import Source, UnfitEvent
from stepwire.runs.triggers.wholeness import has_an_ending, is_being_written, is_cut_off
from stepwire.services.tools.builtin import WRITES_FILES
from stepwire.values.files import MAX_FILE_BYTES

PAUSE_SECONDS = 0.5
QUIET_TIMES_WITHOUT_ENDING = 3
"""Only time can show that such a file is whole, if it is written in pieces or by another machine."""
_PAUSES_A_LISTING = 20
"""So a huge folder takes at most a twentieth of a core."""
_BUSY_SECONDS = 0.01

_log = logging.getLogger("stepwire")


class FolderWatch:
    def __init__(self, source: Source) -> None:
        """Raises UsageError if the folder cannot be watched."""
        self.source, trigger = source, source.trigger
        self.folder = watched_folder(trigger, source.graph.program.folder)
        self._held: dict[str, tuple[Stamp, str]] = {}
        """By path, the files that can have no run as they are, and why. Each is tried again when it changes."""
        self._selection = Selection(str(self.folder), trigger.pattern, trigger.subfolders)
        self._arrivals = Arrivals(source.records, source.id)
        self._unchanged_since: dict[str, tuple[Stamp, float]] = {}
        try:
            self.folder.mkdir(exist_ok=True)
            listing = self._selection.listing()
        except (OSError, ValueError) as error:
            cause = "It is a file" if isinstance(error, FileExistsError) else getattr(error, "strerror", error)
            raise UsageError(f"The trigger {source} cannot watch {self.folder}: {cause}. Name another.") from None
        self._arrivals.begin(self._selection, listing)
        self._known = self._arrivals.known()
        existing = (path for path, known in self._known.items() if known.state == "existing" and path in listing)
        self.left_alone = 0 if trigger.existing else sum(1 for _ in existing)
        source.host.carrier.watchers.append(self._follow_writes)

    async def look(self) -> float:
        """Start a run for each file that is ready, oldest first. Gives the seconds until it should look again."""
        began = time.monotonic()
        try:
            listing = await asyncio.to_thread(self._selection.listing)
        except OSError as error:
            raise StepwireError(f"Cannot read {self.folder}: {error.strerror}.") from None
        now = time.monotonic()
        self._note_gone(listing)
        self._held = {path: held for path, held in self._held.items() if listing.get(path) == held[0]}
        waiting = {path: stamp for path, stamp in listing.items() if self._needs_a_look(path, stamp)}
        seen = {path: found for path, found in self._unchanged_since.items() if waiting.get(path) == found[0]}
        self._unchanged_since = {path: seen.get(path, (stamp, now)) for path, stamp in waiting.items()}
        quiet = self._quiet_among(seen, now)
        changed = {path for path in quiet if path in self._known and self._known[path].stamp != waiting[path]}
        trouble = None
        # Changed files go last, so that a renamed one is noted before another that took its place.
        for path in sorted(quiet, key=lambda path: (path in changed, waiting[path].modified, path)):
            while self.source.runs_going_on() >= self.source.trigger.concurrency:
                await asyncio.sleep(_BUSY_SECONDS)
            try:
                await self._take(path, waiting[path])
            except StepwireError as error:  # It may be this file's alone, and must not hold up the others.
                trouble = error
        if trouble:
            raise trouble
        return max(min(PAUSE_SECONDS, self.source.trigger.quiet), _PAUSES_A_LISTING * (now - began))

    def held_files(self) -> list[tuple[str, str]]:
        return [(_readable(path), why) for path, (_, why) in self._held.items()]

    def _needs_a_look(self, path: str, stamp: Stamp) -> bool:
        known = self._known.get(path)
        is_as_known = known and known.stamp == stamp and not known.gone and not self._is_due(known)
        return not is_as_known and path not in self._held

    def _quiet_among(self, unchanged_since: dict[str, tuple[Stamp, float]], now: float) -> list[str]:
        noted = {known.stamp[:2] for known in self._known.values()} if unchanged_since else set()
        quiet = []
        for path, (stamp, since) in unchanged_since.items():
            # A renamed file must not wait longer than one that takes its place.
            times = 1 if has_an_ending(path) or stamp[:2] in noted else QUIET_TIMES_WITHOUT_ENDING
            if now - since >= times * self.source.trigger.quiet:
                quiet.append(path)
        return quiet

    def _is_due(self, known: Known) -> bool:
        return known.state == "due" or (known.state == "existing" and self.source.trigger.existing)

    def _note_gone(self, listing: dict[str, Stamp]) -> None:
        if gone := [path for path, known in self._known.items() if path not in listing and not known.gone]:
            self._arrivals.note_gone(gone)
            for path in gone:
                del self._known[path]

    async def _take(self, path: str, stamp: Stamp) -> None:
        try:
            if (found := await asyncio.to_thread(_read, self.folder / path, stamp)) is None:
                return
        except UsageError as error:
            self._held[path] = stamp, str(error)
            _log.warning("The trigger %s leaves %s until it changes. %s", self.source, _readable(path), error)
            return
        content, sha256 = found
        was_here = (before := self._known.get(path)) and not before.gone
        known = self._known[path] = self._arrivals.note(path, stamp, sha256, self._stamp_at)
        shown = _readable(path)
        if not self._is_due(known):
            if not was_here:
                _log.warning("The trigger %s starts no run for %s, which was renamed or put back.", self.source, shown)
            return
        try:
            await self.source.fire(f"file {known.event}", {"file": File(content, shown), "path": shown})
        except UnfitEvent as unfit:
            self._held[path] = stamp, str(unfit)
            return
        self._arrivals.note_done(known.event, path)
        if self._known[path] is known:  # Else its run has already written over it.
            self._known[path] = known._replace(state="done")

    def _stamp_at(self, path: str) -> Stamp | None:
        with suppress(OSError):
            return Stamp.of(self.folder / path)
        return None

    def _follow_writes(self, run: HostedRun) -> None:
        """What the graph's own file tools write here is no event, or a run could start the next for ever."""
        if run.spec.labels.get(SERVED) != self.source.graph.mark:
            return
        writing: set[tuple[str, int]] = set()

        def note(event: Event) -> None:
            if isinstance(event, CallStarted) and event.kind == "tool" and event.request["tool"] in WRITES_FILES:
                writing.add((event.step, event.number))
            elif isinstance(event, CallEnded) and (event.step, event.number) in writing and not event.answer.error:
                program = run.program.around(node_path(event.step))
                self._note_own(source_path(program.folder, program.access.folder or "") / event.answer.value)

        run.listen(note)

    def _note_own(self, file: Path) -> None:
        file, folder = file.resolve(), self.folder.resolve()
        if file.is_relative_to(folder) and (stamp := self._stamp_at(path := file.relative_to(folder).as_posix())):
            self._known[path] = self._arrivals.note_own(path, stamp)


def _read(file: Path, stamp: Stamp) -> tuple[bytes, str] | None:
    """Its bytes and their digest, or None if it is not at rest after all. Raises UsageError if it cannot be used."""
    if stamp.size > MAX_FILE_BYTES:
        raise UsageError(too_large(file.name).message)
    try:
        if is_being_written(file):
            return None
        content = file.read_bytes()
        if Stamp.of(file) != stamp:
            return None
    except FileNotFoundError:
        return None
    except PermissionError as error:
        raise UsageError(f"It cannot be read: {error.strerror}.") from None
    except OSError as error:
        raise StepwireError(f"Cannot read {file}: {error.strerror}.") from None
    if is_cut_off(content, file.name):
        raise UsageError("It is empty or cut off, as after half a copy.")
    return content, hashlib.sha256(content).hexdigest()


def _readable(path: str) -> str:
    """A name on disk need not be UTF-8."""
    return os.fsencode(path).decode(errors="replace")
