"""Workers that die, differ or are missing, and workers that share a database."""

import asyncio
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory

from stepwire.engine.events import CallEnded, CallStarted
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.headless.temporal import cluster, cluster_for, following
from stepwire.headless.temporal.activities import UNKNOWN_OUTCOME
from stepwire.services.dispatch import Services
from support.databases import fresh_postgres
from support.fleet import Fleet, replay
from support.graphs import LIST, NUMBER, branch, call, document, finish, question, required, value


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


def held(name, **more):
    return document(
        "start-first-second-done",
        first=call("kit.hold", {"text": f"{name} first"}),
        second=call("kit.hold", {"text": name, "until": "go"}, timeout=200, **more),
        done=finish("second"),
    )


def test_a_killed_workers_call_moves_if_it_is_idempotent_and_is_unknown_if_not(fleet):
    fleet.save(safe=held("safe", idempotent=True), risky=held("risky"))
    doomed = fleet.add_worker("safe", "risky")

    async def both():
        results = [asyncio.create_task((await fleet.start(name)).execute()) for name in ("safe", "risky")]
        await fleet.called("safe")
        await fleet.called("risky")
        doomed.kill()
        doomed.wait()
        fleet.release("go")
        await asyncio.to_thread(fleet.add_worker, "safe", "risky")
        return await asyncio.gather(*results)

    safe, risky = asyncio.run(both())
    assert safe.outputs == {"second": "safe"}
    assert (risky.error["kind"], risky.error["node"]) == ("unknown_outcome", "second")
    assert fleet.resume(risky).error["kind"] == "unknown_outcome"
    assert sorted(fleet.texts()) == ["risky", "risky first", "safe", "safe", "safe first"]
    assert fleet.resume(risky, retry_unknown=True).outputs == {"second": "risky"}
    assert fleet.texts()[5:] == ["risky"]


def test_quick_calls_outlive_their_worker_and_what_acted_on_them_is_not_repeated(fleet):
    graph = document(
        "start-add-check check:again-add(500) check:mark-tell-add(500) check:else-done",
        {"n": NUMBER},
        add=call("calculator", {"expression": "{{ n }} + 1"}, output="n"),
        check=branch(mark="n == 50", again="n < 500"),
        tell=call("kit.hold", {"text": "at {{ n }}"}),
        done=finish("n"),
    )
    fleet.save(graph=graph)
    doomed = fleet.add_worker("graph")

    async def scenario():
        run = await fleet.start("graph")
        run.listen(lambda event: event[0] == "add#200" and doomed.kill())
        result = asyncio.create_task(run.execute())
        await asyncio.to_thread(doomed.wait)
        await asyncio.to_thread(fleet.add_worker, "graph")
        return await result

    assert (asyncio.run(scenario()).outputs, fleet.texts()) == ({"n": 500}, ["at 50"])


@pytest.mark.parametrize("name", ["branches", "caught", "approval"])
def test_a_workflow_of_the_first_release_replays(tmp_path, name):
    """The histories were recorded by 0.1.0. Never make them again."""
    shutil.unpack_archive(Path(__file__).with_name("histories_0_1_0.zip"), tmp_path)
    history = WorkflowHistory.from_json(name, (tmp_path / f"{name}.history").read_text())
    asyncio.run(replay(tmp_path / f"{name}.json", history))


def test_a_worker_that_is_asked_to_stop_finishes_its_call_and_a_run_with_no_worker_can_be_stopped(fleet, monkeypatch):
    monkeypatch.setattr(following, "STOP_SECONDS", 0.1)
    fleet.save(risky=held("risky"))
    worker = fleet.add_worker("risky")

    async def scenario():
        run = await fleet.start("risky")
        result = asyncio.create_task(run.execute())
        await fleet.called("risky")
        worker.terminate()
        await asyncio.sleep(1)
        fleet.release("go")
        assert await asyncio.to_thread(worker.wait) == 0
        run.stop()
        return await result

    stopped = asyncio.run(scenario())
    fleet.add_worker("risky")
    assert fleet.resume(stopped).outputs == {"second": "risky"}
    assert fleet.texts() == ["risky first", "risky"]


