from functools import partial

import pytest

from support.dify_flows import Flow
from support.model_fixtures import serve  # noqa: F401


@pytest.fixture
def flow(tmp_path):
    return partial(Flow, tmp_path)


@pytest.fixture
def chat(tmp_path):
    return partial(Flow, tmp_path, "advanced-chat")


@pytest.fixture
def keyring(monkeypatch):
    """One in memory, by the entries' names."""
    entries = {}
    monkeypatch.setattr("keyring.get_password", lambda _, name: entries.get(name))
    monkeypatch.setattr("keyring.set_password", lambda _, name, value: entries.update({name: value}))
    monkeypatch.setattr("keyring.delete_password", lambda _, name: entries.pop(name))
    return entries
