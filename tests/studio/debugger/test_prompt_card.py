from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit, QPushButton

from stepwire_studio.richtext import Page
from support.debugging import LEFT, NO_KEYS, WITH_TOOLS, Debugging, tool
from support.graphs import document, finish, question
from support.model_fixtures import serve as serve
from support.scripted_server import use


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
    assert studio.window.tab.findChild(Page).toPlainText().endswith("$9,000?")
    studio.press("Read it in a window")
    assert studio.dialog().findChild(Page).toPlainText().endswith("$9,000?")


def card_text(studio):
    return next(page for page in studio.window.tab.findChildren(Page) if page.isVisible()).toPlainText()


def hold(studio, key):
    """Repeats that are marked as such, and one that only its time gives away."""
    for is_marked, time in ((True, 0), (False, 5000), (True, 0)):
        for kind in (QEvent.Type.KeyRelease, QEvent.Type.KeyPress):
            (event := QKeyEvent(kind, key, NO_KEYS, "", is_marked)).setTimestamp(time)
            studio.call(QApplication.sendEvent, QApplication.focusWidget(), event)


def test_a_question_is_markdown(studio):
    d = Debugging(studio, document("start-a a:yes-done", a=question("# Refund\n- **$9**")))
    d.do()
    assert card_text(studio) == "Refund\n•\t$9"


def test_the_focus_goes_on_to_the_next_question_and_a_held_key_does_not(studio):
    each = question("Name {{ item }}?", [], for_each=[1, 2])
    d = Debugging(
        studio, document("start-a-b b:yes-c c:yes-done", a=each, b=question("B?"), c=question("C?"), done=finish("a"))
    )
    d.do()
    studio.call(next(one for one in studio.window.tab.findChildren(QLineEdit) if one.isVisible()).setFocus)
    for name in ("Ann", "Bo"):
        hold(studio, Qt.Key.Key_Return)
        studio.type(name)
        d.do(lambda: studio.key(Qt.Key.Key_Return))
    studio.call(button(studio, "yes").setFocus)
    d.do(lambda: studio.key(Qt.Key.Key_Return))
    hold(studio, Qt.Key.Key_Return)
    assert card_text(studio) == "C?" and QApplication.focusWidget().text() == "yes"
    assert d.do(lambda: studio.key(Qt.Key.Key_Space)).trace.ended.outputs == {"a": ["Ann", "Bo"]}
    assert studio.canvas.hasFocus()


def test_an_answer_can_be_typed_at_once_and_a_stray_enter_gives_none(studio):
    d = Debugging(studio, document("start-a-done", a=question("Name?", []), done=finish("a")))
    studio.call(studio.canvas.setFocus)
    d.do()
    studio.key(Qt.Key.Key_Return)
    studio.type("Ann")
    assert d.do(lambda: studio.key(Qt.Key.Key_Return)).trace.ended.outputs == {"a": "Ann"}


def test_consent_shows_the_call_as_it_is_and_can_be_given_for_good(studio):
    d = Debugging(studio, document("start-a-done", top=WITH_TOOLS, a=tool("note", text="one")))
    d.do()
    studio.call(studio.document.set_setting, "a", "args", {"text": '# "Two"\n**lines**\u202e'})
    d.do("debug.rerun")
    assert card_text(studio).split("\n")[:4] == ["t.note", "text", '# "Two"', "**lines**\\u202e"]
    d.do(lambda: studio.press("Always allow t.note for a"))
    studio.call(studio.document.set_setting, "a", "args", {"text": "three"})
    studio.trigger("debug.rerun")
    studio.wait(lambda: d.calls[-1] == "three")


def test_an_agents_approval_shows_the_call(studio, serve):
    serve(use("t.note", text="a\nb"), "Done")
    agent = {"type": "llm", "prompt": "Go", "tools": ["t.note"], "approve": ["t.note"]}
    d = Debugging(studio, document("start-a-done", top=WITH_TOOLS, a=agent))
    d.do()
    assert card_text(studio).split() == ["t.note", "text", "a", "b"]
    assert d.do(lambda: studio.press("Allow")).status == "finished" and d.calls == ["a", "b"]


def test_a_call_is_refused_with_a_reason_on_the_card_and_changed_in_a_window_that_then_closes(studio, serve):
    model = serve(use("t.note", text="all"), use("t.note", text="most"), "Done")
    agent = {"type": "llm", "prompt": "Go", "tools": ["t.note"], "approve": ["t.note"]}
    d = Debugging(studio, document("start-a-done", top=WITH_TOOLS, a=agent))
    d.do()
    studio.call(next(one for one in studio.window.tab.findChildren(QLineEdit) if one.isVisible()).setFocus)
    studio.type("Too much")
    d.do(lambda: studio.key(Qt.Key.Key_Return))
    assert "Too much" in model.requests[-1]["messages"][-1]["content"]
    studio.press("Change the arguments…")
    window = d.panel("questions").questions_window
    field = studio.wait(lambda: window.isActiveWindow() and window.focusWidget())
    studio.call(field.selectAll)
    studio.call(lambda: QTest.keyClicks(field, "some"))
    studio.press("Allow as changed")
    studio.wait(lambda: d.calls == ["some"] and not window.isVisible())
