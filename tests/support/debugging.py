"""Drives the debugger in a real window, with runs in a real child process."""

import json
import subprocess
import sys

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QPlainTextEdit

from stepwire_studio import debugger
from support.graphs import LIST, NUMBER, branch, call, document, finish, value

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier

TOOLS = """
import os, re, subprocess, sys, time
from pathlib import Path


def note(text: str):
    with Path(__file__).with_name("calls.txt").open("a", encoding="utf-8") as file:
        file.write(text + "\\n")
    return text


def read(text: str):
    return note(text)


read.idempotent = True


def half(n: float):
    print("halving", n)
    return 10 / n


def nap(seconds: float):
    time.sleep(seconds)


def noisy():
    os.write(1, b'{"is": "hello"}\\n')
    subprocess.run([sys.executable, "-c", "print('not json'); import sys; sys.stdin.read()"])
    return "quiet"


def crash():
    os._exit(7)


def spin():
    note("spinning")
    while True:
        pass


def hog():
    note("spinning")
    re.fullmatch("(a+)+b", "a" * 99)
"""
WITH_TOOLS = {"tools": {"t": {"python": "tools.py"}}}


def tool(name, output=None, **arguments):
    return call(f"t.{name}", arguments) | ({"output": output} if output else {})


LOOP = document(
    "start-add-log-more more:yes-add more:else-done",
    {"n": NUMBER, "seen": LIST},
    add=value("{{ n + 1 }}", output="n"),
    log=value("<b>{{ n }}</b>", output="seen"),
    more=branch(yes="n < 3"),
    done=finish("n"),
)
CHAIN = document(
    "start-a-b-c-done",
    top=WITH_TOOLS,
    a=tool("read", text="one"),
    b=tool("read", text="{{ a }}-two"),
    c=tool("note", text="{{ b }}-three"),
    done=finish("c"),
)
GREETING = document("start-a-done", a=call("calculator", {"expression": "6 * 7"}), done=finish("a"))


class Debugging:
    def __init__(self, studio, graph):
        self.studio = studio
        (studio.folder / "tools.py").write_text(TOOLS)
        self.window = studio.open(graph)
        self.window.tab.trust.allow(self.window.tab.trust.pending(), later_edits_too=True)
        self.parts = debugger.of(self.window)

    @property
    def view(self):
        return self.parts.hub.view

    @property
    def calls(self):
        file = self.studio.folder / "calls.txt"
        return file.read_text(encoding="utf-8").split() if file.exists() else []

    def panel(self, name):
        self.studio.call(self.window.show_dock, name)
        self.studio.wait(lambda: self.parts.panels[name].in_sight)
        return self.parts.panels[name]

    def status(self, address):
        return self.window.tab.marks.get(address).status.name.lower()

    def on(self, node, action):
        self.studio.call(self.studio.document.select, [node])
        self.studio.trigger(action)

    def do(self, action="run.start", then=None):
        """Trigger an action, and wait until the run has next paused, asked or ended."""
        before = self._place()
        action() if callable(action) else self.studio.trigger(action)
        if then:
            then()
        self.studio.wait(lambda: self.view.run and self._place() != before and self.view.run.status != "running")
        self.studio.wait(lambda: not self.view.starting)
        self.studio.call(self.view.refresh)
        return self.view.run

    def _place(self):
        run = self.view.run
        return run and (run, run.pauses, run.going, run.waiting and run.waiting[0]["step"])

    def rows(self):
        tree = self.panel("state").tree
        items = map(tree.topLevelItem, range(tree.topLevelItemCount()))
        return {(item.row.kind, item.row.label): item for item in items}

    def state(self):
        return {label: item.row.value for (kind, label), item in self.rows().items() if kind == "state"}

    def click_row(self, item, double=False):
        tree = item.treeWidget()
        tree.scrollToItem(item)
        at = tree.visualItemRect(item).center()
        self.studio.call(QTest.mouseClick, tree.viewport(), LEFT, NO_KEYS, at)
        if double:
            self.studio.call(QTest.mouseDClick, tree.viewport(), LEFT, NO_KEYS, at)

    def tree_rows(self):
        """The timeline's rows as listed, each indented by its depth."""
        tree = self.panel("timeline").tree
        self.studio.wait(lambda: not tree.outline.is_behind)
        return [" " * (len(row.path) - 1) + tree.reader.name(row) for row in tree.outline.rows]

    def click_step(self, step):
        tree = self.panel("timeline").tree
        row = self.view.run.timeline.tree.row_of(self.view.run.trace.by_id[step])
        self.tree_rows()
        tree.outline.reveal(row)
        tree.outline.keep_revealed()
        self.studio.call(tree.follow_view)
        tree.verticalScrollBar().setValue(tree.outline.place_of(row))
        self.studio.call(QTest.mouseClick, tree.viewport(), LEFT, NO_KEYS, tree.rect_of(row).center().toPoint())

    def text(self, panel):
        return self.panel(panel).sheet.toPlainText()

    def follow(self, panel, words):
        """Click the first link with these words."""
        sheet = self.panel(panel).sheet
        found = sheet.document().find(words)
        while not found.isNull() and not found.charFormat().isAnchor():
            found = sheet.document().find(words, found)
        assert not found.isNull(), f"There is no link '{words}'."
        found.movePosition(QTextCursor.MoveOperation.Left)
        sheet.setTextCursor(found)
        sheet.ensureCursorVisible()
        self.studio.call(QTest.mouseClick, sheet.viewport(), LEFT, NO_KEYS, sheet.cursorRect().center() + QPoint(3, 0))

    def dialog_text(self):
        dialog = self.studio.dialog()
        labels = [label.text() for label in dialog.findChildren(QLabel)]
        return "\n".join(labels + [box.toPlainText() for box in dialog.findChildren(QPlainTextEdit)])

    def wait_for(self, panel, *texts):
        sheet = self.panel(panel).sheet
        self.studio.wait(lambda: sheet.isVisible() and all(text in sheet.toPlainText() for text in texts), 20)

    def choose_in_history(self, count, row, entry):
        """Once History lists so many runs, choose an entry of one's menu."""
        history = self.listed(count)
        self.click_row(history.rows.topLevelItem(row))
        self.studio.call(history.rows.customContextMenuRequested.emit, QPoint(10, 10))
        self.choose(entry)

    def choose(self, entry):
        menu = self.studio.wait(QApplication.activePopupWidget)
        action = next(action for action in menu.actions() if action.text() == entry)
        self.studio.call(QTest.mouseClick, menu, LEFT, NO_KEYS, menu.actionGeometry(action).center())

    def fill(self, text, verb):
        """Type over the first field of the open dialog, and accept it."""
        dialog = self.studio.dialog()
        self.studio.call(dialog.focusWidget().selectAll)
        self.studio.call(QTest.keyClicks, dialog.focusWidget(), text)
        self.studio.press(verb)

    def listed(self, count):
        history = self.panel("history")
        self.studio.wait(lambda: len(history.summaries) == count)
        return history

    def headless(self, *options):
        command = [sys.executable, "-m", "stepwire", "run", self.studio.folder / "graph.json", "--json", *options]
        return json.loads(subprocess.run(command, capture_output=True).stdout)["run"]
