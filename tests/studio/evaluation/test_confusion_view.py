from PySide6.QtCore import QRect, QSize
from PySide6.QtWidgets import QScrollArea

from stepwire.evaluation.confusion import Confusion, Square
from stepwire_studio.evaluation.confusion_view import Matrix


def test_the_labels_stay_in_sight_when_the_squares_scroll(studio):
    def edges_after_scrolling():
        scroller, matrix = QScrollArea(), Matrix()
        scroller.setWidget(matrix)
        scroller.resize(size := QSize(500, 400))
        squares = [Square(number, number, [number]) for number in range(77)]
        matrix.show_confusion(Confusion([f"label {number}" for number in range(77)], 77, squares), size)
        scroller.show()
        margin = int(matrix.area_of(0, 0).left())

        def picture(area, across, down):
            scroller.horizontalScrollBar().setValue(across)
            scroller.verticalScrollBar().setValue(down)
            return scroller.viewport().grab(area).toImage()

        rows, columns = QRect(0, 0, margin - 1, 300), QRect(0, 0, 300, margin - 1)
        return picture(rows, 300, 0) == picture(rows, 0, 0), picture(columns, 0, 300) == picture(columns, 0, 0)

    assert studio.call(edges_after_scrolling) == (True, True)
