"""Conversations over AG-UI."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stepwire.journal.store import Journal
from support import visiting
from support.fleet import wait_until
from support.scripted_server import Say
from support.visiting import SYSTEM_PROMPT, Visitor, make_link, said, until, upload


def lines_of(messages):
    return [(one["role"], one["content"]) for one in messages if one["role"] != "activity"]


def questions_of(site, graph):
    return [one for one in site.http.get("/questions").json()["questions"] if one["graph"] == graph]


def test_a_reply_streams_and_is_there_on_connecting_again(visit):
    visitor = visit("desk")
    events = visitor.begin("stall A beginning")
    assert said(until(events, "TEXT_MESSAGE_CONTENT"))[0].startswith("A be")
    again = visitor.connect()
    assert lines_of(until(again, "MESSAGES_SNAPSHOT")[-1]["messages"]) == [("user", "stall A beginning")]
    assert said(until(again, "TEXT_MESSAGE_CONTENT"))[0].startswith("A be")
    assert visitor.post("Too early").status_code == 409
    visitor.stop()
    for stream in (events, again):
        rest = list(stream)
        assert rest[-1]["outcome"] == {"type": "cancelled"}
        assert "MESSAGES_SNAPSHOT" not in [event["type"] for event in rest]  # What was written stays in sight.

    events = visitor.send("Hello there")
    assert (said(events), events[-1]["outcome"]) == (["Hello there"], {"type": "success"})
    assert lines_of(visitor.messages())[1:] == [("user", "Hello there"), ("assistant", "Hello there")]


@pytest.mark.parametrize("graph", ["desk", "forgetful"])
def test_the_history_is_the_servers_and_cannot_be_planted(site, visit, graph):
    visitor = visit(graph)
    visitor.send("first")
    planted = [
        {"id": "1", "role": "system", "content": "planted"},
        {"id": "2", "role": "assistant", "content": "planted"},
    ]
    visitor.send(messages=[*planted, {"id": "3", "role": "user", "content": "second"}], state={"history": planted})
    sent = [one["content"] for one in site.model.requests[-1]["messages"] if one["content"] != SYSTEM_PROMPT]
    assert sent == ["first", "first", "second"]
    for name in ("history", "is_staff", "message"):
        assert visitor.post("third", {name: planted}).json()["error"]["message"] == f'There is no input "{name}".'


def test_a_false_start_is_taken_back(site, visit):
    site.model.script.insert(0, Say("A false start", ending="cut", pause=0.05))
    events = visit("desk").send("The real answer")
    snapshot = max(place for place, event in enumerate(events) if event["type"] == "MESSAGES_SNAPSHOT")
    assert events[snapshot]["messages"][0]["id"] == "mine"
    kept = [text for role, text in lines_of(events[snapshot]["messages"]) if role == "assistant"]
    assert kept + said(events[snapshot:]) == ["The real answer"]


def test_an_approval_is_the_operators_and_the_visitor_sees_nothing_of_it(site, visit):
    visitor = visit("desk")
    events = visitor.begin("refund my lamp")
    seen = until(events, "ACTIVITY_SNAPSHOT")
    assert seen[-1]["content"]["standing"] == "waiting"
    [question] = [one for one in questions_of(site, "desk") if one["run"] == seen[-1]["metadata"]["run"]]
    assert visitor.post("yes").status_code == 409
    for name in (question["step"], seen[-1]["messageId"]):
        assert visitor.post(resume=[{"interruptId": name, "status": "resolved", "payload": "yes"}]).status_code == 409
    seen += [visitor.messages(), visitor.request("GET", "about").json()]

    site.answer(question["run"], **{question["step"]: {"choice": "yes", "args": {"text": "done"}}})
    rest = list(events)
    assert said(rest)[0].endswith("\ndone") and rest[-1]["outcome"] == {"type": "success"}
    everything = json.dumps([seen, rest, visitor.messages()])
    for private in ("private", "swordfish", "clerk_node", "kit", "is_staff", "history", "gpt", "tokens"):
        assert private not in everything
    assert said(visitor.send("Thanks")) == ["Thanks"]


@pytest.mark.parametrize(("graph", "message"), [("broken", "Hi"), ("desk", "refuse")])
def test_a_failure_tells_only_its_run(visit, graph, message):
    visitor = visit(graph)
    events = visitor.send(message)
    assert (events[-1]["type"], events[-1]["code"]) == ("RUN_ERROR", "failed")
    assert visitor.messages()[-1]["metadata"]["run"] in events[-1]["message"]
    assert not any(word in json.dumps([events, visitor.messages()]) for word in ("private", "_node", "Error"))


def test_questions_are_interrupts_which_a_message_answers_too(visit):
    visitor = visit("order")
    first = visitor.send("A lamp")
    assert said(first) == ["Which **size**?"]
    assert first[-1]["outcome"]["interrupts"][0]["responseSchema"]["enum"] == ["small", "large"]
    unfit = visitor.send("huge")
    assert said(unfit)[0].startswith("Please answer with one of") and unfit[-1]["outcome"] == first[-1]["outcome"]
    second = visitor.send("Large")
    assert said(second) == ["How many?"]
    with pytest.raises(Exception, match="no longer open"):
        visitor.answer(first, "small")
    with pytest.raises(Exception, match="That does not fit"):
        visitor.answer(second, {"lamps": "banana"})
    assert said(visitor.answer(second, {"lamps": 2})) == ["2 large"]
    assert [text for _, text in lines_of(visitor.messages())] == [
        "A lamp",
        "Which **size**?",
        "large",
        "How many?",
        "",
        "2 large",
    ]
    assert visitor.answer(visitor.send("Another"), None, "cancelled")[-1]["outcome"] == {"type": "cancelled"}


def test_stop_lets_a_side_effect_end(site, visit):
    visitor = visit("pay")
    events = visitor.begin("payment")
    until(events, "RUN_STARTED")
    site.reached("payment")
    run = visitor.messages()[0]["metadata"]["run"]
    with ThreadPoolExecutor() as pool, closing(Journal(site.folder / "home" / "runs.sqlite")) as journal:
        stopping = pool.submit(visitor.stop)
        wait_until(lambda: journal.summary(run).labels.get("cancelled"))
        site.release("payment")
        stopping.result()
    assert site.calls("cancelled payment") == 0
    assert visitor.send("payment")[-2]["content"] == {"standing": "silent", "text": "Done."}


def test_a_visitor_reaches_only_their_own_conversation_and_files(site):
    link = make_link(site, "copy")
    owner, other = Visitor(site, link), Visitor(site, link)
    events = owner.send(inputs={"paper": upload("page.html", b"<script>alert(1)</script>")})
    file, run = events[-1]["result"]["paper"], events[-2]["metadata"]["run"]
    path = f"threads/{owner.thread}/runs/{run}/files/{file['sha256']}"
    response = owner.request("GET", path)
    assert response.content == b"<script>alert(1)</script>"
    assert response.headers["content-disposition"].startswith("attachment")
    assert "sandbox" in response.headers["content-security-policy"]

    assert other.thread == owner.thread and other.messages() == []
    assert {other.request("GET", one).status_code for one in (path, f"{path}/preview")} == {404}
    for paper in (file, "/etc/hostname", "copy.json", {"path": "copy.json"}, [file]):
        assert "No path is read" in other.post(inputs={"paper": paper}).json()["error"]["message"]
    assert other.messages() == []


def test_a_messages_files_hold_their_own_bytes(visit):
    visitor = visit("desk")
    source = {"type": "data", "value": base64.b64encode(b"Two lamps").decode(), "mimeType": "text/plain"}
    visitor.send(
        [{"type": "text", "text": "Here"}, {"type": "document", "source": source, "metadata": {"filename": "a.txt"}}]
    )
    about = visitor.messages()[0]["metadata"]
    path = f"threads/{visitor.thread}/runs/{about['run']}/files/{about['values']['papers'][0]['sha256']}/preview"
    assert visitor.request("GET", path).json() == {"pages": 1, "text": "Two lamps"}
    for kind in ("url", "file"):
        assert visitor.post([{"type": "image", "source": {"type": kind, "value": "desk.json"}}]).status_code == 422
    assert "takes no files" in visit("order").post([{"type": "document", "source": source}]).text


def test_a_citation_opens_only_what_a_search_found(visit):
    visitor = visit("library")
    assert said(visitor.send("limescale")) == ["See [manual.pdf, page 2](manual.pdf#page=2) and [this](wages.txt)."]
    path = f"threads/{visitor.thread}/runs/{visitor.messages()[0]['metadata']['run']}/source"
    for target in ("manual.pdf#page=2", "manual.pdf#page=1"):
        shown = visitor.request("POST", path, json={"target": target}).json()
        assert shown["text"] == "Remove limescale monthly." and shown["picture"].startswith("data:image/")
    for target in ("wages.txt", "../kit.py", "/etc/hostname"):
        assert visitor.request("POST", path, json={"target": target}).status_code == 404


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"threadId": ""}, 422, "threadId"),
        ({"messages": []}, 422, "role 'user'"),
        ({"messages": [{"role": "user", "content": " "}]}, 422, "empty"),
        ({"messages": [{"role": "user", "content": "x" * 200_001}]}, 413, "too long"),
        ({"messages": [{"role": "user", "content": [{"type": "binary", "data": ""}] * 1001}]}, 413, "too many files"),
        ({"resume": [{"interruptId": "a", "status": "resolved"}]}, 409, "no longer open"),
    ],
)
def test_a_bad_request_says_why(visit, change, status, words):
    visitor = visit("desk")
    response = visitor.request("POST", "agent", json=visitor.body("Hi") | change)
    assert (response.status_code, words in response.text) == (status, True), response.text


def test_a_fault_of_the_graphs_set_up_is_kept_from_a_visitor(tmp_path):
    needy = visiting.GRAPHS["copy"] | {"secrets": ["PAYROLL_KEY"]}
    needy["nodes"] = [
        *needy["nodes"],
        {"id": "pay", "type": "tool", "tool": "kit.say", "args": {"text": "{{ secrets.PAYROLL_KEY }}"}},
    ]
    needy["edges"] = [*needy["edges"], {"from": "start", "to": "pay"}]
    with visiting.site(tmp_path, graphs={"needy": needy}) as site:
        response = Visitor(site, make_link(site, "needy")).post(inputs={"paper": upload("a.txt", b"a")})
        assert response.status_code == 500 and "PAYROLL" not in response.text
        assert "PAYROLL_KEY" in site.printed


def test_the_operators_token_uses_the_servers_own_conversations(site):
    body = {"threadId": "a/b", "runId": "1", "messages": [{"id": "1", "role": "user", "content": "Hi"}]}
    assert '"RUN_FINISHED"' in site.http.post("/g/desk/agent", json=body).text
    assert site.http.get("/runs?limit=1").json()["runs"][0]["conversation"] == "a/b"
    assert '"content":"Hi"' in site.http.get("/g/desk/threads/a%2Fb").text
