from PySide6.QtWidgets import QPushButton

from support.debugging import Debugging
from support.graphs import branch, document, finish, value


def test_a_run_without_its_output_says_so_and_is_mended_in_two_clicks(studio):
    nodes = {"a": value(1), "c": branch(yes="false"), "merge": value("{{ a }}"), "other": finish("c")}
    d = Debugging(
        studio, document("start-a-merge-done start-c c:yes-merge c:else-other", **nodes, done=finish("merge"))
    )
    scene = studio.canvas.graph_scene
    assert scene.join_rule(studio.card("merge")) == "all" and scene.join_rule(studio.card("a")) is None
    d.do()
    assert "finished without the output 'merge'" in studio.messages()
    assert d.window.tab.marks.get("merge").note == "needs all branches, and 'c' left by 'else'."
    studio.call(d.window.banners.frames["missed outputs"].findChildren(QPushButton)[0].click)
    assert scene.join_rule(studio.card("merge")) == "any"
    run = d.do(d.window.banners.frames["missed outputs"].findChild(QPushButton).click)
    assert run.trace.ended.outputs == {"merge": 1, "c": "else"} and "without" not in studio.messages()
