"""Editors of one number, switch, choice or name."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFrame, QLineEdit, QSizePolicy, QToolButton, QToolTip

from stepwire.values import as_text, brief
from stepwire.values.updates import REMOVE, EditError, as_list, same
from stepwire_studio import theme, widgets
from stepwire_studio.forms.base import Assist, Editor, is_export_override, is_undo_override, line
from stepwire_studio.forms.suggestions import Suggestion, Suggestions

Option = tuple[Any, str]


def number_or_text(text: str) -> Any:
    """Text that is not a number is kept as it was typed, for the checks to flag."""
    try:
        number = float(text)
        if math.isfinite(number):
            return int(text) if text.strip().lstrip("+-").isdecimal() else number
    except ValueError:
        pass
    return text


class Line(QLineEdit):
    def __init__(self, assist: Assist, placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self._assist = assist
        self.setMinimumWidth(40)

    def show_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)
            if not self.hasFocus():
                self.setCursorPosition(0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() in (Qt.FocusReason.MouseFocusReason, Qt.FocusReason.TabFocusReason):
            self.setCursorPosition(0)  # A long text is known by its beginning.

    def event(self, event: QEvent) -> bool:
        if (is_undo_override(event) and self._assist.shares_undo) or is_export_override(event):
            event.ignore()
            return True
        return super().event(event)


class LineEditor(Editor):
    takes: tuple[type, ...] = (str,)

    def __init__(self, assist: Assist, placeholder: str = "", empty: Any = REMOVE, field: Line | None = None) -> None:
        super().__init__()
        self._empty = empty
        self.field = field or Line(assist, placeholder)
        self.field.textEdited.connect(self._typed)
        self.hold(self.field)

    def show_value(self) -> None:
        self.field.show_text("" if self.value is REMOVE or self.value is None else as_text(self.value))

    def _typed(self, text: str) -> None:
        self.commit(self.from_text(text) if text else self._empty, typing=True)

    def from_text(self, text: str) -> Any:
        return text


class NumberEditor(LineEditor):
    takes = (int, float, str)
    inline = True

    def from_text(self, text: str) -> Any:
        return number_or_text(text)


class _PickerLine(Line):
    asked = Signal()
    _entering = False

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if not self.hasSelectedText():
            if self._entering:
                self.selectAll()  # So that typing searches the list.
            self.asked.emit()
        self._entering = False

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self._entering = event.reason() == Qt.FocusReason.MouseFocusReason

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Down and not any(one.list.isVisible() for one in self.findChildren(Suggestions)):
            self.asked.emit()
        else:
            super().keyPressEvent(event)


class Picker(LineEditor):
    """A name to choose from a list, or to type."""

    takes_best_match = False
    """Enter takes the first option that fits what was typed, as a name outside the list is rarely meant."""

    def __init__(
        self, assist: Assist, options: Callable[[], Iterable[Suggestion]], placeholder: str = "", empty: Any = REMOVE
    ) -> None:
        field = _PickerLine(assist, placeholder)
        super().__init__(assist, empty=empty, field=field)
        self._options = options
        self._suggestions: Suggestions | None = None
        arrow = field.addAction(theme.icon("chevron-down", "muted"), QLineEdit.ActionPosition.TrailingPosition)
        arrow.setText("Show the choices")
        arrow.triggered.connect(lambda: self.offer())
        field.asked.connect(self.offer)
        field.textEdited.connect(self.offer)

    def offer(self, typed: str = "") -> None:
        if not self.field.isReadOnly():
            if not self._suggestions:
                self._suggestions = Suggestions(self.field)
                self._suggestions.activated.connect(self.pick)
            self.field.setFocus()
            choose_first = self.takes_best_match and bool(typed)
            self._suggestions.offer(self._options(), typed, self.field.rect(), choose_first=choose_first)

    def pick(self, name: str) -> None:
        self.commit(name)


class Toggle(Editor):
    takes = (bool,)

    def __init__(self, text: str = "", default: bool = False) -> None:
        super().__init__()
        self._default = default
        self.box = QCheckBox(widgets.literal(text))
        self.box.setMinimumWidth(1)
        self.box.clicked.connect(lambda: self.commit(self.box.isChecked()))
        self.hold(self.box)

    def show_value(self) -> None:
        self.box.setChecked(self.value if isinstance(self.value, bool) else self._default)


class Combo(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(5)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 16, 480))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling past a field must not change it."""
        event.ignore()


