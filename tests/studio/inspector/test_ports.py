import pytest
from PySide6.QtCore import Qt

import stepwire
from stepwire.graph import registry
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.settings import Settings
from stepwire_studio.forms.simple import NameField
from support.graphs import branch, document, question, required, value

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


class Way(Settings):
    name: str = stepwire.setting("", names="port")


class Router(stepwire.ResultNode):
    """Picks a way."""

    usual: str = stepwire.setting("plain", names="port")
    labels: list[str] = stepwire.setting([], names="port")
    weights: dict[str, int] = stepwire.setting({}, names="port")
    ways: list[Way] = stepwire.setting([])


@pytest.mark.parametrize("port", ["plain", "listed", "keyed", "nested"])
def test_wires_follow_a_port_of_a_new_type(studio, inspector, monkeypatch, port):
    monkeypatch.setitem(registry._types, "router", Router)
    router = {"type": "router", "labels": ["listed"], "weights": {"keyed": 1}, "ways": [{"name": "nested"}]}
    doc = inspector.open(document(f"start-pick pick:{port}-done", pick=router), "pick")
    (field,) = [field for field in inspector.page.findChildren(NameField) if field.text() == port]
    studio.call(inspector.activate(field).selectAll)
    studio.type("renamed")
    studio.key(Qt.Key.Key_Return)
    assert [edge.port for edge in doc.graph.outgoing("pick")] == ["renamed"]
    assert "renamed" in doc.graph.ports("pick") and doc.undo_stack.count() == 1


def test_the_wire_of_the_last_choice_stays_when_the_answer_becomes_free(studio, inspector):
    doc = inspector.open(document("start-ask ask:yes-done", ask=question("Go?", ["yes"])), "ask")
    studio.press("Remove this choice")
    assert list(doc.graph.outgoing("ask")) == [EdgeId("ask", "next", "done")]
