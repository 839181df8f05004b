from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QPushButton

from stepwire_studio.debugger.docks.sheet import Sheet
from support.debugging import LEFT, Debugging
from support.graphs import document, question


def button(studio, text):
    return studio.wait(
        lambda: [b for b in studio.window.findChildren(QPushButton) if b.isVisible() and b.text() == text]
    )[0]


def test_a_double_click_answers_one_question_only(studio):
    d = Debugging(studio, document("start-a a:yes-b b:yes-done", a=question("One?"), b=question("Two?")))
    d.do()
    d.do(lambda: studio.call(QTest.mouseClick, button(studio, "yes"), LEFT))
    second, presses = button(studio, "yes"), []
    second.pressed.connect(lambda: presses.append("yes"))
    studio.call(QTest.mouseDClick, second, LEFT)
    assert not presses and d.view.run.waiting[0]["prompt"] == "Two?"


def test_none_of_many_choices_is_chosen_for_the_user(studio):
    d = Debugging(
        studio, document("start-a a:five-done", a=question("Which?", ["one", "two", "three", "four", "five"]))
    )
    d.do()
    menu = next(box for box in studio.window.tab.findChildren(QComboBox) if box.isVisible())
    studio.press("Send")
    assert menu.currentIndex() == -1 and menu.view().isVisible()
    studio.call(menu.hidePopup)
    menu.setCurrentText("five")
    assert d.do(lambda: studio.press("Send")).status == "finished"


def test_a_long_question_is_shown_whole(studio):
    d = Debugging(studio, document("start-a a:yes-done", a=question("{{ 'Refund ' * 5000 }} $9,000?")))
    d.do()
    assert studio.window.tab.findChild(Sheet).toPlainText().endswith("$9,000?")
