"""Choosing a model of one provider or local server: its endpoint, a key, the models that it lists, and a test.

Nothing is saved until the test has passed. At the provider's usual endpoint the model is then named as it is, and the
key is the provider's. At any other, both go into a profile, since only a profile can hold an endpoint.
"""

import asyncio
import os
import re
from typing import Any

from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QLineEdit, QWidget

from stepwire.errors import GraphError, StorageError
from stepwire.graph.validation import validated
from stepwire.services.models.catalog import Provider
from stepwire.services.models.endpoints import Endpoint
from stepwire.settings import Profile, key_entry, stored_key, write_keyring
from stepwire.values.updates import REMOVE, numbered_name, with_value
from stepwire_studio import widgets
from stepwire_studio.child_process import ask_once
from stepwire_studio.forms.base import column, line, link, small
from stepwire_studio.settings.host import Host
from stepwire_studio.settings.model_list import ModelList
from stepwire_studio.settings.probing import PROBE, TestButton, message_of

_QUIET_MILLISECONDS = 500
_NO_ADDRESS = "An endpoint begins with http:// or https://."


class ProviderPage(QWidget):
    def __init__(self, host: Host, provider: Provider) -> None:
        super().__init__()
        self._host, self._provider = host, provider
        self._usual = Endpoint(provider.id, Profile(model=f"{provider.id}/"), provider.id, "").address
        self._listing: asyncio.Task[None] | None = None
        self._listed_for: tuple[str, str] | None = None
        self._address = QLineEdit(self._address_in_use(), placeholderText="Such as http://localhost:8000/v1")
        self._address.setAccessibleName("Endpoint")
        self._address.editingFinished.connect(self._list_if_changed)
        self._address.textEdited.connect(lambda: self._choice_changed())
        self._key = QLineEdit(echoMode=QLineEdit.EchoMode.Password)
        self._key.setAccessibleName("API key")
        self._key_note = small()
        self._pasted = QTimer(self, singleShot=True, interval=_QUIET_MILLISECONDS)
        self._pasted.timeout.connect(self._list_if_changed)
        self._key.textEdited.connect(lambda: self._pasted.start())
        self._key.textEdited.connect(lambda: self._choice_changed())  # A test under way is of the old key.
        self._models = ModelList()
        self._test = TestButton(host, "Test and Use", self._test_and_use)
        widgets.set_role(self._test.button, "primary")
        self._anyway = link("Use it anyway", lambda: host.spawn(self._use()), None)
        self._models.changed.connect(self._choice_changed)
        self._models.activated.connect(lambda: self._test.begin() if self._models.chosen else None)
        self._arrange()
        self._choice_changed()
        self._list()

    def _arrange(self) -> None:
        provider, layout = self._provider, column(self, 4)
        layout.setContentsMargins(14, 10, 14, 4)
        get_key = link("Get a key", lambda: QDesktopServices.openUrl(QUrl(provider.key_page)), "open-in-new")
        get_key.setToolTip(provider.key_page)
        layout.addWidget(widgets.label(provider.title, "heading"))
        for title, action, field in (
            ("Endpoint", None, self._address),
            ("API key, if it needs one" if provider.local else "API key", provider.key_page and get_key, self._key),
            ("Model", link("List again", self._list, "refresh"), self._models),
        ):
            layout.addSpacing(8)
            layout.addLayout(line(widgets.label(title, "strong"), action or None))
            layout.addWidget(field, int(field is self._models))
            if field is self._key:
                layout.addWidget(self._key_note)
        layout.addSpacing(6)
        layout.addLayout(line(self._test, self._anyway))
        self.setFocusProxy(self._address if not self._usual else self._models.field if provider.local else self._key)

    @property
    def has_unsaved_key(self) -> bool:
        return bool(self._key.text().strip())

    # What is typed, and what the settings already hold.

    @property
    def _own_address(self) -> str | None:
        """None for the provider's usual one. Raises GraphError for what is no address."""
        address = validated(Profile, {"model": "", "api_base": self._address.text().strip()}).api_base
        return address if address and address != self._usual else None

    def _address_in_use(self) -> str:
        profile = self._host.profiles.get(self._host.default_model, {})
        return str((self._is_ours(profile) and profile.get("api_base")) or self._usual)

    def _is_ours(self, profile: dict[str, Any]) -> bool:
        return str(profile.get("model")).startswith(f"{self._provider.id}/")

    def _profiles_at(self, address: str) -> dict[str, dict[str, Any]]:
        profiles = self._host.profiles.items()
        return {name: one for name, one in profiles if self._is_ours(one) and one.get("api_base") == address}

    async def _known_key(self, address: str | None) -> tuple[str, str]:
        """A key that the user has already given for this endpoint, and the variable that holds it, if one does."""
        provider = self._provider
        if address:
            places = [(name, [one.get("key_variable", "")]) for name, one in self._profiles_at(address).items()]
        else:
            places = [(provider.id, [provider.key_variable, *provider.other_key_variables])]
        for owner, variables in places:
            for variable in filter(os.environ.get, variables):
                return os.environ[variable].strip(), variable
            if key := await asyncio.to_thread(stored_key, owner):
                return key, ""
        return "", ""

    # Listing.

    def _list_if_changed(self) -> None:
        if (self._address.text(), self._key.text()) != self._listed_for:
            self._list()

    def _list(self) -> None:
        self._pasted.stop()
        if self._listing:
            self._listing.cancel()
        self._listed_for = self._address.text(), self._key.text()
        self._listing = self._host.spawn(self._ask_for_models())

    async def _ask_for_models(self) -> None:
        try:
            address = self._own_address
        except GraphError:
            return self._models.say(_NO_ADDRESS, "error")
        known, variable = await self._known_key(address)
        self._describe_key(bool(known), variable)
        key = self._key.text().strip() or known
        if not (address or self._usual):
            return self._models.say("Give the endpoint to see its models.")
        if not (key or address or self._provider.local):
            return self._models.say("Paste a key to see the models.")
        self._models.say("Asking for the models…")
        answer = await ask_once(PROBE, {"list": self._provider.id, "api_base": address, "key": key or None})
        if not answer.get("ok"):
            return self._models.say(message_of(answer), "error")
        if not answer["models"]:
            return self._models.say("It lists no models for chat. Load one there, or type its name above.")
        default = self._host.default_model
        current = self._host.profiles.get(default, {}).get("model", default)
        return self._models.show_models(answer["models"], current.removeprefix(f"{self._provider.id}/"))

    def _describe_key(self, is_known: bool, variable: str) -> None:
        self._key.setPlaceholderText("Paste a new one to replace it" if is_known else "Paste it here")
        stored = (
            "One is stored in this system's keyring."
            if is_known
            else "It goes into this system's keyring, and never into a file."
        )
        self._key_note.setText(f"It comes from {variable}." if variable else stored)
        widgets.set_role(self._key_note, "muted")

    # Testing and saving.

    def _choice_changed(self) -> None:
        model = self._models.chosen
        self._test.reset(f"Sends one short message to {model}." if model else "Choose a model.")
        self._test.button.setEnabled(bool(model))
        self._anyway.hide()

    def _choice(self, address: str | None) -> tuple[str, dict[str, Any] | None]:
        """The name for the settings, and the profile that goes with it. One that is already there keeps its name."""
        own_name = self._models.chosen.removeprefix(f"{self._provider.id}/")
        model = f"{self._provider.id}/{own_name}"
        if not address:
            return model, None
        for name, profile in self._profiles_at(address).items():
            if profile["model"] == model:
                return name, profile
        # Under the model's bare name, the profile would take over the graphs that mean the provider's own.
        name = numbered_name("my-" + own_name.rpartition("/")[2], self._host.profiles)
        return name, {"model": model, "api_base": address}

    async def _test_and_use(self) -> None:
        try:
            address = self._own_address
        except GraphError:
            return self._test.say(_NO_ADDRESS, "error")
        name, profile = self._choice(address)
        key = self._key.text().strip() or (await self._known_key(address))[0]
        works = await self._test.send({"test": name, "profile": profile, "key": key or None})
        self._anyway.setVisible(not works)
        return await self._use() if works else None

    async def _use(self) -> None:
        address = self._own_address
        (name, profile), (known, known_in) = self._choice(address), await self._known_key(address)
        variable = known_in
        if key := self._key.text().strip() or (known if profile and not known_in else ""):
            variable = await self._store(name if profile else self._provider.id, key, known_in)
        if self._host.use(name, profile and with_value(profile, "key_variable", variable or REMOVE)):
            self._anyway.hide()

    async def _store(self, owner: str, key: str, known_in: str) -> str:
        """Gives the variable that holds the key, where the keyring cannot or where that variable would overrule it."""
        variable = known_in or re.sub(r"\W", "_", f"{owner.upper()}_API_KEY", flags=re.ASCII)
        try:
            await asyncio.to_thread(write_keyring, key_entry(owner), key, variable)
        except StorageError:
            why = "This system has no keyring, or it is locked"
        else:
            why = f"{known_in} overrules the keyring" if known_in and owner == self._provider.id else ""
        self._key.clear()
        self._listed_for = self._address.text(), ""
        self._describe_key(True, "")
        if not why:
            return ""
        self._host.set_variable(variable, key)
        self._key_note.setText(f"{why}, so this key lasts until the studio closes. To keep it, set {variable}.")
        widgets.set_role(self._key_note, "warning")
        return variable
