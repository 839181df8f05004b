import json
import os
import re
import subprocess
import sys
import venv
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest

from stepwire import UsageError
from stepwire.headless.export import export_graph
from stepwire.settings import TINY_MODEL
from support.graphs import branch, call, document, finish, include, question, required, value

PRICES = """
import json
from pathlib import Path
from helper import TAX

def price(ware: str):
    return json.loads((Path(__file__).parent / "data" / f"{ware}.json").read_text()) + TAX
"""


def shop(project):
    project.write("lib/prices.py", PRICES)
    project.write("lib/helper.py", "TAX = 1")
    project.write("lib/data/tea.json", "4")
    project.write("lib/data/.env", "KEY=private")
    project.write("lib/unrelated.txt", "private")
    tools = {"tools": {"shop": {"python": str(project.folder / "lib/prices.py")}}}
    inner = document(
        "start-a-done",
        {"ware": required("string")},
        tools,
        a=call("shop.price", {"ware": "{{ ware }}"}),
        done=finish("a"),
    )
    project.write("parts/price.json", json.dumps(inner))
    outer = document(
        "start-cost-again again:yes-cost again:else-sum-ok ok:yes-done",
        {"what": required("string")},
        cost=include("../parts/price.json", {"ware": "{{ what }}"}),
        again=branch(yes="cost.a < 0"),
        sum=call("calculator", {"expression": "{{ cost.a }} * 2"}),
        ok=question("Fine?"),
        done=finish("sum"),
    )
    return project.write("graphs/shop.json", json.dumps(outer))


def bare_python(folder, requirements):
    """An environment with exactly the listed packages, linked from this one so that nothing is downloaded."""
    venv.create(folder, symlinks=True)
    packages = next(folder.rglob("site-packages"))
    for line in requirements:
        installed = distribution(line.partition("==")[0])
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(installed.locate_file(top))
    return folder / "bin" / "python"


@pytest.mark.skipif(os.name != "posix", reason="links packages")
def test_an_export_runs_elsewhere_with_only_its_requirements(project, tmp_path):
    exported = export_graph(shop(project), tmp_path / "out")
    project.folder.rename(tmp_path / "gone")
    moved = exported.folder.rename(tmp_path / "moved")
    python = bare_python(tmp_path / "env", exported.requirements)

    def run(*arguments):
        return subprocess.run(
            [python, "-E", moved / "run.py", *arguments], cwd=Path(sys.prefix), capture_output=True, text=True
        )

    waiting = run("-i", "what=tea")
    assert waiting.returncode == 3 and "run.py resume" in waiting.stderr, waiting.stderr
    assert run("resume", "last", "--answer", "ok=yes").stdout == "10\n"
    assert all("==" in line for line in exported.requirements)
    assert not any(name in "".join(exported.requirements) for name in ("pyside", "litellm", "stepwire", "mcp"))
    everything = b"".join(path.read_bytes() for path in moved.rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert str(tmp_path).encode() not in everything and b"KEY=private" not in everything
    assert not any((moved / "stepwire" / package).exists() for package in ("authoring", "importing"))
    assert not list(moved.rglob("unrelated.txt")) and ".env" in exported.notes[0]


@pytest.mark.skipif(os.name != "posix", reason="links packages")
def test_an_export_serves_the_embedded_model_by_itself(project, tmp_path):
    schema = {"type": "object", "properties": {"yes": {"type": "boolean"}}, "required": ["yes"]}
    ask = {"type": "llm", "prompt": "Is ice cold?", "model": TINY_MODEL, "schema": schema, "temperature": 0}
    graph = project.graph(document("start-ask-done", ask=ask, done=finish(yes="ask.yes")))
    exported = export_graph(graph, tmp_path / "out")
    python = bare_python(tmp_path / "env", exported.requirements)
    done = subprocess.run([python, exported.folder / "run.py"], cwd=project.folder, capture_output=True, text=True)
    assert done.stdout in ("true\n", "false\n"), done.stderr


@pytest.mark.skipif(os.name != "posix", reason="links packages")
def test_an_export_can_be_served(project, tmp_path):
    exported = export_graph(project.graph(document("start-a-done", a=value(7), done=finish("a"))), tmp_path / "out")
    more = (exported.folder / "requirements-serve.txt").read_text().splitlines()[1:]
    command = [
        bare_python(tmp_path / "env", exported.requirements + more),
        exported.folder / "run.py",
        "serve",
        "--port",
        "0",
    ]
    pipes, token = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}, "t" * 32
    with subprocess.Popen(command, env=os.environ | {"STEPWIRE_TOKEN": token}, text=True, **pipes) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://[\d.]+:\d+", line)))
            headers = {"Authorization": f"Bearer {token}"}
            reply = httpx.post(f"{address}/runs", json={"inputs": {}}, headers=headers, timeout=60, trust_env=False)
            assert reply.json()["outputs"] == {"a": 7}
            with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as http:
                assert {http.get(path).status_code for path in ("/operator", "/static/visitor.js")} == {200}
                assert "strong" in http.post("/markdown", json={"texts": ["**a**"]}).text
        finally:
            server.kill()


def test_exporting_again_loses_nothing(project, tmp_path):
    graph, out = project.graph(document("start-a-done", a=value(1))), tmp_path / "out"
    with pytest.raises(UsageError, match="not an earlier export"):
        export_graph(graph, tmp_path)
    export_graph(graph, out)
    (out / "Dockerfile").write_text("mine")
    (out / "notes.txt").write_text("mine")
    export_graph(project.graph(document("start-a-done", a=value(2))), out)
    assert (out / "Dockerfile").read_text() == (out / "notes.txt").read_text() == "mine"
    assert '"value": 2' in (out / "graph/graph.json").read_text()
    (out / "graph/graph.json").write_text("mine")
    with pytest.raises(UsageError, match="overwrite changes"):
        export_graph(project.graph(document("start-a-done", a=value(3))), out)


def test_an_export_has_the_graphs_conversations(project, tmp_path):
    state = {"n": {"merge": "sum", "scope": "conversation"}}
    graph = project.graph(document("start-a-done", state, a=value(1, output="n"), done=finish("n")))
    project.command("run", graph, "--conversation", "ada")
    command = [sys.executable, export_graph(graph, tmp_path / "out").folder / "run.py", "--conversation", "ada"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "2\n"
