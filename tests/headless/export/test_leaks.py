import pytest

from stepwire import UsageError
from stepwire.headless.export import export_graph
from support.graphs import call, document, include

KEY = "made-up-0123456789abcdef0123"


def test_exporting_runs_no_code_and_lets_no_secret_out(project, tmp_path, monkeypatch):
    project.write("kit.py", "raise SystemExit\nTOKEN = 'tok-12345678'\ndef f(): ...")
    graph = project.graph(document("start-a-done", top={"secrets": ["TOKEN"]}, a=call("kit.f")))
    monkeypatch.setenv("STEPWIRE_SECRET_TOKEN", "tok-12345678")
    with pytest.raises(UsageError, match=r"kit\.py holds the value of the secret TOKEN"):
        export_graph(graph, tmp_path / "out")
    server = {"tools": {"git": {"mcp": {"url": "https://example.com", "headers": {"Authorization": "Bearer x"}}}}}
    with pytest.raises(UsageError, match="Authorization"):
        export_graph(project.graph(document("start-done", top=server)), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def refusal(graph, folder):
    with pytest.raises(UsageError, match="give keys away") as refused:
        export_graph(graph, folder)
    assert KEY not in str(refused.value) and not folder.exists()
    return str(refused.value)


def test_a_key_typed_into_an_included_graph_is_refused(project, tmp_path):
    project.graph(document("start-a-done", a=call("kit.note", {"text": f"https://a.test/?token={KEY}"})), "inner.json")
    graph = project.graph(document("start-sub-done", sub=include("inner.json")))
    assert "inner.json: a: args.text holds" in refusal(graph, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helper.py", f"\nAPI_KEY = '{KEY}'"),
        ("config.yaml", f"db:\n  url: postgres://ada:{KEY}@db/shop"),
        ("graph.test.json", f'{{\n"request": {{"headers": {{"Authorization": "Bearer {KEY}"}}}}}}'),
        ("notes.md", f"Sign in with\napi_key={KEY}"),
    ],
)
def test_a_key_in_any_other_file_is_refused(project, tmp_path, name, text):
    project.write(name, text)
    graph = project.graph(document("start-done", top={"tools": {"kit": {"python": "kit.py", "data": [name]}}}))
    assert f"{name}: line 2 holds" in refusal(graph, tmp_path / "out")


@pytest.mark.parametrize(("text", "found"), [(f"api_key: {KEY}", "line 1 holds"), ("x: sesame1", "secret TOKEN")])
def test_a_key_in_a_utf_16_file_is_refused(project, tmp_path, monkeypatch, text, found):
    monkeypatch.setenv("STEPWIRE_SECRET_TOKEN", "sesame1")
    top = {"secrets": ["TOKEN"], "tools": {"kit": {"python": "kit.py", "data": ["conf.yaml"]}}}
    graph = project.graph(document("start-done", top=top))
    graph.with_name("conf.yaml").write_text(text, encoding="utf-16")
    with pytest.raises(UsageError, match=found):
        export_graph(graph, tmp_path / "out")


def test_examples_in_documents_and_listed_credentials_may_go(project, tmp_path):
    project.write("help.md", "Type password: hunter2 to sign in.")
    project.write(".env", f"API_KEY={KEY}")
    tools = {"kit": {"python": "kit.py", "data": ["help.md", ".env"]}}
    exported = export_graph(project.graph(document("start-done", top={"tools": tools})), tmp_path / "out")
    assert {"graph/help.md", "graph/.env"} < set(exported.files)
    assert exported.notes == [".env is listed in data, so it was exported with any keys that it holds."]
