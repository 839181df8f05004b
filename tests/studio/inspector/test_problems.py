import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from support.graphs import document, include, value


def test_a_problem_shows_on_its_node_and_its_line_leads_to_the_field_and_the_remedy(studio, inspector):
    inner = document("start-a-done", a=value("{{ city }}"))
    doc = inspector.open(document("start-sub-done", sub=include(inner)))
    (problem,) = inspector.problems()
    assert inspector.panels.problems.counter.text() == "1 error"
    assert studio.window.tab.marks.problems["sub/a"] == [("error", problem.message)]
    studio.call(studio.window.show_dock, "problems")
    view = inspector.panels.problems.view
    place = view.visualRect(view.model().index(0)).center()
    studio.call(lambda: QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=place))
    assert (doc.scope, doc.selection.nodes, inspector.widget("Value").hasFocus()) == (("sub",), ("a",), True)
    studio.press("Make “city” an input")
    assert [problem.node for problem in inspector.problems()] == ["sub"]
    studio.trigger("problems.next")
    inspector.fill("city", "Oslo")
    assert inspector.problems() == [] and inspector.node("sub")["inputs"] == {"city": "Oslo"}


@pytest.mark.parametrize("fault", ["killed", "another tab"])
def test_checking_goes_on_after(studio, inspector, fault):
    doc = inspector.open(document("start-done", lost=value(1)))
    assert len(inspector.problems()) == 1
    if fault == "killed":
        child = inspector.panels.checker._child
        studio.call(lambda: (child.kill(), child.waitForFinished()))
    else:
        studio.call(studio.window.files.new)
        assert [problem.node for problem in inspector.problems()] == ["start"]
        studio.call(studio.window.cycle_tabs, -1)
    studio.call(doc.remove, ["lost"])
    assert inspector.problems() == []
