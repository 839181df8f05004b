"""Links, and their limits."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.visiting import Visitor, make_link, said, until, upload


def spent(site, link):
    return next(one["dollars_spent"] for one in site.http.get("/links").json()["links"] if one["id"] == link["id"])


def test_a_link_opens_one_graph_and_nothing_of_the_operators(site):
    link = make_link(site, "desk")
    visitor, secret = Visitor(site, link), link["path"].partition("#")[2]
    forged = visitor.headers["Authorization"].split(".")
    forged[1] = "0" * 24
    assert visitor.request("GET", "about").json()["title"] == "Lamp shop"
    for header in (f"Bearer {secret}", ".".join(forged), "Bearer é".encode()):
        assert site.http.get("/g/desk/about", headers={"Authorization": header}).status_code == 401
    for path in (
        "/g/order/about",
        "/g/nothing/about",
        "/runs",
        "/links",
        "/questions",
        "/graphs",
        "/v1/models",
        "/mcp",
    ):
        assert site.http.get(path, headers=visitor.headers).status_code == 401
    assert secret not in site.printed
    assert secret.encode() not in b"".join(path.read_bytes() for path in (site.folder / "home").glob("links.*"))


@pytest.mark.parametrize(
    ("graph", "message", "last"), [("slow", "never", "TEXT_MESSAGE_END"), ("desk", "refund", "ACTIVITY_SNAPSHOT")]
)
def test_revoking_ends_open_streams(site, graph, message, last):
    link = make_link(site, graph)
    visitor = Visitor(site, link)
    events = visitor.begin(message)
    run = next(event["metadata"]["run"] for event in until(events, last) if "metadata" in event)
    assert site.http.delete(f"/links/{link['id']}").status_code == 200
    assert [event.get("code") for event in events] == ["revoked"]
    assert visitor.request("GET", "about").status_code == 401
    assert site.get(run)["status"] == {"slow": "stopped", "desk": "waiting"}[graph]
    assert link["id"] not in site.http.get("/links").text
    assert site.http.delete(f"/links/{link['id']}").status_code == 404
    site.http.post(f"/runs/{run}/cancel")


def test_a_link_has_limits_by_default(site):
    link = site.http.post("/links", json={"graph": "order"}).json()
    assert (link["limits"]["dollars_a_day"], link["limits"]["messages_a_minute"]) == (5, 120)
    assert site.http.post("/links", json={"graph": "order", "limits": {"dollars_a_day": -1}}).status_code == 422


def test_new_passes_do_not_escape_the_rate(site):
    link = make_link(site, "broken", messages_a_minute=3, visitor_messages_a_minute=2)
    first = Visitor(site, link)
    assert [first.post("Hi").status_code for _ in range(3)] == [200, 200, 429]
    responses = [Visitor(site, link).post("Hi") for _ in range(2)]
    assert [response.status_code for response in responses] == [200, 429]
    assert 0 < int(responses[1].headers["retry-after"]) <= 60


def test_uploads_have_a_limit(visit):
    visitor = visit("copy", upload_megabytes_a_day=1)
    assert [visitor.post(inputs={"paper": upload("a", bytes(600_000))}).status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize(("graph", "each"), [("forgetful", 0.15), ("unpriced", 10)])
def test_many_visitors_at_once_pass_the_spending_limit_by_one_call_at_most(site, graph, each):
    link = make_link(site, graph, dollars_a_day=0.4)
    visitors = [Visitor(site, link) for _ in range(20)]
    before = len(site.model.requests)
    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(lambda visitor: visitor.post("dear me"), visitors))
    calls = len(site.model.requests) - before
    assert 0.4 <= spent(site, link) == pytest.approx(calls * each) and (calls - 1) * each < 0.4
    assert sum("used up its allowance" in response.text for response in responses) == 20 - calls
    with pytest.raises(httpx.HTTPStatusError, match="used up its allowance"):
        Visitor(site, link).send("More")

    site.http.put(f"/links/{link['id']}/limits", json={"dollars_a_day": 100})
    assert said(Visitor(site, link).send("More")) == ["More"]


def test_a_call_that_is_stopped_is_charged(site):
    link = make_link(site, "desk")
    visitor = Visitor(site, link)
    events = visitor.begin("stall " + "word " * 100)
    until(events, "TEXT_MESSAGE_CONTENT")
    visitor.stop()
    assert spent(site, link) > 0
