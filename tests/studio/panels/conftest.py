import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QComboBox, QMenu, QWidget

import stepwire_studio.inspector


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
