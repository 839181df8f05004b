from support.debugging import LOOP, Debugging


def test_a_new_graph_does_not_show_another_graphs_comparison(studio):
    d = Debugging(studio, LOOP)
    d.do()
    d.do(lambda: studio.trigger("debug.rerun"))
    compare = d.panel("compare")
    studio.wait(lambda: compare.has_content(d.view), 10)
    studio.call(studio.window.files.new)
    assert not compare.has_content(compare.hub.view)
