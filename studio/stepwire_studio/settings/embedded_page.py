"""The models that run inside Stepwire. One click downloads one, tests it and makes it the default."""

from PySide6.QtWidgets import QFrame

from stepwire.services.models.catalog import EMBEDDED_MODELS, EmbeddedModel
from stepwire.values.files import size_text
from stepwire_studio import widgets
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.probing import TestButton

_ABOUT = (
    "They run on this machine with no account, and are good for learning Stepwire. They are small: often wrong, and "
    "weak with tools. For real work, choose a provider or a local server on the left."
)


class _Offer(QFrame):
    def __init__(self, host: Host, model: EmbeddedModel) -> None:
        super().__init__()
        self._host, self._model = host, model
        widgets.set_role(self, "card")
        self._size, self._in_use = widgets.label("", "muted"), widgets.label("In use", "success")
        self._test = TestButton(host, "", self._use)
        self._test.button.setAccessibleName(f"Use {model.title}")
        layout = column(self)
        layout.setContentsMargins(12, 10, 12, 12)
        layout.addLayout(line(widgets.label(model.title, "strong"), self._size, self._in_use, grow=1, spacing=10))
        layout.addWidget(small(model.note))
        layout.addWidget(self._test)

    def refresh(self) -> None:
        model = self._model
        size, is_here = size_text(model.download_mb * 1_000_000), model.downloaded()
        is_default = self._host.default_model == model.name
        self._size.setText(f"{size}, downloaded" if is_here else f"{size} to download, once")
        self._in_use.setVisible(is_default)
        self._test.set_text(f"Download and Use ({size})" if not is_here else "Test" if is_default else "Use")

    async def _use(self) -> None:
        if await self._test.send({"test": self._model.name}):
            self._host.use(self._model.name)


class EmbeddedPage(Scroller):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self.column.setSpacing(10)
        self.column.addWidget(widgets.label("Embedded models", "heading"))
        self.column.addWidget(widgets.label(_ABOUT, "muted", wrap=True))
        self._offers = [_Offer(host, model) for model in EMBEDDED_MODELS]
        for offer in self._offers:
            self.column.addWidget(offer)

    def refresh(self) -> None:
        for offer in self._offers:
            offer.refresh()
