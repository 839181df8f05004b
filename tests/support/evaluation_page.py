"""Drives an evaluation in a real window."""

import json

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from stepwire_studio import evaluation
from support.graphs import branch, document, finish, required, value

ROUTER = document(
    "start-route route:money-billing-done route:else-other-done",
    {"text": required("string")},
    route=branch(money="'pay' in text"),
    billing=value("billing", output="label"),
    other=value("other", output="label"),
    done=finish("label"),
)
TICKETS = [{"text": f"pay {n}", "expected": "billing"} for n in range(8)]
TICKETS += [{"text": f"refund {n}", "expected": "billing"} for n in range(7)] + [{"text": "hi", "expected": "other"}]
WIDER = {"nodes": {"route": {"cases": [{"port": "money", "when": "text != 'hi'"}]}}}
"""The graph gets 9 of the 16 tickets right, and this variant all of them."""


class Evaluating:
    def __init__(self, studio, inspector):
        self.studio, self.form, self.path = studio, inspector, studio.folder / "graph.eval.json"

    def open(self, graph, **settings):
        """With no settings there is no evaluation file yet."""
        if settings:
            self.path.write_text(json.dumps({"format": 1, "graph": "graph.json", **settings}))
        self.tab = self.studio.open(graph).tab
        self.studio.trigger("run.evaluate")
        self.studio.wait(lambda: self.page)
        return self.page

    @property
    def page(self):
        return next(iter(evaluation.of(self.studio.window).evaluations), None)

    @property
    def file(self):
        return json.loads(self.path.read_text())

    @property
    def grid(self):
        return self.page.view.grid

    def start(self):
        """Once the estimate has been shown."""
        self.studio.wait(lambda: not self.page.is_planning)
        self.studio.call(self.page.bar.start.click)

    def evaluate(self):
        self.start()
        return self.ended()

    def ended(self):
        """By variant, the mean of its first score."""
        page, results = self.page, self.page.results
        self.studio.wait(lambda: not (page.is_evaluating or page.is_planning) and results.is_settled)
        return {name: next(iter(one.scores.values())).mean for name, one in results.figures.variants.items()}

    def click(self, row, column):
        grid = self.grid
        grid.scrollTo(index := grid.rows.index(row, column))
        place = grid.visualRect(index).center()
        self.studio.call(
            QTest.mouseClick, grid.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier, place
        )
        self.form.activate(grid)
        return self.page.view.detail.sheet.toPlainText()

    def choose(self, button, entry):
        """An entry of a button's menu."""
        self.studio.press(button)
        menu = self.studio.wait(QApplication.activePopupWidget)
        action = [action for action in menu.actions() if action.text().startswith(entry)][-1]
        self.studio.call(lambda: (menu.hide(), action.trigger(), menu.close()))
