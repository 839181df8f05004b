import json
import random

import pytest

from stepwire.errors import GraphError
from stepwire.graph.checks import check
from stepwire.journal.speech import Speech
from stepwire.journal.store import default_journal
from support.asking import contents, llm, roles, steps
from support.graphs import document, finish, question, value
from support.scripted_server import OVERFLOW, Refuse, Say, use
from support.teams import CHAT, agent, pair, speakers, team

ASKED = {"message": "Is invoice 7 paid?"}
SAY = ("say", {"text": "order 7"})
BILLING = ("billing", {})


def stored_roles(outputs):
    return [message["role"] for message in outputs["chat"]]


def test_the_users_message_is_sent_and_stored_once(bench, serve):
    server = serve(use("billing"), "Paid.")
    result = bench.run(team(), ASKED)
    assert result.outputs["reply"] == "Paid." and speakers(server) == ["desk", "billing"]
    assert stored_roles(result.outputs) == ["user", "assistant", "tool", "assistant"]
    assert roles(server.requests[1]) == ["system", "user", "assistant", "tool"]
    desk = steps(result)["desk#1"]
    assert (desk.port, desk.result) == ("billing", {"handoff": "billing"})
    assert "reply" not in [key for key, *_ in desk.changes]


@pytest.mark.parametrize(
    ("desk", "billing", "sent"),
    [
        ({}, {"prompt": None}, ["Is invoice 7 paid?"]),
        ({}, {"prompt": "Customer: {{ message }}"}, ["Customer: Is invoice 7 paid?"]),
        ({"prompt": "Sort: {{ message }}"}, {"prompt": "Answer: {{ message }}"}, ["Answer: Is invoice 7 paid?"]),
        ({"prompt": "Is invoice 7 paid?"}, {"prompt": "Is invoice 7 paid?"}, ["Is invoice 7 paid?"]),
        ({}, {"prompt": "Be brief."}, ["Is invoice 7 paid?", "Be brief."]),
    ],
)
@pytest.mark.parametrize("history", ["chat", None])
def test_a_receivers_prompt_rewords_the_message_or_follows_it(bench, serve, desk, billing, sent, history):
    server = serve(use("billing"), "Paid.")
    outputs = bench.outputs(pair(desk | {"history": history}, billing | {"history": history}), ASKED)
    assert contents(server.requests[1], "user") == sent
    assert json.dumps(outputs["chat"]).count("Is invoice 7 paid?") == bool(history)


@pytest.mark.parametrize("desk", [{}, {"history": None}, {"record": False}])
def test_the_receiver_sees_the_tools_results_and_the_history_gets_the_whole_turn(bench, serve, desk):
    server = serve(Say(calls=[SAY]), use("billing"), "Paid.")
    outputs = bench.outputs(pair(desk | {"tools": ["say"]}), ASKED)
    assert "order 7" in contents(server.requests[2], "tool")
    assert stored_roles(outputs) == ["user", "assistant", "tool", "assistant", "tool", "assistant"]


def test_the_turn_passes_through_other_nodes_and_a_join(bench, serve):
    server = serve(use("billing"), "Paid.")
    wires = "desk:billing-a-billing desk:billing-b-billing"
    graph = pair({"history": None}, {"history": None, "prompt": None}, wires, a=value(1), b=value(2))
    assert bench.outputs(graph, ASKED)["reply"] == "Paid."
    assert contents(server.requests[1], "user") == ["Is invoice 7 paid?"]


def test_a_model_after_the_answer_is_no_receiver(bench, serve):
    server = serve(use("billing"), "Paid.", "Bezahlt.")
    desk, billing = agent("billing", history=None), agent(history=None)
    wires = "start-desk:billing-billing-german-done"
    graph = document(wires, CHAT, desk=desk, billing=billing, german=llm("In German: {{ reply }}"), done=finish())
    bench.outputs(graph, ASKED)
    assert contents(server.requests[2]) == ["In German: Paid."]


def test_an_agent_in_a_subgraph_takes_the_turn_from_the_history(bench, serve):
    server = serve(use("billing"), "Paid.")
    state = {"message": CHAT["message"], "chat": {"type": "array", "merge": "append", "input": True}}
    inner = document("start-clerk-done", state, clerk=agent(), done=finish("reply"))
    group = {"type": "subgraph", "graph": inner, "inputs": {"message": "{{ message }}", "chat": "{{ chat }}"}}
    bench.outputs(document("start-desk:billing-group-done", CHAT, desk=agent("billing"), group=group), ASKED)
    assert contents(server.requests[1], "user") == ["Is invoice 7 paid?"]


