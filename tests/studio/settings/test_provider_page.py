import os

import keyring
import pytest
from keyring.backends.fail import Keyring as NoKeyring
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QTreeWidget

from stepwire.settings import load_settings, settings_path, stored_key
from support.debugging import Debugging
from support.graphs import document
from support.scripted_server import KEY, Refuse


def list_models(exchange):
    exchange.server.keys.append(exchange.headers.get("Authorization", "").removeprefix("Bearer "))
    exchange.send_json(200, {"data": [{"id": name} for name in exchange.server.models]})


@pytest.fixture
def server(serve, monkeypatch):
    """It stands where OpenAI's usual endpoint would be."""
    server = serve("Hello", default=False)
    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", list_models, raising=False)
    server.models = ["gpt-4o-mini", "gpt-4.1", "text-embedding-3-small"]
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    return server


@pytest.fixture
def debugging(studio, server, stored_keys):
    return Debugging(studio, document("start-ask-done", ask={"type": "llm", "prompt": "Hi"}))


def open_page(studio, title):
    studio.trigger("settings.models")
    dialog = studio.dialog()
    sources = dialog.chooser.sources
    studio.call(sources.setCurrentItem, sources.findItems(title, Qt.MatchFlag.MatchExactly)[0])
    return dialog


def says(studio, dialog, text):
    studio.wait(lambda: any(text in label.text() for label in dialog.findChildren(QLabel) if label.isVisible()))


def listed(studio):
    table = studio.dialog().findChild(QTreeWidget)
    studio.wait(table.topLevelItemCount)
    return [[table.topLevelItem(row).text(n) for n in range(3)] for row in range(table.topLevelItemCount())]


def test_a_pasted_key_lists_the_models_and_is_stored_once_the_test_has_passed(studio, inspector, debugging, server):
    server.script.insert(0, Refuse(400, "Not today."))
    dialog = open_page(studio, "OpenAI")
    assert inspector.widget("Endpoint").text() == server.url
    inspector.fill("API key", f" {KEY} ")
    assert listed(studio) == [["gpt-4.1", "$2.00", "$8.00"], ["gpt-4o-mini", "$0.15", "$0.60"]]
    inspector.fill("Model name", "mini", enter=True)
    says(studio, dialog, "Not today.")
    studio.press("Done")
    says(studio, dialog, "The key is saved once you press Test and Use")
    assert load_settings().model is None and not stored_key("openai")
    studio.press("Test and Use")
    says(studio, dialog, "use openai/gpt-4o-mini")
    assert (stored_key("openai"), server.keys[-1], load_settings().profiles) == (KEY, KEY, {})
    assert KEY not in settings_path().read_text()


def test_another_endpoint_becomes_a_profile_and_never_gets_the_providers_key(
    studio, inspector, debugging, serve, stored_keys
):
    stored_keys["model:openai"] = KEY
    own = serve("Hello", default=False)
    own.models = ["team/tiny"]
    dialog = open_page(studio, "OpenAI")
    inspector.fill("Endpoint", "localhost", enter=True)
    says(studio, dialog, "begins with http")
    inspector.fill("Endpoint", own.url, enter=True)
    assert listed(studio) == [["team/tiny", "unknown", "unknown"]]
    studio.press("Test and Use")
    says(studio, dialog, "use my-tiny")
    profile = load_settings().profiles["my-tiny"]
    assert (profile.model, profile.api_base) == ("openai/team/tiny", own.url)
    assert KEY not in own.keys and stored_keys == {"model:openai": KEY}


def test_without_a_keyring_the_key_serves_runs_until_the_studio_closes(studio, inspector, debugging, server):
    keyring.set_keyring(NoKeyring())
    studio.wait(lambda: debugging.parts.hub.idle_child)
    dialog = open_page(studio, "OpenAI")
    inspector.fill("API key", KEY)
    listed(studio)
    inspector.fill("Model name", "4.1", enter=True)
    says(studio, dialog, "To keep it, set OPENAI_API_KEY.")
    studio.press("Done")
    assert debugging.do().status == "finished" and server.keys[-1] == os.environ["OPENAI_API_KEY"] == KEY
