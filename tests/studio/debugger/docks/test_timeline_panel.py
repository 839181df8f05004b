import asyncio

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from stepwire.engine.calls import Answer
from stepwire.engine.events import CallEnded
from stepwire.services.rate_limits import WAITING
from support.debugging import LEFT, LOOP, WITH_TOOLS, Debugging, tool
from support.graphs import call, collect, document, include, question, value
from support.model_fixtures import serve as serve
from support.scripted_server import Refuse, ScriptedServer, use
from support.teams import CHAT, team

HALVE = document(
    "start-half-done half:error-done", {"n": {"input": True}}, top=WITH_TOOLS, half=tool("half", n="{{ n }}")
)
ITEMS = document(
    "start-each-done",
    each=include(
        HALVE, {"n": "{{ item.n }}"}, for_each=[{"who": who, "n": n} for n, who in zip((0, 5, 0), "ABC", strict=True)]
    ),
)


def facts(d, step):
    run = d.view.run
    return d.panel("timeline").tree.reader.facts(run.timeline.tree.row_of(run.trace.by_id[step]))


def press(d, *keys):
    for key in keys:
        d.studio.call(QTest.keyClick, d.panel("timeline").tree, key)


def test_the_bars_show_the_slow_branch_and_leave_out_a_pause(studio):
    nodes = {"slow": tool("nap", seconds=0.6), "quick": value(1), "last": collect()}
    d = Debugging(studio, document("start-slow-last-done start-quick-last", top=WITH_TOOLS, **nodes))
    d.on("last", "debug.toggle_breakpoint")
    run = d.do()
    paused_at = run.timeline.clock
    studio.run(asyncio.sleep(0.5))
    d.do("debug.continue")
    slow, quick, last = (facts(d, f"{name}#1") for name in nodes)
    assert run.timeline.clock - paused_at < 0.5 <= paused_at
    assert quick.span[1] < slow.span[1] <= last.span[0]
    assert (quick.place, last.place) == ("branch of start", "joins slow, quick")
    d.click_step("slow#1")
    assert d.view.step.step == "slow#1"


def test_the_tree_follows_a_pause_from_round_to_round_and_takes_the_keys(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.toggle_breakpoint")
    d.do()
    d.do("debug.continue")
    assert d.tree_rows() == ["start", "Loop at add", " Round 1", " Round 2", "  add", "  log"]
    assert (
        facts(d, "log#2").status == "paused" == d.panel("timeline").tree.reader.status(d.view.run.timeline.tree.top[1])
    )
    press(d, Qt.Key.Key_Left, Qt.Key.Key_Left, Qt.Key.Key_Up)
    assert d.view.step.step == "more#1" and d.state()["n"] == 1
    press(d, Qt.Key.Key_Right, Qt.Key.Key_Right)
    assert d.view.step.step == "add#1"
    assert d.tree_rows()[2:] == [" Round 1", "  add", "  log", "  more", " Round 2"]
    press(d, Qt.Key.Key_Minus)
    assert d.tree_rows() == ["start", "Loop at add"]
    press(d, Qt.Key.Key_Asterisk)
    assert len(d.tree_rows()) == 9


def test_items_are_named_by_their_values_and_failures_are_found(studio):
    d = Debugging(studio, ITEMS)
    d.do()
    items = [" [0] who: A, n: 0", " [1] who: B, n: 5", " [2] who: C, n: 0"]
    assert d.tree_rows() == ["start", "each", *items, "done"]
    panel = d.panel("timeline")
    assert panel.failures.text() == "2 failed" and facts(d, "each#1[2]").failures == 1
    studio.call(QTest.mouseClick, panel.failures, LEFT)
    studio.trigger("debug.next_failure")
    assert d.view.step.step == "each#1[2]/half#1" and panel.tree.rect_of(panel.tree.current)
    press(d, "z")
    studio.call(QTest.keyClicks, panel.filter, "ero")
    assert d.tree_rows() == ["each", items[0], "  half", items[2], "  half"] and panel.summary.text() == "2 found"
    studio.call(QTest.keyClick, panel.filter, Qt.Key.Key_Return)
    assert d.view.step.step == "each#1[0]/half#1"
    press(d, Qt.Key.Key_Escape)
    assert d.tree_rows()[:4] == ["start", "each", items[0], "  start"]


def test_another_held_branch_can_be_chosen_and_marks_are_kept(studio):
    d = Debugging(studio, document("start-a-done start-b-done", top=WITH_TOOLS, a=tool("read", text="a"), b=value(2)))
    d.do()
    d.on("b", "debug.toggle_pin")
    d.do("debug.rerun")
    assert [facts(d, step).status for step in ("a#1", "b#1")] == ["reused", "pinned"]
    for node in "ab":
        d.on(node, "debug.toggle_breakpoint")
    d.do()
    held = d.panel("timeline").held
    studio.wait(held.isVisible)
    studio.call(QTest.mouseClick, held, LEFT)
    d.choose("b")
    assert d.view.hold.step == "b#1" == d.panel("timeline").tree.current.step.step


def test_a_question_leads_the_tree_and_the_canvas_out_of_a_subgraph(studio):
    sub = include(document("start-x-done", x=value(1)))
    d = Debugging(studio, document("start-sub-ask ask:yes-done", sub=sub, ask=question("Go on?")))
    d.on("sub", "debug.toggle_breakpoint")
    d.do()
    d.do("debug.step_into")
    d.do("debug.continue")
    assert studio.document.scope == () and d.panel("timeline").tree.current.step.step == "ask#1"
    assert facts(d, "ask#1").outcome == "waits for an answer"


def test_each_step_that_waits_for_a_rate_limit_says_so(studio, monkeypatch):
    with ScriptedServer(Refuse(429, retry_after=30)) as server:
        for name, setting in server.environment.items():
            monkeypatch.setenv(name, setting)
        ask = {"type": "llm", "prompt": "{{ item }}", "for_each": ["a", "b"]}
        d = Debugging(studio, document("start-ask-done", ask=ask))
        studio.trigger("run.start")
        studio.wait(lambda: d.view.run and len(d.view.run.progress_of) == 2, 60)
        studio.call(d.view.refresh)
        assert [facts(d, f"ask#1[{index}]").outcome for index in (0, 1)] == [WAITING, WAITING]
        assert d.panel("timeline").summary.text().startswith(WAITING)
        assert not d.do("run.stop").progress_of


def test_the_present_is_the_item_whose_question_is_open(studio):
    d = Debugging(studio, document("start-ask-done", ask=question("{{ item }}?", [], for_each=["a", "b", "c"])))
    d.do()
    studio.wait(lambda: len(d.view.run.waiting) == 3)
    d.do(lambda: studio.run(d.parts.runner.answer(d.view, "ask#1[0]", "fine")))
    assert d.view.state["item"] == "b" and d.panel("timeline").tree.current.step.step == "ask#1[1]"


def test_a_step_that_warned_has_no_green_tick(studio):
    d = Debugging(studio, document("start-work-done", work=call("calculator", {"expression": "1"})))
    d.do().add([CallEnded("work#1", 0, 0, Answer(notes={"warning": "Cut short."}))])
    row = facts(d, "work#1")
    assert (row.status, row.outcome) == ("warning", "Cut short.")


def test_the_agents_of_a_team_are_listed_without_opening_their_rounds(studio, serve):
    serve(use("billing"), use("back"), "Hello.")
    d = Debugging(studio, team() | {"state": CHAT | {"message": {"default": "Hi"}}})
    d.do()
    assert [row.strip() for row in d.tree_rows() if row.startswith("  ")] == ["desk", "billing", "desk"]
