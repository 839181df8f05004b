"""Choosing the default model: where it may come from on the left, and a page for that on the right."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget, QWidget

from stepwire.services.models.catalog import EMBEDDED_MODELS, PROVIDERS
from stepwire_studio import theme
from stepwire_studio.forms.base import line
from stepwire_studio.settings.embedded_page import EmbeddedPage
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.provider_page import ProviderPage

_EMBEDDED, _BY_NAME = "embedded", "by name"
"""Sources besides the providers, which go by their ids."""
_SOURCE = Qt.ItemDataRole.UserRole


class Chooser(QWidget):
    def __init__(self, host: Host, by_name: QWidget) -> None:
        """`by_name` is the page for a model that is of none of the listed sources."""
        super().__init__()
        self._host = host
        self._embedded = EmbeddedPage(host)
        self._pages: dict[str, QWidget] = {_EMBEDDED: self._embedded, _BY_NAME: by_name}
        self._stack = QStackedWidget()
        for page in self._pages.values():
            self._stack.addWidget(page)
        self.sources = QListWidget()
        self.sources.setAccessibleName("Where the model comes from")
        self.sources.setFixedWidth(210)
        self.sources.setIconSize(QSize(18, 18))
        self._rows: dict[str, QListWidgetItem] = {}
        offered = [provider for provider in PROVIDERS.values() if provider.offered]
        self._add("Providers", {one.id: one.title for one in offered if not one.local})
        self._add("On your machine", {_EMBEDDED: "Embedded"} | {one.id: one.title for one in offered if one.local})
        self._add("Other", {_BY_NAME: "A profile, or any name"})
        self.sources.currentItemChanged.connect(self._turn_to)
        self.sources.itemClicked.connect(lambda row: row.data(_SOURCE) and self._pages[row.data(_SOURCE)].setFocus())
        self.setLayout(layout := line(self.sources, self._stack, grow=1))
        layout.setContentsMargins(6, 6, 0, 0)

    def show_default(self) -> None:
        self.sources.setCurrentItem(self._rows[self._source_of_default()])

    def mark_default(self) -> None:
        in_use = self._source_of_default()
        for source, row in self._rows.items():
            row.setIcon(
                theme.icon("check-circle", "success") if source == in_use else theme.icon("circle-small", "faint")
            )
        self._embedded.refresh()

    def _source_of_default(self) -> str:
        name = self._host.default_model
        if any(model.name == name for model in EMBEDDED_MODELS):
            return _EMBEDDED
        provider, slash, _ = str(self._host.profiles.get(name, {}).get("model", name)).partition("/")
        return provider if slash and provider in self._rows else _BY_NAME

    def _add(self, title: str, sources: dict[str, str]) -> None:
        heading = QListWidgetItem(title, self.sources)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)
        font = heading.font()
        font.setBold(True)
        font.setPointSizeF(self.font().pointSizeF() * 0.88)
        heading.setFont(font)
        for source, text in sources.items():
            self._rows[source] = QListWidgetItem(text, self.sources)
            self._rows[source].setData(_SOURCE, source)

    def _turn_to(self, row: QListWidgetItem) -> None:
        """A provider's page is made when it is first shown, since it asks for the models at once."""
        if (source := row.data(_SOURCE)) not in self._pages:
            self._pages[source] = ProviderPage(self._host, PROVIDERS[source])
            self._stack.addWidget(self._pages[source])
        self._stack.setCurrentWidget(self._pages[source])
