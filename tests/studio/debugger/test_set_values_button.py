from PySide6.QtWidgets import QApplication, QToolButton

from support.debugging import Debugging
from support.graphs import document, finish, value

SUM = document("start-a-b-done", a=value(1), b=value("{{ a + 1 }}"), done=finish("b"))


def fork(d, step, key, typed):
    d.click_step(step)
    d.click_row(d.rows()["state", key], double=True)
    return d.do(lambda: d.fill(typed, "Fork"))


def test_a_rerun_keeps_what_a_fork_set_until_it_is_dropped(studio):
    d = Debugging(studio, SUM)
    d.do()
    fork(d, "a#1", "a", "40")
    studio.call(studio.document.set_setting, "b", "value", "{{ a + 2 }}")
    assert d.do("debug.rerun").trace.ended.outputs == {"b": 42}
    studio.press("1 value set by you")
    assert QApplication.activePopupWidget().actions()[0].text() == "Result of a: 40"
    assert d.do(lambda: d.choose("Rerun Without the Values You Set")).trace.ended.outputs == {"b": 3}
    assert not [b for b in studio.window.findChildren(QToolButton) if b.isVisible() and "set by you" in b.text()]
    assert d.do("debug.rerun").trace.ended.outputs == {"b": 3} and not studio.messages()


def change_in_a_pause(d):
    d.on("b", "debug.toggle_breakpoint")
    d.do()
    d.click_row(d.rows()["state", "a"], double=True)
    d.fill("40", "Set")
    d.studio.wait(lambda: d.view.state["a"] == 40)
    d.studio.trigger("debug.clear_breakpoints")
    d.do("debug.continue")


def test_a_value_set_in_a_pause_is_kept_but_does_not_overwrite_an_earlier_fork(studio):
    d = Debugging(studio, SUM)
    change_in_a_pause(d)
    assert d.do("debug.rerun").trace.ended.outputs == {"b": 41}
    assert fork(d, "a#1", "a", "7").trace.ended.outputs == {"b": 8}


def test_a_set_value_that_a_rerun_cannot_use_is_reported(studio):
    d = Debugging(studio, SUM)
    change_in_a_pause(d)
    studio.call(studio.document.rename_node, "b", "total")
    d.do("debug.rerun")
    assert "What you set at b was not used" in studio.messages()
