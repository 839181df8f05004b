"""What the inspector's pages share: a heading, a scrolling column, and the problems shown in place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QWidget,
)

from stepwire.errors import Problem
from stepwire_studio.forms.base import Disclosure, discard, link
from stepwire_studio.forms.field import Finding, Messages
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.inspector.remedies import remedies_for
from stepwire_studio.inspector.subject import Subject


def by_setting(problems: Sequence[Problem]) -> dict[str, list[Finding]]:
    """Beneath a field, a message need not begin with the field's name."""
    findings: dict[str, list[Finding]] = defaultdict(list)
    for problem in problems:
        setting = problem.setting or ""
        message = problem.message
        if setting and (named := re.match(rf"{re.escape(setting)}[:,]? (\w)", message)):
            message = named[1].upper() + message[named.end() :]
        findings[setting.partition(".")[0]].append((problem.severity, message))
    return findings


class Page(Scroller):
    _locked = False

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.subject = subject
        self.messages = Messages()
        self.messages.setParent(self.content)
        self._remedies: list[QWidget] = []

    def refresh(self) -> None:
        """Show the document as it now is."""
        raise NotImplementedError

    def show_problems(self, problems: Sequence[Problem]) -> None:
        self.messages.set_findings([(problem.severity, problem.message) for problem in problems])

    def offer_remedies(self, problems: Iterable[tuple[Problem, Messages]]) -> None:
        """Put a link for each fix beneath the messages in which its problem is shown."""
        while self._remedies:
            discard(self._remedies.pop())
        offered = set()
        for problem, messages in problems if self.subject.document.editable else ():
            for text, icon, apply in remedies_for(self.subject, problem, self.focus):
                if text not in offered:
                    offered.add(text)
                    self._remedies.append(remedy := link(text, partial(self.subject.window.commands.call, apply), icon))
                    messages.column.addWidget(remedy)

    def focus(self, setting: str | None = None) -> None:
        """Put the cursor in a setting's field, or in the main one."""

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and self._locked:  # Unfolding may have made new fields.
            self.lock(True)
        return super().viewportEvent(event)

    def lock(self, locked: bool) -> None:
        """A graph that cannot be edited can still be read, unfolded and copied from."""
        if locked or self._locked:
            self._locked = locked
            for child in self.content.findChildren(QWidget):
                if isinstance(child, QLineEdit | QPlainTextEdit):
                    child.setReadOnly(locked or child.property("role") == "preview")
                elif isinstance(child, QAbstractButton | QComboBox) and not isinstance(child, Disclosure):
                    child.setEnabled(not locked or bool(child.property("navigates")))
