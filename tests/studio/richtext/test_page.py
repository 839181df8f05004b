from functools import partial

from stepwire_studio.richtext import Page, Span
from stepwire_studio.richtext.page import Part


def test_only_the_parts_from_the_first_change_on_are_written_again(qtbot):
    qtbot.addWidget(page := Page("Page"))
    written = []

    def write(text):
        written.append(text)
        with page.card():
            page.table([[[Span(text)]]])

    for texts in (["a", "b", "c"], ["a", "B", "c"], ["a"]):
        page.show_parts([Part(text, partial(write, text)) for text in texts])
        qtbot.waitUntil(lambda texts=texts: page.toPlainText().split() == texts)
    assert written == ["a", "b", "c", "B", "c"]
