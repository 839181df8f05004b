from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import stepwire_studio.inspector
from support.editor import asking
from support.graphs import call, document

ENTER = Qt.Key.Key_Return


def test_backspace_takes_away_one_level_of_indentation(studio, inspector):
    inspector.open(document("start-c-done", c={"type": "code", "source": "1"}), "c")
    inspector.fill("Source", "if 1:", enter=True)
    studio.type("x = 12")
    for key in (Qt.Key.Key_Backspace, ENTER, Qt.Key.Key_Backspace):
        studio.key(key)
    studio.type("x")
    assert inspector.node("c")["source"] == "if 1:\n    x = 1\nx"


def test_completion_knows_the_fields_that_the_last_run_gave(studio, inspector):
    inspector.open(document("start-t-ask-done", t=call("list_files"), ask={"type": "llm", "prompt": "?"}), "ask")
    stepwire_studio.inspector.of(studio.window).set_last_run(
        lambda tab, address: {"t": [{"path": "a.md", "text": "Hi"}]}
    )
    inspector.fill("Prompt", "")
    studio.type("{{ t[0].te")
    studio.call(QTest.keyClick, QApplication.activePopupWidget(), ENTER)
    assert inspector.node("ask")["prompt"] == "{{ t[0].text }}"


def test_completion_offers_the_keys_at_this_node_and_closes_the_braces(studio, inspector):
    inspector.open(asking(), "ask")
    inspector.fill("Prompt", "")
    studio.type("Say {{t")
    popup = QApplication.activePopupWidget()
    assert [popup.model().index(row, 0).data() for row in range(popup.model().rowCount())] == ["topic"]
    studio.call(QTest.keyClick, popup, Qt.Key.Key_Return)
    assert inspector.node("ask")["prompt"] == "Say {{ topic }}"


def test_the_preview_is_filled_from_the_last_run_and_stays_text(studio, inspector):
    inspector.open(asking(prompt=["Line 🙂", "{{ topic }}"]), "ask")
    inspector.panels.set_last_run(lambda tab, address: {"topic": f"<b>{address}</b>"})
    studio.call(inspector.panels.refresh_preview)
    assert inspector.widget("Preview").text() == "Line 🙂\n<b>ask</b>"
    assert not studio.document.modified
