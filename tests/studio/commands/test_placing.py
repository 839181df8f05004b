import json

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QFrame, QListWidget

from stepwire.graph.editing import edits
from stepwire.graph.program import build_program
from support.debugging import GREETING, Debugging
from support.editor import add_next, pick, steps
from support.graphs import document

BESIDE = QPointF(400, 24)


def drop(studio, *paths, at=BESIDE):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    keys = Qt.KeyboardModifier.NoModifier
    event = QDropEvent(studio.point(at), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, keys)
    studio.call(studio.canvas.dropEvent, event)


def written(studio, name, text="Total: 12"):
    (path := studio.folder / name).write_text(text)
    return path


def test_the_words_of_other_editors_find_the_same_thing_in_the_menu_and_the_palette(studio, inspector):
    window = studio.open(edits.new_graph())
    expected = {
        "loop": "Loop with a limit",
        "while": "Loop with a limit",
        "for each": "For each item",
        "iteration": "For each item",
        "if": "Condition",
        "switch": "Condition",
        "retry": "Retry or fall back",
        "http": "http_get",
        "pdf": "read_file",
        "excel": "read_csv",
        "rag": "Knowledge",
        "merge": "Aggregator",
        "parallel": "Parallel branches",
        "approval": "Approve, then act",
        "agent": "LLM",
    }
    palette, field = window.findChild(QListWidget, "palette"), inspector.widget("Search the palette")
    for shelf, title in enumerate(("Knowledge", "Approve, then act", "read_file")):
        inspector.widget("Kinds").setCurrentIndex(shelf)
        assert title in [entry.title for entry in palette.entries]
    studio.trigger("edit.add_node")
    picker = window.findChild(QFrame, "picker")
    for search, rows in ((picker.field, picker.rows), (field, palette)):
        found = {}
        for word in expected:
            search.setText(word)
            found[word] = rows.entries[0].title
        assert found == expected


def test_a_pattern_is_one_undo_step_and_is_in_view(studio):
    studio.open(edits.new_graph())
    add_next(studio, "loop")
    assert len(studio.document.graph.nodes) == 6 and steps(studio) == 1
    assert studio.canvas.in_view().contains(studio.canvas.graph_scene.selection_bounds())
    studio.trigger("edit.undo")
    assert studio.document.data == edits.new_graph()


def test_knowledge_asks_for_a_folder_and_before_leaving_another(studio, inspector):
    doc = inspector.open(edits.new_graph())
    for name in ("manuals", "other"):
        (studio.folder / name).mkdir()
    inspector.focus("Search the palette")
    pick(studio, "knowledge")
    studio.choose(studio.folder / "manuals")
    studio.wait(lambda: "answer" in doc.graph.nodes, 10)
    assert doc.data["access"] == {"folder": "manuals"} and doc.graph.inputs() == ["question"] and steps(studio) == 1
    assert inspector.problems() == []
    drop(studio, studio.folder / "other", at=QPointF(400, 300))
    studio.press("Cancel")
    assert doc.data["access"] == {"folder": "manuals"} and steps(studio) == 1


def test_folder_to_table_asks_for_its_folder_and_keeps_that_out_of_exports(studio, inspector):
    doc = inspector.open(edits.new_graph())
    (studio.folder / "scans").mkdir()
    inspector.focus("Search the palette")
    pick(studio, "invoices")
    studio.choose(studio.folder / "scans")
    studio.wait(lambda: "workbook" in doc.graph.nodes, 10)
    assert doc.data["access"] == {"folder": "scans", "data": []} and steps(studio) == 1 and inspector.problems() == []


def test_a_dropped_file_is_read_by_the_next_run(studio):
    d = Debugging(studio, edits.new_graph())
    drop(studio, written(studio, "invoice.txt"))
    studio.wait(lambda: "invoice.txt is ready" in studio.messages(), 10)
    run = d.do(then=lambda: studio.press("Run"))
    assert run.trace.ended.outputs == {"result": "Total: 12"} and steps(studio) == 1
    drop(studio, second := written(studio, "second.txt"), at="read")
    studio.wait(lambda: d.view.setup.inputs == {"document": str(second)}, 10)
    assert steps(studio) == 1


@pytest.mark.parametrize(
    ("names", "node", "key"), [("a.png", "look", "picture"), ("a.pdf b.json", "read", "documents")]
)
def test_files_dropped_beside_a_flow_get_an_input_and_a_node(studio, names, node, key):
    studio.open(GREETING)
    drop(studio, *(written(studio, name, "[]") for name in names.split()), at=QPointF(400, 200))
    studio.wait(lambda: node in studio.document.graph.nodes, 10)
    graph = studio.document.graph
    assert (graph.inputs(), graph.predecessors(node), graph.outputs()) == ([key], ["start"], ["a"])
    build_program(graph.data)


def test_a_dropped_graph_opens_and_a_file_that_is_gone_changes_nothing(studio):
    studio.open(edits.new_graph())
    drop(studio, studio.folder / "gone.pdf")
    studio.wait(lambda: "gone.pdf is not a file" in studio.messages(), 10)
    assert steps(studio) == 0
    drop(studio, written(studio, "other.json", json.dumps(document("start-done"))))
    assert studio.document.title == "other"


def test_what_is_added_after_the_last_step_goes_before_the_end(studio):
    studio.open(edits.new_graph())
    drop(studio, written(studio, "invoice.txt"))
    studio.wait(lambda: "read" in studio.document.graph.nodes, 10)
    for last, search, new_last in (("read", "llm", "llm"), ("llm", "loop", "final")):
        studio.call(studio.document.select, [last])
        add_next(studio, search)
        graph = studio.document.graph
        assert (graph.with_role("end"), graph.predecessors("done")) == (["done"], [new_last])
        assert graph.nodes["done"]["outputs"] == {"result": f"{{{{ {new_last} }}}}"}
        assert len(set(graph.positions.values())) == len(graph.nodes)
