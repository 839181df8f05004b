import re
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea

from stepwire.graph.editing import edits
from support.graphs import branch, call, document, required

ENTER = Qt.Key.Key_Return


def test_the_tutorials_graph_is_drawn_as_it_says(studio, inspector):
    tutorial = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text(encoding="utf-8")
    expression, prompt = re.findall(r"```text\s+(.+)", tutorial)

    def add_after(node, *typed):
        inspector.select(node)
        studio.activate()
        studio.trigger("edit.add_after")
        for text in typed:
            studio.type(text)
            studio.key(ENTER)

    inspector.open(edits.new_graph())
    add_after("start", "calc")
    inspector.fill("Node id", "total", enter=True)
    inspector.fill("expression", expression)
    for name in ("quantity", "price"):
        inspector.problems()
        studio.press(f"Make “{name}” an input")
    add_after("total", "cond")
    studio.call(studio.document.set_setting, "condition", ("cases", 0, "when"), "total > 100")
    add_after("condition", "yes", "llm")
    inspector.fill("Prompt", prompt)
    add_after("llm", "end")
    add_after("condition", "else", "end")
    assert inspector.problems() == []
    studio.trigger("file.save")
    studio.wait(lambda: not studio.document.modified)
    command = [sys.executable, "-m", "stepwire", "run", studio.document.path, "-i", "price=40", "-i", "quantity=3"]
    assert subprocess.check_output(command, text=True).strip() == "43"


def test_the_run_dialog_leaves_no_gap_under_a_long_description(studio):
    studio.open(document("start-done", {"question": required("string") | {"description": "Ask anything. " * 12}}))
    studio.trigger("run.start")
    area = studio.dialog().findChild(QScrollArea)
    studio.settle()
    assert 0 <= area.height() - area.widget().heightForWidth(area.width()) < 40
    studio.press("Cancel")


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
