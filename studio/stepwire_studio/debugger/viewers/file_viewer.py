"""Shows a file: a picture, a PDF's pages, a sheet's cells, or a document's text. It never starts another program."""

import asyncio
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QMouseEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QLabel, QScrollArea, QWidget

from stepwire.debug.sources import Source
from stepwire.errors import Failure, StepwireError, counted
from stepwire.values.files import size_text
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.debugger.viewers.frame import Paged, PagedText, Viewer
from stepwire_studio.debugger.viewers.previews import picture_of
from stepwire_studio.debugger.viewers.table import table_of

_LONGEST_SIDE, _BORDER = 1800, 14


async def show_file(parent: QWidget, source: Source) -> None:
    pages = FilePages(source)
    viewer, saving = Viewer(parent, source.name, "Save As…", paged=pages), list[asyncio.Task[None]]()
    viewer.action.clicked.connect(lambda: saving.append(asyncio.ensure_future(_save(viewer, source))))
    try:
        await dialogs.show(viewer)
    finally:
        pages.stop()
        for task in saving:
            task.cancel()


async def _save(viewer: Viewer, source: Source) -> None:
    try:
        if path := await save_as(viewer, source):
            viewer.paged.facts.setText(f"Saved as {path}")
    except (StepwireError, OSError) as error:
        await dialogs.ask(viewer, "The file was not saved", str(error), ["OK"])


async def save_as(parent: QWidget, source: Source) -> Path | None:
    """Gives the copy's path, or None if the user cancels."""
    from stepwire import File

    file, downloads = File(source.file), Path.home() / "Downloads"
    suggested = (downloads if downloads.is_dir() else Path.home()) / source.name
    path = await dialogs.choose_save(parent.window(), "Save As", "All files (*)", suggested)
    return await asyncio.to_thread(file.save, path) if path else None


class FilePages(Paged):
    """Call `stop` before it goes."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source, self._size = source, ""
        self._notice = widgets.EmptyState("file-outline", "Opening…", "")
        self._picture = _Picture()
        self.bodies.addWidget(self._picture)
        self.show_body(self._notice)
        self._loading = asyncio.ensure_future(self._open())

    def stop(self) -> None:
        self._loading.cancel()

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
        self._picture.show_image(image)
        self.show_body(self._picture)

    async def _open_text(self, path: Path) -> None:
        from stepwire.services import documents

        name, line = self._source.name, self._source.line
        if (
            documents.is_workbook(name)
            and not line
            and (rows := await asyncio.to_thread(documents.only_sheet, path, name))
        ):
            self.show_body(table_of(name, rows, first_number=1))
            return
        text = (await asyncio.to_thread(documents.read, path, name)).text
        marked = await asyncio.to_thread(_offset_of_line, text, line) if line else None
        self.show_text(PagedText(name, text, marked))
        if line:
            self.facts.setText(f"{self._size} · {'There is no line' if marked is None else 'Line'} {line:,}")

    def _refuse(self, error: Exception) -> None:
        self._notice.set_text("It cannot be shown", str(error))
        self.show_body(self._notice)


class _Picture(QScrollArea):
    """It fits the width. A click shows it at its full size, and another makes it fit again."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self._image, self._fits = QImage(), True
        self._label = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._label.setAccessibleName("Picture")
        self._label.setToolTip("Click to zoom in or out")
        self._label.setMargin(_BORDER)
        self._label.setStyleSheet(f"QLabel {{ background: {theme.tokens().hover.name()} }}")
        self.setWidget(self._label)

    def show_image(self, image: QImage) -> None:
        self._image = image
        self._draw()
        self.verticalScrollBar().setValue(0)

    def _draw(self) -> None:
        ratio, image = self.devicePixelRatioF(), self._image
        room = max(round((self.width() - 2 * _BORDER - 16) * ratio), 1)
        if self._fits and image.width() > room:
            image = image.scaledToWidth(room, Qt.TransformationMode.SmoothTransformation)
        (pixmap := QPixmap.fromImage(image)).setDevicePixelRatio(ratio)
        self._label.setPixmap(pixmap)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._draw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        spot, before = self._label.mapFrom(self.viewport(), event.position()), self._label.size()
        self._fits = not self._fits
        self._draw()
        self._label.resize(after := self._label.sizeHint().expandedTo(self.viewport().size()))
        self.horizontalScrollBar().setValue(round(spot.x() * after.width() / before.width() - event.position().x()))
        self.verticalScrollBar().setValue(round(spot.y() * after.height() / before.height() - event.position().y()))


def _offset_of_line(text: str, line: int) -> int | None:
    *before, rest = text.split("\n", line - 1)
    return len(text) - len(rest) if len(before) == line - 1 else None
