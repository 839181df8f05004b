from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

import stepwire_studio.inspector
from stepwire.graph.editing import edits
from support.dify_flows import Flow


def fax_flow(studio):
    made = Flow(studio.folder, inputs=["name"]).code("sign", "import hmac; return {}", {})
    return made.tool("send", "send_fax", to="{{#start.name#}}").end(receipt="send.text").write()


def test_the_report_opens_in_problems_and_is_there_after_reopening(studio, inspector):
    inspector.panels = stepwire_studio.inspector.of(studio.open())
    studio.trigger("file.import")
    studio.choose(fax_flow(studio))
    studio.press("Use My Default Model")
    studio.wait(lambda: "1 thing to supply and 2 differences" in studio.messages(), 20)
    report = [(problem.severity, problem.node) for problem in inspector.problems()]
    assert report == [("error", "send"), ("warning", "sign"), ("warning", "sign")]
    assert inspector.panels.problems.isVisible() and studio.window.tab.trust.pending()
    studio.trigger("file.close")
    studio.call(studio.window.open, studio.folder / "flow.json")
    assert [(problem.severity, problem.node) for problem in inspector.problems()] == report


def test_a_dropped_flow_is_imported_and_each_finding_has_its_fix(studio, inspector):
    inspector.open(edits.new_graph())
    (data := QMimeData()).setUrls([QUrl.fromLocalFile(str(fax_flow(studio)))])
    drop = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    )
    studio.call(studio.canvas.dropEvent, drop)
    studio.press("Keep Its Models")
    studio.wait(lambda: studio.document.title == "flow", 20)
    for fix in ("Replace with Code", "Mark as done"):
        problem = next(problem for problem in inspector.problems() if problem.node == "send")
        studio.call(inspector.panels.show_problem, studio.window.tab, problem)
        studio.press(fix)
    assert inspector.node("send")["inputs"] == {"to": "{{ name }}"}
    assert [problem.node for problem in inspector.problems()] == ["sign", "sign"]


def test_a_file_that_is_no_flow_is_explained(studio):
    studio.open()
    (path := studio.folder / "compose.yml").write_text("services: {}")
    studio.call(studio.window.open, path)
    studio.press("Use My Default Model")
    studio.wait(lambda: "not a Dify app" in studio.messages(), 20)
    assert not list(studio.folder.glob("compose*.json"))
