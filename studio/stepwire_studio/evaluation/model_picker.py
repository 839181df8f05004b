"""Choosing a model for one purpose, such as a variant or a judge, with a way to set up one that is not yet known."""

from stepwire_studio import dialogs, inspector
from stepwire_studio.forms import Assist
from stepwire_studio.forms.base import link
from stepwire_studio.settings.models import ModelPicker
from stepwire_studio.window import MainWindow


class AnyModelPicker(ModelPicker):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(Assist())
        self.accessory = link("Set up a model…", lambda: window.spawn(self._set_up(window)), "cog-outline")

    async def _set_up(self, window: MainWindow) -> None:
        from stepwire_studio.settings.dialog import SettingsDialog  # It is slow to import, and seldom needed here.

        panels, dialog = inspector.of(window), SettingsDialog(window, keeps_default=True)
        dialog.saved.connect(panels.settings_changed)
        dialog.environment_changed.connect(panels.environment_changed)
        dialog.chosen.connect(self.commit)
        await dialogs.show(dialog)
