import json
import os
import ssl
import subprocess
import sys

import pytest

from stepwire.services.models.chat_client import address_of
from stepwire.services.models.endpoints import Endpoint
from stepwire.settings import Profile
from support.asking import asking
from support.scripted_server import Say, ScriptedServer


@pytest.fixture
def graph(tmp_path):
    (path := tmp_path / "graph.json").write_text(json.dumps(asking()))
    return path


def test_a_call_needs_no_litellm_and_leaves_nothing_open(serve, graph):
    serve("Hi")
    code = "import sys, stepwire; print(stepwire.run(sys.argv[1]).outputs, 'litellm' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, graph], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{'ask': 'Hi'} False\n", "")


def test_a_programs_litellm_callbacks_are_called(serve, graph):
    serve("Hi")
    code = """
import sys, threading, litellm, stepwire
called = threading.Event()
async def note(call, reply, began, ended):
    print(reply.choices[0].message.content)
    called.set()
litellm.success_callback = [note]
stepwire.run(sys.argv[1])
called.wait(60)
"""
    offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    assert subprocess.check_output([sys.executable, "-c", code, graph], env=offline).strip() == b"Hi"


def test_a_reply_is_whole_when_the_server_says_so(bench, serve):
    serve(Say("Hi", lingers=True))
    assert bench.outputs(asking(retries=0)) == {"ask": "Hi"}


def test_a_proxy_is_used(bench, serve, configure, monkeypatch):
    proxy = serve("By proxy", default=False)
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    configure(model="it", profiles={"it": {"model": "mine", "api_base": "http://models.invalid/v1"}})
    assert bench.outputs(asking()) == {"ask": "By proxy"}


def test_a_company_certificate_is_trusted_once_named(bench, configure, monkeypatch, tmp_path):
    certificate, key = tmp_path / "company.pem", tmp_path / "key.pem"
    (settings := tmp_path / "openssl.cnf").touch()
    making = ["openssl", "req", "-config", settings]
    making += ["-x509", "-newkey", "rsa:2048", "-nodes", "-out", certificate, "-keyout", key]
    try:
        subprocess.run([*making, "-subj", "/CN=it", "-addext", "subjectAltName=IP:127.0.0.1"], capture_output=True)
    except FileNotFoundError:
        pytest.skip("openssl is not installed.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with ScriptedServer("Trusted") as server:
        server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], server_side=True), ("", 0))
        configure(model="it", profiles={"it": {"model": "mine", "api_base": server.url.replace("http", "https")}})
        assert "SSL_CERT_FILE" in bench.error(asking())["message"]
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert bench.outputs(asking()) == {"ask": "Trusted"}


@pytest.mark.parametrize(
    ("base", "version", "path"),
    [
        ("", "2024-10-21", "/openai/deployments/ours/chat/completions?api-version=2024-10-21"),
        ("/openai/v1", None, "/openai/v1/chat/completions"),
        (
            "/openai/deployments/x/chat/completions?api-version=1",
            None,
            "/openai/deployments/x/chat/completions?api-version=1",
        ),
    ],
)
def test_azure_takes_an_address_in_any_of_its_forms(base, version, path):
    profile = Profile(model="azure/ours", api_base=f"https://ours.invalid{base}", api_version=version)
    assert address_of(Endpoint.of("it", profile), "key") == (f"https://ours.invalid{path}", "key", {"api-key": "key"})
