import asyncio
import json

import pytest

import stepwire
from stepwire.errors import UsageError
from stepwire.journal.speech import Speech
from stepwire.journal.store import default_journal
from support.fleet import Fleet, replay, wait_until
from support.graphs import call, document, finish, question, reply
from support.scripted_server import ScriptedServer, use

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
GRAPHS = {
    "forms": document(
        "start-hi-check-done",
        hi=reply("One moment."),
        check=question("Check", (), schema=TOTAL, for_each=[1, 2, 3], concurrency=2, timeout=3600),
        done=finish(totals="check | map(attribute='total') | list"),
    ),
    "hurry": document(
        "start-ask:yes-done ask:error-told-late",
        ask=question("Pay?", timeout=2),
        told=call("kit.hold", {"text": "too late"}),
        late=finish(why="error.kind"),
    ),
    "agent": document(
        "start-a-done",
        a={"type": "llm", "prompt": "Go", "tools": ["kit.hold"], "approve": ["kit.hold"]},
        done=finish("a"),
    ),
}


@pytest.fixture(scope="module")
def model():
    with ScriptedServer(use("kit.hold", text="500"), use("kit.hold", text="450"), "Done.") as scripted:
        yield scripted


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, model):
    with Fleet(tmp_path_factory.mktemp("questions")) as fleet:
        fleet.save(**GRAPHS)
        fleet.add_worker(*GRAPHS, **model.environment)
        yield fleet


def test_forms_are_listed_checked_and_answered_in_any_order(fleet):
    waiting = fleet.run("forms")
    assert [one["step"] for one in stepwire.questions()] == ["check#1[0]", "check#1[1]", "check#1[2]"]
    with pytest.raises(UsageError, match="total should be a number"):
        fleet.resume(waiting, {"check#1[2]": {"total": "banana"}})
    assert fleet.resume(waiting, {"check#1[2]": "total: 3"}).waiting == waiting.waiting[:2]
    assert fleet.resume(waiting, {"check#1[0]": "1", "check#1[1]": "2"}).outputs == {"totals": [1, 2, 3]}
    stored = default_journal().open(waiting.run)
    assert Speech(stored.program, stored.events).said[0].text == "One moment." and stepwire.questions() == []
    asyncio.run(replay(fleet.path("forms"), fleet.history(waiting.run)[0]))


def test_a_question_times_out_with_no_one_following(fleet):
    waiting = fleet.run("hurry")
    wait_until(lambda: "too late" in fleet.texts())
    with pytest.raises(UsageError, match="timed out"):
        fleet.resume(waiting, {"ask#1": "yes"})
    assert fleet.resume(waiting).outputs == {"why": "timeout"}
    asyncio.run(replay(fleet.path("hurry"), fleet.history(waiting.run)[0]))


def test_an_approver_changes_one_call_and_refuses_another(fleet, model):
    (asked,) = (waiting := fleet.run("agent")).waiting
    assert "text" in asked["call"]["schema"]["properties"]
    (asked,) = fleet.resume(waiting, {asked["step"]: {"choice": "yes", "args": {"text": "50"}}}).waiting
    assert fleet.resume(waiting, {asked["step"]: "no: Once is enough"}).outputs == {"a": "Done."}
    assert {"50", "450", "500"} & set(fleet.texts()) == {"50"} and "Once is enough" in json.dumps(model.requests[-1])
