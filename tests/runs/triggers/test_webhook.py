import asyncio
import hmac
import json
import time
from base64 import b64encode
from urllib.parse import urlencode

import httpx
import pytest

from stepwire.errors import UsageError
from stepwire.home import data_folder
from stepwire.journal.store import default_journal
from stepwire.runs.triggers.source import UnfitEvent
from stepwire.runs.triggers.webhook import Unproven, deliver, verify
from support.graphs import required
from support.triggered import HOOK, SECRET, at_rest, hosted, marking, marks, signed

FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture
def post(tmp_path, monkeypatch):
    """Each call is a new start of the server. It gives what came of each delivery."""
    monkeypatch.setenv("STEPWIRE_SECRET_HOOK_KEY", SECRET)

    async def posting(deliveries, graph):
        async with hosted(tmp_path, graph) as triggers:
            source = triggers.webhooks["graph/order"]
            sent = (deliver(source, one["headers"], one["content"]) for one in deliveries)
            outcomes = await asyncio.gather(*sent, return_exceptions=True)
            await at_rest(source)
            post.refused = source.records.refusals(source.id)
            return outcomes

    def post(*deliveries, state=None, **settings):
        return asyncio.run(posting(deliveries, marking(state, order=HOOK | settings)))

    return post


def test_the_example_in_githubs_documentation():
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    verify("It's a Secret to Everybody", headers, b"Hello, World!")
    with pytest.raises(Unproven):
        verify("It's a Secret to Everybody", headers, b"Hello, World?")


def test_the_example_of_standard_webhooks(monkeypatch):
    secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    with pytest.raises(Unproven, match="timestamp"):
        verify(secret, headers, body)
    monkeypatch.setattr(time, "time", lambda: 1614265400)
    verify(secret, headers, body)
    for name in headers:
        with pytest.raises(Unproven):
            verify(secret, headers | {name: "1614265331"}, body)


@pytest.mark.parametrize("secret", [SECRET, "geheim-ä:1"])
def test_a_sender_that_cannot_sign_sends_the_secret(secret):
    def ways(sent):
        yield {"x-webhook-secret": sent.encode().decode("latin-1")}
        yield {"authorization": "Bearer " + sent.encode().decode("latin-1")}
        yield {"authorization": "Basic " + b64encode(f"anyone:{sent}".encode()).decode()}

    for headers in ways(secret):
        verify(secret, headers, b"")
    for headers in (*ways(secret + "x"), *ways(""), {}, {"authorization": "Basic é"}, {"webhook-signature": "v1,"}):
        with pytest.raises(Unproven):
            verify(secret, headers, b"")


def test_a_delivery_is_one_run_at_once_after_a_restart_and_after_pruning(post, tmp_path):
    lamp = {"note": "lamp"}
    first, again, other = post(signed(lamp, "a"), signed(lamp, "a"), signed(lamp, "b"))
    assert first.run == again.run != other.run
    assert post(signed(lamp, "a")) == [(first.run, True)]
    assert default_journal().prune(older_than=0) == 2
    assert post(signed(lamp, "a"), signed(lamp, "b")) == [(first.run, True), (other.run, True)]
    assert marks(tmp_path) == ["lamp", "lamp"] and not default_journal().runs()


def test_a_retry_with_a_new_timestamp_is_the_same_event(post, tmp_path):
    def standard(moment):
        signature = b64encode(hmac.digest(SECRET.encode(), f"m1.{moment}.{{}}".encode(), "sha256")).decode()
        headers = {"webhook-id": "m1", "webhook-timestamp": str(moment), "webhook-signature": f"v1,{signature}"}
        return {"content": b"{}", "headers": headers}

    now = int(time.time())
    first, second = post(standard(now), standard(now + 5), inputs={"text": "{{ headers['webhook-timestamp'] }}"})
    assert first.run == second.run and len(marks(tmp_path)) == 1


def test_without_an_id_an_equal_body_is_a_redelivery_for_a_while(post, tmp_path, monkeypatch):
    ring, hour = signed({"note": "ring"}), time.time() // 3600 * 3600
    for seconds, runs in ((3590, 1), (3595, 1), (3700, 1), (7195, 2), (7205, 2)):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: hour + seconds)
        post(ring)
        assert len(marks(tmp_path)) == runs
    post(ring, ring, webhook={"secret": "HOOK_KEY", "repeat_window": 0})
    assert len(marks(tmp_path)) == 4


def test_the_id_may_stand_in_the_body(post, tmp_path):
    bodies = {"id": 1, "note": "a", "try": 1}, {"id": 1, "note": "a", "try": 2}, {"id": 2, "note": "a"}, {"id": None}
    *_, without = post(*map(signed, bodies), webhook={"secret": "HOOK_KEY", "id": "{{ body.id }}"})
    assert marks(tmp_path) == ["a", "a"] and isinstance(without, UnfitEvent)


