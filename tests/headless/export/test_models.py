import os
import subprocess
import sys

import pytest

from stepwire.graph.program import load_program
from stepwire.headless.export import export_graph
from stepwire.headless.export.models import model_use
from stepwire.settings import TINY_MODEL, Profile, UserSettings, save_settings
from support.graphs import document, finish
from support.scripted_server import ScriptedServer

ENDPOINT = "http://127.0.0.1:9/private"


@pytest.mark.parametrize(
    ("model", "needed", "unneeded"), [("openai/gpt-4o", "litellm==", "xllamacpp"), ("local/a/b", "gguf==", "litellm")]
)
def test_requirements_follow_the_model(project, tmp_path, model, needed, unneeded):
    graph = project.graph(document("start-a-done", a={"type": "llm", "prompt": "Hi", "model": model}))
    listed = "\n".join(export_graph(graph, tmp_path / "out").requirements)
    assert needed in listed and unneeded not in listed


@pytest.fixture
def model():
    with ScriptedServer(lambda _: "Hello") as scripted:
        yield scripted


def exported_asking(project, **settings):
    graph = document("start-a-done", a={"type": "llm", "prompt": "Hi", **settings}, done=finish("a"))
    return export_graph(project.graph(graph), project.folder.parent / "out")


def run_elsewhere(exported, *arguments, **variables):
    plain = {name: one for name, one in os.environ.items() if not name.startswith(("STEPWIRE_", "OPENAI_"))}
    variables["STEPWIRE_HOME"] = str(exported.folder.parent / "other home")
    variables["HTTPS_PROXY"] = ENDPOINT  # Should the refusal ever fail, nothing leaves this machine.
    command = [sys.executable, exported.folder / "run.py", *arguments]
    return subprocess.run(command, env=plain | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("default", "profile", "settings"),
    [
        ("office", "office", {}),
        (None, "office", {"model": "office"}),
        (None, "office", {"model": TINY_MODEL, "fallbacks": ["office"]}),
        (None, "openai/own", {"model": "openai/own"}),
    ],
)
def test_a_copy_refuses_to_run_without_a_private_endpoint(project, default, profile, settings):
    save_settings(UserSettings(model=default, profiles={profile: Profile(model="openai/own", api_base=ENDPOINT)}))
    exported = exported_asking(project, **settings)
    done = run_elsewhere(exported)
    assert done.returncode == 2 and "OPENAI_API_BASE" in done.stderr, done.stderr
    assert "OPENAI_API_BASE" in (exported.folder / "README.md").read_text() and "refuses" in exported.notes[0]
    assert not any(ENDPOINT.encode() in path.read_bytes() for path in exported.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("variable", ["STEPWIRE_ENDPOINT_OFFICE", "OPENAI_API_BASE"])
def test_a_copy_runs_once_it_is_told_the_endpoint(project, model, variable):
    save_settings(UserSettings(profiles={"office": Profile(model="openai/own", api_base=ENDPOINT)}))
    given = {variable: model.environment["OPENAI_API_BASE"]}
    given |= dict.fromkeys(["STEPWIRE_KEY_OFFICE", "OPENAI_API_KEY"], model.environment["OPENAI_API_KEY"])
    done = run_elsewhere(exported_asking(project, model="office"), **given)
    assert done.stdout == "Hello\n", done.stderr


@pytest.mark.parametrize(
    ("variable", "name"),
    [("OPENAI_API_BASE", "openai/own"), ("OPENAI_BASE_URL", "gpt-4o"), ("ANTHROPIC_API_BASE", "anthropic/own")],
)
def test_an_endpoint_from_a_variable_is_private_too(project, monkeypatch, variable, name):
    monkeypatch.setenv(variable, ENDPOINT)
    meanings = model_use(
        load_program(project.graph(document("start-a", a={"type": "llm", "prompt": "Hi", "model": name})))
    ).meanings
    assert variable in meanings[name].variables


def test_a_profile_named_like_a_public_model_keeps_its_meaning(project):
    save_settings(UserSettings(profiles={"gpt-4o": Profile(model=TINY_MODEL)}))
    graph = project.graph(document("start-a", a={"type": "llm", "prompt": "Hi", "model": "gpt-4o"}))
    assert model_use(load_program(graph)).meanings == {"gpt-4o": (TINY_MODEL, {})}
