"""Small steps and graphs that the editor's tests share."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
)

from support.graphs import branch, call, collect, document, finish, include, question, required

TOPIC = {"topic": required("string")}


def steps(studio):
    return studio.document.undo_stack.count()


def pick(studio, text):
    studio.type(text)
    studio.key(Qt.Key.Key_Return)


def on_wire(studio, edge, share):
    scene = studio.canvas.graph_scene
    return scene.route(scene.wires[edge]).path.pointAtPercent(share)


def picture(studio):
    studio.settle()
    return studio.canvas.viewport().grab().toImage()


def edit(studio, title="Edited"):
    studio.call(studio.document.set_setting, "fetch", "title", title)


def save(studio):
    return studio.run(studio.window.save(studio.window.tab))


def is_trusted(tab):
    return not tab.trust.pending()


def add_next(studio, search):
    studio.trigger("edit.add_after")
    studio.type(search)
    studio.key(Qt.Key.Key_Return)
    studio.activate()


def asking(**more):
    return document("start-ask-done", TOPIC, ask={"type": "llm", "prompt": "About"} | more, done=finish("ask"))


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