@pytest.mark.parametrize("calls", [[SAY, BILLING], [BILLING, SAY], [BILLING, SAY, ("technical", {})]])
def test_the_other_calls_of_the_round_are_made_and_the_first_hand_off_wins(bench, serve, calls):
    server = serve(Say(calls=calls), "Paid.")
    bench.outputs(team(desk=agent("billing", "technical", system="desk", tools=["say"], approve=[])), ASKED)
    assert bench.calls == ["order 7"] and speakers(server) == ["desk", "billing"]
    results = contents(server.requests[1], "tool")
    assert results[calls.index(SAY)] == "order 7" and sum("Handed off" in one for one in results) == 1


@pytest.mark.parametrize(("answer", "calls"), [("yes", ["order 7"]), ("no", [])])
def test_a_hand_off_waits_for_an_approval_in_its_round(bench, serve, answer, calls):
    server = serve(Say(calls=[BILLING, SAY]), "Paid.")
    waiting = bench.run(pair({"tools": ["say"], "approve": ["*"]}), ASKED)
    assert [one["step"] for one in waiting.waiting] == ["desk#1/say#1"] and len(server.requests) == 1
    assert bench.resume(waiting, {"desk#1/say#1": answer}).outputs["reply"] == "Paid." and bench.calls == calls


def test_an_agent_hands_back_and_the_desk_hands_on(bench, serve):
    server = serve(use("billing"), use("back"), use("technical"), "Restart it.")
    outputs = bench.outputs(team(), ASKED)
    assert speakers(server) == ["desk", "billing", "desk", "technical"]
    assert stored_roles(outputs) == ["user", *["assistant", "tool"] * 3, "assistant"]
    assert all(roles(request).count("user") == 1 for request in server.requests)


def pass_it_on(body):
    return use("billing" if body["messages"][0]["content"] == "desk" else "back")


def test_agents_that_pass_a_message_back_and_forth_are_told_to_answer(bench, serve):
    serve(lambda body: "Sorry." if "yourself" in body["messages"][-1]["content"] else pass_it_on(body))
    assert bench.outputs(team(), ASKED)["reply"] == "Sorry."


def test_and_fail_clearly_if_they_will_not(bench, serve):
    server = serve(pass_it_on)
    error = bench.error(team(), ASKED)
    assert error["kind"] == "loop_limit" and "desk → billing → desk → billing → desk" in error["message"]
    assert len(server.requests) == 6


def test_a_max_on_the_wire_back_replaces_that_guard(bench, serve):
    server = serve(pass_it_on)
    wires = "desk:billing-billing desk:technical-technical billing:back-desk(4) billing:limit-sorry-done"
    assert bench.outputs(team(wires, sorry=value("Sorry.", output="reply")), ASKED)["reply"] == "Sorry."
    assert len(server.requests) == 10


def sticky(**more):
    return team(desk=agent("billing", "technical", system="desk", sticky=True, **more))


def test_the_next_message_goes_to_whoever_answered_last(bench, serve):
    script = [use("billing"), "Paid.", "That too.", use("back"), use("technical"), "Restart.", "Good.", use("back")]
    server = serve(*script, "Bye.", "Hello.")
    messages = ["Invoice 7?", "And 8?", "My router", "It works", "Thanks", "Hi"]
    results = [bench.run(sticky(), {"message": text}, conversation="ann") for text in messages]
    assert speakers(server) == [
        *("desk", "billing", "billing"),
        *("billing", "desk", "technical", "technical"),
        *("technical", "desk", "desk"),
    ]
    assert contents(server.requests[-1], "user") == messages
    again = bench.rerun(results[1], sticky())
    assert again.outputs == results[1].outputs and len(server.requests) == 10
    bench.run(sticky(), ASKED, conversation="bob")
    assert speakers(server)[-1] == "desk"


def test_a_sticky_specialist_keeps_the_conversation_and_the_others_do_not(bench, serve):
    server = serve(use("technical"), "Restart.", use("billing"), "Paid.", "That too.")
    for _ in range(3):
        bench.run(team(billing=agent("back", system="billing", sticky=True)), ASKED, conversation="ann")
    assert speakers(server) == ["desk", "technical", "desk", "billing", "billing"]