def test_only_a_worker_with_the_same_version_takes_a_run(fleet, monkeypatch):
    graph = document(
        "start-ask ask:yes-size-done",
        ask=question("Go?"),
        size=call("kit.measure", {"text": "abc"}),
        done=finish("size"),
    )
    fleet.save(graph=graph)
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="No worker took up 'graph' within 1 sec"):
        patch.setattr(cluster, "PICKUP_SECONDS", 1)
        fleet.run("graph")
    old = fleet.add_worker("graph")
    fleet.save(graph=graph | {"layout": {"ask": [9, 9]}})
    first, second = fleet.run("graph"), fleet.run("graph")
    tools = fleet.folder / "kit.py"
    tools.write_text(tools.read_text().replace("len(text)", "-len(text)"))
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="different version"):
        patch.setattr(cluster, "MISMATCH_SECONDS", 0.2)
        fleet.run("graph")
    fleet.add_worker("graph")
    assert fleet.resume(first, {"ask": "yes"}).outputs == {"size": 3}
    old.kill()
    monkeypatch.setattr(cluster, "MISMATCH_SECONDS", 2)
    assert fleet.resume(second, {"ask": "yes"}).outputs == {"size": -3}


def test_workers_share_conversations_memory_and_the_cache(fleet):
    memory = {"type": "memory", "key": "last"}
    chat = document(
        "start-before-keep-add-lookup-done",
        {"text": required("string"), "said": LIST | {"scope": "conversation"}},
        before=memory | {"op": "recall"},
        keep=memory | {"op": "remember", "value": "{{ text }}"},
        add=value("{{ text }}", output="said"),
        lookup=call("kit.hold", {"text": "dear"}, idempotent=True, cache=600),
        done=finish("before", "said"),
    )
    fleet.save(chat=chat)
    outputs = []
    with fresh_postgres() as database:
        for text in ("one", "two"):
            worker = fleet.add_worker("chat", STEPWIRE_DATABASE=database)
            outputs.append(fleet.run("chat", {"text": text}, conversation="c").outputs)
            worker.terminate()
            worker.wait()
    assert outputs == [{"before": None, "said": ["one"]}, {"before": "one", "said": ["one", "two"]}]
    assert fleet.texts() == ["dear"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_temporals_own_variables_give_mutual_tls_and_an_api_key(fleet, monkeypatch):
    key, certificate = fleet.folder / "key.pem", fleet.folder / "certificate.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    options += " -addext basicConstraints=critical,CA:FALSE"
    subprocess.run(["openssl", *options.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def forward(reader, writer):
        from_server, to_server = await asyncio.open_connection(*fleet.address.split(":"))
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer), return_exceptions=True)

    async def connect():
        proxy = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("TEMPORAL_API_KEY", "key-123")
        with pytest.raises(UsageError, match=r"(?i)certificate"):
            await cluster_for(address).clients()
        for name, path in {"SERVER_CA_CERT": certificate, "CLIENT_CERT": certificate, "CLIENT_KEY": key}.items():
            monkeypatch.setenv(f"TEMPORAL_TLS_{name}_PATH", str(path))
        client, _ = await cluster_for(address).clients()
        proxy.close()
        return client.api_key

    assert asyncio.run(connect()) == "key-123"


def test_a_lost_workers_call_is_not_caught_when_the_run_is_replayed(bench):
    program = bench.program(document("start-pay-done pay:error-done", pay=call("say", {"text": "x"})))
    lost = [CallStarted("pay#1", 0, 0, "tool", {}, False, ""), CallEnded("pay#1", 0, 0, UNKNOWN_OUTCOME)]

    async def replay():
        return await Run(program, RunSpec(), Services(), replay=Replay(lost)).execute()

    assert asyncio.run(replay()).error["kind"] == "unknown_outcome"


def test_a_worker_names_the_graph_that_it_cannot_hold(fleet):
    fleet.save(good=document("start-done"), bad=document("start-nowhere"))
    with pytest.raises(AssertionError, match=r"Cannot serve .*bad\.json"):
        fleet.add_worker("good", "bad")


def test_a_wrong_namespace_is_named(fleet):
    with pytest.raises(UsageError, match=r"Namespace nowhere is not found"):
        asyncio.run(cluster_for(fleet.address, "nowhere").clients())


def test_a_bad_address_is_named_and_no_address_means_local():
    assert cluster_for() is None
    with pytest.raises(UsageError, match="host and a port"):
        cluster_for("http://localhost")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match=r"Cannot use Temporal at 127\.0\.0\.1"):
            asyncio.run(cluster_for(f"127.0.0.1:{closed.getsockname()[1]}").clients())
