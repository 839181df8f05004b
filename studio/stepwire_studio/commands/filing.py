"""The File and Help menus."""

import asyncio
from functools import partial
from importlib.metadata import version
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QKeySequence

from stepwire.errors import StorageError, counted
from stepwire.home import write_atomically
from stepwire_studio import dialogs, widgets
from stepwire_studio.actions import Action
from stepwire_studio.commands.group import Group
from stepwire_studio.window import open_windows

_Key = QKeySequence.StandardKey
_PICTURES = {"png": "PNG Image", "svg": "SVG Image", "mmd": "Mermaid Diagram"}
_GESTURES = [
    "Add a node\tdrag it from the palette, double-click the canvas, or press Tab",
    "Connect\tdrag from a port to a node, or to the empty canvas for a new one",
    "Move a wire\tdrag it near the end that should move",
    "Insert into a wire\tdrop a new or unwired node on it",
    "Handle a failure\tpoint at a node and drag from its error port",
    "Zoom\twheel, pinch, or Ctrl with two fingers",
    "Pan\ttwo fingers, the middle or right button, or Space and drag",
    "Select\tclick, Shift-click, drag a box, or the arrow keys",
    "Move\tdrag (Alt ignores the grid), or Shift with the arrow keys",
    "Leave a subgraph\tEsc, which also cancels a drag",
    "Go to the panels\tShift+Tab",
]


class Filing(Group):
    def actions(self) -> list[Action]:
        window, files = self.window, self.window.files
        on_tab = partial(Action, menu="File", enabled=self.has_tab)
        export = partial(on_tab, menu="File/Export", group=2)
        return [
            Action("file.new", "New Graph", files.new, "File", _Key.New, "file-plus-outline"),
            Action("file.new_window", "New Window", window.open_another, "File", "Ctrl+Shift+N"),
            Action("file.open", "Open…", files.choose_and_open, "File", _Key.Open, "folder-open-outline"),
            on_tab("file.save", "Save", self._save, shortcut=_Key.Save, icon="content-save-outline", group=1),
            on_tab("file.save_as", "Save As…", partial(self._save, True), shortcut="Ctrl+Shift+S", group=1),
            export("file.export", "Python Project…", self._export, shortcut="Ctrl+E", icon="package-variant-closed"),
            *(
                export(f"file.export_{'mermaid' if kind == 'mmd' else kind}", f"{name}…", partial(self._picture, kind))
                for kind, name in _PICTURES.items()
            ),
            on_tab(
                "file.close", "Close Graph", lambda: files.close(self.tab), shortcut=["Ctrl+W", _Key.Close], group=9
            ),
            Action("file.quit", "Quit", self._quit, "File", "Ctrl+Q", group=9),
            Action("help.welcome", "Welcome and Samples", lambda: window.show_tab(window.welcome), "Help"),
            Action("help.keys", "Mouse and Keys", self._show_keys, "Help", "F1", "keyboard-outline"),
            Action("help.about", "About Stepwire", self._about, "Help", group=1),
        ]

    def install(self) -> None:
        super().install()
        self._recent = self.window.commands.submenu("File/Open Recent", 0)
        self._recent.aboutToShow.connect(self._list_recent)

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in self.window.files.recent():
            self._recent.addAction(widgets.literal(f"{path.name}  –  {path.parent}"), partial(self.window.open, path))
        if self._recent.isEmpty():
            self._recent.addAction("Nothing yet").setEnabled(False)

    async def _save(self, elsewhere: bool = False) -> None:
        tab = self.tab
        if tab.document.read_only:  # The record stays as it is; the copy is a graph like any other.
            copy = self.window.files.new(tab.document.folder)
            copy.document.replace("Copy the run's graph", tab.document.data)
            tab = copy
        await self.window.files.save(tab, elsewhere)

    async def _export(self) -> None:
        tab = self.tab
        if (tab.document.modified or not tab.document.path) and not await self.window.save(tab):
            return
        path = tab.document.path
        assert path
        name = f"{path.stem}_export"
        if parent := await dialogs.choose_folder(self.window, f"Choose where to put the folder {name}", path.parent):
            files, notes, command = await asyncio.to_thread(_export, path, folder := parent / name)
            taken = ", ".join(file.removeprefix("graph/") for file in files[:6]) + ", …" * (len(files) > 6)
            run = f"Run it with: python {folder / 'run.py'} {command}".rstrip()
            lines = [f"Exported {counted(len(files), 'file')}: {taken}", run, *notes]
            show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(folder))
            self.window.notify("\n".join(lines), "warning" if notes else "success", {"Show folder": show}, "export")

    async def _picture(self, kind: str) -> None:
        from stepwire_studio.canvas import pictures

        tab, name = self.tab, _PICTURES[kind]
        suggested = self.window.files.start_folder(tab) / f"{tab.document.title}.{kind}"
        if path := await dialogs.choose_save(self.window, f"Export as {name}", f"{name} (*.{kind})", suggested):
            draw = {"png": pictures.png, "svg": pictures.svg, "mmd": pictures.mermaid}[kind]
            try:
                write_atomically(path, draw(tab.canvas.graph_scene))
            except OSError as error:
                raise StorageError(f"Cannot write {path}: {error.strerror}.") from None
            self.window.notify(f"Saved {path}", "success")

    async def _quit(self) -> None:
        for window in open_windows.copy():
            window.close()

    async def _show_keys(self) -> None:
        native = QKeySequence.SequenceFormat.NativeText
        actions = (action for _, action in self.window.commands.records.values() if action.shortcuts())
        lines = [f"{action.iconText().rstrip('…')}\t{action.shortcut().toString(native)}" for action in actions]
        text = f"{self.window.action('view.commands').shortcut().toString(native)} searches every command."
        await dialogs.ask(self.window, "Mouse and keys", text, ["Close"], [*_GESTURES, "", *lines])

    async def _about(self) -> None:
        text = "Draw LLM agents on a canvas, debug them like programs, and ship the same graph headless. MIT licence."
        await dialogs.ask(self.window, f"Stepwire {version('stepwire')}", text, ["Close"])


def _export(graph: Path, folder: Path) -> tuple[list[str], list[str], str]:
    from stepwire.headless.export import export_graph

    exported = export_graph(graph, folder)
    return list(exported.files), list(exported.notes), exported.command
