import os
import sys

import jsonschema
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QListWidget

import stepwire_studio.inspector
from stepwire.graph import registry
from stepwire.graph.schema import graph_schema
from support.debugging import Debugging
from support.graphs import document, finish

NODE = '''
import stepwire


class WordsNode(stepwire.ResultNode):
    """Counts the words of a text."""

    label = "Words"
    category = "Counting"

    text: str = stepwire.setting("", "The text to count.", template="value")
    most: int = stepwire.setting(50, "The most words of a short text.", ge=0)

    async def run(self, context):
        return len(context.text(self.text).split())

    def ports(self):
        return ("short", "long")

    def port_for(self, result):
        return "long" if result > self.most else "short"
'''


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (about := tmp_path / "site" / "counting-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: counting\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[stepwire.nodes]\nwords = counting:WordsNode\n")
    (about.parent / "counting.py").write_text(NODE)
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)
    registry._plugins.cache_clear()
    yield
    sys.modules.pop("counting", None)
    for cached in (registry._plugins, registry._imported):
        cached.cache_clear()


def test_it_is_dragged_from_the_palette_filled_in_wired_checked_and_run(installed, studio, inspector):
    layout = {"start": [0, 0], "done": [640, 0]}
    d = Debugging(studio, document("", top={"layout": layout}, done=finish("words")))
    inspector.panels = stepwire_studio.inspector.of(d.window)

    palette = d.window.findChild(QListWidget, "palette")
    titles = [entry.title for entry in palette.entries]
    assert titles[-2:] == ["Counting", "Words"]
    data, at = palette.drag_data(len(titles) - 1), studio.point(QPointF(420, 30))
    drop = QDropEvent(at, Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    studio.call(studio.canvas.dropEvent, drop)
    studio.drag(("start", "next"), ("words", None))
    studio.drag(("words", "long"), ("done", None))

    inspector.select("words")
    assert "Counts the words of a text." in inspector.text()
    inspector.fill("Text", "one two three")
    inspector.fill("Most", "2")
    node = inspector.node("words")
    assert node == {"id": "words", "type": "words", "text": "one two three", "most": 2}
    assert [problem for problem in inspector.problems() if problem.severity == "error"] == []

    schema = jsonschema.Draft202012Validator(graph_schema())
    assert schema.is_valid(studio.document.data)
    assert not schema.is_valid(studio.document.data | {"nodes": [node | {"most": -1}]})

    run = d.do()
    assert run.trace.ended.outputs == {"words": 3} and run.trace.by_id["words#1"].port == "long"
