"""Makes debugger.gif and the pictures of the studio in docs/images from the real window, on the embedded model.

Run it with `python scripts/pictures.py`. It needs Pillow, and no display.
"""

import asyncio
import io
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import qasync
from PIL import Image
from PySide6.QtCore import QBuffer, QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog

from stepwire.evaluation.filters import Trait
from stepwire_studio import debugger, evaluation, open_window, theme
from stepwire_studio.canvas import text
from stepwire_studio.debugger.running import SMALL_MODEL_TOLD

DOCS = Path(__file__).parent.parent / "docs"
SIZE = 1440, 900
CAPTION_HEIGHT = 52
POINTER = [(0, 0), (0, 19), (5, 15), (8, 22), (11, 21), (8, 14), (14, 14)]
SHIPPING = {
    "format": 1,
    "name": "Shipping",
    "state": {"quantity": {"input": True, "default": 3}, "price": {"input": True, "default": 40}},
    "nodes": [
        {"id": "start", "type": "start"},
        {"id": "total", "type": "tool", "tool": "calculator", "args": {"expression": "{{ price }} + {{ quantity }}"}},
        {"id": "condition", "type": "condition", "cases": [{"port": "yes", "when": "total > 100"}]},
        {"id": "llm", "type": "llm", "prompt": "Write one sentence that thanks a customer for {{ total }} euros."},
        {"id": "end", "type": "end", "outputs": {"result": "{{ llm }}"}},
        {"id": "end_2", "type": "end", "outputs": {"result": "Shipping is 5 euros."}},
    ],
    "edges": [
        {"from": "start", "to": "total"},
        {"from": "total", "to": "condition"},
        {"from": "condition", "port": "yes", "to": "llm"},
        {"from": "llm", "to": "end"},
        {"from": "condition", "port": "else", "to": "end_2"},
    ],
}
"""The tutorial's graph, with its bug."""


