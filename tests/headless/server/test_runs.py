import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import httpx
import jsonschema
import pytest

from support.fleet import wait_until
from support.served import GRAPHS


def message(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def test_a_run_gives_what_the_command_line_gives(server):
    served = server.post("echo", {"text": "你好", "times": 2}).json()
    local = json.loads(server.command("run", "echo.json", "-i", "text=你好", "-i", "times=2", "--json").stdout)
    assert served["outputs"] == {"said": "你好你好"}
    assert served | {"run": ""} == local | {"run": ""}
    assert server.get(served["run"]) == served

    listed = [run["run"] for run in server.http.get("/runs").json()["runs"]]
    assert served["run"] in listed and local["run"] not in listed
    for run in (local["run"], "last", served["run"][:8]):
        assert server.http.get(f"/runs/{run}").status_code == 404
        assert server.http.get(f"/runs/{run}/events").status_code == 404
        assert server.http.get("/runs", params={"before": run}).status_code == 404
        assert server.answer(run, ok="yes").status_code == 404
        for action in ("cancel", "resume"):
            assert server.http.post(f"/runs/{run}/{action}").status_code == 404


def test_a_failed_run_is_an_answer_and_can_be_tried_again(server):
    result = server.post("broken").json()
    assert (result["status"], result["error"]["node"], result["error"]["kind"]) == ("failed", "bad", "tool")
    assert server.http.post(f"/runs/{result['run']}/resume").json()["status"] == "failed"
    assert [event["event"] for _, event in server.events(result["run"])].count("call_started") == 2


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic test-token-0123456789"])
def test_every_path_wants_the_token(server, header):
    paths = [
        *server.http.get("/openapi.json").json()["paths"],
        "/openapi.json",
        "/mcp",
        "/debug",
        "/debug/events",
        "/x",
    ]
    with httpx.Client(
        base_url=server.url, headers={"Authorization": header} if header else {}, trust_env=False
    ) as http:
        assert http.get("/health").json() == {"status": "ok"}
        for path in set(paths) - {"/health"}:
            assert {http.get(path).status_code, http.post(path, json={}).status_code} == {401}, path


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"graph": "echo",}', 400, "not valid JSON"),
        (b'{"graph": "echo", "inputs": {"text": "\\ud800"}}', 400, "request body"),
        (b"[" * 2000 + b"]" * 2000, 400, "nested"),
        (b"[]", 422, "JSON object"),
        ({"inputs": {}}, 422, "which graph"),
        ({"graph": "ecko"}, 404, "Did you mean 'echo'"),
        ({"graph": "../kit"}, 404, "no graph"),
        ({"graph": GRAPHS["fixed"]}, 422, "graph: should be a valid string"),
        ({"graph": "echo", "input": {}}, 422, "Did you mean 'inputs'"),
        ({"graph": "echo", "model": "other"}, 422, "'model'"),
        ({"graph": "echo"}, 422, "'text' is missing"),
        ({"graph": "echo", "inputs": {"text": 3}}, 422, "of type string"),
        ({"graph": "echo", "inputs": {"text": "x" * 100_000}}, 413, "100,000 bytes"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_bad_requests_are_explained_and_run_nothing(server, body, status, words):
    before = server.http.get("/runs?limit=1").json()
    response = server.http.post("/runs", content=body if isinstance(body, bytes) else json.dumps(body))
    assert words in message(response, status)
    assert server.http.get("/runs?limit=1").json() == before


def test_a_body_of_unstated_length_is_limited_too(server):
    assert server.http.post("/runs", content=iter([b" " * 60_000] * 2)).status_code == 413
    assert server.http.post("/mcp", json={"padding": " " * 120_000}).status_code == 413


def test_the_openapi_document_describes_each_graphs_inputs_and_the_result(server):
    document = server.http.get("/openapi.json").json()
    schema = document["paths"]["/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"graph": "echo", "inputs": {"text": "a"}})
    assert not validator.is_valid({"graph": "echo", "inputs": {"text": "a", "times": "2"}})
    assert not validator.is_valid({"graph": "echo"})
    assert schema["oneOf"][0]["properties"]["inputs"]["properties"]["text"]["description"] == "What to say."
    for graph in ("broken", "ask"):
        jsonschema.validate(server.post(graph).json(), document | {"$ref": "#/components/schemas/RunResult"})


def test_a_stream_goes_on_from_the_last_event_that_was_seen(server):
    run = server.begin("gate", {"text": "stream"})
    assert server.get(run)["status"] == "running"
    stream = server.events(run)
    first = list(islice(stream, 6))
    stream.close()
    stream = server.events(run, first[-1][0])
    second = [next(stream)]
    server.release("stream")
    second += stream
    whole = list(server.events(run))
    assert first + second == whole
    assert [place for place, _ in whole] == [str(number + 1) for number in range(len(whole))]
    assert whole[-1][1]["outputs"] == {"held": "held stream"}
    assert list(server.events(run, whole[-1][0])) == []
    assert "not the id" in message(server.http.get(f"/runs/{run}/events?after=x"), 400)


def test_a_client_that_reads_nothing_or_vanishes_holds_no_run_up(server):
    def raw(head, body=""):
        connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
        headers = f"Host: localhost\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {len(body)}"
        connection.sendall(f"{head} HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        return connection

    run = server.begin("bulky")
    with raw(f"GET /runs/{run}/events"):
        assert server.get(run, wait=True)["outputs"] == {"count": 60}
        with raw("POST /runs", json.dumps({"graph": "gate", "inputs": {"text": "gone"}})):
            server.reached("held gone")
        run = server.http.get("/runs?status=running").json()["runs"][0]["run"]
        server.release("gone")
        assert server.get(run, wait=True)["status"] == "finished"


def test_a_waiting_run_is_answered_once(server):
    result = server.post("ask").json()
    run = result["run"]
    assert result["waiting"] == [{"step": "ok#1", "prompt": "Go ahead?", "choices": ["yes", "no"]}]
    assert "one of: yes, no" in message(server.answer(run, ok="maybe"), 422)
    assert server.get(run) == result
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: server.answer(run, ok="Yes"), range(6)))
    assert [response.json()["outputs"] for response in responses if response.is_success] == [{"ok": "yes"}]


def test_answers_reach_a_run_whose_other_branch_is_busy(server):
    run = server.begin("both", {"text": "busy"})
    wait_until(lambda: len(server.get(run)["waiting"]) == 2)
    assert server.answer(run, a=1, c=2).status_code == 422
    assert [one["step"] for one in server.answer(run, background=True, a=1).json()["waiting"]] == ["b#1"]
    server.release("busy")
    assert server.get(run, wait=True)["status"] == "waiting"
    assert server.answer(run, b={"x": 2}).json()["outputs"] == {"a": 1, "b": {"x": 2}}


def test_two_people_answer_at_once(server):
    server.release("open")
    for _ in range(5):
        run = server.post("both", {"text": "open"}).json()["run"]
        with ThreadPoolExecutor(2) as pool:
            responses = [pool.submit(server.answer, run, **{name: name}) for name in "ab"]
        assert [response.result().status_code for response in responses] == [200, 200]
        assert server.get(run)["outputs"] == {"a": "a", "b": "b"}


def test_cancel_stops_a_run_and_resume_carries_it_on(server):
    run = server.begin("gate", {"text": "cancel"})
    server.reached("held cancel")
    assert server.http.post(f"/runs/{run}/cancel").json()["status"] == "stopped"
    server.reached("cancelled held cancel")
    server.release("cancel")
    assert server.http.post(f"/runs/{run}/resume").json()["status"] == "finished"
    assert server.calls("first cancel") == 1
    assert server.http.post(f"/runs/{run}/cancel").json()["status"] == "finished"


def test_a_cancelled_question_takes_no_answer(server):
    run = server.post("ask").json()["run"]
    assert server.http.post(f"/runs/{run}/cancel").json()["status"] == "stopped"
    assert "not waiting" in message(server.answer(run, ok="yes"), 409)


def test_one_idempotency_key_is_one_run(server):
    with ThreadPoolExecutor(8) as pool:
        responses = [pool.submit(server.post, "pay", {"text": "once"}, key="order-7") for _ in range(8)]
        server.reached("paid once")
        server.release("once")
    results = [response.result().json() for response in responses]
    assert results == [server.post("pay", {"text": "once"}, key="order-7").json()] * 8
    assert server.calls("paid once") == 1
    assert "other inputs" in message(server.post("pay", {"text": "twice"}, key="order-7"), 422)


def test_a_refused_request_does_not_use_its_key_up(server):
    assert server.post("echo", key="mended").status_code == 422
    assert server.post("echo", {"text": "a"}, key="mended").json()["status"] == "finished"


def test_requests_share_memory_only_within_a_conversation(server):
    def notes(text, **body):
        return server.post("notes", {"text": text}, **body).json()["outputs"]["notes"]

    assert [notes("a"), notes("b")] == [["a"], ["b"]]
    assert [notes("c", conversation="ann"), notes("d", conversation="ann")] == [["c"], ["c", "d"]]


def test_runs_are_listed_a_page_at_a_time(server):
    runs = [server.post("Echo it", {"text": "a"}).json()["run"] for _ in range(4)][::-1]
    page = server.http.get("/runs", params={"limit": 2, "before": runs[0]}).json()["runs"]
    assert [(one["run"], one["graph"]) for one in page] == [(run, "echo") for run in runs[1:3]]
    assert "limit" in message(server.http.get("/runs?limit=0"), 422)


def test_metrics_count_the_runs(server):
    server.post("broken")
    assert 'stepwire_runs_total{error="tool",graph="broken",status="failed"}' in server.http.get("/metrics").text
