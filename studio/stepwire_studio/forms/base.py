"""What every editor is: a widget that shows one JSON value and says when the user changes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from stepwire.values.updates import REMOVE, same
from stepwire_studio import theme, widgets

Schema = dict[str, Any]

_LAYOUT_MILLISECONDS, _UNFOLDED_HEIGHT = 30, 240


class Name(Protocol):
    """A value that a template may use, offered for completion."""

    @property
    def text(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def origin(self) -> str: ...
    @property
    def choices(self) -> tuple[Any, ...]: ...


class Assist(QObject):
    """What editors may ask of their host: the names and filters to complete, and how a template would come out."""

    preview_changed = Signal()
    shares_undo = False
    """Whether Undo inside a field is the document's, and not the field's own."""

    def __init__(self, names: Callable[[], Sequence[Name]] = tuple, filters: Iterable[str] = ()) -> None:
        super().__init__()
        self._names, self.filters = names, filters

    def names(self) -> Sequence[Name]:
        return self._names()

    def last_state(self) -> Mapping[str, Any] | None:
        """The values that the names had in the last run, if there was one."""
        return None

    def preview(self, source: str, *, bare: bool) -> str | None:
        """A template or `bare` expression filled from `last_state`. Raises Failure if its syntax is bad."""
        return None


class Editor(QWidget):
    """Its value is REMOVE while the setting is not there.

    Being given the value that it already holds changes nothing, so a refresh never disturbs typing.
    """

    edited = Signal(object, bool)
    """The new value, and whether it came from a key stroke, which joins the undo step of the one before."""

    takes: tuple[type, ...] = (object,)
    """The kinds of value that it can show."""
    composite = False
    """It holds other editors or shows more than its value, so it is refreshed even with the same value."""
    inline = False
    """It is small enough to stand beside its label."""
    chooses = False
    """It only picks among a few options, so it is not where typing should begin."""
    explains_itself = False
    """It shows the setting's description, so its label need not."""

    def __init__(self, spacing: int = 6) -> None:
        super().__init__()
        self.value: Any = REMOVE
        self.accessory: QWidget | None = None
        """A small control for the host to put in the editor's heading."""
        self.column = column(self, spacing)
        self._shown = False

    def set_value(self, value: Any) -> None:
        if self.composite or not self._shown or not same(value, self.value):
            self.value, self._shown = value, True
            self.show_value()

    def show_value(self) -> None:
        raise NotImplementedError

    def commit(self, value: Any, typing: bool = False) -> None:
        self.value = value
        if not typing:
            self.show_value()
        self.edited.emit(value, typing)

    def fits(self, value: Any) -> bool:
        return value is REMOVE or value is None or isinstance(value, self.takes)

    def name_for_readers(self, name: str) -> None:
        (self.focusProxy() or self).setAccessibleName(name)

    def add_accessory(self, control: QWidget) -> None:
        """Put one more control beside the `accessory`."""
        controls = QWidget()
        controls.setLayout(line(self.accessory, control, spacing=0))
        self.accessory = controls

    def hold(self, widget: QWidget) -> None:
        """Add the widget that takes the focus."""
        self.column.addWidget(widget)
        self.setFocusProxy(widget)


def column(parent: QWidget | None = None, spacing: int = 6) -> QVBoxLayout:
    layout = QVBoxLayout(parent) if parent else QVBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    return layout


def line(*parts: QWidget | None, grow: int = 0, spacing: int = 4) -> QHBoxLayout:
    """Widgets side by side, of which the one numbered `grow` takes the spare room."""
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for number, part in enumerate(parts):
        if part:
            layout.addWidget(part, int(number == grow))
    return layout


def header(*parts: QWidget | None, grow: int = 0) -> QHBoxLayout:
    row = line(*parts, grow=grow, spacing=6)
    row.setContentsMargins(10, 5, 8, 5)
    return row


def rule(upright: bool = False) -> QFrame:
    frame = QFrame()
    frame.setObjectName("rule")
    (frame.setFixedWidth if upright else frame.setFixedHeight)(1)
    return frame


def small(text: str = "", role: str = "muted") -> QLabel:
    """A wrapped line of explanation."""
    label = widgets.label(text, role, wrap=True)
    font = label.font()
    font.setPointSizeF(font.pointSizeF() * 0.92)
    label.setFont(font)
    label.setMinimumWidth(1)  # Else one long word widens the whole panel.
    return label


def link(text: str, on_click: Callable[[], object], icon: str | None = "plus") -> QPushButton:
    button = QPushButton(widgets.literal(text), autoDefault=False)
    if icon:
        button.setIcon(theme.icon(icon, "link"))
    widgets.set_role(button, "link")
    button.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
    button.setMinimumWidth(1)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button


def small_button(icon: str, tip: str, on_click: Callable[[], object]) -> QToolButton:
    button = widgets.icon_button(icon, tip, on_click)
    button.setFixedSize(24, 24)
    return button


def new_menu(parent: QWidget) -> QMenu:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def menu_under(anchor: QWidget, fill: Callable[[QMenu], object]) -> None:
    menu = new_menu(anchor)
    menu.setToolTipsVisible(True)
    menu.aboutToHide.connect(lambda: anchor.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False))  # Else it stays lit.
    fill(menu)
    menu.popup(anchor.mapToGlobal(anchor.rect().bottomLeft()))


def discard(widget: QWidget | None) -> None:
    if widget:
        widget.hide()
        widget.deleteLater()


def is_undo_override(event: QEvent) -> bool:
    """Whether a field is being asked to keep Undo or Redo for itself."""
    if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
        return False
    return event.matches(QKeySequence.StandardKey.Undo) or event.matches(QKeySequence.StandardKey.Redo)


def is_export_override(event: QEvent) -> bool:
    """Whether a field is being asked to keep Ctrl+E, which under X11 it would take for the End key."""
    if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
        return False
    return event.key() == Qt.Key.Key_E and event.modifiers() == Qt.KeyboardModifier.ControlModifier


class Disclosure(QToolButton):
    """Opens and closes a part of a panel. It changes no value, so it works in a read-only graph too."""

    opened = Signal(bool)

    def __init__(self, text: str, *, strong: bool = False) -> None:
        super().__init__()
        self.setText(text)
        widgets.set_role(self, "fold_heading" if strong else "fold")
        if text:
            self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.is_open = False
        self.set_open(False)
        self.clicked.connect(self._toggle)

    def _toggle(self) -> None:
        self.set_open(not self.is_open)
        if self.is_open:
            QTimer.singleShot(_LAYOUT_MILLISECONDS, self, self._make_room)

    def _make_room(self) -> None:
        """At the foot of a panel, what unfolds would otherwise stay out of sight."""
        holder = self.parentWidget()
        while holder and not isinstance(holder, QScrollArea):
            holder = holder.parentWidget()
        if isinstance(holder, QScrollArea) and (content := holder.widget()):
            room = min(_UNFOLDED_HEIGHT, holder.height() // 2)
            holder.ensureVisible(0, self.mapTo(content, self.rect().bottomLeft()).y() + room, 0, 0)

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.setIcon(theme.icon("chevron-down" if is_open else "chevron-right", "muted"))
        self.setAccessibleDescription("Expanded" if is_open else "Collapsed")
        self.opened.emit(is_open)
