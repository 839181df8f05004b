import pytest

from support.graphs import call, document, required
from support.served import Served

BROKEN = document("start-bad-done", {"message": required("string")}, bad=call("kit.boom", {"text": "account 4711"}))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("replies"), {"broken": BROKEN}) as served:
        yield served


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_is_told_where_its_run_failed_and_the_operator_why(server, stream):
    body = {"messages": [{"role": "user", "content": "Hi"}], "stream": stream}
    response = server.http.post("/v1/chat/completions", json=body)
    run = response.headers["x-request-id"]
    assert "failed at bad (tool)" in response.text and f"/runs/{run}" in response.text
    assert "account 4711" not in response.text
    assert "account 4711" in server.get(run)["error"]["message"]
