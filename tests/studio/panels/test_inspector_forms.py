import os
import random
import subprocess
import sys
from itertools import pairwise
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QMenu, QPlainTextEdit, QWidget

from stepwire.graph import registry
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.file import document_text
from stepwire.graph.node import WorkNode
from stepwire.graph.settings import setting
from support.graphs import branch, call, collect, document, finish, include, question, required, value

CONTROL = Qt.KeyboardModifier.ControlModifier
TOPIC = {"topic": required("string")}


def asking(**more):
    return document("start-ask-done", TOPIC, ask={"type": "llm", "prompt": "About"} | more, done=finish("ask"))


def test_typing_is_one_undo_step_and_no_refresh_moves_the_cursor(studio, inspector):
    doc = inspector.open(asking(), "ask")
    before = doc.data
    box = inspector.focus("Prompt")
    studio.key(Qt.Key.Key_Home)
    studio.type("One ")
    studio.call(inspector.panels.inspector.reread)
    inspector.problems()
    studio.type("line: ")
    assert (inspector.node("ask")["prompt"], box.hasFocus(), doc.undo_stack.count()) == ("One line: About", True, 1)
    studio.key(Qt.Key.Key_Z, CONTROL)
    assert doc.data is before and box.text() == "About"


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


def test_the_field_builder_makes_a_schema_and_keeps_keywords_that_it_does_not_show(studio, inspector):
    inspector.open(asking(), "ask")
    inspector.choose("Answer type", "Fields")
    inspector.fill("Field name", "kind", enter=True)
    inspector.choose("Field 1 type", "One of")
    inspector.fill("Choice 1", "refund")
    studio.call(studio.document.set_setting, "ask", ("schema", "properties", "kind", "maxLength"), 9)
    inspector.fill("Field 1 description", "Which")
    studio.press("Add field")
    inspector.choose("Field 2 type", "List")
    inspector.choose("Item type", "Number")
    studio.press("Optional")
    assert inspector.node("ask")["schema"] == {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["refund", "no"], "maxLength": 9, "description": "Which"},
            "field": {"type": "array", "items": {"type": "number"}},
        },
        "required": ["kind"],
        "additionalProperties": False,
    }


def test_a_branching_graph_with_a_tool_of_ones_own_is_built_without_json_and_runs(studio, inspector):
    graph = document(
        "start-route route:yes-act-done route:else-done",
        route=branch(yes="true"),
        act=call("calculator", {"expression": "1"}),
        done={"type": "end"},
    )
    doc = inspector.open(graph, "start")
    studio.press("Add input")
    inspector.select("route")
    studio.press("Choose a test")
    inspector.menu("question", "Contains a word")
    studio.type("count")
    inspector.select("act")
    studio.press("Add your own tools")
    inspector.menu("Write Python tools")
    steps = doc.undo_stack.count()
    studio.press("Save")
    studio.wait(lambda: inspector.node("act")["tool"] == "my_tools.count_words")
    assert inspector.node("act")["args"] == {"text": "{{ question }}"} and doc.undo_stack.count() == steps + 2
    studio.activate()
    inspector.select("done")
    studio.press("Add output")
    assert "start → route (else) → done" in inspector.problems()[0].message
    inspector.fill("Output 1", "{{ act | default(0) }}")
    assert inspector.problems() == []
    studio.run(studio.window.save(studio.window.tab))
    run = "import stepwire as s, sys; print(s.run(s.load(sys.argv[1]), {'question': 'Count these words'}).outputs)"
    assert subprocess.check_output([sys.executable, "-c", run, doc.path], text=True) == "{'act': 3}\n"


def test_arguments_have_the_types_of_the_parameters(studio, inspector, tmp_path):
    (tmp_path / "shop.py").write_text("def find(n: int, code: str, deep: bool = False): ...\nraise SystemExit")
    top = {"tools": {"shop": {"python": "shop.py"}}}
    inspector.open(document("start-t-done", None, top, t=call("shop.find", {"gone": 1})), "t")
    inspector.fill("n", "7")
    inspector.fill("code", "007")
    studio.press("deep (optional): True")
    assert inspector.node("t")["args"] == {"gone": 1, "n": 7, "code": "007", "deep": True}
    studio.press("Remove this argument")
    inspector.fill("n", "{{ 3 }}")
    assert inspector.node("t")["args"] == {"n": "{{ 3 }}", "code": "007", "deep": True}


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


def test_a_join_orders_its_wires_and_a_wire_back_has_a_limit(studio, inspector):
    doc = inspector.open(document("start-a-all-a start-b-all-done", a=value(1), b=value(2), all=collect()), "all")
    studio.press("Move up")
    inspector.choose("If one turns away", "Run anyway")
    assert doc.graph.predecessors("all") == ["b", "a"] and inspector.node("all")["needs"] == "any"
    studio.call(doc.select, (), [back := EdgeId("all", "next", "a")])
    inspector.fill("Most rounds", "3")
    assert doc.graph.edges[back]["max"] == 3


