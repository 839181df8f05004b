from support.debugging import LOOP, Debugging


def test_a_new_graph_gets_the_canvas_back_and_not_another_graphs_comparison(studio):
    d = Debugging(studio, LOOP)
    height = studio.canvas.height()
    d.do()
    d.do(lambda: studio.trigger("debug.rerun"))
    compare = d.panel("compare")
    studio.wait(lambda: compare.has_content(d.view) and studio.canvas.height() < height, 10)
    studio.call(studio.window.files.new)
    assert not compare.has_content(compare.hub.view)
    studio.wait(lambda: abs(studio.canvas.height() - height) < 5, 10)
