"""Small pictures of files. Files are decoded in the documents' child process, so a bad one cannot crash the window."""

import asyncio
from collections import OrderedDict

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from stepwire.debug.sources import Source
from stepwire.errors import Failure
from stepwire.values.files import FileValue

_SIDE, _SHARPNESS = 160, 2
_MOST_KEPT = 200


def picture_of(source: Source, page: int, longest: int) -> QImage:
    """It blocks, and raises Failure."""
    from stepwire.services import documents

    return QImage.fromData(documents.picture(source.path(), source.name, page, longest).data)


class Previews(QObject):
    """Draws one file at a time, the one last asked for first."""

    ready = Signal(str, QImage)
    """A file's digest, and its picture."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._kept: OrderedDict[str, QImage | None] = OrderedDict()
        self._wanted: dict[str, FileValue] = {}
        self._drawing: asyncio.Task[None] | None = None

    def of(self, file: FileValue) -> QImage | None:
        """None while it is being drawn, and for a file that has no picture."""
        if (digest := file["sha256"]) in self._kept:
            self._kept.move_to_end(digest)
            return self._kept[digest]
        if Source(file).has_pictures:
            self._wanted[digest] = file
            if not self._drawing or self._drawing.done():
                self._drawing = asyncio.ensure_future(self._draw_wanted())
        return None

    def stop(self) -> None:
        if self._drawing:
            self._drawing.cancel()

    async def _draw_wanted(self) -> None:
        while self._wanted:
            digest, file = next(reversed(self._wanted.items()))
            try:
                image = await asyncio.to_thread(picture_of, Source(file), 1, _SIDE * _SHARPNESS)
            except Failure:  # Opening the file says why.
                image = None
            del self._wanted[digest]
            self._kept[digest] = image
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            if image:
                image.setDevicePixelRatio(max(1, max(image.width(), image.height()) / _SIDE))
                self.ready.emit(digest, image)
