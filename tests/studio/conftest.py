"""The `studio` fixture: real windows in a qasync loop, closed and checked for leaks after each test."""

import asyncio
import gc
import threading
import time

import keyring
import pytest
import qasync
from keyring.backend import KeyringBackend
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QFileDialog, QLineEdit, QMenu, QWidget

import stepwire_studio.inspector
from stepwire.graph.file import save_document
from stepwire_studio import open_window
from stepwire_studio.window import open_windows
from support.drawings import drawing

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
_LASTING_THREADS = ("asyncio", "Dummy", "stepwire-store", "stepwire-journal")
"""Workers that are kept for the life of the loop or the process."""


class Studio:
    def __init__(self, loop, folder):
        self.loop, self.folder, self.windows = loop, folder, []

    @property
    def window(self):
        return self.windows[-1]

    @property
    def canvas(self):
        return self.window.tab.canvas

    @property
    def document(self):
        return self.window.tab.document

    def run(self, coroutine):
        # qasync's run_until_complete ends by handling events with no loop running, which breaks any task then due.
        task = self.loop.create_task(coroutine)
        task.add_done_callback(lambda _: self.loop.stop())
        self.loop.run_forever()
        return task.result()

    def call(self, function, *arguments):
        """Call a plain function while the loop runs, as every slot is called in the product."""

        async def inside():
            outcome = self.loop.create_future()

            def call():
                try:
                    outcome.set_result(function(*arguments))
                except BaseException as error:
                    outcome.set_exception(error)

            self.loop.call_soon(call)
            result = await outcome
            for _ in range(4):
                await asyncio.sleep(0.001)
            return result

        return self.run(inside())

    def settle(self):
        self.call(lambda: None)

    def wait(self, condition, seconds=60):
        async def poll():
            deadline = time.monotonic() + seconds
            while not (found := condition()):
                assert time.monotonic() < deadline, "The condition never came true."
                await asyncio.sleep(0.005)
            return found

        return self.run(poll())

    def open(self, graph=None):
        """Open a window on a dict (saved as graph.json), on a path, or as a plain launch would."""
        if isinstance(graph, dict):
            save_document(graph, self.folder / "graph.json")
            graph = self.folder / "graph.json"
        self.windows.append(window := self.call(open_window, graph))
        self.call(window.resize, 1400, 860)
        self.activate()
        return window

    def activate(self):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    def trigger(self, action_id):
        self.window.refresh_actions()
        assert self.window.action(action_id).isEnabled(), f"{action_id} is disabled."
        self.call(self.window.action(action_id).trigger)

    def dialog(self):
        return self.wait(lambda: next((d for d in self.window.findChildren(QDialog)[::-1] if d.isVisible()), None))

    def press(self, text):
        """Click the visible button with this text or accessible name."""

        def find():
            buttons = self.window.findChildren(QAbstractButton)[::-1]
            return next((b for b in buttons if b.isVisible() and text in (b.text(), b.accessibleName())), None)

        self.call(self.wait(find).click)

    def choose(self, path):
        """Answer the open file dialog."""
        dialog = self.wait(lambda: next((d for d in self.window.findChildren(QFileDialog) if d.isVisible()), None))
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        self.call(dialog.accept)

    def messages(self):
        return "\n".join(self.window.banners.texts.values())

    def key(self, key, modifiers=NO_KEYS):
        self.call(lambda: QTest.keyClick(QApplication.focusWidget() or self.window, key, modifiers))

    def type(self, text):
        self.call(lambda: QTest.keyClicks(QApplication.focusWidget(), text))

    def card(self, node):
        return self.canvas.graph_scene.cards[node]

    def point(self, place):
        """A node's id, an (id, port) pair or a point of the scene, as a point of the canvas."""
        if isinstance(place, str):
            place = self.card(place).rect.center()
        elif isinstance(place, tuple):
            card = self.card(place[0])
            place = card.output_point(place[1]) if place[1] else card.input_point()
        return place if isinstance(place, QPoint) else self.canvas.mapFromScene(QPointF(place))

    def click(self, place, button=LEFT, modifiers=NO_KEYS):
        self.call(QTest.mouseClick, self.canvas.viewport(), button, modifiers, self.point(place))

    def drag(self, start, end, button=LEFT, modifiers=NO_KEYS, release=True):
        viewport, start, end = self.canvas.viewport(), self.point(start), self.point(end)

        def gesture():
            QTest.mousePress(viewport, button, modifiers, start)
            for step in (1, 2, 3):
                QTest.mouseMove(viewport, start + (end - start) * step / 3)
            if release:
                QTest.mouseRelease(viewport, button, modifiers, end)

        self.call(gesture)


