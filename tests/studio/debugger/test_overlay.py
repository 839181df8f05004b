from support.debugging import LOOP, Debugging


def test_a_node_that_is_renamed_in_a_pause_keeps_its_marks(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.toggle_breakpoint")
    d.do()
    studio.call(studio.document.rename_node, "log", "keep")
    studio.wait(lambda: d.status("keep") == "paused", 10)
    assert studio.window.tab.marks.wire("add", "next", "keep").times == 1
    assert d.view.address(d.view.step) == "keep" and d.view.latest_step_of("keep").step == "log#1"
