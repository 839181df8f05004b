import os
import sys
import time

import pytest

import stepwire
from stepwire.journal.store import default_journal
from support.authoring import REFUNDS, SHOP, WITH_SHOP
from support.graphs import call, document, finish
from support.scripted_server import ScriptedServer
from support.site import Site

LEAVES_A_MARK = "from pathlib import Path\nPath(__file__).with_name('mark').touch()\n"


@pytest.fixture
def site():
    with Site() as server:
        server.access = {"access": {"hosts": [server.host]}}
        yield server


def tried(desk, node, top):
    desk.save(document("start-a-done", top=top, a=node, done=finish("a")))
    return desk.run(graph="graph.json")


@pytest.mark.parametrize(
    "node",
    [
        call("shop.refund", {"amount": 1}),
        call("shop.refund", {"amount": 1}, idempotent=True),
        call("shop.order", {"amount": 1}, fallbacks=["shop.refund"], idempotent=True),
        call("{{ 'shop.' ~ 'refund' }}", {"amount": 1}, allow=["shop.*"], idempotent=True),
    ],
)
def test_a_side_effect_needs_the_users_leave(desk, node):
    assert "--allow-effects" in tried(desk, node, WITH_SHOP) and not desk.has_paid()
    desk.restart(effects=True)
    assert '"paid"' in tried(desk, node, WITH_SHOP) and desk.has_paid()


def test_files_are_not_written(desk):
    said = tried(desk, call("write_file", {"path": "a.txt", "text": "x"}, idempotent=True), {"access": {"folder": "."}})
    assert "--allow-effects" in said and not (desk.folder / "a.txt").exists()


def test_the_network_needs_leave_and_a_post_is_still_a_side_effect(desk, site):
    get, post = call("http_get", {"url": site.url}), call("http_request", {"method": "POST", "url": site.url})
    assert "--allow-network" in tried(desk, get, site.access)
    desk.restart(effects=True)
    assert "--allow-network" in tried(desk, post, site.access)
    desk.restart(network=True)
    assert "--allow-effects" in tried(desk, post | {"idempotent": True}, site.access)
    assert site.seen == []
    assert "finished" in tried(desk, get, site.access) and len(site.seen) == 1


def test_an_embedded_model_is_not_loaded_from_anywhere(desk):
    node = {"type": "llm", "prompt": "Hi", "model": f"local/{desk.folder.parent / 'model.gguf'}"}
    assert "would be fetched from outside" in tried(desk, node, {})


def test_a_secret_needs_leave(desk, site, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "open-sesame-123")
    node = call("http_get", {"url": site.url, "headers": {"Key": "{{ secrets.KEY }}"}})
    server = {"tools": {"m": {"mcp": {"url": site.url, "headers": {"Key": "{{ secrets.KEY }}"}}}}}
    desk.restart(network=True, effects=True)
    assert "--allow-secrets" in tried(desk, node, site.access | {"secrets": ["KEY"]})
    assert "--allow-secrets" in tried(desk, call("m.get"), server | {"secrets": ["KEY"]})
    assert site.seen == []
    desk.restart(network=True, secrets=True)
    assert "finished" in tried(desk, node, site.access | {"secrets": ["KEY"]})


@pytest.mark.parametrize("node", [call("m.any", idempotent=True), {"type": "llm", "prompt": "Hi", "tools": ["*"]}])
def test_a_server_is_not_started_or_reached(desk, site, node, monkeypatch):
    monkeypatch.setenv("STEPWIRE_MODEL", "local/none")
    (desk.folder / "server.py").write_text(LEAVES_A_MARK)
    desk.restart(effects=True)
    assert "--allow-code" in tried(
        desk, node, {"tools": {"m": {"mcp": {"command": sys.executable, "args": ["server.py"]}}}}
    )
    assert "--allow-network" in tried(desk, node, {"tools": {"m": {"mcp": {"url": site.url}}}})
    assert site.seen == [] and not (desk.folder / "mark").exists()


def test_a_script_is_not_imported_even_to_describe_it(desk, monkeypatch):
    (desk.folder / "deploy.py").write_text(LEAVES_A_MARK + "def ship(where: str):\n    'Ships it.'\n")
    desk.restart()
    with ScriptedServer("Fine.") as provider:
        for name, text in provider.environment.items():
            monkeypatch.setenv(name, text)
        agent = {"type": "llm", "prompt": "Hi", "tools": ["d.*", "calculator"]}
        assert '"Fine."' in tried(desk, agent, {"tools": {"d": {"python": "deploy.py"}}})
    assert [tool["function"]["name"][-4:] for tool in provider.requests[0]["tools"]] == ["ship", "ator"]
    assert not (desk.folder / "mark").exists()


def test_python_that_is_written_meanwhile_does_not_run(desk):
    (desk.folder / "shop.py").write_text("import helper\n" + SHOP)
    desk.restart()
    (helper := desk.folder / "helper.py").write_text(LEAVES_A_MARK)
    os.utime(helper, (later := time.time() + 60, later))
    node = call("shop.order", {"number": 1})
    assert "helper.py was written after" in tried(desk, node, WITH_SHOP) and not (desk.folder / "mark").exists()
    desk.restart(code=True)
    assert '{"amount": 10}' in tried(desk, node, WITH_SHOP)


def test_the_users_memory_is_neither_read_nor_changed(desk):
    def memory(op, **more):
        return {"type": "memory", "op": op, "scope": "shared", "key": "pin"} | more

    def as_user(node):
        path = desk.save(document("start-a-done", a=node, done=finish("a")))
        return stepwire.run(stepwire.load(path)).outputs["a"]

    as_user(memory("remember", value="1234"))
    assert "1234" not in tried(desk, memory("recall"), {})
    tried(desk, memory("remember", value="0000"), {})
    assert "0000" in tried(desk, memory("recall"), {})
    assert "1234" in str(as_user(memory("recall")))


@pytest.mark.parametrize("faults", [{}, {"pay": "error"}, {"pay": "timeout"}])
def test_a_models_approval_never_pays_when_the_user_carries_on(desk, faults):
    desk.edit(graph="g.json", **REFUNDS)
    desk.run(inputs={"number": 1}, answers={"ask": "yes"}, faults=faults)
    trial = default_journal().runs(1)[0].run
    assert stepwire.resume(trial).status != "finished" and stepwire.rerun(trial).status == "waiting"
    assert not desk.has_paid()


def test_a_rerun_reuses_a_side_effect_without_repeating_it(desk):
    graph = document("start-a-done", top=WITH_SHOP, a=call("shop.refund", {"amount": 1}), done=finish("a"))
    stepwire.run(stepwire.load(desk.save(graph)))
    (desk.folder / "refunds.txt").unlink()
    assert '"paid" (reused)' in desk.rerun() and not desk.has_paid()
