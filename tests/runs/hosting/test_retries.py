"""Through a real server, with OpenAI's client or the headers that it sends."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from stepwire.journal.summaries import RunSummary
from stepwire.runs.hosting.retries import Attempt
from support.graphs import call, document, finish, question, required
from support.served import GRAPHS, Served

SERVED = {
    "pay": GRAPHS["pay"],
    "gate": GRAPHS["gate"],
    "fails": document(
        "start-paid-bad-done",
        {"text": required("string")},
        paid=call("kit.hold", {"text": "paid {{ text }}"}),
        bad=call("kit.boom", {"text": "no luck"}),
    ),
    "twice": document(
        "start-ok ok:yes-paid-ok ok:no-done",
        ok=question("Pay?"),
        paid=call("kit.hold", {"text": "round"}),
        done=finish(),
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("retries"), SERVED, ["--max-runs", "2"]) as served:
        yield served


def chat(server, text, attempt, graph="pay", timeout=120, **fields):
    body = {"model": graph, "messages": [{"role": "user", "content": text}], **fields}
    headers = {"x-stainless-retry-count": str(attempt)}
    return server.http.post("/v1/chat/completions", json=body, headers=headers, timeout=timeout)


def run_of(response):
    return response.headers["X-Request-Id"]


def test_the_openai_client_times_out_and_retries_into_one_run(server):
    attempts = []

    def count(request):
        attempts.append(request)
        if len(attempts) == 3:
            server.release("slow")

    http = openai.DefaultHttpxClient(event_hooks={"request": [count]}, trust_env=False)
    client = openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=server.token, http_client=http, timeout=1, max_retries=9
    )
    for times in (1, 2):
        completion = client.chat.completions.create(model="pay", messages=[{"role": "user", "content": "slow"}])
        assert (completion.choices[0].message.content, server.calls("paid slow")) == ("paid slow", times)


@pytest.mark.parametrize(("graph", "stream"), [("pay", False), ("pay", True), ("fails", False), ("fails", True)])
def test_a_retry_after_a_lost_reply_gets_that_reply(server, graph, stream):
    server.release(text := f"lost {graph} {stream}")
    first, retry, again, its_retry = (chat(server, text, number, graph, stream=stream) for number in (0, 1, 0, 2))
    assert run_of(first) == run_of(retry) != run_of(again) == run_of(its_retry)
    assert ("failed at bad" if graph == "fails" else f"paid {text}") in retry.text
    assert server.calls(f"paid {text}") == 2


def test_a_retry_whose_first_attempt_never_arrived_runs(server):
    server.release("late")
    assert run_of(chat(server, "late", 1)) == run_of(chat(server, "late", 2))
    assert server.calls("paid late") == 1


def test_a_retry_after_a_refusal_is_not_taken_for_an_earlier_equal_message(server):
    server.release("yes")
    earlier = chat(server, "yes", 0)
    busy = [server.begin("pay", {"text": "busy"}) for _ in range(2)]
    assert chat(server, "yes", 0).status_code == 429
    server.release("busy")
    assert [server.get(run, wait=True)["status"] for run in busy] == ["finished"] * 2
    assert run_of(chat(server, "yes", 1)) != run_of(earlier)


def test_of_two_equal_requests_a_retry_finds_the_one_that_was_given_up(server):
    with pytest.raises(httpx.ReadTimeout):
        chat(server, "twin", 0, timeout=1)
    server.reached("paid twin")
    with ThreadPoolExecutor() as clients:
        other = clients.submit(chat, server, "twin", 0)
        server.reached("paid twin", 2)
        server.release("twin")
        assert run_of(other.result()) != run_of(chat(server, "twin", 1))
    assert server.calls("paid twin") == 2


@pytest.mark.parametrize(
    "headers", [[{"x-stainless-retry-count": str(number)} for number in (0, 1)], [{"Idempotency-Key": "k"}] * 2]
)
def test_a_repeated_answer_does_not_approve_the_next_question(server, headers):
    before = server.calls("round")
    [run] = {server.http.post("/runs", json={"graph": "twice"}, headers=sent).json()["run"] for sent in headers}
    for sent in headers:
        reply = server.http.post(f"/runs/{run}/answers", json={"answers": {"ok": "yes"}}, headers=sent)
        assert (reply.json()["status"], server.calls("round")) == ("waiting", before + 1)


def test_a_retry_finds_its_run_after_a_crash(tmp_path):
    with Served(tmp_path, SERVED) as server:
        with pytest.raises(httpx.ReadTimeout):
            chat(server, "cut", 0, "gate", timeout=1)
        server.reached("held cut")
        server.kill()
        server.release("cut")
        server.start()
        assert "held cut" in chat(server, "cut", 1, "gate").text
        assert server.calls("first cut") == 1


def test_a_run_that_ended_long_ago_is_not_what_a_retry_means():
    def ended(seconds_ago):
        return RunSummary("r", "finished", 0, "g", None, None, None, {}, "", ended=time.time() - seconds_ago)

    assert [Attempt("f", 1, 600).may_follow(ended(ago)) for ago in (5, 650, 86_400)] == [True, True, False]
