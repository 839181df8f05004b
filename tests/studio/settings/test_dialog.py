import subprocess
import sys

import keyring
import pytest
from keyring.backends.fail import Keyring as NoKeyring
from PySide6.QtWidgets import QLabel, QTabWidget

from stepwire.settings import load_settings, settings_path, stored_key
from support.graphs import document
from support.scripted_server import ScriptedServer


@pytest.fixture
def dialog(studio, inspector, stored_keys):
    inspector.open(document("start-done"))
    studio.trigger("settings.models")
    dialog = studio.dialog()
    dialog.activateWindow()
    studio.wait(dialog.isActiveWindow)
    return dialog


def words(dialog):
    return " ".join(label.text() for label in dialog.findChildren(QLabel) if label.isVisible())


def by_name(dialog):
    dialog.chooser.sources.setCurrentRow(dialog.chooser.sources.count() - 1)


def test_it_says_that_the_embedded_model_is_small_until_another_is_chosen_with_its_key(studio, inspector, dialog):
    button = inspector.panels.model_button()
    assert "They are small" in words(dialog) and button.text().endswith("small")
    assert "3.4 GB" in words(dialog) and inspector.widget("Use SmolLM2 1.7B").isEnabled()
    by_name(dialog)
    inspector.fill("Model", "anthropic/claude-haiku-4-5")
    inspector.fill("API key", " sk-typed ")
    studio.press("Done")
    studio.wait(lambda: stored_key("anthropic") == "sk-typed")
    assert load_settings().model == button.text() == "anthropic/claude-haiku-4-5"
    assert "sk-typed" not in settings_path().read_text()


def test_without_a_keyring_the_key_stays_and_the_message_names_the_variable(studio, inspector, dialog):
    keyring.set_keyring(NoKeyring())
    by_name(dialog)
    inspector.fill("Model", "openai/gpt-5")
    inspector.fill("API key", "sk-typed")
    studio.press("Done")
    studio.wait(lambda: "Close again" in words(dialog))
    assert "keyring is missing" in words(dialog) and "OPENAI_API_KEY" in words(dialog)
    assert inspector.widget("API key").text() == "sk-typed"


def test_a_profile_is_flagged_while_invalid_and_then_tested_on_its_endpoint(studio, inspector, dialog):
    dialog.findChild(QTabWidget).setCurrentIndex(1)
    studio.press("Add profile")
    inspector.fill("Profile name", "mine", enter=True)
    inspector.fill("Model", "openai/tiny")
    inspector.fill("Endpoint", "localhost")
    studio.wait(lambda: "begins with http" in words(dialog))
    with ScriptedServer("<i>Hello</i>") as server:
        inspector.fill("Endpoint", server.url)
        studio.press("Test")
        studio.wait(lambda: "It works. It answered “<i>Hello</i>”" in words(dialog), 120)
    assert load_settings().profiles["mine"].api_base == server.url


def test_a_renamed_profile_keeps_its_key_and_its_place(studio, inspector, dialog):
    dialog.findChild(QTabWidget).setCurrentIndex(1)
    studio.press("Add profile")
    inspector.fill("Model", "openai/tiny")
    inspector.fill("API key", "sk-typed", enter=True)
    studio.wait(lambda: stored_key("profile") == "sk-typed")
    dialog._change("fallbacks", ["profile"], False)
    inspector.fill("Profile name", "office", enter=True)
    studio.wait(lambda: (stored_key("profile"), stored_key("office")) == (None, "sk-typed"))
    studio.wait(lambda: "Stored in" in words(dialog))
    assert load_settings().fallbacks == ["office"]


def test_a_search_providers_key_is_stored_under_its_name(studio, inspector, dialog):
    dialog.findChild(QTabWidget).setCurrentIndex(2)
    inspector.fill("Exa key", "typed", enter=True)
    assert studio.wait(lambda: stored_key("exa_ai")) == "typed"


def test_a_damaged_settings_file_is_reported_and_left_alone(studio, inspector):
    inspector.open(document("start-done"))
    settings_path().parent.mkdir(exist_ok=True)
    settings_path().write_text('{"format": 9}')
    studio.trigger("settings.models")
    assert "format 9" in studio.messages() and settings_path().read_text() == '{"format": 9}'


def test_the_panels_import_no_heavy_library():
    program = (
        "import sys, stepwire_studio.settings.dialog; from stepwire.services.tools import catalog;"
        "catalog.built_in_tools(); print(*{'litellm', 'networkx', 'mcp', 'httpx', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"
