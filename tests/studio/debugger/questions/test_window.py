import json
import time

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit

import stepwire
from support.debugging import NO_KEYS, WITH_TOOLS, Debugging
from support.graphs import document, finish, question
from support.made_documents import picture
from support.model_fixtures import serve as serve
from support.scripted_server import use

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
CHECK = question(
    "Check {{ index }}", ("accept", "reject"), schema=TOTAL, value={"total": "{{ item }}"}, for_each=[1, "banana", 3]
)


def opened(d, count):
    panel = d.panel("questions")
    d.studio.wait(lambda: d.parts.inbox.total == count and panel.counter.isVisible())
    d.studio.call(panel.counter.click)
    return panel.questions_window


def enter(d, window, text=""):
    d.studio.call(QTest.keyClicks, window.focusWidget(), text)
    d.studio.call(QTest.keyClick, window.focusWidget(), Qt.Key.Key_Return)


def outputs(d):
    return d.studio.wait(lambda: d.view.run and d.view.run.status == "finished" and d.view.run.trace.ended).outputs


def test_a_headless_runs_forms_are_answered_by_keyboard_in_any_order(studio):
    (studio.folder / "in").mkdir()
    (studio.folder / "in/scan.png").write_bytes(picture())
    top = {"access": {"folder": "in"}}
    d = Debugging(
        studio, document("start-check-done", top=top, check=CHECK | {"attach": "scan.png"}, done=finish("check"))
    )
    d.headless()
    window = opened(d, 3)
    assert d.window.docks.by_id["questions"].windowTitle() == "Questions (3)"
    studio.wait(lambda: any(not label.pixmap().isNull() for label in window.documents.findChildren(QLabel)))
    studio.call(window.rows.setCurrentItem, window.rows.topLevelItem(1))
    studio.call(window.sheet.focus_first)
    enter(d, window)
    assert window.sheet.fault.text() == 'Not sent: total should be a number, not "banana".'
    enter(d, window, "2.5")
    assert window.question["prompt"] == "Check 2"
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Return, NO_KEYS, "", True)
    studio.call(QApplication.sendEvent, window.focusWidget(), held)
    assert window.question["prompt"] == "Check 2"
    studio.call(QTest.keyClicks, window.focusWidget(), "unreadable")
    studio.call(window.sheet.buttons[1].click)
    enter(d, window)
    accepted = [{"total": total, "choice": "accept"} for total in (1, 2.5)]
    assert outputs(d) == {"check": [*accepted, {"choice": "reject"}]}
    studio.wait(lambda: not d.parts.panels["questions"].counter.isVisible())


def test_key_presses_that_come_in_a_rush_each_answer_their_own_question(studio):
    d = Debugging(studio, document("start-check-done", check=CHECK | {"for_each": [1, 2, 3, 4]}, done=finish("check")))
    d.do()
    window = opened(d, 4)
    studio.call(lambda: [window.sheet.buttons[0].click() for _ in range(4)])
    assert [row["total"] for row in outputs(d)["check"]] == [1, 2, 3, 4]


def test_an_answer_that_someone_else_gave_first_is_not_taken(studio):
    d = Debugging(studio, document("start-ok ok:yes-done ok:no-done", ok=question("Pay?"), done=finish("ok")))
    run = d.headless()
    window = opened(d, 1)
    stepwire.resume(run, {"ok": "no"})
    studio.call(window.sheet.buttons[0].click)
    studio.wait(lambda: any("was not taken" in label.text() for label in window.findChildren(QLabel)))
    assert stepwire.resume(run).outputs == {"ok": "no"}


def test_an_approver_changes_one_call_and_refuses_another_with_a_reason(studio, serve):
    model = serve(use("t.note", text="all"), use("t.note", text="more"), "Done")
    agent = {"type": "llm", "prompt": "Go", "tools": ["t.note"], "approve": ["t.note"]}
    d = Debugging(studio, document("start-a-done", top=WITH_TOOLS, a=agent))
    d.do()
    studio.press("Change the arguments…")
    window = d.panel("questions").questions_window
    enter(d, window, "some")
    assert d.calls == []
    studio.press("Allow as changed")
    studio.wait(lambda: d.calls == ["some"] and d.parts.inbox.questions)
    studio.call(window.begin)
    studio.call(window.sheet.findChild(QLineEdit).setFocus)
    enter(d, window, "Once is enough")
    outputs(d)
    assert d.calls == ["some"] and "Once is enough" in json.dumps(model.requests[-1])


def test_a_question_that_has_timed_out_lets_its_run_go_on(studio):
    late = finish(why="error.kind")
    d = Debugging(studio, document("start-ok ok:yes-done ok:error-late", ok=question("Pay?", timeout=0.5), late=late))
    d.headless()
    studio.wait(lambda: [one["deadline"] < time.time() for one in stepwire.questions()] == [True])
    opened(d, 1)
    studio.press("Let the run go on")
    assert outputs(d) == {"why": "timeout"}
