"""From a spreadsheet to a check for CI, with no JSON written by hand."""

import re
import shlex
import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from stepwire_studio import debugger
from support.evaluation_page import Evaluating
from support.graphs import document, finish, required

SUMS = document(
    "start-ask-done", {"text": required("string")}, ask={"type": "llm", "prompt": "{{ text }}"}, done=finish("ask")
)


def model(request):
    """The larger model gets one more question in four right, and so does being told to take care."""
    prompt = request["messages"][-1]["content"]
    first, second = map(int, re.findall(r"\d+", prompt))
    skill = 2 + ("Take care" in prompt) + ("mini" not in request["model"])
    return f"It is {first + second + (first % 4 >= skill)}."


def test_two_prompts_and_two_models(studio, inspector, serve):
    server, e = serve(model), Evaluating(studio, inspector)
    rows = "".join(f"What is {n} + 50?,{n + 50}\n" for n in range(16))
    (table := studio.folder / "questions.csv").write_text(f"Question,Answer\n{rows}")
    page = e.open(SUMS)
    studio.press("Add a Table…")
    studio.choose(table)
    studio.press("Use the Table")
    studio.press("Add")
    studio.press("Other settings…")
    studio.dialog()
    inspector.fill("Prompt", "Take care: {{ text }}")
    studio.press("Add")
    studio.press("Another model…")
    studio.dialog()
    inspector.fill("Model", "openai/gpt-4o")
    studio.press("Add")
    studio.wait(lambda: "64 model calls, for about $" in page.bar.status.text())
    assert not server.requests
    assert e.evaluate() == {"now": 0.5, "new_prompt": 0.75, "gpt-4o": 0.75, "new_prompt + gpt-4o": 1}
    verdicts = [card.gauges["right"].accessibleName() for card in e.grid.cards.all]
    assert "could be chance" in verdicts[1] and "Better than" in verdicts[3]

    assert "It is 54." in e.click(3, 2)
    studio.key(Qt.Key.Key_Return)
    view = studio.wait(lambda: (view := debugger.of(studio.window).hub.view) and view.run and view)
    assert view.document.node_at("ask")["prompt"] == "Take care: {{ text }}"
    opened = view.run.id
    studio.trigger("debug.rerun")
    studio.wait(lambda: view.run.id != opened and view.run.status == "finished")
    assert len(server.requests) == 64

    studio.call(studio.window.show_tab, page)
    studio.press("Adopt new_prompt + gpt-4o")
    graph = e.tab.document
    assert graph.node_at("ask") == {
        "id": "ask",
        "type": "llm",
        "prompt": "Take care: {{ text }}",
        "model": "openai/gpt-4o",
    }
    assert graph.undo_stack.count() == 1
    studio.wait(lambda: not page.is_planning and page.bar.status.text().endswith("No new calls are expected."))
    studio.press("Keep as a Check…")
    studio.press("Save and Copy")
    studio.wait(lambda: not graph.modified)
    assert (e.file["require"], "variants" in e.file) == ({"right": 0.8}, False)
    command = [sys.executable, "-m", *shlex.split(QGuiApplication.clipboard().text())]
    assert subprocess.run(command, cwd=studio.folder, capture_output=True).returncode == 0
    assert (studio.folder / "evaluation.xml").exists()
