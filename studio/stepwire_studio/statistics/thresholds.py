"""A dialog that edits the saved thresholds, a row each."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QComboBox, QDialog, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from stepwire.errors import StepwireError, UsageError
from stepwire.statistics import wording
from stepwire.statistics.alerts import MEASURES, Rule, parse_rule, save_rules
from stepwire.statistics.figures import Figures
from stepwire_studio import theme, widgets

_SIGNS = {"<": "is below", ">": "is above", "<=": "is at most", ">=": "is at least"}
_EXAMPLES = {wording.share: "95%", wording.duration: "2 s", wording.dollars: "$1.50", wording.number: "10"}


class _Row(QWidget):
    def __init__(self, rule: Rule, figures: Figures | None) -> None:
        super().__init__()
        self._figures = figures
        self.measure, self.subject, self.sign = QComboBox(), QComboBox(editable=True), QComboBox()
        self.limit = QLineEdit(rule.text.rpartition(rule.sign)[2].strip())
        self._field = QLineEdit()
        self.subject.setLineEdit(self._field)
        self.subject.setMinimumWidth(170)
        self.limit.setFixedWidth(84)
        for name, measure in MEASURES.items():
            self.measure.addItem(measure.title, name)
        for sign, words in _SIGNS.items():
            self.sign.addItem(words, sign)
        self.line = QHBoxLayout(self)
        self.line.setContentsMargins(0, 0, 0, 0)
        for name, part in (
            ("Measure", self.measure),
            ("Of", self.subject),
            ("Comparison", self.sign),
            ("Limit", self.limit),
        ):
            part.setAccessibleName(name)
            self.line.addWidget(part, int(name in ("Measure", "Of")))
        self.measure.setCurrentIndex(self.measure.findData(rule.measure))
        self.sign.setCurrentIndex(self.sign.findData(rule.sign))
        self._fit()
        self.subject.setEditText(rule.subject or "")
        self.measure.currentIndexChanged.connect(self._start_afresh)

    def _fit(self) -> None:
        measure = MEASURES[self.measure.currentData()]
        self.subject.clear()
        self.subject.setVisible(bool(measure.subject))
        if measure.subject and self._figures:
            self.subject.addItems(list(measure.values(self._figures))[:500])
        self.subject.setCurrentIndex(-1)
        self._field.setPlaceholderText("which ending" if measure.subject == "ending" else f"any {measure.subject}")
        self.limit.setPlaceholderText(_EXAMPLES[measure.shown])

    def _start_afresh(self) -> None:
        self._fit()
        self.limit.clear()
        self.sign.setCurrentIndex(self.sign.findData("<" if "success" in self.measure.currentData() else ">"))

    def rule(self) -> Rule:
        subject, limit = self.subject.currentText().strip(), self.limit.text().strip()
        try:
            named = f"[{subject}]" if subject else ""
            rule = parse_rule(f"{self.measure.currentData()}{named} {self.sign.currentData()} {limit}")
        except UsageError:  # Its message speaks of the command line's way to write a threshold.
            unnamed = self.measure.currentData() == "ending_rate" and not subject
            widgets.set_role(self.limit, None if unnamed else "invalid")
            advice = "Choose the ending." if unnamed else f"Give a limit, such as {self.limit.placeholderText()}."
            raise UsageError(f"{self.measure.currentText()}: {advice}") from None
        widgets.set_role(self.limit, None)
        return rule


class ThresholdsDialog(QDialog):
    def __init__(self, parent: QWidget, rules: Sequence[Rule], figures: Figures | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Thresholds")
        self._figures = figures
        self.rows: list[_Row] = []
        self._list, self.problem = QVBoxLayout(), widgets.label(role="error", wrap=True)
        self.problem.hide()
        add, cancel, save = QPushButton("Add a threshold"), QPushButton("Cancel"), QPushButton("Save")
        add.setIcon(theme.icon("plus"))
        add.clicked.connect(lambda: self._add(parse_rule("success_rate < 95%")))
        cancel.clicked.connect(self.reject)
        save.clicked.connect(self._save)
        widgets.set_role(save, "primary")
        buttons = QHBoxLayout()
        buttons.addWidget(add)
        buttons.addStretch()
        buttons.addWidget(cancel)
        buttons.addWidget(save)
        hint = "A figure that crosses one is flagged here, and makes the command “stepwire stats” exit with 1."
        layout = QVBoxLayout(self)
        layout.setContentsMargins(22, 20, 22, 18)
        layout.setSpacing(10)
        layout.setSizeConstraint(QVBoxLayout.SizeConstraint.SetFixedSize)
        layout.addStrut(660)
        layout.addWidget(widgets.label("Thresholds", "heading"))
        layout.addWidget(widgets.label(hint, "muted"))
        layout.addLayout(self._list)
        layout.addWidget(self.problem)
        layout.addSpacing(6)
        layout.addLayout(buttons)
        save.setDefault(True)
        for rule in rules:
            self._add(rule)

    def _add(self, rule: Rule) -> None:
        self.rows.append(row := _Row(rule, self._figures))
        row.line.addWidget(widgets.icon_button("close", "Remove this threshold", partial(self._remove, row)))
        self._list.addWidget(row)
        row.measure.setFocus()

    def _remove(self, row: _Row) -> None:
        self.rows.remove(row)
        row.hide()
        row.deleteLater()

    def _save(self) -> None:
        try:
            save_rules([row.rule() for row in self.rows])
        except StepwireError as error:
            self.problem.setText(str(error))
            self.problem.show()
        else:
            self.accept()