class Film:
    """Works the window, and keeps frames with a pointer and a caption drawn over them."""

    def __init__(self, window):
        self.window, self.frames, self.lengths = window, [], []
        self.caption, self.pointer = "", QPointF(760, 420)

    async def frame(self, milliseconds, ring=False):
        await asyncio.sleep(0.06)
        shot = self.window.grab().toImage()
        picture = shot.copy(0, 0, shot.width(), shot.height() + CAPTION_HEIGHT)
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            band = QRectF(0, shot.height(), shot.width(), CAPTION_HEIGHT)
            painter.fillRect(band, theme.tokens().accent)
            painter.setFont(text.font(22, True))
            painter.setPen(theme.tokens().on_accent)
            painter.drawText(band, Qt.AlignmentFlag.AlignCenter, self.caption)
            if ring:
                painter.setPen(QPen(theme.tokens().accent, 3))
                painter.drawEllipse(self.pointer, 17, 17)
            painter.setPen(QPen(QColor("white"), 1.5))
            painter.setBrush(QColor("black"))
            painter.drawPolygon([self.pointer + QPointF(*corner) for corner in POINTER])
        buffer = QBuffer()
        picture.save(buffer, "BMP")
        self.frames.append(Image.open(io.BytesIO(buffer.data().data())).convert("RGB"))
        self.lengths.append(milliseconds)

    async def click(self, widget, at=None):
        at = at or widget.rect().center()
        start, end = self.pointer, QPointF(widget.mapTo(self.window, at))
        for share in (0.15, 0.45, 0.75, 0.93, 1):
            self.pointer = start + (end - start) * share
            await self.frame(60)
        await self.frame(300, ring=True)
        await act(QTest.mouseClick, widget, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier, at)

    async def until(self, condition):
        """Waits for the model are shortened: a frame is kept for each half second."""
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, "The run did not end."
            await self.frame(130)
            await asyncio.sleep(0.4)

    def button(self, words):
        buttons = self.window.findChildren(QAbstractButton)[::-1]
        return next(button for button in buttons if button.isVisible() and button.text() == words)

    def save(self, path):
        sheet = Image.new("RGB", (SIZE[0], 6 * self.frames[0].height))
        for place in range(6):
            sheet.paste(self.frames[(len(self.frames) - 1) * place // 5], (0, place * self.frames[0].height))
        palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self.frames)
        first.save(path, save_all=True, append_images=rest, duration=self.lengths, loop=0, optimize=True)


async def act(function, *arguments):
    """Input is sent from outside any task, as Qt sends it."""
    asyncio.get_running_loop().call_soon(function, *arguments)
    await asyncio.sleep(0.1)


async def start(window):
    window.action("run.start").trigger()
    await asyncio.sleep(0.3)
    next(dialog for dialog in window.findChildren(QDialog) if dialog.isVisible()).accept()


async def wait(condition):
    async with asyncio.timeout(600):
        while not condition():
            await asyncio.sleep(0.05)


async def picture_the_tutorial(folder):
    (path := Path(folder) / "shipping.json").write_text(json.dumps(SHIPPING))
    window = open_window(path)
    theme.use("light")
    window.resize(SIZE[0], 760)
    hub = debugger.of(window).hub
    window.tab.document.select(["total"])
    window.action("debug.toggle_breakpoint").trigger()
    await start(window)
    await wait(lambda: hub.view.hold)
    await asyncio.sleep(0.5)
    await hub.step(hub.view, "over")
    await wait(lambda: hub.view.hold)
    hub.view.refresh()
    hub.show_writer(hub.view, hub.view.now, ("total",))
    window.action("view.fit").trigger()
    await asyncio.sleep(0.5)
    window.grab().save(str(DOCS / "images" / "tutorial.png"))
    window.close_without_asking()


async def picture_the_debugger(folder):
    window = open_window(shutil.copy(DOCS / "examples" / "trip.json", folder))
    window.memory.setValue(SMALL_MODEL_TOLD, True)
    theme.use("light")
    window.resize(*SIZE)
    parts, film = debugger.of(window), Film(window)
    view, document = parts.hub.view, window.tab.document

    document.select(["tip"])
    window.action("debug.toggle_breakpoint").trigger()
    await start(window)
    await wait(lambda: view.hold)
    window.action("view.fit").trigger()
    parts.hub.show_step(view, view.run.trace.by_id["city#1"])
    await asyncio.sleep(0.5)
    window.grab().save(str(DOCS / "images" / "studio.png"))
    for name in ("debug.clear_breakpoints", "run.stop", "run.clear"):
        await wait(window.action(name).isEnabled)
        window.action(name).trigger()
    document.select()
    window.show_dock("inspector")
    window.show_dock("timeline")
    await asyncio.sleep(0.3)
    window.action("view.fit").trigger()

    film.caption = "Run an agent that plans a trip to Japan"
    await film.frame(1200)
    await film.click(film.button("Run"))
    next(dialog for dialog in window.findChildren(QDialog) if dialog.isVisible()).accept()
    await film.until(lambda: view.run and not view.run.going)
    film.caption = "The dish is wrong. Click it…"
    await film.frame(1800)
    tree = parts.panels["state"].tree
    row = tree.visualItemRect(tree.findItems("dish", Qt.MatchFlag.MatchExactly)[0])
    await film.click(tree.viewport(), row.center() + QPoint(20, 0))
    film.caption = "…to land on the step that wrote it, with the exact request"
    await film.frame(3200)

    film.caption = "Fix the prompt"
    await film.click(film.button("Edit node"))
    box = window.focusWidget()
    box.moveCursor(box.textCursor().MoveOperation.Start)
    assert box.find("Italy")
    await film.frame(700)
    for letters in ("{{ ", "cou", "ntry", " }}"):
        await act(box.insertPlainText, letters)
        await film.frame(160)
    await film.frame(900)

    film.caption = "Rerun: only the changed call is made again"
    await film.click(film.button("Rerun"))
    await film.until(lambda: parts.panels["compare"].comparison)
    await film.frame(1500)
    film.caption = "The two runs, side by side"
    await film.frame(4500)
    film.save(DOCS / "images" / "debugger.gif")
    window.close_without_asking()


async def picture_an_evaluation(folder):
    sample = shutil.copytree(DOCS.parent / "sample_graphs" / "support_desk", Path(folder) / "support_desk")
    window = open_window(sample / "support_desk.eval.json")
    theme.use("light")
    window.resize(1600, 900)
    (page,) = evaluation.of(window).evaluations
    page.draft.tab.trust.allow(page.draft.tab.trust.pending())
    results, grid = page.results, page.view.grid
    await wait(lambda: page.cases.all and not page.is_planning)
    page.start()
    await wait(lambda: results.figures and results.is_settled and not (page.is_evaluating or page.is_planning))
    case = min(results.traits[Trait.FAILS])
    grid.go_to(case, next(column for column in results.columns if not column.cells[case][0].passed))
    await asyncio.sleep(0.5)
    window.grab().save(str(DOCS / "images" / "evaluation.png"))
    window.close_without_asking()


async def main(folder):
    for picture in (picture_the_tutorial, picture_the_debugger, picture_an_evaluation):
        os.environ["STEPWIRE_HOME"] = str(Path(folder, picture.__name__))  # Each begins with the default layout.
        await picture(folder)


if __name__ == "__main__":
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("STEPWIRE_MODEL", None)
        with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(application)) as runner:
            runner.run(main(scratch))
