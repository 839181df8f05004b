"""The user's settings: which models serve their graphs. Keys live in the keyring or the environment, never here."""

from __future__ import annotations

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from stepwire.errors import StorageError
from stepwire.exported_models import profile_settings
from stepwire.graph.file import read_versioned
from stepwire.graph.settings import Settings, setting
from stepwire.graph.validation import validated_file
from stepwire.home import config_folder, write_atomically, writing
from stepwire.system_keyring import KEYRING_SERVICE, keyring_value
from stepwire.values import Json

FORMAT = 1
SETTINGS_VARIABLE = "STEPWIRE_SETTINGS"
"""Names a file to use in place of the user's own settings."""
LOCAL = "local/"
EMBEDDED_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
TINY_MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
VISION_MODEL = "local/HuggingFaceTB/SmolVLM-256M-Instruct"
EMBEDDING_MODEL = "local/Xenova/all-MiniLM-L6-v2"
SUGGESTED_MODELS = (
    EMBEDDED_MODEL,
    "anthropic/claude-sonnet-4-5",
    "anthropic/claude-haiku-4-5",
    "openai/gpt-5",
    "openai/gpt-5-mini",
    "gemini/gemini-flash-latest",
    "ollama/llama3.2",
)
SMALL_MODEL_NOTICE = (
    "The embedded model needs no account, but it is small and often wrong. "
    "For real work, choose a stronger one in the settings, or set STEPWIRE_MODEL."
)
_PROVIDERS_OF_BARE_NAMES = {"claude": "anthropic", "gemini": "vertex_ai", "command": "cohere"}


class Profile(Settings):
    """A model and the way to it. A graph names the profile, and so holds no endpoint."""

    model: str = setting(..., "A LiteLLM name such as openai/gpt-5-mini, or local/ and a repository or path.")
    api_base: str | None = setting(None, "The server's address, such as http://localhost:8000/v1.", title="Endpoint")
    key_variable: str | None = setting(None, "The environment variable that holds the key, in place of the keyring.")
    fallbacks: list[str] = setting([], "Models or profiles to try, in order, when this one fails.")
    api_version: str | None = setting(None, "For Azure.", advanced=True)
    input_price: float | None = setting(
        None, "US dollars for a million tokens in.", title="Input, $ per million tokens", ge=0, advanced=True
    )
    output_price: float | None = setting(
        None, "US dollars for a million tokens out.", title="Output, $ per million tokens", ge=0, advanced=True
    )
    native_tools: bool | None = setting(None, "Whether it has tool calling; by default, found out.", advanced=True)
    native_schema: bool | None = setting(None, "Whether it can follow a schema; by default, found out.", advanced=True)
    vision: bool | None = setting(None, "Whether it can see pictures; by default, found out.", advanced=True)
    context_tokens: int | None = setting(None, "The context of a local or Ollama model.", ge=256, advanced=True)
    parameters: dict[str, Json] = setting({}, "Sent with every call, unless the node sets them.", advanced=True)

    @field_validator("key_variable")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name and not name.isidentifier():
            raise ValueError("give the name of an environment variable, such as MY_API_KEY, and not the key itself")
        return name

    @field_validator("api_base")
    @classmethod
    def _an_address(cls, address: str | None) -> str | None:
        if address and not address.strip().startswith(("http://", "https://")):
            raise ValueError("an endpoint begins with http:// or https://")
        return address and address.strip().rstrip("/").removesuffix("/chat/completions")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        if "api_key" in self.parameters:
            raise ValueError("a key does not belong in the settings; use key_variable or the keyring")
        return self


class UserSettings(Settings):
    format: Literal[1] = 1
    model: str | None = setting(None, "The model or profile for nodes that name none.")
    fallbacks: list[str] = setting([], "Tried, in order, when the default model fails.")
    profiles: dict[str, Profile] = setting({}, "Models by the names that graphs use.")
    embedding_model: str | None = setting(None, "For conditions by meaning and for memory.")

    def profile(self, name: str) -> Profile:
        """Any name that is not a profile's is a model's."""
        return self.profiles.get(name) or _plain_profile(**profile_settings(name))


_DEFAULTS = UserSettings()


@lru_cache(maxsize=64)
def _plain_profile(**settings: str) -> Profile:
    return Profile.model_validate(settings)


def settings_path() -> Path:
    return Path(named) if (named := os.environ.get(SETTINGS_VARIABLE)) else _settings_in(config_folder())


@lru_cache(maxsize=4)
def _settings_in(folder: Path) -> Path:
    """A model's call reads the settings several times, and making a path takes longer than looking at the file."""
    return folder / "settings.json"


def load_settings() -> UserSettings:
    path = settings_path()
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return _DEFAULTS
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}.") from None
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)
def _read(path: Path, _state: tuple[int, ...]) -> UserSettings:
    data = read_versioned(path, FORMAT)
    return validated_file(UserSettings, data, path)


def save_settings(settings: UserSettings, copy: Path | None = None) -> None:
    """With `copy`, they go to that file in place of the user's own, and others may read it."""
    path = copy or settings_path()
    text = json.dumps({"format": FORMAT, **settings.model_dump(exclude_defaults=True)}, indent=2, ensure_ascii=False)
    with writing(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, f"{text}\n".encode(), private=not copy)


def default_model(override: str | None = None) -> str:
    return (override or os.environ.get("STEPWIRE_MODEL") or load_settings().model or "").strip() or EMBEDDED_MODEL


def is_small(name: str) -> bool:
    return load_settings().profile(name).model in (EMBEDDED_MODEL, TINY_MODEL)


def model_label(name: str) -> str:
    return Path(name).name.removesuffix("-Instruct") if name.startswith(LOCAL) else name


def provider_of(model: str) -> str:
    """The owner of the key for a LiteLLM name."""
    provider, slash, _ = model.partition("/")
    return provider if slash else _PROVIDERS_OF_BARE_NAMES.get(model.partition("-")[0], "openai")


def key_entry(owner: str) -> str:
    """The keyring entry for the key of a profile or a provider."""
    return f"model:{owner}"


def stored_key(owner: str) -> str | None:
    return keyring_value(key_entry(owner))


def store_key(owner: str, value: str) -> None:
    variable = "the profile's key_variable" if owner in load_settings().profiles else f"{owner.upper()}_API_KEY"
    write_keyring(key_entry(owner), value.strip(), variable)


def move_key(old: str, new: str | None, model: str) -> None:
    """A profile's key follows it to a new name, or goes with it. Left behind, it would serve the next of that name."""
    key, provider = stored_key(old), provider_of(model)
    # A profile that is named after its provider shares the provider's entry, which is never replaced or removed.
    if new == provider and stored_key(provider):
        return
    if new:
        store_key(new, key or "")
    if key and old != provider:
        store_key(old, "")


def write_keyring(entry: str, value: str, variable: str) -> None:
    """An empty value deletes the entry. `variable` is what to suggest where there is no keyring."""
    import keyring
    from keyring.errors import KeyringError

    try:
        if value:
            keyring.set_password(KEYRING_SERVICE, entry, value)
            if keyring_value(entry) != value:  # A keyring that is switched off takes anything, and keeps nothing.
                raise KeyringError
        elif keyring_value(entry):
            keyring.delete_password(KEYRING_SERVICE, entry)
    except KeyringError:
        raise StorageError(f"This system's keyring is missing or locked. Set {variable} instead.") from None
