"""Times the canvas beside NodeGraphQt and qtpynodeeditor at 1,000 nodes, and alone at 5,000.

    python benchmarks/canvas.py [--peers PYTHON]

PYTHON is an interpreter with `NodeGraphQt qtpynodeeditor PySide6-Essentials setuptools`; by default this one.
Each editor runs in a process of its own, off screen, with a view of 1600x900 and the same graph: a grid of nodes, each
wired to the next and some to the row below. Stepwire runs as the whole studio, panels included; its memory is that of
the window's process. Each of its cards shows a result, a time and a cost, and the node that is selected has
nodes that it reads and that read it.

A frame is one input event and the painting that follows, in the main thread's processor time.
Gestures begin two seconds after opening. A pan or drag is the mean of its frames, since a few of them paint for the
rest; other work is the median. The editors take three turns each, and the table gives the medians of those.
"""

import argparse
import json
import math
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication, QPlainTextEdit

SIZE = (1600, 900)
GOALS = {"Open to first paint": 4, "Pan at 100%": 3, "Pan with all in view": 10, "Drag 100 nodes": 8}
MEMORY = "Peak memory"
LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton


def grid(count):
    """Positions, wires, and the ten by ten nodes in the corner."""
    chance, columns = random.Random(count), round(math.sqrt(count))
    places = [(300 * (n % columns), 160 * (n // columns)) for n in range(count)]
    wires = [(n, n + 1) for n in range(count - 1) if (n + 1) % columns]
    wires += [(n, n + columns + 1) for n in range(count - columns - 1) if (n + 1) % columns and chance.random() < 0.25]
    return places, wires, [row * columns + column for row in range(10) for column in range(10)]


def tangle(count):
    """The same places, with as many wires between random nodes, however far apart."""
    chance, (places, _, corner) = random.Random(count), grid(count)
    wires = {(chance.randrange(count), chance.randrange(1, count)) for _ in range(count * 5 // 4)}
    return places, sorted(wire for wire in wires if wire[0] != wire[1]), corner


SHAPES = {"grid": grid, "tangle": tangle}


def frame(step):
    started = time.thread_time()
    step()
    QApplication.processEvents()
    QApplication.processEvents()
    return (time.thread_time() - started) * 1000


def frames(step, most=40, milliseconds=2500, average=statistics.median):
    times = []
    while len(times) < most and (len(times) < 3 or sum(times) < milliseconds):
        times.append(frame(lambda: step(len(times))))
    return average(times)


def drag(view, start, button, by=(21, 13)):
    """There and back again, so that the same nodes stay in view."""

    def send(kind, at, pressed, held):
        on_screen = QPointF(view.viewport().mapToGlobal(at))
        event = QMouseEvent(kind, QPointF(at), on_screen, pressed, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(view.viewport(), event)

    def move(number):
        send(QEvent.Type.MouseMove, start + QPoint(*by) * (11 - abs(number % 20 - 9)), Qt.MouseButton.NoButton, button)

    frame(lambda: send(QEvent.Type.MouseButtonPress, start, button, button))
    mean = frames(move, average=statistics.mean)
    frame(lambda: send(QEvent.Type.MouseButtonRelease, start + QPoint(*by), button, Qt.MouseButton.NoButton))
    return mean


class Stepwire:
    pan_button = MIDDLE

    def __init__(self, places, wires, file):
        from stepwire_studio.app import open_tuned
        from stepwire_studio.window import open_windows

        kinds = [
            {"type": "llm", "prompt": "Summarise {{ topic }} for a reader in a hurry, in one line."},
            {"type": "tool", "tool": "calculator", "args": {"expression": "6 * 7"}},
            {"type": "set", "value": "{{ topic | upper }}"},
        ]
        nodes = [{"id": f"n{n}"} | (kinds[n % 3] if n else {"type": "start"}) for n in range(len(places))]
        for n in range(7, min(len(nodes), 200), 9):
            nodes[n] = nodes[n] | {"args": {"expression": "{{ n3 }} * {{ n6 }}"}}
        graph = {"format": 1, "state": {"topic": {"input": True}}, "nodes": nodes}
        graph["edges"] = [{"from": f"n{a}", "to": f"n{b}"} for a, b in wires]
        file.write_text(json.dumps(graph | {"layout": {f"n{n}": at for n, at in enumerate(places)}}))
        file.with_name("empty.json").write_text('{"format": 1, "nodes": []}')
        open_tuned(file.with_name("empty.json"))
        self.window = open_windows[-1]
        QApplication.processEvents()
        around = self.window.size() - self.window.tab.canvas.size()
        self.window.resize(around.width() + SIZE[0], around.height() + SIZE[1])

    def open(self, file):
        self.view = self.window.open(file).canvas

    def show_results(self):
        from stepwire_studio.canvas.marks import NodeMark, Status

        marks = self.window.tab.marks
        for n, node in enumerate(self.view.document.graph.nodes):
            result = f"Answer {n}: the customer would like a refund for an order that arrived broken."
            marks.nodes[node] = NodeMark(Status.FINISHED, 1, result=result, spent=f"{n % 90 + 10} ms · $0.0012")
        marks.all_changed.emit()

    def show(self, area):
        self.view.look_at(area.center(), SIZE[0] / area.width())

    def select(self, numbers):
        self.view.document.select([f"n{n}" for n in numbers])
        return self.view.graph_scene.cards[f"n{numbers[11]}"].handle


class NodeGraphQt:
    pan_button = MIDDLE

    def __init__(self, places, wires, file):
        import NodeGraphQt as library

        class Step(library.BaseNode):
            __identifier__ = "bench"

            def __init__(self):
                super().__init__()
                self.add_input("in", multi_input=True)
                self.add_output("next")

        nodes = {f"n{n}": {"type_": "bench.Step", "name": f"n{n}", "pos": at} for n, at in enumerate(places)}
        connections = [{"out": [f"n{a}", "next"], "in": [f"n{b}", "in"]} for a, b in wires]
        file.write_text(json.dumps({"nodes": nodes, "connections": connections}))
        self.graph = library.NodeGraph()
        self.graph.register_node(Step)
        self.view = self.graph.viewer()
        self.view.resize(*SIZE)
        self.view.show()

    def open(self, file):
        self.graph.load_session(str(file))

    def show(self, area):
        self.view.set_scene_rect([area.x(), area.y(), area.width(), area.height()])

    def select(self, numbers):
        self.graph.clear_selection()
        nodes = [self.graph.get_node_by_name(f"n{n}") for n in numbers]
        for node in nodes:
            node.set_selected(True)
        return nodes[11].view


class QtPyNodeEditor:
    pan_button = LEFT

    def __init__(self, places, wires, file):
        import qtpynodeeditor as library

        class Step(library.NodeDataModel):
            name = "Step"
            num_ports = {library.PortType.input: 2, library.PortType.output: 1}  # noqa: RUF012
            data_type = library.NodeDataType("flow", "next")

        nodes = [
            {"id": f"n{n}", "model": {"name": "Step"}, "position": {"x": x, "y": y}} for n, (x, y) in enumerate(places)
        ]
        links = [{"out_id": f"n{a}", "out_index": 0, "in_id": f"n{b}", "in_index": int(b > a + 1)} for a, b in wires]
        file.write_text(json.dumps({"nodes": nodes, "connections": links}))
        registry = library.DataModelRegistry()
        registry.register_model(Step)
        self.scene = library.FlowScene(registry=registry)
        self.view = library.FlowView(self.scene)
        self.view.resize(*SIZE)
        self.view.show()

    def open(self, file):
        self.scene.load(str(file))

    def show(self, area):
        self.view.setSceneRect(area)
        self.view.fitInView(area, Qt.AspectRatioMode.KeepAspectRatio)

    def select(self, numbers):
        items = [self.scene.nodes[f"n{n}"].graphics_object for n in numbers]
        for item in items:
            item.setSelected(True)
        return items[11]


EDITORS = {"Stepwire": Stepwire, "NodeGraphQt": NodeGraphQt, "qtpynodeeditor": QtPyNodeEditor}


def measure(name, count, shape, folder):
    places, wires, corner = SHAPES[shape](count)
    editor = EDITORS[name](places, wires, file := folder / "graph.json")
    QApplication.processEvents()
    found = {"Open to first paint": frame(lambda: editor.open(file))}
    if isinstance(editor, Stepwire):
        editor.show_results()
    view, rested = editor.view, time.monotonic() + 2
    while time.monotonic() < rested:
        frame(lambda: time.sleep(0.01))
    width = max(x for x, _ in places) * 1.25
    near, far = QRectF(-100, -100, *SIZE), QRectF(-width / 10, -width / 50, width, width * SIZE[1] / SIZE[0])
    for work, area in (("Pan at 100%", near.translated(1500, 1500)), ("Pan with all in view", far)):
        frame(lambda area=area: editor.show(area))
        before = view.mapToScene(0, 0)
        gap = view.mapFromScene(QPointF(2350, 2070)) if area is not far else QPoint(20, 20)
        found[work] = drag(view, gap, editor.pan_button, (11, 4) if area is far else (21, 13))
        assert view.mapToScene(0, 0) != before, "The view did not move."
    frame(lambda: editor.show(near))
    item = editor.select(corner)
    before, box = item.pos(), item.sceneBoundingRect()
    found["Drag 100 nodes"] = drag(view, view.mapFromScene(box.center() - QPointF(0, box.height() / 4)), LEFT)
    assert item.pos() != before, "The nodes did not move."
    found[MEMORY] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return found | (editing(editor, near, far) if count > 1000 else {})


def editing(editor, near, far):
    from PySide6.QtTest import QTest

    from stepwire.graph.editing import edits

    view, document, found = editor.view, editor.view.document, {}
    for work, area, steps in (("Zoom between 100% and 37%", near, 11), ("Zoom with all in view", far, 2)):
        frame(lambda area=area: editor.show(area.translated(1500, 1500) if area is near else area))
        first = view.zoom
        found[work] = frames(lambda n, first=first, steps=steps: view.zoom_to(first / 1.095 ** (1 + n % steps)))
    frame(lambda: editor.show(near))
    found["Select a node"] = frames(lambda n: document.select([f"n{3 + 3 * (n % 2)}"]))
    found["Select all, or none"] = frames(lambda n: document.select(() if n % 2 else document.graph.nodes), 10)
    frame(lambda: document.select(["n3"]))
    fields = editor.window.findChildren(QPlainTextEdit)
    prompt = next(field for field in fields if field.isVisible() and field.toPlainText().startswith("Summarise"))
    found["Type in a prompt"] = frames(lambda n: QTest.keyClick(prompt, "x"))
    assert "xxx" in document.graph.nodes["n3"]["prompt"]
    view.setFocus()
    for work, change in (
        ("a move", lambda graph: edits.shift(graph, ["n3"], (), (20, 0))),
        ("a deletion", lambda graph: edits.remove(graph, ["n4"])),
    ):
        frame(lambda change=change: document.edit("", change))
        actions = [editor.window.action(f"edit.{name}") for name in ("undo", "redo")]
        found[f"Undo or redo {work}"] = frames(lambda n, actions=actions: actions[n % 2].trigger(), 10)
    names = ("n6", "renamed")
    found["Rename a node"] = frames(lambda n: document.rename_node(names[n % 2], names[1 - n % 2]), 10)
    return found


def child(name, count, shape):
    application = QApplication([])
    with tempfile.TemporaryDirectory() as folder:
        if name == "Stepwire":
            import asyncio

            import qasync

            os.environ["STEPWIRE_HOME"] = folder
            loop = qasync.QEventLoop(application)
            asyncio.set_event_loop(loop)

            def inside():
                try:
                    print(json.dumps(measure(name, count, shape, Path(folder))), flush=True)
                finally:
                    from stepwire_studio.window import open_windows

                    open_windows[0].close_without_asking()
                    loop.stop()

            loop.call_soon(inside)
            loop.run_forever()
        else:
            print(json.dumps(measure(name, count, shape, Path(folder))), flush=True)
    os._exit(0)  # Tearing down thousands of items takes the peers longer than everything measured.


LAUNCH = """
import os, sys
from PySide6.QtCore import QTimer
from stepwire_studio import app

def when_painted(path, wait=app._until_closed):
    from stepwire_studio.canvas.view import Canvas
    Canvas.draw_overlay = lambda canvas, *_: (print(flush=True), QTimer.singleShot(0, canvas.window().close))
    return wait(path)

app._until_closed = when_painted
app.main()
"""


def launch():
    with tempfile.TemporaryDirectory() as folder:
        started, environment = time.perf_counter(), os.environ | {"STEPWIRE_HOME": folder}
        with subprocess.Popen(
            [sys.executable, "-c", LAUNCH], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout.readline()
            return (time.perf_counter() - started) * 1000


def run(python, name, count, shape="grid"):
    ended = subprocess.run([python, __file__, "--only", name, str(count), shape], capture_output=True, text=True)
    if not ended.stdout.strip():
        sys.exit(f"{name} could not be measured:\n{ended.stderr}")
    return json.loads(ended.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--only", nargs=3, metavar=("EDITOR", "NODES", "SHAPE"))
    arguments = parser.parse_args()
    if arguments.only:
        child(arguments.only[0], int(arguments.only[1]), arguments.only[2])
    pythons = dict.fromkeys(EDITORS, arguments.peers) | {"Stepwire": sys.executable}
    turns = [[run(python, name, 1000) for name, python in pythons.items()] for _ in range(3)]
    ours, *peers = (
        {work: statistics.median(found[work] for found in own) for work in own[0]} for own in zip(*turns, strict=True)
    )
    print(f"| 1,000 nodes | {' | '.join(EDITORS)} | Against the faster peer | Goal |\n|---|--:|--:|--:|--:|--:|")
    for work, goal in GOALS.items():
        times = " | ".join(f"{found[work]:,.1f} ms" for found in (ours, *peers))
        print(f"| {work} | {times} | {min(found[work] for found in peers) / ours[work]:.1f}x | {goal}x |")
    print(f"| {MEMORY} | {' | '.join(f'{found[MEMORY]:.0f} MB' for found in (ours, *peers))} | | under 140 MB |")
    print("\n| Stepwire, 5,000 nodes (a frame is 16.7 ms) | A grid | Random wires |\n|---|--:|--:|")
    large = [run(sys.executable, "Stepwire", 5000, shape) for shape in SHAPES]
    for work in large[0]:
        unit = "MB" if work == MEMORY else "ms"
        print(f"| {work} | {' | '.join(f'{found[work]:,.1f} {unit}' for found in large)} |")
    print(f"\nFirst launch to a painted canvas: {statistics.median(launch() for _ in range(3)):,.0f} ms by the clock.")


if __name__ == "__main__":
    main()
