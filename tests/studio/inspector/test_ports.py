from PySide6.QtCore import Qt

from stepwire.graph.editing.index import EdgeId
from support.graphs import branch, document, required, value

TOPIC = {"topic": required("string")}


def test_wires_follow_a_case_that_is_renamed_moved_or_removed(studio, inspector):
    graph = document("start-c c:a-done c:b-x-done c:else-done", TOPIC, c=branch(a="true", b="false"), x=value(1))
    doc = inspector.open(graph, "c")
    inspector.fill("Port of case 1", "first", enter=True)
    studio.press("Move up")
    assert doc.graph.ports("c") == ("b", "first", "else") and EdgeId("c", "first", "done") in doc.graph.edges
    studio.press("Remove this case")
    assert [edge.port for edge in doc.graph.outgoing("c")] == ["b", "else"]
    studio.press("Meaning")
    inspector.fill("Case 1 means", "a refund")
    studio.key(Qt.Key.Key_Return)
    studio.type("money back")
    assert inspector.node("c")["about"] == "{{ topic }}"
    assert inspector.node("c")["cases"][0]["means"] == ["a refund", "money back"] and doc.undo_stack.count() == 5