class Choice(Editor):
    inline = True

    def __init__(self, options: Sequence[Option], default: Any = REMOVE) -> None:
        super().__init__()
        self._options, self._default = options, default
        self._listed: list[Option] = []
        self.combo = Combo()
        self.combo.setPlaceholderText("Choose…")
        self.combo.activated.connect(lambda number: self.commit(self._listed[number][0]))
        self.hold(self.combo)

    @property
    def chosen(self) -> Any:
        return self._default if self.value is REMOVE or self.value is None else self.value

    def show_value(self) -> None:
        value, listed = self.chosen, list(self._options)
        if value is not REMOVE and not any(same(option, value) for option, _ in listed):
            listed.append((value, brief(value)))
        if listed != self._listed:
            self._listed = listed
            self.combo.clear()
            self.combo.addItems([text for _, text in listed])
        self.combo.setCurrentIndex(next((n for n, (option, _) in enumerate(listed) if same(option, value)), -1))


class SeveralChoices(Editor):
    """Its value lists the options that are ticked."""

    takes = (list,)

    def __init__(self, options: Sequence[Option]) -> None:
        super().__init__(spacing=4)
        self._boxes = [(value, QCheckBox(widgets.literal(text))) for value, text in options]
        for _, box in reversed(self._boxes):
            box.setMinimumWidth(1)
            box.clicked.connect(lambda: self.commit([value for value, box in self._boxes if box.isChecked()]))
            self.column.insertWidget(0, box)
            self.setFocusProxy(box)

    def name_for_readers(self, name: str) -> None:
        for _, box in self._boxes:
            box.setAccessibleName(f"{name}: {box.text()}")

    def show_value(self) -> None:
        for value, box in self._boxes:
            box.setChecked(any(same(value, ticked) for ticked in as_list(self.value)))


class Segments(Editor):
    """A choice among a few, all in view."""

    chooses = True

    def __init__(self, options: Sequence[Option], default: Any = REMOVE) -> None:
        super().__init__()
        self._default = default
        self._buttons: list[tuple[Any, QToolButton]] = []
        for value, text in options:
            button = QToolButton()
            button.setText(widgets.literal(text))
            button.setCheckable(True)
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            button.clicked.connect(partial(self._choose, value))
            self._buttons.append((value, button))
        frame = QFrame()
        widgets.set_role(frame, "card")
        frame.setLayout(row := line(spacing=2))
        row.setContentsMargins(2, 2, 2, 2)
        for _, button in self._buttons:
            row.addWidget(button, 1)
        self.column.addWidget(frame)
        self.setFocusProxy(self._buttons[0][1])

    def _choose(self, value: Any, _checked: bool = False) -> None:
        self.commit(value)

    def name_for_readers(self, name: str) -> None:
        for _, button in self._buttons:
            button.setAccessibleName(f"{name}: {button.text()}")

    def show_value(self) -> None:
        for value, button in self._buttons:
            button.setChecked(same(value, self._default if self.value is REMOVE else self.value))


class NameField(QLineEdit):
    """A name that other things refer to. It is renamed when typing ends, as half a name could be another's.

    `rename(old, new)` may raise an EditError; the text then stays, flagged, until it is mended or Esc is pressed.
    """

    def __init__(self, rename: Callable[[str, str], object], label: str = "Name") -> None:
        super().__init__(placeholderText=label)
        self._rename, self.name = rename, ""
        self.setAccessibleName(label)
        self.setMinimumWidth(40)
        self.editingFinished.connect(self.finish)

    def show_name(self, name: str) -> None:
        if name != self.name:
            self.name = name
            self.revert()

    def revert(self) -> None:
        self.setText(self.name)
        self.setCursorPosition(0)
        self._flag("")

    def finish(self) -> None:
        if self.isModified() and (text := self.text().strip()) != self.name:
            self.setModified(False)
            try:
                self._rename(self.name, text)
            except EditError as error:
                self.setModified(True)
                self._flag(str(error))
                return
        self._flag("")

    def _flag(self, message: str) -> None:
        widgets.set_role(self, "invalid" if message else None)
        self.setToolTip(widgets.tooltip(message))
        self.setAccessibleDescription(message)
        if message and self.isVisible():
            QToolTip.showText(self.mapToGlobal(self.rect().bottomLeft()), self.toolTip(), self)

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return super().event(event)
        if is_undo_override(event) and not self.isModified():
            event.ignore()
        elif event.matches(QKeySequence.StandardKey.Cancel) and self.isModified():
            self.revert()
            event.accept()
        else:
            if not is_export_override(event):
                super().event(event)
            command = event.modifiers() & Qt.KeyboardModifier.ControlModifier and event.key() < Qt.Key.Key_Shift
            if not event.isAccepted() and (command or Qt.Key.Key_F1 <= event.key() <= Qt.Key.Key_F12):
                self.finish()  # Save and Run must see the name that is on the screen.
        return True


def options_of(values: Iterable[Any], *, pretty: bool = True) -> list[Option]:
    def text(value: Any) -> str:
        if not isinstance(value, str):
            return json.dumps(value)
        return value.replace("_", " ").capitalize() if pretty else value

    return [(value, text(value)) for value in values]
