"""The models that a user can choose from, as the settings and the inspector name them."""

from contextlib import suppress

from stepwire.errors import StepwireError
from stepwire.settings import LOCAL, SUGGESTED_MODELS, UserSettings, default_model, is_small, load_settings, model_label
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
    own: dict[str, str] = {}
    with suppress(StepwireError):  # The settings dialog says what is wrong with the file.
        settings = settings or load_settings()
        own = {settings.model: "Your default"} if settings.model else {}
        own |= {name: f"Your profile for {profile.model}" for name, profile in settings.profiles.items()}
    others = [Suggestion(name, "Embedded, small" * name.startswith(LOCAL)) for name in SUGGESTED_MODELS]
    return [Suggestion(*pair) for pair in own.items()] + [option for option in others if option.text not in own]


def default_model_text() -> tuple[str, bool]:
    """A short name of the model that serves nodes which name none, and whether it is the small embedded one."""
    try:
        return model_label(name := default_model()), is_small(name)
    except StepwireError:
        return "Settings need mending", False
