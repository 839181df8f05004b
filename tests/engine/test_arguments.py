import html
import json
from urllib.parse import quote

import pytest

from stepwire.errors import UsageError
from support.bench import say
from support.graphs import call, document, finish, required


def test_text_that_looks_like_a_secrets_name_stays_text(bench, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "s3cr3t-value")
    text = {"deep": ["{{ text }} {{ secrets.KEY }}"]}
    graph = document("start-t-done", {"text": required("string")}, {"secrets": ["KEY"]}, t=say(text), done=finish("t"))
    assert bench.outputs(graph, {"text": "{{ secrets.KEY }}"}) == {"t": {"deep": ["{{ secrets.KEY }} [secret KEY]"]}}
    assert bench.calls == [{"deep": ["{{ secrets.KEY }} s3cr3t-value"]}]


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: json.dumps(text).replace("/", "\\/")[1:-1],
        lambda text: json.dumps(json.dumps(text))[3:-3],
        lambda text: quote(text, safe="@+").lower(),
        lambda text: quote(quote(text)),
        lambda text: repr(text.encode())[2:-1],
        html.escape,
    ],
)
def test_a_secret_is_hidden_however_its_signs_are_escaped(bench, monkeypatch, spell):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", secret := 'p@ss/w0rd+"x\\é &1')
    bench.tools["echo"] = lambda: f"<{spell(secret)}>"
    graph = document("start-a-done", top={"secrets": ["KEY"]}, a=call("echo"), done=finish("a"))
    assert bench.outputs(graph) == {"a": "<[secret KEY]>"}


def test_a_short_secret_leaves_the_names_of_inputs_alone(bench, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "test")
    graph = document("start-done", {"latest": required("string")}, {"secrets": ["KEY"]}, done=finish(said="latest"))
    assert bench.outputs(graph, {"latest": "a test"}) == {"said": "a [secret KEY]"}


def test_a_missing_secret_refuses_the_run_before_anything_acts(bench):
    secrets = {"secrets": ["KEY"]}
    with pytest.raises(UsageError, match=r"b: .*STEPWIRE_SECRET_KEY"):
        bench.run(document("start-a-b-done", top=secrets, a=say("pay"), b=say("{{ secrets.KEY }}")))
    assert bench.calls == []
    assert bench.run(document("start-a-done", top=secrets, a=say("needs none"))).status == "finished"


def test_no_part_of_a_secret_shows_in_a_message_or_an_edit(bench, monkeypatch):
    secret = "tok-" + "".join(map(str, range(100)))
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", secret)

    def quote(text: str):
        raise ValueError(f"bad: {text[:30]}...{text[-30:]}.")

    def using(text):
        return document("start-t-done", None, {"secrets": ["KEY"]}, t=call("quote", {"text": text}))

    bench.tools["quote"] = quote
    first = bench.run(using("{{ secrets.KEY }}"))
    assert first.error["message"] == "ValueError: bad: [secret KEY]...[secret KEY]."
    assert "[secret KEY] {{ 1 / 0 }}" in bench.error(using("{{ secrets.KEY }} {{ 1 / 0 }}"))["message"]
    edited = bench.rerun(first, using(""), {"t": secret})
    assert bench.trace(edited).by_id["start#1"].edits == {"t": "[secret KEY]"}