def test_without_sticky_each_message_starts_at_the_desk(bench, serve):
    server = serve(use("billing"), "Paid.", "Hello.")
    for _ in range(2):
        outputs = bench.outputs(team(), ASKED, conversation="ann")
    assert (
        speakers(server) == ["desk", "billing", "desk"]
        and contents(server.requests[2], "user") == [*ASKED.values()] * 2
    )
    assert outputs["chat"][3] == {"role": "assistant", "content": "Paid."}


def test_a_route_to_a_port_that_is_gone_is_not_followed(bench, serve):
    server = serve(use("billing"), "Paid.", "Hello.")
    bench.run(sticky(), ASKED, conversation="ann")
    renamed = json.loads(json.dumps(sticky()).replace('"port": "billing"', '"port": "money"'))
    assert bench.outputs(renamed, ASKED, conversation="ann")["reply"] == "Hello." and speakers(server)[-1] == "desk"


def test_a_hand_off_that_no_agent_answers_is_not_taken_for_the_next_messages(bench, serve):
    server = serve(use("person"), "Hello.")
    wires, told = "start-desk-done desk:person-told-done", value("We will call you.", output="reply")
    graph = document(wires, CHAT, desk=agent("person"), told=told, done=finish("reply", "chat"))
    assert bench.outputs(graph, {"message": "hi"}, conversation="ann")["reply"] == "We will call you."
    bench.outputs(graph, {"message": "this again"}, conversation="ann")
    assert roles(server.requests[1]) == ["user", "assistant", "tool", "assistant", "user"]


def test_a_persons_answer_after_a_hand_off_is_a_new_message(bench, serve):
    server = serve(use("person"), "Thanks.")
    ask = question("Which?", (), output="message")
    graph = document("start-desk-done desk:person-ask-desk", CHAT, desk=agent("person"), ask=ask, done=finish("chat"))
    outputs = bench.resume(bench.run(graph, ASKED), {"ask#1": "paid"}).outputs
    assert contents(server.requests[1], "user") == ["Is invoice 7 paid?", "paid"]
    assert stored_roles(outputs) == ["user", "assistant", "tool", "user", "assistant"]


def test_with_a_schema_and_a_typed_key(bench, serve):
    serve(use("billing"), '{"paid": true}')
    schema = {"schema": {"type": "object", "required": ["paid"]}}
    graph = pair(schema, schema)
    graph["state"] = CHAT | {"reply": {"type": "object", "merge": "update"}}
    assert bench.outputs(graph, ASKED)["reply"] == {"paid": True}


def test_a_window_counts_the_handed_turn_as_the_present_one(bench, serve):
    server = serve("One.", "Two.", use("billing"), "Paid.")
    for text in ("first", "second", "third"):
        bench.run(pair({"window": 0}, {"window": 1}), {"message": text}, conversation="ann")
    assert contents(server.requests[-1], "user") == ["second", "third"]


@pytest.mark.parametrize("summarizer", ["desk", "billing"])
def test_a_summary_leaves_the_handed_turn_whole(bench, serve, summarizer):
    script = [use("billing"), "Paid."]
    script.insert(summarizer == "billing", "They said hi.")
    server = serve("Hello.", *script)
    graph = pair(**{summarizer: {"window": 0, "summarize": True}})
    bench.run(graph, {"message": "hi"}, conversation="ann")
    outputs = bench.outputs(graph, ASKED, conversation="ann")
    assert stored_roles(outputs) == ["system", "user", "assistant", "tool", "assistant"]
    assert "They said hi." in contents(server.requests[-1])[0]


def test_a_receiver_whose_context_is_full_summarises_earlier_turns(bench, serve):
    server = serve("Hello.", use("billing"), OVERFLOW, "They said hi.", "Paid.")
    bench.run(pair(), {"message": "hi"}, conversation="ann")
    assert bench.outputs(pair(), ASKED, conversation="ann")["reply"] == "Paid."
    assert contents(server.requests[-1], "user") == ["Is invoice 7 paid?"]


