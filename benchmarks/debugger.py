"""The debugger's speed, in the real window with its child process: `python benchmarks/debugger.py [STEPS]`.

Each figure is given as time on the clock and as CPU time of the window's thread, which a busy machine disturbs less.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import qasync
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from stepwire.debug.timeline import Moment
from stepwire.journal.store import default_journal
from stepwire_studio import debugger
from stepwire_studio.app import open_tuned
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.window import open_windows

TOOLS = """
async def add(n: int):
    return n + 1


def large():
    rows = [{"id": n, "name": f"row {n}"} for n in range(10_000)]
    return {"text": "Ten million characters. " * 416_667, "rows": rows}


add.idempotent = True
"""


def graph(nodes, edges, **more):
    nodes = [{"id": "start", "type": "start"}, *nodes, {"id": "done", "type": "end"}]
    edges = [dict(zip(("from", "to", "port", "max"), edge, strict=False)) for edge in edges]
    return {"format": 1, "tools": {"kit": {"python": "kit.py"}}, "nodes": nodes, "edges": edges, **more}


def loop(steps, calls):
    """A counter, a list that grows and a condition. Without calls nothing waits for the disk, so it runs fastest."""
    add = (
        {"type": "tool", "tool": "kit.add", "args": {"n": "{{ n }}"}}
        if calls
        else {"type": "set", "value": "{{ n + 1 }}"}
    )
    nodes = [
        {"id": "add", "output": "n", **add},
        {"id": "log", "type": "set", "value": "round {{ n }}", "output": "seen"},
        {"id": "more", "type": "condition", "cases": [{"port": "yes", "when": f"n < {steps // 3}"}]},
    ]
    edges = [("start", "add"), ("add", "log"), ("log", "more"), ("more", "add", "yes", steps), ("more", "done", "else")]
    state = {"n": {"default": 0}, "seen": {"merge": "append"}}
    return graph(nodes, edges, state=state, limits={"steps": steps + 10})


def chain(length):
    names = ["start", *(f"n{number}" for number in range(length)), "done"]
    return graph([{"id": name, "type": "set", "value": 1} for name in names[1:-1]], pairwise(names))


def fan(items):
    node = {"id": "each", "type": "tool", "tool": "kit.add", "args": {"n": "{{ item }}"}, "concurrency": items}
    return graph([node | {"for_each": list(range(items))}], [("start", "each"), ("each", "done")])


def clocks():
    return time.perf_counter(), time.thread_time()


def since(start):
    return tuple(1000 * (now - then) for now, then in zip(clocks(), start, strict=True))


def worst(times):
    return tuple(map(max, zip(*times, strict=True)))


def median(times):
    return tuple(map(statistics.median, zip(*times, strict=True)))


class Stalls:
    """The gaps between the beats of a timer that asks for one every millisecond."""

    def __enter__(self):
        self.gaps, self._last = [(0, 0)], clocks()
        self._timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start()
        return self

    def _beat(self):
        self.gaps.append(since(self._last))
        self._last = clocks()

    def __exit__(self, *_):
        self._timer.stop()


async def wait(condition):
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.001)


class Bench:
    def __init__(self, folder):
        self.folder, self.window = folder, None
        (folder / "kit.py").write_text(TOOLS)

    async def open(self, name, document):
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(document))
        if self.window:
            self.view.show(None)
            self.window.open(path)
        else:
            open_tuned(path)
            self.window = open_windows[-1]
            self.window.resize(1600, 900)
        self.parts = debugger.of(self.window)
        self.view, trust = self.parts.hub.view, self.window.tab.trust
        trust.allow(trust.pending(), later_edits_too=True)
        self.window.show_dock("step")
        await wait(lambda: self.parts.hub.idle_child and self.parts.hub.idle_child.greeted.done())
        await asyncio.sleep(1)
        return path

    async def run(self):
        """The time to the first highlight, painted, and the stalls until the end."""
        view, old, marks = self.view, self.view.run, self.window.tab.marks
        with Stalls() as stalls:
            start = clocks()
            self.window.action("run.start").trigger()
            await wait(lambda: view.run is not old and marks.nodes)
            self.window.tab.canvas.viewport().repaint()
            first = since(start)
            await wait(lambda: not view.run.going)
            self.seconds = since(start)[0] / 1000
            await asyncio.sleep(0.2)
        assert view.run.status == "finished", view.run.trace.ended
        return first, worst(stalls.gaps)

    def timed(self, work, *arguments):
        start = clocks()
        work(*arguments)
        self.window.repaint()
        return since(start)


def row(what, times, goal):
    print(f"| {what} | {times[0]:.0f} ms | {times[1]:.0f} ms | {goal} ms |", flush=True)


def unwatched_seconds(path):
    done = subprocess.run([sys.executable, "-m", "stepwire", "run", path, "--json"], capture_output=True, check=True)
    return default_journal().summary(json.loads(done.stdout)["run"]).seconds


async def use_the_tree(bench, steps):
    panel = bench.parts.panels["timeline"]
    tree, bar = panel.tree, panel.tree.verticalScrollBar()

    def scroll(place):
        start = clocks()
        bar.setValue(place)
        tree.viewport().repaint()
        return since(start)

    for state, change in (
        ("as it opens", lambda: None),
        ("all expanded", lambda: tree.open_all(True)),
        ("filtered", lambda: panel.filter.setText("log")),
    ):
        with Stalls() as stalls:
            change()
            await asyncio.sleep(0.05)
            await wait(lambda: not tree.outline.is_behind)
        row(f"Longest stall, listing the tree of {steps:,} steps, {state}", worst(stalls.gaps), 50)
        places = random.Random(1).choices(range(bar.maximum() + 1), k=100)
        row(f"Scroll its {len(tree.outline.rows):,} rows, slowest of 100", worst(map(scroll, places)), 16)
    panel.filter.clear()


async def main(folder, steps):
    bench, slowdowns = Bench(folder), []
    print("| What | On the clock | Window's CPU | Goal |\n|---|---|---|---|")
    await bench.open("ten", chain(8))
    firsts = [(await bench.run())[0] for _ in range(8)]
    row("Run to first highlight, 10 nodes, the first time", firsts[0], 100)
    row("Run to first highlight, 10 nodes, median", median(firsts), 100)
    await bench.open("thousand", chain(998))
    runs = [await bench.run() for _ in range(3)]
    row("Run to first highlight, 1,000 nodes, median", median(first for first, _ in runs), 100)
    edited = []
    for value in range(3):
        bench.view.document.set_setting("n5", "value", value + 2)
        await asyncio.sleep(1)
        edited.append((await bench.run())[0])
    row("Run to first highlight, 1,000 nodes, after an edit", median(edited), 100)
    row("Longest stall, 1,000 nodes", worst(stall for _, stall in runs), 50)
    await bench.open("fan", fan(1000))
    row("Longest stall, 1,000 calls at once", (await bench.run())[1], 50)

    for count, calls in ((steps // 10, True), (steps, False)):
        name = f"{count:,} steps, {'a third of them tool calls' if calls else 'no calls'}"
        path, times, stalls = await bench.open(f"loop{count}", loop(count, calls)), [], []
        for _ in range(3 if calls else 2):  # In turns, and the best of each, because a disk's speed wanders.
            alone = unwatched_seconds(path)
            stalls.append((await bench.run())[1])
            times.append((alone, bench.view.run.trace.ended.seconds, bench.seconds))
        row(f"Longest stall, {name}", worst(stalls), 50)
        slowdowns.append((name, *map(min, zip(*times, strict=True))))
    view, run_id = bench.view, bench.view.run.id
    places = random.Random(1).sample(range(len(view.run.trace.steps)), 60)
    jumps = [bench.timed(view.go_to, Moment(view.run.trace.steps[place], True)) for place in places]
    row(f"Jump to a step of {steps:,}, median", median(jumps), 50)
    row(f"Jump to a step of {steps:,}, slowest of 60", worst(jumps), 50)
    view.go_to(None)
    row("Find who wrote a value there", bench.timed(bench.parts.hub.show_writer, view, view.now, ("seen", 7)), 50)
    with Stalls() as stalls:
        await asyncio.sleep(0.2)
    row("Longest stall, then selecting that node", worst(stalls.gaps), 50)
    await use_the_tree(bench, steps)
    with Stalls() as stalls:
        view.show(None)
        await asyncio.sleep(1.5)
    row("Longest stall, clearing that run away", worst(stalls.gaps), 50)
    with Stalls() as stalls:
        bench.parts.open_run(run_id)
        await wait(lambda: view.run and not view.run.going)
    row("Longest stall, opening that run from History", worst(stalls.gaps), 50)

    await bench.open(
        "large", graph([{"id": "big", "type": "tool", "tool": "kit.large"}], [("start", "big"), ("big", "done")])
    )
    row("Longest stall, receiving 10 MB and a 10,000-item list", (await bench.run())[1], 50)
    view, tree = bench.view, bench.parts.panels["state"].tree
    row("Show the step that returned them", bench.timed(view.go_to, Moment(view.run.trace.by_id["big#1"], True)), 50)
    item = tree.topLevelItem(0)
    item.setExpanded(True)
    row("Open the 10,000-item list", bench.timed(item.child(1).setExpanded, True), 50)
    with Stalls() as stalls:
        shown = bench.window.spawn(show_value(bench.window, "text", view.state["big"]["text"]))
        await asyncio.sleep(0.5)
    shown.cancel()
    row("Longest stall, opening the 10 MB text in full", worst(stalls.gaps), 50)
    row("Search both", bench.timed(bench.parts.panels["state"].field.setText, "row 9999"), 50)

    print("\n| Run | Not watched | Watched | Ratio (goal: under 2x) | Until its end is shown |\n|---|---|---|---|---|")
    for name, alone, watched, whole in slowdowns:
        print(f"| {name} | {alone:.2f} s | {watched:.2f} s | {watched / alone:.2f}x | {whole:.2f} s |")
    bench.window.close_without_asking()


def run_in_a_window(measure, usual_size):
    """Await `measure(folder, size)` on Qt's loop, with an empty home. The command line may give another size."""
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STEPWIRE_HOME"] = scratch
        with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(application)) as runner:
            runner.run(measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else usual_size))


if __name__ == "__main__":
    run_in_a_window(main, 100_000)
