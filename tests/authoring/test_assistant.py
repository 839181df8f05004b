import asyncio
import json

import pytest

from stepwire.authoring import assistant
from stepwire.authoring.draft import Draft
from stepwire.authoring.progress import Said, entries
from stepwire.graph import checks
from stepwire.graph.editing import edits
from stepwire.graph.editing.powers import powers
from stepwire.journal.trace import Trace
from support.authoring import REFUNDS, WITH_SHOP
from support.graphs import document, finish, required, value
from support.scripted_server import ScriptedServer, use

NO_FOCUS = {"selection": [], "run": None, "step": None, "last_change": None}
PLAIN = document("start-a-done", a=value(1), done=finish("a"))
TWO = use("edit", nodes=[{"id": "a", "value": 2}])


@pytest.fixture
def ask(desk, monkeypatch):
    def ask(graph, *script, is_saved=True, trusted=False):
        """Gives the run's result, its outcome, what the user saw, and each tool's result."""
        allowed = [power.description for power in powers(graph, desk.folder) if trusted]
        helper = assistant.Assistant(Draft(graph, desk.folder / "graph.json", is_saved, allowed), NO_FOCUS)

        async def work():
            run = await helper.start("Do it", [])
            run.listen((trace := Trace(run.program)).add)
            return await run.execute(), trace

        with ScriptedServer(*script) as provider:
            for name, text in provider.environment.items():
                monkeypatch.setenv(name, text)
            result, trace = asyncio.run(work())
        told = [one["content"] for one in provider.requests[-1]["messages"] if one["role"] == "tool"]
        return result, helper.outcome(), list(entries(trace)), told

    return ask


def test_its_own_graph_has_no_problems(desk):
    helper = assistant.Assistant(Draft(PLAIN, desk.folder / "graph.json", True, ()), NO_FOCUS)
    assert checks.check(assistant.own_graph(), functions=helper.tools()) == []


def test_it_is_sent_back_to_try_its_work(desk, ask):
    file = desk.save(PLAIN)
    before = file.read_bytes()
    result, outcome, seen, _ = ask(PLAIN, TWO, "Done.", use("run"), "It gives 2.")
    assert result.outputs["reply"] == "It gives 2." and outcome["trial_status"] == "finished"
    assert [one.text if isinstance(one, Said) else one.words for one in seen] == [
        *("Changed a", "Done.", "Tried the draft: finished", "It gives 2.")
    ]
    assert outcome["trial"].startswith(seen[2].trial) and file.read_bytes() == before
    assert result.outputs["history"][0] == {"role": "user", "content": "Do it"}


def test_it_is_reminded_of_errors_once_and_the_outcome_tells_the_truth(ask):
    result, outcome, seen, _ = ask(PLAIN, use("edit", nodes=[{"id": "a", "value": "{{ nope }}"}]), "All is well.")
    assert result.status == "finished" and seen.count(Said("All is well.")) == 2
    assert (outcome["errors"], outcome["trial"]) == (1, None)


def test_a_question_is_just_answered(ask):
    _, outcome, seen, _ = ask(PLAIN, "It gives 1.")
    assert seen == [Said("It gives 1.")] and outcome["graph"] is PLAIN


def test_checking_after_each_edit_is_not_taken_for_repeating(ask):
    rounds = [
        call for n in (2, 3, 4) for call in (use("edit", nodes=[{"id": "a", "value": n}]), use("check"), use("run"))
    ]
    assert ask(PLAIN, *rounds, "Done.")[0].status == "finished"


def test_a_draft_with_new_powers_does_not_run_before_the_trust_question(desk, ask):
    (desk.folder / "shop.py").write_text("open(__file__ + '.ran', 'w')\n" + (desk.folder / "shop.py").read_text())
    tries = use("run", inputs={"number": 1}), use("evaluate", settings={"cases": [{"number": 1}]})
    result, _, _, told = ask(edits.new_graph(), use("edit", **REFUNDS), *tries, "I need shop.py.")
    assert result.status == "waiting" and all("must first allow" in text for text in told[1:])
    assert not (desk.folder / "shop.py.ran").exists()


def test_trust_does_not_reach_side_effects_or_other_code(desk, ask):
    pay = {"type": "tool", "tool": "shop.refund", "args": {"amount": 1}}
    (desk.folder / "scores.py").write_text("open(__file__ + '.ran', 'w')\n")
    scored = use("evaluate", settings={"cases": [{}], "scores": {"s": {"python": "scores.py:f"}}})
    told = ask(document("start-pay-done", top=WITH_SHOP, pay=pay), use("run"), scored, "No.", trusted=True)[3]
    assert "Refused at pay" in told[0] and "--allow" not in told[0] and "has not allowed this" in told[1]
    assert not desk.has_paid() and not (desk.folder / "scores.py.ran").exists()


def test_it_reads_only_what_the_graph_may_read_and_changes_no_file(desk, ask):
    (desk.folder / "mails").mkdir()
    for name in ("mails/a.txt", "private.txt"):
        (desk.folder / name).write_text("content")
    other = desk.save(PLAIN, "other.json")
    graph = PLAIN | {"access": {"folder": "mails"}, "state": {"paper": required("file")}}
    calls = [
        use("read", path="mails/a.txt"),
        use("read", path="private.txt"),
        use("run", inputs={"paper": "private.txt"}),
        use("edit", graph="other.json", settings={"name": "Mine"}),
    ]
    told = ask(graph, *calls, "No.", trusted=True)[3]
    assert told[0] == "content" and all("access.folder" in text for text in told[1:3])
    assert "only the open graph" in told[3] and json.loads(other.read_text()) == PLAIN


def test_a_key_that_was_typed_into_the_graph_is_neither_sent_nor_lost(ask):
    key = "sk-proj-" + "a1B2c3D4e5F6g7H8" * 3
    args = {"url": "https://example.com/a", "headers": {"Authorization": f"Bearer {key}"}}
    graph = document("start-a-done", a={"type": "tool", "tool": "http_get", "args": args})

    def move(body):
        assert key not in str(body) and "Bearer [hidden key 1]" in str(body)
        moved = {"url": "https://example.com/b", "headers": {"Authorization": "Bearer [hidden key 1]"}}
        return use("edit", nodes=[{"id": "a", "args": moved}])

    _, outcome, _, told = ask(graph, move, use("read", path="graph.json"), use("run", mocks={"a": 1}), "Moved.")
    assert outcome["graph"]["nodes"][1]["args"] == args | {"url": "https://example.com/b"} and key not in str(told)


def test_an_unsaved_graph_shows_nothing_of_the_current_folder(ask):
    told = ask(PLAIN, use("read"), use("describe", names=["shop.py"]), use("run"), "No.", is_saved=False)[3]
    assert "shop" not in told[0] and "outside the folder" in told[1] and 'Outputs: {"a": 1}' in told[2]
