import json
from pathlib import Path

import pytest

from stepwire import settings
from stepwire.errors import StorageError, UsageError
from stepwire.settings import Profile, UserSettings, default_model, load_settings, move_key, save_settings
from support.asking import asking


def test_the_default_model_comes_from_the_nearest_source(monkeypatch):
    assert settings.is_small(default_model())
    save_settings(UserSettings(model="强", profiles={"强": Profile(model="openai/gpt-5")}))
    assert default_model() == "强" and not settings.is_small("强")
    monkeypatch.setenv("STEPWIRE_MODEL", "b")
    assert (default_model(), default_model("c")) == ("b", "c")


def test_settings_as_windows_saves_them_are_read(home):
    home.mkdir()
    (home / "settings.json").write_bytes(b'\xef\xbb\xbf{\r\n"format": 1, "model": "a"}\r\n')
    assert load_settings().model == "a"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"format": 2}, "format 2"),
        ({"modle": "a"}, "Did you mean 'model'"),
        ({"profiles": {"a": {"model": "m", "key_variable": "sk-123"}}}, "not the key itself"),
        ({"profiles": {"a": {"model": "m", "api_base": "localhost:8000"}}}, "begins with http"),
        ({"profiles": {"a": {"model": "m", "input_price": 1}}}, "both"),
    ],
)
def test_bad_settings_stop_a_run_and_name_the_file(bench, configure, written, said):
    configure(**written)
    with pytest.raises(UsageError, match=f"settings.json.*{said}"):
        bench.run(asking())


def test_a_key_that_no_keyring_kept_is_reported():
    with pytest.raises(StorageError, match="Set OPENAI_API_KEY instead"):
        settings.store_key("openai", "sk-1")


STORED = Path(__file__).with_name("settings_format_1.json").read_text(encoding="utf-8")
MANUAL = (Path(__file__).parents[1] / "docs" / "models.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("text", [STORED, MANUAL.split("```json")[1].partition("```")[0]], ids=["format 1", "manual"])
def test_settings_load_and_survive_a_save(home, text):
    home.mkdir()
    settings.settings_path().write_text(text)
    save_settings(load_settings())
    assert json.loads(settings.settings_path().read_text()) == json.loads(text)


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("office", "lab", {"lab": "theirs", "openai": "mine"}),
        ("office", None, {"openai": "mine"}),
        ("openai", "lab", {"office": "theirs", "lab": "mine", "openai": "mine"}),
        ("keyless", "office", {"openai": "mine"}),
        ("keyless", "openai", {"office": "theirs", "openai": "mine"}),
        ("office", "openai", {"office": "theirs", "openai": "mine"}),
    ],
)
def test_a_key_follows_its_profile_and_the_providers_key_stays(monkeypatch, old, new, left):
    keys = {"office": "theirs", "openai": "mine"}
    monkeypatch.setattr("stepwire.settings.stored_key", keys.get)
    monkeypatch.setattr("stepwire.settings.store_key", keys.__setitem__)
    move_key(old, new, "openai/tiny")
    assert {owner: key for owner, key in keys.items() if key} == left
