"""A document's life on disk: saving, noticing changes from outside, and the drafts that outlive a crash."""

import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from PySide6.QtCore import QFileSystemWatcher, QLockFile, QObject, QTimer, Signal

from stepwire.errors import StepwireError, StorageError, UsageError
from stepwire.graph.editing import paths, splicing
from stepwire.graph.editing.merging import merge
from stepwire.graph.file import check_format, parse_json, read_bytes, read_json
from stepwire.home import data_folder, write_atomically
from stepwire.values import Json
from stepwire.values.updates import REMOVE, with_value
from stepwire_studio.document.document import Document

_DRAFT_FORMAT = 1


def parse_graph(content: bytes | str, place: str) -> dict[str, Json]:
    data: dict[str, Json] = parse_json(content, place)
    check_format(data, place)
    return data


def fingerprint(content: bytes | None) -> str:
    return sha256(content or b"").hexdigest()


def _lock_of(draft: Path) -> QLockFile:
    lock = QLockFile(f"{draft}.lock")
    lock.setStaleLockTime(0)  # Held for as long as its process lives.
    return lock


class Draft(NamedTuple):
    """Unsaved work that a studio left behind. Its lock keeps a second studio from offering it too."""

    file: Path
    lock: QLockFile
    title: str
    path: Path | None
    folder: Path
    based_on: str
    graph: dict[str, Json]

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)
        self.lock.unlock()


def abandoned_drafts() -> Iterator[Draft]:
    for file in sorted((data_folder() / "drafts").glob("*.json")):
        if (lock := _lock_of(file)).tryLock(0):
            with suppress(StepwireError, KeyError, TypeError):  # One that this version cannot read is left alone.
                if (saved := read_json(file))["format"] == _DRAFT_FORMAT:
                    path, graph = saved["path"] and Path(saved["path"]), dict(saved["graph"])
                    yield Draft(file, lock, saved["title"], path, Path(saved["folder"]), saved["based_on"], graph)
                    continue
            lock.unlock()


class Storage(QObject):
    taken_in = Signal()
    """A change on disk is now part of the document."""
    changed_outside = Signal()
    """Follows each change. It was not taken in if the file is gone or damaged, or it clashes with unsaved work."""
    draft_failed = Signal(str)

    def __init__(self, document: Document, content: bytes | None) -> None:
        super().__init__(document)
        self._document = document
        self.content = content
        """The file as this document last read or wrote it."""
        self._noticed = content
        self._as_read = document.data, content
        self._is_copy = False
        self._draft = data_folder() / "drafts" / f"{uuid4().hex}.json"
        self._lock = _lock_of(self._draft)
        self._writer = ThreadPoolExecutor(1, "draft")
        self._draft_timer = QTimer(self, singleShot=True, interval=400)
        self._draft_timer.timeout.connect(self.keep_draft)
        self._settle_timer = QTimer(self, singleShot=True, interval=150)  # Other programs save in several steps.
        self._settle_timer.timeout.connect(self._look_at_file)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._file_touched)
        self._watcher.directoryChanged.connect(self._file_touched)
        document.undo_stack.indexChanged.connect(self._schedule_draft)
        document.status_changed.connect(self._schedule_draft)
        self._watch()

    def on_disk(self) -> bytes | None:
        with suppress(UsageError):
            return read_bytes(self._document.path) if self._document.path else None
        return None

    def would_overwrite(self) -> bool:
        """Whether the file holds changes from outside that this document has not taken in."""
        return self.on_disk() not in (None, self.content)

    def save(self, path: Path) -> None:
        document = self._document
        data = (
            document.data
            if path.parent == document.folder
            else paths.rebased(document.data, document.folder, path.parent)
        )
        if not document.path:
            data = paths.made_relative(data, path.parent)
        is_copy = self._is_copy or path != document.path
        if is_copy:  # A copy is another graph, and must not share the original's conversations.
            data = with_value(data, "id", REMOVE)
        try:
            content = splicing.file_content(data, *self._as_read)
            write_atomically(path, content)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", error)
            raise StorageError(f"Cannot save {path}: {reason}. Your work is still here; try Save As.") from None
        document.replace("Save as another file", data)
        self._is_copy = is_copy  # Undo may bring the id back.
        self.content = self._noticed = content
        document.mark_saved(path)
        self.keep_draft()
        self._watch()

    def reload(self) -> None:
        """Take the file's content, as a step that can be undone."""
        document = self._document
        assert document.path
        content = read_bytes(document.path)
        document.replace("Reload", parse_graph(content, str(document.path)))
        self.content = self._noticed = content
        self._as_read = document.data, content
        document.undo_stack.setClean()

    def keep_draft(self) -> Future[None]:
        self._draft_timer.stop()
        document = self._document
        if not document.modified:
            return self._writer.submit(self._drop_draft)
        draft = {"format": _DRAFT_FORMAT, "title": document.title, "path": document.path and str(document.path)}
        return self._writer.submit(self._write_draft, draft | {"folder": str(document.folder), "graph": document.data})

    def close(self) -> None:
        """The user has saved the document or let it go."""
        self.blockSignals(True)
        self._document.undo_stack.blockSignals(True)  # It announces its own end, to views that are gone by then.
        self._draft_timer.stop()
        self._settle_timer.stop()
        self._watcher.blockSignals(True)
        self._writer.shutdown(cancel_futures=True)
        self._drop_draft()

    def _schedule_draft(self) -> None:
        if not self._draft_timer.isActive():
            self._draft_timer.start()

    def _write_draft(self, draft: dict[str, Json]) -> None:
        try:
            self._draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            content = json.dumps(draft | {"based_on": fingerprint(self.content)}).encode()
            write_atomically(self._draft, content, private=True)
        except OSError as error:
            self.draft_failed.emit(
                f"No copy of your unsaved work can be kept in {self._draft.parent}: {error.strerror}."
            )
            raise

    def _drop_draft(self) -> None:
        with suppress(OSError):
            self._draft.unlink()
        self._lock.unlock()

    def _watch(self) -> None:
        """The folder too: a file that is replaced, as this module does it, drops out of the watch."""
        if path := self._document.path:
            self._watcher.addPaths([str(one) for one in (path, path.parent) if one.exists()])

    def _file_touched(self) -> None:
        if not self._settle_timer.isActive():
            self._settle_timer.start()

    def _look_at_file(self) -> None:
        self._watch()
        if (content := self.on_disk()) != self._noticed:
            self._noticed = content
            if self._take_in(content):
                self.taken_in.emit()
            self.changed_outside.emit()

    def _take_in(self, content: bytes | None) -> bool:
        """Add a change on disk to the document, as a step that can be undone, unless it would cost unsaved work."""
        document = self._document
        if not content or not self.content or content == self.content:
            return False
        try:
            base, theirs = (parse_graph(one, str(document.path)) for one in (self.content, content))
            was_modified = document.modified
            data, conflicts = merge(base, document.data, theirs) if was_modified else (theirs, [])
        except StepwireError:
            return False
        if conflicts:
            return False
        document.replace("Change on disk", data)
        self.content, self._as_read = content, (theirs if was_modified else document.data, content)
        if was_modified:
            document.undo_stack.resetClean()  # No step of the history is what the file now holds.
        else:
            document.undo_stack.setClean()
        return True
