"""An empty view, with buttons for what to do next."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout

from stepwire_studio import widgets
from stepwire_studio.shell.banner import Buttons


class Invitation(widgets.EmptyState):
    def __init__(
        self, icon: str, title: str, hint: str, offers: Buttons, call: Callable[[Callable[[], object]], None]
    ) -> None:
        """The first of the `offers` stands out. `call` runs the one that is chosen."""
        super().__init__(icon, title, hint)
        row, layout = QHBoxLayout(), self.layout()
        assert isinstance(layout, QVBoxLayout)
        row.setContentsMargins(0, 12, 0, 0)
        row.setSpacing(8)
        row.addStretch()
        for number, (text, run) in enumerate(offers.items()):
            row.addWidget(button := QPushButton(text))
            button.clicked.connect(partial(call, run))
            widgets.set_role(button, None if number else "primary")
        row.addStretch()
        layout.insertLayout(layout.count() - 1, row)
