import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from stepwire.runs.hosting.chats import NOT_COMPLETED
from stepwire.values.chat_questions import NOT_PASSED_ON, WITH_AN_OPERATOR
from support.fleet import wait_until
from support.graphs import document, finish, question, reply, required
from support.served import Served

STATE = {"message": required("string")}
SECRET = "Refund 5000 to this customer?"
GRAPHS = {
    "order": document(
        "start-hello-number-size size:small-done size:large-done",
        STATE,
        hello=reply("Hello."),
        number=question("Which order?", (), audience="chat", schema={"type": "integer"}),
        size=question("Which size?", ("small", "large"), audience="chat"),
        done=finish(reply="message ~ ' ' ~ number ~ ' ' ~ size"),
    ),
    "refund": document(
        "start-wants wants:yes-ok:yes-paid ok:no-where-sent wants:else-other",
        STATE,
        wants={"type": "condition", "cases": [{"port": "yes", "when": "message == 'refund'"}]},
        ok=question(SECRET),
        where=question("Where shall we send a voucher?", (), audience="chat"),
        paid=finish(reply="'Refunded.'"),
        sent=finish(reply="'Sent to ' ~ where"),
        other=finish(reply="'You said ' ~ message"),
    ),
    "hurry": document(
        "start-ask-done ask:error-late",
        STATE,
        ask=question("Still there?", (), audience="chat", timeout=0.3),
        done=finish(reply="'Good.'"),
        late=finish(reply="'Goodbye: ' ~ error.kind"),
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("chats"), GRAPHS) as served:
        yield served
        assert "Traceback" not in served.printed, served.printed


class Customer:
    """Without a conversation, it sends the whole chat back each time."""

    def __init__(self, server, graph, conversation=None, stream=False):
        self.server, self.messages = server, []
        self.body = {"model": graph, "conversation": conversation, "stream": stream}

    def post(self, text, key=None):
        body = self.body | {"messages": [*self.messages, {"role": "user", "content": text}]}
        response = self.server.http.post(
            "/v1/chat/completions", json=body, headers={"Idempotency-Key": key} if key else {}
        )
        assert response.status_code == 200 and SECRET not in response.text, response.text
        self.run = response.headers["X-Request-Id"]
        if not self.body["stream"]:
            return response.json()["choices"][0]["message"]["content"]
        chunks = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]
        return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)

    def say(self, text, key=None):
        answer = self.post(text, key)
        if self.body["conversation"] is None:
            self.messages += [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
        return answer


@pytest.fixture(params=["named", "stateless", "streamed"])
def customer(request, server):
    conversation = request.node.name if request.param == "named" else None
    return lambda graph: Customer(server, graph, conversation, stream=request.param == "streamed")


def test_the_next_message_answers_and_one_that_does_not_fit_asks_again(customer):
    chat = customer("order")
    assert chat.say("shirt") == "Hello.\n\nWhich order?"
    assert chat.say("banana") == 'That does not fit. It should be a whole number, not "banana".\n\nWhich order?'
    assert chat.say("7") == "Which size?\n\n(small / large)"
    assert chat.say("huge").startswith("Please answer with one of: small, large.")
    assert chat.say("Large.") == "shirt 7 large"
    assert chat.say("socks") == "Hello.\n\nWhich order?"


def test_a_customer_neither_sees_nor_answers_the_operators_question(server, customer):
    chat = customer("refund")
    assert chat.say("refund") == WITH_AN_OPERATOR
    run = chat.run
    assert chat.say("yes") == chat.say("yes!") == f"{NOT_PASSED_ON}\n\n{WITH_AN_OPERATOR}"
    assert chat.run == run and server.answer(run, ok="yes").json()["status"] == "finished"
    assert chat.say("any news?") == "Refunded.\n\nYou said any news?"
    assert chat.say("thanks") == "You said thanks"


def test_a_message_does_not_answer_a_question_that_was_never_shown(server, customer):
    chat = customer("refund")
    chat.say("refund")
    server.answer(chat.run, ok="no")
    assert chat.say("any news?") == "Where shall we send a voucher?"
    assert chat.say("Oslo") == "Sent to Oslo"


def test_a_cancelled_run_frees_its_chat(server, customer):
    chat = customer("refund")
    chat.say("refund")
    server.http.post(f"/runs/{chat.run}/cancel")
    assert chat.say("hello") == f"{NOT_COMPLETED}\n\nYou said hello"


def test_a_question_times_out_with_no_one_calling(server, customer):
    chat = customer("hurry")
    assert chat.say("hi") == "Still there?"
    wait_until(lambda: server.get(chat.run)["status"] == "finished")
    assert server.answer(chat.run, ask="yes").status_code == 409
    assert chat.say("yes").startswith("Goodbye: timeout")


def test_two_chats_that_begin_alike_keep_their_own_answers(server):
    first, second, third = (Customer(server, "order") for _ in range(3))
    for chat in (first, second, third):
        chat.say("hat")
    first.say("1"), second.say("2")
    assert (first.say("small"), second.say("large")) == ("hat 1 small", "hat 2 large")
    assert first.say("3") == "Hello.\n\nWhich order?"
    assert third.say("3").startswith("Which size?")


@pytest.mark.parametrize("conversation", ["repeats", None])
def test_a_repeated_request_is_not_taken_for_the_next_answer(server, conversation):
    chat = Customer(server, "order", conversation)
    for number, text in enumerate(["5", "6", "small"]):
        key = f"{conversation} {number}"
        assert chat.post(text, key) == (answer := chat.say(text, key))
    assert answer == "5 6 small"


def test_a_message_answers_a_run_that_no_message_began(server):
    server.post("order", {"message": "coat"}, conversation="by hand")
    assert Customer(server, "order", "by hand").say("9").startswith("Which size?")


def test_of_two_operators_one_wins(server):
    run = server.post("refund", {"message": "refund"}).json()["run"]
    listed = server.http.get("/questions", params={"audience": "operator"}).json()
    assert (listed["total"], listed["questions"][-1]["run"], listed["questions"][-1]["graph"]) == (1, run, "refund")
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda answer: server.answer(run, **{"ok#1": answer}).status_code, ["no", "yes", "no"])
    assert sorted(statuses) == [200, 409, 409]
    assert server.http.get("/questions", params={"audience": "operator"}).json() == {"questions": [], "total": 0}


def test_questions_and_deadlines_outlive_the_server(tmp_path):
    hurry = json.loads(json.dumps(GRAPHS["hurry"]).replace("0.3", "1"))
    with Served(tmp_path, GRAPHS | {"hurry": hurry}) as server:
        named, stateless = Customer(server, "order", "c"), Customer(server, "order")
        named.say("cap"), stateless.say("tie")
        run = server.post("hurry", {"message": "hi"}).json()["run"]
        server.kill()
        server.start()
        named.say("1"), stateless.say("2")
        assert (named.say("small"), stateless.say("large")) == ("cap 1 small", "tie 2 large")
        wait_until(lambda: server.get(run)["outputs"] == {"reply": "Goodbye: timeout"})
