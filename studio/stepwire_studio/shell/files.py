"""Opening, saving and closing graphs, with every question that keeps work from being lost."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from stepwire.errors import StepwireError
from stepwire.graph.editing import edits
from stepwire.graph.file import Document as GraphDocument
from stepwire.graph.file import read_bytes
from stepwire_studio import dialogs
from stepwire_studio.document import Document
from stepwire_studio.document.storage import Draft, abandoned_drafts, fingerprint, parse_graph
from stepwire_studio.document.trust import Trust
from stepwire_studio.shell import samples
from stepwire_studio.shell.workbench import Workbench
from stepwire_studio.tab import GraphTab

_FILTER = "Stepwire graphs (*.json)"
_MOST_RECENT = 12
_TAKEN_IN = "Another program changed the file. Undo takes its change back."


def _file_name(document: Document) -> str:
    name = document.data.get("name")
    words = re.findall(r"\w{1,20}", name.lower() if isinstance(name, str) else "")
    return "_".join(words[:4]) or document.title


class Files(QObject):
    def __init__(self, window: Workbench) -> None:
        super().__init__(window)
        self._window = window
        self._drafts: list[Draft] = []
        self.openers: dict[str, Callable[[Path], object]] = {}
        """By how its name ends, the command that opens a file which is not a graph."""

    def begin(self, path: Path | None, reopen: bool) -> None:
        window = self._window
        first_launch = not window.memory.contains("launched")
        window.memory.setValue("launched", True)
        if path:
            self.open(path)
        elif first_launch:
            window.commands.call(partial(self.open_sample, samples.tour()))
        elif reopen:
            for earlier in self._remembered("open"):
                self.open(earlier)
        self._offer_drafts()
        window.show_page()

    def end(self) -> None:
        self._remember_tabs()
        for draft in self._drafts:
            draft.lock.unlock()

    def _remember_tabs(self) -> None:
        """Called at each change, and not only by `end`, which a crash never reaches."""
        self._window.memory.setValue("open", [str(tab.document.path) for tab in self._window.tabs if tab.document.path])

    def recent(self) -> list[Path]:
        return self._remembered("recent")

    def _remembered(self, key: str) -> list[Path]:
        names = self._window.memory.value(key, [], list)
        return [Path(name) for name in names if Path(name).is_file()] if isinstance(names, list) else []

    def _remember(self, path: Path) -> None:
        paths = [str(one) for one in dict.fromkeys([path, *self.recent()])]
        self._window.memory.setValue("recent", paths[:_MOST_RECENT])

    def start_folder(self, tab: GraphTab | None) -> Path:
        return tab.document.folder if tab else next((path.parent for path in self.recent()), Path.cwd())

    def _tab_of(self, path: Path) -> GraphTab | None:
        saved = {tab.document.path.resolve(): tab for tab in self._window.tabs if tab.document.path}
        return saved.get(path.resolve())

    def add(self, document: Document, content: bytes | None = None) -> GraphTab:
        tab = GraphTab(document, content)
        tab.storage.changed_outside.connect(partial(self._offer_reload, tab))
        tab.storage.taken_in.connect(partial(self._window.statusBar().showMessage, _TAKEN_IN, 6000))
        tab.storage.draft_failed.connect(self._warn_of_draft)
        tab.file_wanted.connect(self.open)
        self._window.add_tab(tab)
        self._remember_tabs()
        return tab

    def new(self, folder: Path | None = None) -> GraphTab:
        document = Document(edits.new_graph(), folder=folder)
        document.untitled_name = edits.fresh_name("Untitled", [tab.document.title for tab in self._window.tabs])
        return self.add(document)

    def open(self, path: Path) -> GraphTab | None:
        path = path.expanduser().absolute()
        for ending, opener in self.openers.items():
            if path.name.lower().endswith(ending):
                self._window.commands.call(partial(opener, path))
                return None
        if tab := self._tab_of(path):
            self._window.show_tab(tab)
            return tab
        try:
            content = read_bytes(path)
            data = parse_graph(content, str(path))
        except StepwireError as error:
            self._window.notify(str(error), "error")
            return None
        self._remember(path)
        return self.add(Document(data, path), content)

    def open_sample(self, sample: Path) -> None:
        path, is_new = samples.copy_of(sample)
        if (tab := self.open(path)) and is_new:
            tab.trust.allow(tab.trust.pending(), later_edits_too=True)

    async def choose_and_open(self) -> None:
        folder = self.start_folder(self._window.tab)
        if path := await dialogs.choose_open(self._window, "Open a graph", _FILTER, folder):
            self.open(path)

    async def save(self, tab: GraphTab, elsewhere: bool = False, title: str = "Save the graph") -> bool:
        window, document = self._window, tab.document
        window.commit_typing()
        path = None if elsewhere else document.path
        if path and tab.storage.would_overwrite():
            text = "Saving here would replace what another program has written since you opened it."
            answer = await dialogs.ask(
                window, f"{path.name} has changed on disk", text, ["Save As…", "Replace", "Cancel"]
            )
            if answer not in ("Save As…", "Replace"):
                return False
            path = path if answer == "Replace" else None
        suggested = document.path or document.folder / f"{_file_name(document)}.json"
        if not (path := path or await dialogs.choose_save(window, title, _FILTER, suggested)):
            return False
        if self._tab_of(path) not in (None, tab):
            window.notify(f"{path.name} is open in another tab. Close that first, or choose another name.", "error")
            return False
        try:
            tab.storage.save(path)
        except StepwireError as error:
            window.notify(str(error), "error", key="save")
            return False
        window.dismiss("save")
        window.dismiss(f"disk:{id(tab)}")
        self._remember(path)
        self._remember_tabs()
        return True

    async def may_close(self, tab: GraphTab) -> bool:
        self._window.commit_typing()
        if not tab.document.modified:
            return True
        self._window.show_tab(tab)
        title, text = f"Save the changes to {tab.document.title}?", "They will be lost if you don't."
        answer = await dialogs.ask(self._window, title, text, ["Save", "Don't Save", "Cancel"])
        return await self.save(tab) if answer == "Save" else answer == "Don't Save"

    async def close(self, tab: GraphTab) -> None:
        if await self.may_close(tab) and tab in self._window.tabs:
            self._window.dismiss(f"disk:{id(tab)}")
            self._window.remove_tab(tab)
            self._remember_tabs()

    def _offer_reload(self, tab: GraphTab) -> None:
        window, document, key = self._window, tab.document, f"disk:{id(tab)}"
        name, content = f"{document.title}.json", tab.storage.on_disk()
        if content == tab.storage.content:
            window.dismiss(key)
        elif content is None:
            document.undo_stack.resetClean()
            window.notify(
                f"{name} is gone from its folder.", "warning", {"Save it again": partial(self.save, tab)}, key
            )
        else:
            edited = " Reloading sets your unsaved changes aside; Undo brings them back." if document.modified else ""
            window.notify(f"{name} has changed on disk.{edited}", "warning", {"Reload": tab.storage.reload}, key)

    def _warn_of_draft(self, reason: str) -> None:
        self._window.notify(f"{reason} Save often.", "warning", key="draft")

    def _offer_drafts(self) -> None:
        self._drafts = list(abandoned_drafts())
        if self._drafts:
            names = ", ".join(draft.title for draft in self._drafts)
            buttons = {"Restore": self._restore_drafts, "Discard": self._discard_drafts}
            self._window.notify(f"Stepwire closed with unsaved work in {names}.", "warning", buttons, "drafts")

    def _restore_drafts(self) -> None:
        while self._drafts:
            draft = self._drafts.pop()
            tab = self.open(draft.path) if draft.path and draft.path.is_file() else None
            if tab is None or tab.document.modified or fingerprint(tab.storage.content) != draft.based_on:
                # The file has moved on meanwhile, so the two are kept apart.
                tab = self.new(draft.folder)
                tab.document.untitled_name = f"{draft.title} (restored)"
            tab.document.replace("Restore unsaved work", draft.graph)
            tab.canvas.fit()
            if tab.storage.keep_draft().exception() is None:
                draft.discard()

    def _discard_drafts(self) -> None:
        while self._drafts:
            self._drafts.pop().discard()

    async def confirm_trust(self, tab: GraphTab, draft: GraphDocument | None = None) -> bool:
        return await self.confirm_powers(tab.trust, tab.document.title, draft)

    async def confirm_powers(self, trust: Trust, title: str, draft: GraphDocument | None = None) -> bool:
        pending = trust.pending(draft)
        if not pending:
            return True
        edited = {power for power in pending if trust.is_known(power)}
        notes = {power: "  (changed since you allowed it)" if power in edited else "" for power in pending}
        lines = [f"•  {' '.join(power.description.split())}{note}" for power, note in notes.items()]
        buttons = ["Cancel", "Allow", *(["Allow, and later edits too"] if edited == pending.keys() else [])]
        text = "It can then do all of this with your rights. Allow it only if you trust where it came from."
        answer = await dialogs.ask(self._window, f"Allow {title} to run?", text, buttons, lines)
        if answer in buttons[1:]:
            trust.allow(pending, later_edits_too=answer != "Allow")
            # The files may have changed while the question was open.
            return await self.confirm_powers(trust, title, draft)
        return False