def test_a_value_changes_type_without_json_and_bad_json_is_not_applied(studio, inspector):
    inspector.open(document("start-a-done", a=value("12")), "a")
    for kind, expected in (("Number", 12), ("List", [12]), ("JSON", [12])):
        studio.call(inspector.page.form.fields["value"].editor.accessory.findChildren(QAbstractButton)[-1].click)
        inspector.menu(kind)
        assert inspector.node("a")["value"] == expected
    inspector.fill("Value", '{"a": [1,')
    assert "Not applied yet" in inspector.text() and inspector.widget("Value").text() == '{"a": [1,'
    studio.type(" 2]}")
    assert inspector.node("a")["value"] == {"a": [1, 2]}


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


def test_a_stored_runs_graph_can_be_read_but_not_changed(studio, inspector, tmp_path):
    inspector.open(asking())
    tab = studio.call(studio.window.open_snapshot, asking(), "Run", tmp_path)
    inspector.select("ask")
    studio.press("More settings")
    assert inspector.focus("Prompt").isReadOnly() and inspector.widget("Temperature").isReadOnly()
    studio.type("x")
    assert tab.document.data == asking()
    studio.call(studio.window.cycle_tabs, -1)
    inspector.select("ask")
    assert not inspector.widget("Prompt").isReadOnly()


def test_tab_goes_down_the_page_and_every_stop_has_a_name(studio, inspector):
    inspector.open(document("start-c", c=branch(a="1 > 2", b="1 < 2")), "c")
    inspector.focus("Node id")
    stops = []
    while inspector.page.isAncestorOf(focus := QApplication.focusWidget()) and len(stops) < 60:
        stops.append(
            (focus.mapTo(inspector.page.content, focus.rect().center()).y(), focus.accessibleName() or focus.text())
        )
        studio.key(Qt.Key.Key_Tab)
    assert 15 < len(stops) < 60 and all(name for _, name in stops)
    assert all(later[0] > earlier[0] - 4 for earlier, later in pairwise(stops))


ODD = [None, 5, "{{", [None, {"port": 1}], {"a": [], "type": "object", "properties": 3}]


def every_type():
    schema = {"type": "object", "properties": {"a": {"enum": ["x"]}, "b": {"type": "array"}}}
    nodes = {
        "m": {"type": "llm", "prompt": "{{ topic }}", "schema": schema, "tools": ["calculator"]},
        "t": call("date_time"),
        "c": branch(a="true", b="false"),
        "all": collect(),
        "keep": {"type": "memory", "op": "remember", "value": {"a": [1, True, None]}},
        "py": {"type": "code", "source": "n", "inputs": {"n": 1}},
        "h": question("Go?"),
        "sub": include(document("start-done", TOPIC)),
        "odd": {"type": "vanished", "x": 1},
    }
    top = {"tools": {"s": {"mcp": {"url": "http://127.0.0.1:1"}}, "p": {"python": "p.py"}}, "secrets": ["KEY"]}
    return document("start-m-t-c c:a-all c:b-all all-keep-py-h h:yes-sub-done", TOPIC | {"k": {}}, top, **nodes)


def unfold(studio, page):
    for _ in range(2):
        for fold in page.findChildren(QAbstractButton):
            if getattr(fold, "is_open", None) is False:
                studio.call(fold.set_open, True) if fold.isVisible() else None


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


def test_each_random_gesture_is_at_most_one_step_and_undo_restores_the_file(studio, inspector):
    doc, rng = inspector.open(every_type()), random.Random(os.environ.get("STEPWIRE_TEST_SEED", "0"))
    saved = document_text(doc.data)
    for turn in range(120):
        if turn % 10 == 0:
            inspector.select(*rng.choice([(), *zip(doc.graph.nodes)]))
            unfold(studio, inspector.page)
        kinds = (QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit)
        controls = [w for w in inspector.page.findChildren(QWidget) if isinstance(w, kinds) and w.isVisible()]
        safe = [w for w in controls if not any(word in getattr(w, "text", str)() for word in ("…", "List its", "Open"))]
        control = rng.choice([w for w in safe if w.accessibleName() not in ("Models and keys", "Secret value")])
        steps = doc.undo_stack.index()

        def gesture(control=control):
            control.setFocus()
            if isinstance(control, QComboBox):
                control.activated.emit(rng.randrange(control.count()))
            elif isinstance(control, QAbstractButton):
                control.click()
            else:
                QTest.keyClicks(control, rng.choice(["x1", "7", "{{ t"]))
            if isinstance(popup := QApplication.activePopupWidget(), QMenu):
                actions = [
                    a for a in popup.actions() if a.text() and "…" not in a.text() and "List the" not in a.text()
                ]
                rng.choice(actions).trigger() if actions else None
            popup and popup.close()
            studio.window.commit_typing()

        studio.call(gesture)
        studio.activate()
        assert doc.undo_stack.index() - steps in (0, 1), control.accessibleName()
    assert doc.undo_stack.index() > 20
    studio.call(doc.undo_stack.setIndex, 0)
    assert document_text(doc.data) == saved
