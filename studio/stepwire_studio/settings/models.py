"""The models that a user can choose from, as the settings and the inspector name them."""

from contextlib import suppress

from stepwire.errors import StepwireError
from stepwire.settings import SUGGESTED_MODELS, UserSettings, default_model, is_small, load_settings, model_label
from stepwire_studio.forms import Assist
from stepwire_studio.forms.simple import Picker
from stepwire_studio.forms.suggestions import Suggestion


class ModelPicker(Picker):
    """A node's model. Left empty, it names the default one."""

    composite = True
    explains_itself = True

    def __init__(self, assist: Assist) -> None:
        super().__init__(assist, model_options)

    def show_value(self) -> None:
        super().show_value()
        name, is_weak = default_model_text()
        self.field.setPlaceholderText(f"Default: {name}" + " (small)" * is_weak)


def model_options(settings: UserSettings | None = None) -> list[Suggestion]:
    profiles = []
    with suppress(StepwireError):  # The settings dialog says what is wrong with the file.
        named = (settings or load_settings()).profiles
        profiles = [Suggestion(name, f"Your profile for {profile.model}") for name, profile in named.items()]
    return profiles + [
        Suggestion(name, "Embedded, small" if name.startswith("local/") else "") for name in SUGGESTED_MODELS
    ]


def default_model_text() -> tuple[str, bool]:
    """A short name of the model that serves nodes which name none, and whether it is the small embedded one."""
    try:
        return model_label(name := default_model()), is_small(name)
    except StepwireError:
        return "Settings need mending", False