def test_a_ping_and_an_unwanted_event_start_nothing(post, tmp_path):
    events = (signed({"note": kind}, **{"x-github-event": kind}) for kind in ("ping", "push", "issues"))
    ping, push, issue = post(*events, when="headers['x-github-event'] != 'push'")
    assert (ping.run, push.run) == (None, None) and issue.run and marks(tmp_path) == ["issues"]


@pytest.mark.parametrize(
    "delivery",
    [
        signed({"note": "größe", "count": 2}),
        signed({"note": "größe", "count": "2"}),
        signed(b'\xef\xbb\xbf{"note": "gr\xc3\xb6\xc3\x9fe", "count": 2.0}\r\n'),
        signed('{"note": "größe", "count": 2}'.encode("utf-16")),
        signed('{"note": "größe", "count": 2}'.encode(), **FORM),
        signed(urlencode({"note": "größe", "count": 2}).encode(), **FORM),
        signed(b"note=gr%F6%DFe&count=2", **{"content-type": FORM["content-type"] + "; charset=ISO-8859-1"}),
        signed(urlencode({"payload": json.dumps({"note": "größe", "count": 2})}).encode(), **FORM),
    ],
)
def test_a_body_means_the_same_however_it_is_sent(post, delivery):
    inputs = {"text": "{{ body.note }}", "count": "{{ body.count }}"}
    (fired,) = post(delivery, state={"count": required("integer")}, inputs=inputs)
    assert json.dumps(default_journal().open(fired.run).spec.inputs) == json.dumps({"text": "größe", "count": 2})


def test_a_field_with_no_value_leaves_an_inputs_default(post):
    state = {"count": {"type": "integer", "input": True, "default": 1}}
    bodies = signed({"count": None}), signed(b"count=", **FORM), signed({"count": 0})
    fired = post(*bodies, state=state, inputs={"text": "", "count": "{{ body.count }}"})
    assert [default_journal().open(one.run).spec.inputs.get("count") for one in fired] == [None, None, 0]


def test_a_form_brings_files_and_a_sender_can_name_none_of_the_servers(post, tmp_path):
    scan = b"%PDF-1.4\r\n\x00\xff\r"
    request = httpx.Request("POST", "http://x", data={"note": "für"}, files={"scan": ("März.pdf", scan)})
    form = signed(request.read(), **{"content-type": request.headers["content-type"]})
    settings = {"state": {"scan": required("file")}, "inputs": {"text": "{{ body.note }}", "scan": "{{ body.scan }}"}}
    (fired,) = post(form, **settings)
    file = default_journal().open(fired.run).spec.inputs["scan"]
    assert (file["name"], file["size"], marks(tmp_path)) == ("März.pdf", len(scan), ["für"])
    named = post(*(signed({"note": "x", "scan": scan}) for scan in (file, str(tmp_path / "kit.py"))), **settings)
    assert [type(outcome) for outcome in named] == [UnfitEvent, UnfitEvent]


def test_a_payload_that_does_not_fit_is_explained_kept_and_can_be_sent_again(post, tmp_path):
    lacking, broken = post(signed({"nite": "lamp"}, "a"), signed(b'{"note": "la', "b"))
    assert "The input 'text' cannot be filled" in str(lacking) and "not valid JSON" in str(broken)
    assert [refusal.payload["body"] for refusal in post.refused] == ['{"note": "la', {"nite": "lamp"}]
    post(signed({"nite": "lamp"}, "a"), inputs={"text": "{{ body.nite }}"})
    assert marks(tmp_path) == ["lamp"] and len(post.refused) == 1


def test_no_secret_or_signature_is_stored(post):
    fitting = signed({"note": SECRET}, "a", authorization="Bearer another-credential", cookie="a-session")
    post(fitting, signed({"nite": SECRET}, "b"), inputs={"text": "{{ body.note }} {{ headers }}"})
    stored = b"".join(path.read_bytes() for path in data_folder().glob("*.sqlite*"))
    assert b"x-github-delivery" in stored and b"nite" in stored
    for text in (SECRET, "sha256=", "another-credential", "a-session"):
        assert text.encode() not in stored


@pytest.mark.parametrize("secret", ["", " \n"])
def test_a_server_does_not_start_without_the_secret(post, monkeypatch, secret):
    monkeypatch.setenv("STEPWIRE_SECRET_HOOK_KEY", secret)
    with pytest.raises(UsageError, match=r"graph/order cannot check its senders.*STEPWIRE_SECRET_HOOK_KEY"):
        post()


def test_what_is_left_of_a_secret_that_is_not_base64_is_no_key():
    sent = {"webhook-id": "a", "webhook-timestamp": str(int(time.time()))}
    signature = hmac.digest(b"\xdb", f"a.{sent['webhook-timestamp']}.".encode(), "sha256")  # "27" as base64
    with pytest.raises(Unproven):
        verify("очень-длинный-ключ-27", sent | {"webhook-signature": f"v1,{b64encode(signature).decode()}"}, b"")
