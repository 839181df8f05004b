"""Fixtures for tests that call a model."""

import json
from contextlib import ExitStack

import pytest

from support.scripted_server import ScriptedServer


@pytest.fixture
def serve(monkeypatch):
    """Starts a scripted server, and makes it the default model unless told not to."""
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0.001)
    with ExitStack() as stack:

        def start(*script, default=True):
            server = stack.enter_context(ScriptedServer(*script))
            for name, value in server.environment.items() if default else ():
                monkeypatch.setenv(name, value)
            return server

        yield start


@pytest.fixture
def configure(home):
    def write(**settings):
        home.mkdir(exist_ok=True)
        (home / "settings.json").write_text(json.dumps({"format": 1, **settings}))

    return write


@pytest.fixture
def keys(monkeypatch):
    """A keyring in memory."""
    entries = {}
    monkeypatch.setattr("keyring.get_password", lambda *entry: entries.get(entry))
    return entries
