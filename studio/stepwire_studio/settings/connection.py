"""The key of a model or a profile that is in the settings, and a button that tries it."""

from typing import Any

from PySide6.QtWidgets import QWidget

from stepwire.settings import LOCAL, key_entry, provider_of
from stepwire_studio import widgets
from stepwire_studio.forms.base import column
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.key_field import KeyField
from stepwire_studio.settings.probing import TestButton

_KEYLESS = (LOCAL, "ollama/", "ollama_chat/")


class Connection(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host, self._name = host, ""
        self._label = widgets.label()
        self.key = KeyField(host.spawn, "API key")
        self._test = TestButton(host, "Test", self._run_test)
        layout = column(self, 4)
        layout.addWidget(self._label)
        layout.addWidget(self.key)
        layout.addSpacing(4)
        layout.addWidget(self._test)

    def point_at(self, name: str, profile: dict[str, Any] | None) -> None:
        model = str(profile.get("model", "")) if profile else name
        provider = provider_of(model)
        if name != self._name:
            self._name = name
            self._test.reset("Sends one short message.")
        needs_key = bool(model) and not model.startswith(_KEYLESS)
        self._label.setText("API key" if profile else f"API key for {provider}")
        for part in (self._label, self.key):
            part.setVisible(needs_key)
        if needs_key:
            variable = (profile or {}).get("key_variable") or f"{provider.upper()}_API_KEY"
            self.key.point_at(key_entry(name if profile else provider), str(variable))

    async def _run_test(self) -> None:
        if self._host.save() and await self.key.store_typed():
            await self._test.send({"test": self._name})
        else:
            self._test.say("Mend what is marked in red first.", "error")
