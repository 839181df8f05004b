"""Shows a template beneath its field, filled in with the values of the last run."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from stepwire.errors import Failure
from stepwire_studio import widgets
from stepwire_studio.forms.base import Assist, Disclosure, column, small
from stepwire_studio.forms.text_box import TextBox

_MOST_CHARACTERS = 4000


class Preview(QWidget):
    """Hidden until there has been a run. For a `bare` expression it is one line, which says whether that was true."""

    def __init__(self, source: TextBox, assist: Assist, *, bare: bool) -> None:
        super().__init__()
        self._source, self._assist, self._bare = source, assist, bare
        self._column = column(self, 2)
        self._verdict = small()
        self._fold = Disclosure("With the last run's values")
        self._fold.set_open(True)
        self._fold.opened.connect(self._refresh)
        for part, shown in ((self._verdict, bare), (self._fold, not bare)):
            self._column.addWidget(part)
            part.setVisible(shown)
        self._filled: TextBox | None = None
        self.text: str | None = None
        self._timer = QTimer(self, singleShot=True, interval=80)
        self._timer.timeout.connect(self._refresh)
        self.hide()
        assist.preview_changed.connect(self.refresh_soon)

    def refresh_soon(self) -> None:
        self._timer.start()

    def _refresh(self) -> None:
        self.text = self._fill()
        self.setVisible(self.text is not None)
        if self.text is None:
            return
        if self._bare:
            self._verdict.setText(f"With the last run's values: {self.text[:1].lower()}{self.text[1:]}")
            return
        if not self._filled:
            self._filled = TextBox(most=8)
            self._filled.setReadOnly(True)
            self._filled.setAccessibleName("Preview")
            widgets.set_role(self._filled, "preview")
            self._column.addWidget(self._filled)
        self._filled.setVisible(self._fold.is_open)
        self._filled.show_text(self.text)

    def _fill(self) -> str | None:
        source = self._source.text()
        try:
            text = self._assist.preview(source, bare=self._bare) if source and self._source.isVisible() else None
        except Failure:  # Half typed. The checks say so if it stays that way.
            return self.text
        if text is None:
            return None
        more = len(text) - _MOST_CHARACTERS
        return text if more <= 0 else f"{text[:_MOST_CHARACTERS]}\n… and {more:,} more characters"
