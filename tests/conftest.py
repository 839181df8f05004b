import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.model_fixtures"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's settings, runs and keys."""
    for name in list(os.environ):
        if name.startswith(("STEPWIRE_", "OPENAI_")) and not name.startswith("STEPWIRE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STEPWIRE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def bench():
    from support.bench import Bench

    return Bench()


@pytest.fixture
def project(tmp_path):
    from support.project import Project

    return Project(tmp_path / "project")
