from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from stepwire.graph import registry
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.node import WorkNode
from stepwire.graph.settings import setting
from support.editor import asking, every_type, unfold
from support.graphs import branch, collect, document, required, value

ODD = [None, 5, "{{", [None, {"port": 1}], {"a": [], "type": "object", "properties": 3}]


def test_a_loop_is_no_join_and_its_limit_opens_with_a_double_click(studio, inspector):
    doc = inspector.open(document("start-a-b-done", a=value(1), b=value(2)), "a")
    studio.call(doc.add_edge, back := EdgeId("b", "next", "a"))
    inspector.select("a")
    assert "waits for them all" not in inspector.text()
    studio.call(doc.add_edge, EdgeId("start", "next", "b"))
    inspector.select("b")
    assert "waits for them all" in inspector.text()
    studio.call(doc.undo_stack.undo)
    studio.call(doc.set_edge_setting, back, "max", 2)
    scene = studio.canvas.graph_scene
    at = studio.canvas.mapFromScene(scene.route(scene.wires[back]).label_at)
    studio.call(QTest.mouseDClick, studio.canvas.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0), at)
    studio.type("3")
    assert doc.graph.edges[back]["max"] == 3


def test_an_invalid_value_is_kept_and_flagged_and_an_emptied_one_is_removed(studio, inspector):
    inspector.open(asking(), "ask")
    studio.press("More settings")
    inspector.fill("Temperature", "warm")
    assert [(problem.node, problem.setting) for problem in inspector.problems()] == [("ask", "temperature")]
    assert inspector.node("ask")["temperature"] == "warm" and "valid number" in inspector.text()
    inspector.fill("Temperature", "0.50")
    assert (inspector.node("ask")["temperature"], inspector.widget("Temperature").text()) == (0.5, "0.50")
    inspector.fill("Temperature", "")
    assert "temperature" not in inspector.node("ask")


def test_a_refused_name_stays_flagged_and_a_good_one_takes_its_references_along(studio, inspector):
    doc = inspector.open(asking(), "ask")
    inspector.fill("Node id", "done", enter=True)
    field = inspector.widget("Node id")
    assert (field.text(), field.property("role"), doc.modified) == ("done", "invalid", False)
    inspector.fill("Node id", "reply")
    inspector.select("done")
    assert inspector.node("done")["outputs"] == {"ask": "{{ reply }}"} and doc.undo_stack.count() == 1


def test_a_join_orders_its_wires_and_a_wire_back_has_a_limit(studio, inspector):
    doc = inspector.open(document("start-a-all-a start-b-all-done", a=value(1), b=value(2), all=collect()), "all")
    studio.press("Move up")
    inspector.choose("Needs", "any branch")
    assert doc.graph.predecessors("all") == ["b", "a"] and inspector.node("all")["needs"] == "any"
    studio.call(doc.select, (), [back := EdgeId("all", "next", "a")])
    inspector.fill("Most rounds", "3")
    assert doc.graph.edges[back]["max"] == 3


def test_going_on_after_a_failed_item_names_the_key_of_each_nodes_failures(studio, inspector):
    each = value("{{ item }}") | {"for_each": [1, 2]}
    doc = inspector.open(document("start-a-b-done", a=each, b=each | {"on_item_error": "skip"}), "a")
    inspector.choose("If an item fails", "Skip it")
    assert doc.graph.nodes["a"]["on_item_error"] == "skip" and "{{ a_errors }}" in inspector.text()
    studio.click("b")
    assert "{{ b_errors }}" in inspector.text()


def test_a_new_node_type_gets_its_form_from_its_model(studio, inspector, monkeypatch):
    class MailNode(WorkNode):
        """Sends a mail."""

        to: list[str] = setting([], "Addresses.", template="value")
        speed: Literal["slow", "fast"] = setting("slow", "How soon.")
        stamps: int = setting(1, "For fast mail.", shown_when={"speed": ["fast"]})

    monkeypatch.setitem(registry._types, "mail", MailNode)
    inspector.open(document("start-m-done", m={"type": "mail"}), "m")
    assert "Sends a mail." in inspector.text() and "Stamps" not in inspector.text()
    studio.press("Fast")
    inspector.fill("Stamps", "2")
    studio.press("Add item")
    studio.type("a@example.com")
    assert inspector.node("m") == {"id": "m", "type": "mail", "speed": "fast", "stamps": 2, "to": ["a@example.com"]}


def test_an_unknown_type_or_setting_is_kept_in_view_and_can_be_mended(studio, inspector):
    inspector.open(document("start-a-done", a={"type": "sett", "valeu": [1]}), "a")
    inspector.choose("Type", "Set")
    assert "Did you mean 'value'?" in str(inspector.problems()) and "Unknown settings" in inspector.text()
    inspector.fill("Setting name", "value", enter=True)
    assert inspector.node("a") == {"id": "a", "type": "set", "value": [1]} and inspector.problems() == []


def test_any_value_in_any_setting_is_shown_without_a_change_or_a_crash(studio, inspector):
    doc = inspector.open(every_type())
    top = ["name", "description", "state", "tools", "access", "secrets", "chat", "limits"]
    for node in [None, *doc.graph.nodes]:
        inspector.select(*filter(None, [node]))
        unfold(studio, inspector.page)
        for odd in ODD:
            graph = every_type()
            if node:
                settings = next(one for one in graph["nodes"] if one["id"] == node)
                settings |= dict.fromkeys([*inspector.page.form.settings, "title", "needs"], odd)
            else:
                graph |= dict.fromkeys(top, odd)
            studio.call(doc.replace, "Odd", graph)
            assert doc.data is graph


def test_remembering_after_a_condition_keeps_the_users_words_in_one_history(studio, inspector):
    llm = {"type": "llm", "prompt": "Help with {{ topic }}"}
    chains = "start-gate gate:yes-a-done gate:else-b-done"
    doc = inspector.open(document(chains, {"topic": required("string")}, gate=branch(yes="topic"), a=llm, b=llm))
    for node in "ab":
        inspector.select(node)
        studio.press("Remember the conversation")
        assert inspector.node(node) == {"id": node} | llm | {"history": "messages", "message": "{{ topic }}"}
    assert doc.undo_stack.count() == 2 and inspector.problems() == []


def test_a_second_condition_by_meaning_sorts_the_text_and_not_the_first_ones_port(studio, inspector):
    state, first = {"topic": required("string")}, branch(yes="topic")
    inspector.open(document("start-first first:yes-second", state, first=first, second=first), "second")
    studio.press("By: Meaning")
    assert inspector.node("second")["about"] == "{{ topic }}"
