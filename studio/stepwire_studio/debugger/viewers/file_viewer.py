"""Shows a file: a picture, a PDF's pages, or the text of any other document. It never starts another program."""

import asyncio
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QLabel, QScrollArea, QWidget

from stepwire.debug.sources import Source
from stepwire.errors import Failure, StepwireError, counted
from stepwire.values.files import size_text
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger.viewers.frame import PagedText, Viewer
from stepwire_studio.debugger.viewers.previews import picture_of

_LONGEST_SIDE, _BORDER = 1800, 14


async def show_file(parent: QWidget, source: Source) -> None:
    viewer = _FileViewer(parent, source)
    try:
        await dialogs.show(viewer)
    finally:
        viewer.stop()


async def save_as(parent: QWidget, source: Source) -> Path | None:
    """Gives the copy's path, or None if the user cancels."""
    from stepwire import File

    file, downloads = File(source.file), Path.home() / "Downloads"
    suggested = (downloads if downloads.is_dir() else Path.home()) / source.name
    path = await dialogs.choose_save(parent.window(), "Save As", "All files (*)", suggested)
    return await asyncio.to_thread(file.save, path) if path else None


class _FileViewer(Viewer):
    def __init__(self, parent: QWidget, source: Source) -> None:
        super().__init__(parent, source.name, "Save As…")
        self._source, self._size = source, ""
        self._notice = widgets.EmptyState("file-outline", "Opening…", "")
        self._picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._picture.setAccessibleName("Picture")
        self._picture.setMargin(_BORDER)
        self._picture.setStyleSheet(f"background: {theme.tokens().hover.name()}")
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setWidget(self._picture)
        self.bodies.addWidget(self._scroller)
        self.show_body(self._notice)
        self._saving: asyncio.Task[None] | None = None
        self._loading = asyncio.ensure_future(self._open())
        self.action.clicked.connect(self._begin_saving)

    def stop(self) -> None:
        for task in filter(None, (self._loading, self._saving)):
            task.cancel()

    async def _open(self) -> None:
        try:
            path = self._source.path()
            self._size = size_text(path.stat().st_size)
            self.facts.setText(self._size)
            await (self._open_pages(path) if self._source.has_pictures else self._open_text(path))
        except (Failure, OSError) as error:
            self._refuse(error)

    async def _open_pages(self, path: Path) -> None:
        from stepwire.services import documents

        pages, wanted = await asyncio.to_thread(documents.page_count, path, self._source.name), self._source.page or 1
        self.set_pages(pages)
        self.pager.setValue(wanted)
        self.pager.valueChanged.connect(self._turn)
        if wanted > pages:
            self.facts.setText(f"{self._size} · There is no page {wanted}: it has {counted(pages, 'page')}")
        await self._draw(self.pager.value())

    def _turn(self, page: int) -> None:
        self._loading.cancel()
        self._loading = asyncio.ensure_future(self._draw(page))

    async def _draw(self, page: int) -> None:
        ratio = self.devicePixelRatioF()
        try:
            image: QImage = await asyncio.to_thread(picture_of, self._source, page, round(_LONGEST_SIDE * ratio))
        except Failure as failure:
            self._refuse(failure)
            return
        room = round((self._notice.width() - 2 * _BORDER - 16) * ratio)
        if image.width() > room:
            image = image.scaledToWidth(room, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(ratio)
        self._picture.setPixmap(QPixmap.fromImage(image))
        self._scroller.verticalScrollBar().setValue(0)
        self.show_body(self._scroller)

    async def _open_text(self, path: Path) -> None:
        from stepwire.services import documents

        name, line = self._source.name, self._source.line
        text = (await asyncio.to_thread(documents.read, path, name)).text
        marked = await asyncio.to_thread(_offset_of_line, text, line) if line else None
        box = PagedText(name, text, marked)
        self.show_body(box)
        self.set_pages(box.pages, "Part")
        self.pager.setValue(box.marked_page)
        self.pager.valueChanged.connect(box.turn_to)
        box.turn_to(box.marked_page)
        if line:
            self.facts.setText(f"{self._size} · {'There is no line' if marked is None else 'Line'} {line:,}")

    def _refuse(self, error: Exception) -> None:
        self._notice.set_text("It cannot be shown", str(error))
        self.show_body(self._notice)

    def _begin_saving(self) -> None:
        self._saving = asyncio.ensure_future(self._save())

    async def _save(self) -> None:
        try:
            if path := await save_as(self, self._source):
                self.facts.setText(f"Saved as {path}")
        except (StepwireError, OSError) as error:
            await dialogs.ask(self, "The file was not saved", str(error), ["OK"])


def _offset_of_line(text: str, line: int) -> int | None:
    *before, rest = text.split("\n", line - 1)
    return len(text) - len(rest) if len(before) == line - 1 else None
