"""Starting runs, forks and single nodes, and tools that misbehave."""

import pytest

from stepwire.journal.store import default_journal
from support.debugging import CHAIN, LOOP, TOOLS, WITH_TOOLS, Debugging, tool
from support.graphs import document, finish, value


def test_a_fork_reuses_answers_and_asks_before_acting(studio):
    d = Debugging(studio, CHAIN)
    first = d.do()
    d.click_step("b#1")
    d.click_row(d.rows()["state", "b"], double=True)
    fork = d.do(lambda: d.fill("other", "Fork"))
    assert fork.status == "waiting" and "other-three" in fork.waiting[0]["prompt"]
    d.do(lambda: studio.press("Allow once"))
    assert d.calls == ["one", "one-two", "one-two-three", "other-three"] and d.status("a") == "reused"
    assert "one-two-three" in default_journal().summary(first.id).outputs


def test_pins_and_a_node_alone(studio):
    d = Debugging(studio, CHAIN)
    d.do()
    studio.call(studio.document.set_setting, "b", "args", {"text": "{{ a }}-alone"})
    alone = d.do(lambda: d.on("b", "debug.run_alone"))
    assert alone.trace.ended.outputs == {"b": "one-alone"} and d.calls[3:] == ["one-alone"]
    studio.trigger("debug.toggle_pin")
    assert studio.window.tab.marks.pins == {"b"}
    d.do()
    assert d.calls[4:] == ["one", "one-alone-three"]


def test_pause_on_failure_then_fix_the_node_or_the_tool(studio):
    d = Debugging(studio, document("start-h-done", top=WITH_TOOLS, h=tool("half", n=0), done=finish("h")))
    studio.trigger("debug.pause_on_failure")
    d.do()
    assert d.status("h") == "failed" and "halving 0" in d.text("step") and "10 / n" in d.text("step")
    studio.call(studio.document.set_setting, "h", "args", {"n": 4})
    (studio.folder / "tools.py").write_text(TOOLS.replace("10 / n", "n / 2"))
    assert d.do(lambda: studio.press("Retry")).trace.ended.outputs == {"h": 2}


def test_a_spent_budget_pauses_and_is_mended_by_a_rerun(studio):
    d = Debugging(studio, LOOP | {"limits": {"steps": 5}})
    studio.trigger("debug.pause_on_failure")
    d.do()
    assert d.status("log") == "failed" and d.state()["n"] == 2 and "limits.steps" in d.text("step")
    assert not studio.window.action("debug.retry").isEnabled()
    studio.call(studio.document.edit, "", lambda graph: graph.data | {"limits": {}})
    studio.trigger("debug.rerun")
    studio.wait(lambda: d.view.run.status == "finished")


def test_a_graph_with_errors_says_why(studio):
    d = Debugging(studio, document("start-a-done", a=value("{{ nothing }}")))
    studio.trigger("run.start")
    assert "nothing" in studio.wait(studio.messages) and not d.view.run
    studio.wait(studio.window.action("run.start").isEnabled)


@pytest.mark.parametrize("name", ["spin", "hog", "crash"])
def test_a_bad_tool_costs_only_its_run(studio, name):
    d = Debugging(studio, document("start-t-done", top=WITH_TOOLS, t=tool(name), done=finish("t")))
    child = studio.wait(lambda: d.parts.hub.idle_child)
    studio.trigger("run.start")
    if name == "crash":
        assert "crashed (code 7) during t" in studio.wait(studio.messages)
    else:
        studio.wait(lambda: d.calls and d.view.run)
        studio.trigger("run.stop")
    studio.wait(lambda: child.process.poll() is not None and d.view.run.status == "stopped")
    studio.call(studio.document.set_setting, "t", "tool", "t.noisy")
    assert d.do().trace.ended.outputs == {"t": "quiet"}
    child = d.parts.hub.idle_child
    studio.call(studio.window.close_without_asking)
    assert child.process.poll() is not None


def test_a_tool_that_timed_out_is_not_left_spinning(studio):
    d = Debugging(studio, document("start-t t:error-done", top=WITH_TOOLS, t=tool("spin") | {"timeout": 0.2}))
    child = studio.wait(lambda: d.parts.hub.idle_child)
    assert d.do().status == "finished" and child.process.poll() is not None


def test_resuming_after_an_edit_offers_the_rerun_that_would_use_it(studio):
    d = Debugging(studio, document("start-h-done", top=WITH_TOOLS, h=tool("half", n=0), done=finish("h")))
    failed = d.do()
    studio.call(studio.document.set_setting, "h", "args", {"n": 5})
    studio.trigger("run.resume")
    assert "without your edits" in d.dialog_text()
    rerun = d.do(lambda: studio.call(studio.dialog().done, 1))
    assert rerun.spec.parent == failed.id and len(studio.window.tabs) == 1
    assert d.do(lambda: studio.press("Allow once")).trace.ended.outputs == {"h": 2}


def test_calling_again_lists_the_calls_that_may_have_acted(studio):
    d = Debugging(studio, document("start-a-t-done", top=WITH_TOOLS, a=tool("note", text="sure"), t=tool("crash")))
    studio.trigger("run.start")
    studio.wait(lambda: "crashed" in studio.messages())
    assert d.do(lambda: studio.press("Resume")).trace.ended.error["kind"] == "unknown_outcome"
    studio.press("Call again…")
    assert "t.crash" in d.dialog_text() and "sure" not in d.dialog_text()
    studio.press("Cancel")


def test_a_node_alone_asks_before_a_side_effect(studio):
    d = Debugging(studio, CHAIN)
    d.do()
    assert "one-two-three" in d.do(lambda: d.on("c", "debug.run_alone")).waiting[0]["prompt"]
    assert d.do(lambda: studio.press("Don't call")).status == "failed" and len(d.calls) == 3
    d.do(lambda: d.on("c", "debug.run_alone"))
    assert d.do(lambda: studio.press("Allow once")).status == "finished" and d.calls[3:] == ["one-two-three"]
