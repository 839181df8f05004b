from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from stepwire_studio.canvas.marks import Status
from support.editor import picture


def test_every_status_differs_from_the_others_without_colour(studio, window):
    seen = set()
    for status in Status:
        window.tab.marks.update("fetch", status=status)
        seen.add(
            bytes(
                picture(studio)
                .convertToFormat(QImage.Format.Format_Mono, Qt.ImageConversionFlag.ThresholdDither)
                .bits()
            )
        )
    assert len(seen) == len(Status)