def test_a_history_that_is_cleared_on_the_way_gets_the_turn_again(bench, serve):
    serve(use("billing"), "Paid.")
    graph = pair(wires="desk:billing-wipe-billing", wipe={"type": "memory", "op": "clear", "key": "chat"})
    assert stored_roles(bench.outputs(graph, ASKED)) == ["user", "assistant", "tool", "assistant"]


def test_a_resume_does_not_ask_the_desk_again(bench, serve):
    server = serve(use("billing"), Refuse(400), "Paid.")
    assert bench.resume(bench.run(team(), ASKED)).outputs["reply"] == "Paid."
    assert speakers(server) == ["desk", "billing", "billing"]


def test_a_pin_can_hand_off(bench, serve):
    server = serve("Paid.")
    outputs = bench.outputs(team(), ASKED, pins={"desk": {"handoff": "billing"}})
    assert speakers(server) == ["billing"] and stored_roles(outputs) == ["user", "assistant"]


def test_a_hand_off_is_no_round_of_tool_calls(bench, serve):
    serve(Say(calls=[SAY]), use("billing"), "Paid.")
    assert bench.outputs(pair({"tools": ["say"], "rounds": 1}), ASKED)["reply"] == "Paid."


@pytest.mark.parametrize("seed", range(12))
def test_however_a_team_is_wired_the_agent_that_is_handed_to_runs(bench, serve, seed):
    chance, names = random.Random(seed), ["a", "b", "c", "d"]
    ports = {name: chance.sample([other for other in names if other != name], chance.randint(1, 3)) for name in names}
    way = ["a"]
    for _ in range(4):
        way.append(chance.choice(ports[way[-1]]))
    server = serve(*(use(f"to_{name}") for name in way[1:]), "Done.")
    wires = [f"{name}:{other}-{other}" for name in names for other in ports[name]] + [f"{name}-say" for name in names]
    agents = {name: agent(*ports[name], system=name) for name in chance.sample(names, 4)}
    bench.outputs(document(" ".join(["start-a say-done", *wires]), CHAT, **agents, say=value(1)), ASKED)
    assert speakers(server) == way


def findings(graph):
    return [(problem.node, problem.message) for problem in check(graph)]


def test_a_sound_team_has_no_findings():
    assert findings(team()) == findings(sticky()) == []


def test_check_knows_that_an_agent_that_hands_off_writes_no_answer():
    graph = document("start-desk-done desk:person-done", CHAT, desk=agent("person"), done=finish("reply"))
    [(_, message)] = findings(graph)
    assert "reads 'reply', which has no value" in message


def test_check_finds_a_team_that_cannot_stay_or_come_back():
    assert "stays for good" in findings(pair({"sticky": True}))[0][1]
    assert "adds its answers" in findings(pair({"sticky": True}, {"history": None}))[0][1]
    assert "Without a history" in findings(pair({"sticky": True, "history": None}))[0][1]


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"for_each": [1]}, "cannot hand off for each item"),
        ({"handoffs": [{"port": "billing"}] * 2}, "2 hand-offs have the port"),
        ({"handoffs": [{"port": "next"}]}, "cannot be empty, 'next'"),
    ],
)
def test_hand_offs_that_cannot_work_are_refused(bench, settings, fault):
    with pytest.raises(GraphError, match=fault):
        bench.program(pair(settings))


def test_a_reply_announces_a_hand_off_once_and_a_failure_each_time(bench, serve):
    passing, sorry = {"type": "reply", "text": "Over to billing."}, {"type": "reply", "text": "Sorry."}
    wires = "desk:billing-passing-billing billing:error-sorry-done"
    graph = pair({"sticky": True}, wires=wires, passing=passing, sorry=sorry)
    graph |= {"state": CHAT | {"reply": {"default": ""}}, "chat": {"output": "reply"}}
    serve(use("billing"), "Paid.", "That too.", Refuse(400))
    runs = [default_journal().open(bench.run(graph, ASKED, conversation="ann").run) for _ in range(3)]
    said = [Speech(run.program, run.events).text() for run in runs]
    assert said == ["Over to billing.\n\nPaid.", "That too.", "Sorry."]


def test_a_question_on_the_way_that_messages_keep_to_is_warned_of():
    graph = pair({"sticky": True}, wires="desk:billing-order-billing", order=question("Which order?", []))
    assert [problem.node for problem in check(graph) if "asked again" in problem.message] == ["order"]
