import json
from base64 import b64encode

import pytest

from support.site import Site


@pytest.fixture
def site():
    with Site() as server:
        yield server


def allowed(made, site):
    """A private host is left for the user to allow."""
    assert made.needs == [("call", "server")]
    made.report.graph.write_text(json.dumps(made.graph | {"access": {"hosts": [site.host]}}))
    return made


def calling(flow, site, **settings):
    made = (
        flow(inputs=["q"]).values(n=[1]).add("call", "http-request", **{"method": "post", "url": site.url} | settings)
    )
    return allowed(made.end(status="call.status_code", body="call.body").imported(), site)


def test_a_404_is_a_result_and_json_is_text(flow, site):
    site.reply(b'{"a": 1}', "application/json", 404)
    made = calling(flow, site, method="get", params="q:{{#start.q#}}\nq:2", headers="X-Mood: calm")
    assert made.outputs(q="a&b") == {"status": 404, "body": '{"a": 1}'}
    assert (site.seen[0].path, site.seen[0].headers["X-Mood"]) == ("/?q=a%26b&q=2", "calm")


def test_with_an_error_strategy_a_404_fails(flow, site):
    defaults = [
        {"key": "body", "type": "string", "value": "none"},
        {"key": "status_code", "type": "number", "value": 0},
    ]
    made = calling(flow, site, error_strategy="default-value", default_value=defaults)
    assert made.outputs(q="") == {"status": 200, "body": "ok"}
    site.reply(b"gone", status=404)
    assert made.outputs(q="") == {"status": 0, "body": "none"}


@pytest.mark.parametrize(
    ("kind", "text", "content_type", "sent"),
    [
        ("json", '{"q": "<{{#start.q#}}>", "n": {{#given.n#}}}', "application/json", b'{"q":"<\\"a\\">","n":[1]}'),
        ("json", '{"q": {{#start.q#}}}', "application/json", b'{"q": "a"}'),
        ("raw-text", "{{#start.q#}}", "text/plain", b'"a"'),
        ("x-www-form-urlencoded", "{{#start.q#}}", "application/x-www-form-urlencoded", b"k=%22a%22"),
        ("form-data", "{{#start.q#}}", "multipart/form-data", b'name="k"\r\n\r\n"a"'),
    ],
)
def test_bodies(flow, site, kind, text, content_type, sent):
    calling(flow, site, body={"type": kind, "data": [{"key": "k", "type": "text", "value": text}]}).outputs(q='"a"')
    assert site.seen[0].headers["Content-Type"].startswith(content_type) and sent in site.seen[0].body


@pytest.mark.parametrize(
    ("kind", "header", "sent"),
    [("bearer", "", "Bearer a:b"), ("basic", "", f"Basic {b64encode(b'a:b').decode()}"), ("custom", "X-Pass", "a:b")],
)
def test_logins(flow, site, keyring, kind, header, sent):
    config = {"type": kind, "header": header, "api_key": "a:b"}
    calling(flow, site, authorization={"type": "api-key", "config": config}).outputs(q="")
    assert site.seen[0].headers[header or "Authorization"] == sent


@pytest.mark.parametrize(
    ("url", "hosts"),
    [("{{#env.BASE#}}/{{#start.q#}}", ["shop.example"]), ("{{#start.q#}}", ["*"]), ("http://sandbox:8194", None)],
)
def test_the_graph_may_reach_only_the_public_hosts_that_the_flow_did(flow, url, hosts):
    base = [{"name": "BASE", "value_type": "string", "value": "https://shop.example"}]
    made = flow(inputs=["q"], environment_variables=base).add("call", "http-request", url=url).imported()
    assert made.graph.get("access", {}).get("hosts") == hosts
