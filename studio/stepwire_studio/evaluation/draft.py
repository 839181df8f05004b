"""An evaluation file while it is open. Each edit is saved at once and can be undone, so there is nothing to lose."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from stepwire.evaluation.adopting import with_node_renamed
from stepwire.evaluation.capture import path_from
from stepwire.evaluation.file import (
    AS_IT_IS,
    FORMAT,
    EvaluationFile,
    Variant,
    parse_evaluation,
    read_evaluation,
)
from stepwire.evaluation.powers import added_powers
from stepwire.evaluation.protocol import Source
from stepwire.graph.file import Document as Data
from stepwire.graph.file import save_document
from stepwire.graph.program import Program, inspect_document
from stepwire.home import writing
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, as_dict, with_value
from stepwire_studio.document import Document
from stepwire_studio.document.trust import Trust
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow

Value = TypeVar("Value")


class Draft(QObject):
    changed = Signal()

    def __init__(self, window: MainWindow, path: Path, tab: GraphTab) -> None:
        """The file need not exist before the first edit. Raises UsageError if it is not an evaluation."""
        super().__init__()
        self.window, self.path, self.tab, self.graph = window, path, tab, tab.document
        assert self.graph.path
        self._version_on_disk = self._version()
        new = {"format": FORMAT, "graph": path_from(path, self.graph.path)}
        self._document = Document(read_evaluation(path) if self._version_on_disk else new, path)
        self._document.setParent(self)
        self._document.changed.connect(self._parse)
        self.graph.renamed.connect(self._follow_rename)
        self.file: EvaluationFile = parse_evaluation(self.data, path)
        self.trust = Trust(
            self._document, lambda data, folder: added_powers(data, folder, self.graph.data, self.graph.folder)
        )

    @property
    def data(self) -> Data:
        return self._document.data

    @property
    def source(self) -> Source:
        return Source(self.path, self.data, self.graph.data)

    @property
    def variants(self) -> dict[str, Variant]:
        return self.file.variants or {AS_IT_IS: Variant()}

    @property
    def entries(self) -> list[str | dict[str, Json]]:
        """Tables' files, and rows."""
        return self.file.case_sources

    @property
    def tables(self) -> list[str]:
        return self.file.tables

    def program(self) -> Program:
        program, problems = inspect_document(self.graph.data, self.graph.path)
        if not program:
            raise EditError(f"Mend the graph first. {problems[0]}")
        return program

    @property
    def is_trusted(self) -> bool:
        return not (self.tab.trust.pending() or self.trust.pending())

    async def confirm_trust(self) -> bool:
        window = self.window
        return await window.confirm_trust(self.tab) and await window.files.confirm_powers(self.trust, self.path.name)

    def reread(self) -> None:
        """Take in what another program has written to the file. Raises UsageError."""
        if (version := self._version()) and version != self._version_on_disk:
            self._document.replace("Reload", read_evaluation(self.path))
            self._document.undo_stack.setClean()
            self._version_on_disk = version

    def edit(self, change: Callable[[Data], Data]) -> None:
        """Raises UsageError, and changes nothing, if the result would not be an evaluation."""
        self.reread()
        parse_evaluation(data := change(self.data), self.path)
        self._document.replace("Edit", data, authored=True)
        self._save()

    def set(self, **settings: Json) -> None:
        """A setting that is empty is left out of the file."""

        def change(data: Data) -> Data:
            for name, value in settings.items():
                data = with_value(data, name, REMOVE if value in (None, {}, []) else value)
            return data

        self.edit(change)

    def set_entries(self, entries: list[str | dict[str, Json]], **more: Json) -> None:
        self.set(cases=entries[0] if len(entries) == 1 and isinstance(entries[0], str) else entries, **more)

    def set_variants(self, variants: dict[str, Variant]) -> None:
        written = {name: variant.model_dump(exclude_defaults=True) for name, variant in variants.items()}
        self.set(variants={} if written == {AS_IT_IS: {}} else written)

    def set_score(self, old: str | None, name: str, rule: Json) -> None:
        """Add, change, rename or, with REMOVE, remove a score. Its bar in `require` follows it."""
        scores, require = as_dict(self.data.get("scores")), as_dict(self.data.get("require"))
        scores = with_value(renamed(scores, old, name), name, rule)
        self.set(scores=scores, require={key: bar for key, bar in renamed(require, old, name).items() if key in scores})

    def undo(self) -> None:
        self.reread()
        self._document.undo_stack.undo()
        self._save()

    def redo(self) -> None:
        self.reread()
        self._document.undo_stack.redo()
        self._save()

    def _follow_rename(self, old: str, new: str) -> None:
        self.window.commands.call(lambda: self.edit(lambda data: with_node_renamed(data, old, new)))

    def _save(self) -> None:
        if self._document.modified:
            with writing(self.path):
                save_document(self.data, self.path)
            self._version_on_disk = self._version()
            self._document.mark_saved(self.path)

    def _version(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)

    def _parse(self) -> None:
        self.file = parse_evaluation(self.data, self.path)
        self.changed.emit()


def renamed(values: dict[str, Value], old: str | None, new: str) -> dict[str, Value]:
    """In the same order."""
    return {new if name == old else name: value for name, value in values.items()}
