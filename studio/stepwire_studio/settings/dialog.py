"""The settings: which model serves graphs, the way to it and its key. A valid change is saved at once."""

import asyncio
import os
from collections.abc import Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QDialog, QPushButton, QTabWidget, QWidget

from stepwire.errors import GraphError, StepwireError
from stepwire.graph.validation import validated
from stepwire.settings import EMBEDDED_MODEL, UserSettings, load_settings, model_label, move_key, save_settings
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio import widgets
from stepwire_studio.forms import Field, Form, schema_of
from stepwire_studio.forms.base import column, line
from stepwire_studio.forms.field import Messages
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.forms.simple import NameField
from stepwire_studio.settings.chooser import Chooser
from stepwire_studio.settings.connection import Connection
from stepwire_studio.settings.key_field import KeyField
from stepwire_studio.settings.profiles import ProfileEditor, Profiles, following, model_editor
from stepwire_studio.settings.provider_page import ProviderPage
from stepwire_studio.settings.web_search import WebSearchPage
from stepwire_studio.window import MainWindow


class SettingsDialog(QDialog):
    """It is the `Host` of its pages."""

    saved = Signal()
    environment_changed = Signal()
    chosen = Signal(str)

    def __init__(self, window: MainWindow, keeps_default: bool = False) -> None:
        """Raises if the settings file cannot be read, so that it is never replaced unseen.

        If it `keeps_default`, using a model saves the way to it, tells its name by `chosen`, and closes the dialog.
        """
        self._values: dict[str, Any] = load_settings().model_dump(exclude_defaults=True)
        super().__init__(window)
        self._window, self._tasks = window, list[asyncio.Task[None]]()
        self._keeps_default = keeps_default
        self._unsaved = self._warned = False
        self._moving: asyncio.Task[None] | None = None
        self.setWindowTitle("Models and keys")
        self.resize(880, min(640, self.screen().availableSize().height() - 60))
        self._timer = QTimer(self, singleShot=True, interval=300)
        self._timer.timeout.connect(self.save)
        self._faults = Messages()
        done = QPushButton("Done", autoDefault=False)
        widgets.set_role(done, "primary")
        done.clicked.connect(self.reject)
        tabs = QTabWidget()
        self._in_use = widgets.ElidedLabel(role="muted")
        self.chooser = Chooser(self, self._by_name_page())
        tabs.addTab(self.chooser, "Choose a model" if keeps_default else "Default model")
        tabs.addTab(self._profiles_page(), "Profiles")
        tabs.addTab(WebSearchPage(self), "Web search")
        layout = column(self, 8)
        layout.setContentsMargins(8, 8, 8, 16)
        layout.addWidget(tabs, 1)
        layout.addWidget(self._faults)
        layout.addLayout(foot := line(self._in_use, spacing=12))
        foot.addWidget(done, 0, Qt.AlignmentFlag.AlignBottom)
        for part in (foot, self._faults):
            part.setContentsMargins(14, 0, 14, 0)
        self._refresh()
        self.chooser.show_default()

    def _by_name_page(self) -> QWidget:
        page = Scroller()
        settings = schema_of(UserSettings)["properties"]
        about = "Choose a profile, or type any name that LiteLLM knows, such as one of Bedrock or Vertex AI."
        shown = {"model": settings["model"] | {"description": about}}
        shown |= {name: settings[name] | {"x-advanced": True} for name in ("fallbacks", "embedding_model")}
        self._form = Form({"properties": shown}, special=partial(model_editor, True))
        self._form.changed.connect(self._change)
        self._connection = Connection(self)
        self._form.add_before_more(self._connection)
        page.column.addWidget(self._form)
        return page

    def _profiles_page(self) -> QWidget:
        page = Scroller()
        about = (
            "A profile gives a model a name of your own, with its endpoint, key and prices: for a server of yours, or "
            "a second account. Use that name as the default model or in a node."
        )
        self._profiles = Field("Profiles", Profiles(partial(ProfileEditor, self), "profile", {"model": ""}), about)
        self._profiles.edited.connect(partial(self._change, "profiles"))
        page.column.addWidget(self._profiles)
        return page

    @property
    def default_model(self) -> str:
        return str(self._values.get("model") or "").strip() or EMBEDDED_MODEL

    @property
    def profiles(self) -> dict[str, dict[str, Any]]:
        return as_dict(self._values.get("profiles"))

    def use(self, name: str, profile: dict[str, Any] | None = None) -> bool:
        if profile:
            self._values = with_value(self._values, ("profiles", name), profile)
        if not self._keeps_default:
            self._change("model", REMOVE if name == EMBEDDED_MODEL else name, False)
            return not self._unsaved
        self._unsaved = True
        if is_saved := self.save():
            self.chosen.emit(name)
            self.reject()
        return is_saved

    def set_variable(self, variable: str, key: str) -> None:
        os.environ[variable] = key
        self.environment_changed.emit()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks = [task for task in self._tasks if not task.done()] + [self._window.spawn(work)]
        return self._tasks[-1]

    def _change(self, name: str, value: Any, typing: bool) -> None:
        before = self.profiles
        self._values, self._unsaved, self._warned = with_value(self._values, name, value), True, False
        after = self.profiles
        for old in before.keys() - after.keys():
            new = next(iter(after.keys() - before.keys()), None)
            self._values = following(self._values, old, new)
            self._moving = self.spawn(self._move_key(self._moving, old, new, str(before[old].get("model", ""))))
        self._timer.start()
        if not typing:
            self.save()

    async def _move_key(self, earlier: asyncio.Task[None] | None, old: str, new: str | None, model: str) -> None:
        if earlier:
            await asyncio.wait([earlier])
        await asyncio.to_thread(move_key, old, new, model)
        for key in self.findChildren(KeyField):
            key.look_again()

    def _refresh(self) -> None:
        self._form.set_value(self._values)
        self._profiles.set_value(self._values.get("profiles", REMOVE))
        name = self.default_model
        self._connection.point_at(name, self.profiles.get(name))
        self.chooser.mark_default()
        override = os.environ.get("STEPWIRE_MODEL")
        in_use = f"Nodes that name no model use {model_label(name)}."
        self._in_use.setText(f"STEPWIRE_MODEL is set, so runs use {override} instead." if override else in_use)
        widgets.set_role(self._in_use, "warning" if override else "muted")

    def save(self) -> bool:
        self._timer.stop()
        self._refresh()
        if self._unsaved:
            try:
                save_settings(validated(UserSettings, self._values))
            except StepwireError as error:
                faults = [one.message for one in error.problems] if isinstance(error, GraphError) else [str(error)]
                self._faults.set_findings([("error", f"Not saved. {fault}") for fault in faults])
                return False
            self._unsaved = False
            self._faults.set_findings([])
            self.saved.emit()
        return True

    def reject(self) -> None:
        self._window.spawn(self._close())

    async def _close(self) -> None:
        """What cannot be saved holds the dialog open once, so that it is not lost unnoticed."""
        for name in self.findChildren(NameField):
            name.finish()
        if self._moving:
            await asyncio.wait([self._moving])
        keys_stored = [await key.store_typed() for key in self.findChildren(KeyField)]
        is_untested = any(page.has_unsaved_key for page in self.findChildren(ProviderPage))
        if (self.save() and all(keys_stored) and not is_untested) or self._warned:
            for task in self._tasks:
                task.cancel()
            self.accept()
        else:
            self._warned = True
            what = "The key is saved once you press Test and Use" if is_untested else "Something here is not saved"
            warning = ("warning", f"{what}. Close again to leave without it.")
            self._faults.set_findings([*self._faults.findings, warning])
