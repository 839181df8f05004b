"""The messages that the prompt makes, as the model will be sent them."""

from functools import partial

from PySide6.QtWidgets import QWidget

from stepwire.errors import counted
from stepwire.values.files import described
from stepwire.values.messages import Message, files_of, text_of, tool_calls_of
from stepwire_studio import theme, widgets
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.richtext import Page, Span, aside, link

_MOST_MESSAGES = 40
_MOST_CHARACTERS = 8000
_TONES = {"user": "accent", "assistant": "violet"}


class RenderedMessages(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._messages: list[Message] = []
        self._size = widgets.label("", "muted")
        self._size.setAccessibleName("Size of the messages")
        self._size.setToolTip(
            widgets.tooltip("Models count a little differently. Each answer gives its model's count.")
        )
        self._fault = small(role="warning")
        self._fault.hide()
        self.page = Page("Messages")
        self.page.document().setDocumentMargin(0)
        layout = column(self)
        layout.addLayout(heading := line(widgets.label("Messages", "strong"), self._size))
        heading.setContentsMargins(0, 8, 0, 0)
        layout.addWidget(self._fault)
        layout.addWidget(self.page, 1)
        theme.events.changed.connect(self._write)

    def show_messages(self, messages: list[Message]) -> None:
        if messages != self._messages:
            self._messages = messages
            self._write()

    def show_size(self, tokens: int) -> None:
        files = sum(len(files_of(message)) for message in self._messages)
        size = f"about {counted(tokens, 'token')}" + (f", and {counted(files, 'file')}" if files else "")
        self._size.setText(f"{counted(len(self._messages), 'message')} · {size}")

    def show_fault(self, text: str) -> None:
        """The last good messages stay, so that the page does not jump while an expression is half typed."""
        widgets.show_text(self._fault, text[:600])

    def _write(self) -> None:
        messages, half = self._messages, _MOST_MESSAGES // 2
        left_out = max(0, len(messages) - _MOST_MESSAGES)
        with self.page.rewritten(keep_place=True):
            for number, message in enumerate(messages[:half] + messages[half + left_out :]):
                if left_out and number == half:
                    show = partial(show_value, self, "Messages", messages)
                    self.page.say(link(f"And {counted(left_out, 'more message')}", show, small=True), above=8)
                self._write_one(message)

    def _write_one(self, message: Message) -> None:
        page, text = self.page, text_of(message)
        with page.card(_TONES.get(message["role"], "")):
            page.say(Span(message["role"].upper(), "muted", strong=True, small=True), above=0)
            for file in files_of(message):
                page.say(aside(f"Attached: {described(file)}"))
            if text:
                page.say(Span(text[:_MOST_CHARACTERS]))
            if (more := len(text) - _MOST_CHARACTERS) > 0:
                show = partial(show_value, self, "Message", text)
                page.say(link(f"And {counted(more, 'more character')}", show, small=True))
            for call in tool_calls_of(message):
                page.say(Span(f"{call['function']['name']} {call['function']['arguments'][:400]}", mono=True))
