"""The evaluation grid's speed, in the real window with its child process: `python benchmarks/grid.py [CASES]`.

Two variants of a trivial graph fill the grid as fast as anything can. Figures are given as in `debugger.py`.
"""

import asyncio
import json
import random

from debugger import Stalls, clocks, median, row, run_in_a_window, since, wait, worst

from stepwire.evaluation.filters import Trait
from stepwire_studio import debugger, evaluation
from stepwire_studio.app import open_tuned
from stepwire_studio.window import open_windows

LABELS = [f"topic_{number}" for number in range(20)]
GRAPH = {
    "format": 1,
    "state": {"text": {"type": "string", "input": True}},
    "nodes": [
        {"id": "start", "type": "start"},
        {"id": "label", "type": "set", "value": "{{ text.split()[-1] }}"},
        {"id": "done", "type": "end", "outputs": {"label": "{{ label }}"}},
    ],
    "edges": [{"from": "start", "to": "label"}, {"from": "label", "to": "done"}],
}
EVALUATION = {
    "format": 1,
    "graph": "graph.json",
    "cases": "cases.csv",
    "variants": {"now": {}, "first": {"nodes": {"label": {"value": "{{ text.split()[0] }}"}}}},
    "scores": {"right": {"match": "expected"}},
}


def write_files(folder, count):
    chance, lines = random.Random(1), ["text,expected"]
    for number in range(count):
        label = chance.choice(LABELS)
        first, last = (label if chance.random() < right else chance.choice(LABELS) for right in (0.6, 0.8))
        lines.append(f"{first} is what ticket {number} seems to ask about at first but it ends with {last},{label}")
    (folder / "cases.csv").write_text("\n".join(lines))
    (folder / "graph.json").write_text(json.dumps(GRAPH))
    (folder / "graph.eval.json").write_text(json.dumps(EVALUATION))


async def longest_stall(what, action, is_done):
    with Stalls() as stalls:
        began = clocks()
        action()
        await asyncio.sleep(0.05)
        await wait(is_done)
    row(f"Longest stall, {what} ({since(began)[0] / 1000:.1f} s in all)", worst(stalls.gaps), 50)


async def main(folder, count):
    def scroll(place):
        start = clocks()
        bar.setValue(place)
        grid.viewport().repaint()
        return since(start)

    def is_at_rest():
        return results.is_settled and not (page.is_evaluating or page.is_planning)

    write_files(folder, count)
    open_tuned(folder / "graph.eval.json")
    (window := open_windows[-1]).resize(1600, 900)
    (page,) = evaluation.of(window).evaluations
    results, grid = page.results, page.view.grid
    bar = grid.verticalScrollBar()
    await asyncio.sleep(0.2)
    print("| What | On the clock | Window's CPU | Goal |\n|---|---|---|---|")
    await longest_stall(f"reading {count:,} cases", lambda: None, is_at_rest)
    await longest_stall(f"filling {2 * count:,} cells", page.start, is_at_rest)
    assert results.cells_done == 2 * count, window.banners.texts
    times = [scroll(place) for place in random.Random(1).choices(range(bar.maximum() + 1), k=200)]
    row("Scroll to anywhere and paint, median of 200", median(times), 16)
    row("Scroll to anywhere and paint, slowest of 200", worst(times), 16)
    await longest_stall("filtering the failures", page.view.filters[Trait.FAILS].click, is_at_rest)
    await longest_stall("changing the baseline", lambda: results.compare_with(results.columns[1]), is_at_rest)
    await longest_stall("opening the stored results", lambda: results.load(results.heading.id), is_at_rest)
    matrix, history = page.confusion.matrix, debugger.of(window).panels["history"]
    await longest_stall(
        "showing the confusion matrix",
        lambda: page.tabs.setCurrentWidget(page.confusion),
        lambda: matrix.confusion.rows,
    )
    window.show_tab(page.draft.tab)
    await asyncio.sleep(0.5)
    await longest_stall("listing History", lambda: window.show_dock("history"), lambda: history.listing.entries)
    window.close_without_asking()


if __name__ == "__main__":
    run_in_a_window(main, 10_000)
