from support.debugging import CHAIN, WITH_TOOLS, Debugging, tool
from support.graphs import document, question


def pinned(studio):
    d = Debugging(studio, CHAIN)
    d.do()
    d.on("b", "debug.toggle_pin")
    return d


def test_a_pin_on_a_node_that_was_edited_since_is_asked_about_once(studio):
    d = pinned(studio)
    studio.call(studio.document.set_setting, "b", "args", {"text": "new"})
    studio.trigger("run.start")
    assert "one-two" in d.dialog_text()
    studio.press("Cancel")
    assert len(d.calls) == 3 and not d.view.busy
    assert d.do(then=lambda: studio.press("Use Pinned Results")).trace.ended.outputs == {"c": "one-two-three"}
    assert d.do().spec.pins == {"b": "one-two"}


def test_a_pin_from_an_earlier_session_is_asked_about(studio):
    pinned(studio)
    studio.call(studio.window.close_without_asking)
    d = Debugging(studio, studio.folder / "graph.json")
    run = d.do(then=lambda: studio.press("Unpin and Run"))
    assert not run.spec.pins and not studio.window.tab.marks.pins and d.calls[3:] == ["one", "one-two", "one-two-three"]


def test_a_pin_follows_a_rename_without_a_question(studio):
    d = pinned(studio)
    studio.call(studio.document.rename_node, "b", "second")
    assert d.do().spec.pins == {"second": "one-two"}


def test_a_pinned_approval_does_not_approve_a_side_effect(studio):
    graph = document("start-ok ok:yes-pay-done", top=WITH_TOOLS, ok=question("Pay?"), pay=tool("note", text="$5"))
    d = Debugging(studio, graph)
    d.do()
    d.do(lambda: studio.press("yes"))
    d.on("ok", "debug.toggle_pin")
    studio.call(studio.document.set_setting, "pay", "args", {"text": "$5000"})
    assert "$5000" in d.do().waiting[0]["prompt"] and d.calls == ["$5"]
