from support.debugging import LOOP, Debugging
from support.graphs import document, value


def test_a_new_graph_does_not_show_another_graphs_comparison(studio):
    d = Debugging(studio, LOOP)
    d.do()
    d.do(lambda: studio.trigger("debug.rerun"))
    compare = d.panel("compare")
    studio.wait(lambda: compare.has_content(d.view), 10)
    studio.call(studio.window.files.new)
    assert not compare.has_content(compare.hub.view)


def test_a_changed_setting_is_shown_by_its_title_and_its_default(studio):
    graph = document("start-a-both start-b-both both-done", a=value(1), b=value(2), both=value(3))
    d = Debugging(studio, graph)
    d.do()
    for name, setting in (("needs", "any"), ("output", "total")):
        studio.call(studio.document.set_setting, "both", name, setting)
    d.do("debug.rerun")
    studio.wait(lambda: d.parts.panels["compare"].comparison)
    d.wait_for("compare", "Needs\nall branches (default)\nany branch", "Save the result as\nnot set\ntotal")
    assert "null" not in d.text("compare")