@pytest.fixture(scope="session")
def qt_loop(qapp):
    qapp.setQuitOnLastWindowClosed(False)
    qapp.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    loop = qasync.QEventLoop(qapp)
    yield loop
    loop.close()


@pytest.fixture
def studio(qt_loop, qtbot, tmp_path, monkeypatch):
    # pytest-qt handles events between a test's phases, where a task that is due would find no running loop.
    monkeypatch.setattr("pytestqt.plugin._process_events", lambda: None)
    threads, widgets = set(threading.enumerate()), set(QApplication.topLevelWidgets())
    asyncio.set_event_loop(qt_loop)
    studio = Studio(qt_loop, tmp_path)
    yield studio
    windows = list(dict.fromkeys(studio.windows + open_windows))
    for window in windows:
        studio.call(window.close_without_asking)
    try:
        studio.wait(lambda: len(asyncio.all_tasks()) == 1, 10)
        studio.wait(lambda: all(t.name.startswith(_LASTING_THREADS) for t in set(threading.enumerate()) - threads), 10)
        timers = [timer for window in windows for timer in window.findChildren(QTimer) if timer.isActive()]
        repeating = [type(timer.parent()).__name__ for timer in timers if not timer.isSingleShot()]
        assert not repeating, f"Timers run on in a closed window: {repeating}"
    finally:
        for window in windows:
            window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        asyncio.set_event_loop(None)

    def strays():
        return [widget for widget in QApplication.topLevelWidgets() if widget not in widgets and not widget.parent()]

    if strays():
        gc.collect()
    assert not [w for w in strays() if w.metaObject().className() != "QTipLabel"], "Widgets outlived their window."


class Inspecting:
    """Works the inspector as a person does: by the names that it shows or gives to a screen reader."""

    def __init__(self, studio):
        self.studio = studio

    def open(self, graph, node=None):
        self.panels = stepwire_studio.inspector.of(self.studio.open(graph))
        if node:
            self.select(node)
        return self.studio.document

    @property
    def page(self):
        return self.panels.inspector.page

    def select(self, *nodes):
        self.studio.call(self.studio.document.select, nodes)

    def node(self, name):
        return self.studio.document.graph.nodes[name]

    def widget(self, name):
        def find():
            found = self.studio.window.findChildren(QWidget)
            return next((w for w in found if w.isVisible() and w.accessibleName() == name and w.focusPolicy()), None)

        return self.studio.wait(find, 10)

    def focus(self, name):
        return self.activate(self.widget(name))

    def activate(self, widget):
        widget.activateWindow()  # Off screen, a popup takes the activation with it.
        self.studio.call(widget.setFocus)
        self.studio.wait(widget.hasFocus, 10)
        return widget

    def fill(self, name, text, enter=False):
        self.studio.call((widget := self.focus(name)).selectAll)
        self.studio.type(text) if text else self.studio.key(Qt.Key.Key_Delete)
        if popup := QApplication.activePopupWidget():
            popup.hide()
        self.activate(widget)
        if enter:
            self.studio.key(Qt.Key.Key_Return)

    def choose(self, name, option):
        combo = self.widget(name)
        assert isinstance(combo, QComboBox) and combo.findText(option) >= 0
        self.studio.call(combo.activated.emit, combo.findText(option))

    def menu(self, *path):
        menu = top = self.studio.wait(lambda: next((m for m in self.page.findChildren(QMenu) if m.isVisible()), None))
        for text in path:
            action = next(action for action in menu.actions() if action.text().startswith(text))
            menu = action.menu()
        self.studio.call(lambda: (top.hide(), action.trigger(), top.close()))
        self.studio.activate()

    def problems(self):
        self.studio.wait(lambda: self.panels.checker.settled)
        self.studio.settle()
        return self.panels.checker.problems

    def text(self):
        shown = (w for w in self.page.findChildren(QWidget) if w.isVisible() and hasattr(w, "text"))
        return "\n".join(widget.text() for widget in shown)


@pytest.fixture
def inspector(studio):
    return Inspecting(studio)


@pytest.fixture
def window(studio):
    return studio.open(drawing())


@pytest.fixture
def path(studio):
    save_document(drawing(), studio.folder / "graph.json")
    return studio.folder / "graph.json"


class KeysInMemory(KeyringBackend):
    priority = 0

    def __init__(self):
        super().__init__()
        self.entries = {}

    def get_password(self, service, username):
        return self.entries.get(username)

    def set_password(self, service, username, password):
        self.entries[username] = password

    def delete_password(self, service, username):
        del self.entries[username]


@pytest.fixture
def stored_keys():
    """The entries of a keyring in memory, which stands in for the system's."""
    before = keyring.get_keyring()
    keyring.set_keyring(ring := KeysInMemory())
    yield ring.entries
    keyring.set_keyring(before)
