from support.graphs import call, document


def test_a_secret_goes_into_the_keyring(project, monkeypatch):
    assert "STEPWIRE_SECRET_TOKEN" in project.command("secret", "TOKEN", stdin="hush-hush\n", code=1).stderr
    project.write(
        "ring.py",
        "import pathlib, keyring.backends.null as null\n"
        "class Ring(null.Keyring):\n"
        "    def set_password(self, service, name, value): pathlib.Path(name[7:]).write_text(value)\n"
        "    def get_password(self, service, name): return pathlib.Path(name[7:]).read_text()\n",
    )
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "ring.Ring")
    project.command("secret", "TOKEN", stdin="hush-hush\n")
    use = call("kit.note", {"text": "{{ secrets.TOKEN }}"})
    project.command("run", project.graph(document("start-use-done", top={"secrets": ["TOKEN"]}, use=use)))
    assert project.calls == ["hush-hush"]


def test_signing_in_needs_a_server_with_an_address(project):
    tools = {"kit": {"python": "kit.py"}, "desk": {"mcp": {"url": "{{ secrets.DESK }}"}}}
    graph = project.graph(document("start-done", top={"tools": tools, "secrets": ["DESK"]}))
    assert "Those are: desk." in project.command("sign-in", graph, "kit", code=2).stderr
    assert "STEPWIRE_SECRET_DESK" in project.command("sign-in", graph, "desk", code=2).stderr
