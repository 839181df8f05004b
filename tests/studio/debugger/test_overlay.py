from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QFrame

from stepwire.debug.timeline import Moment
from stepwire_studio.canvas import descriptions
from stepwire_studio.canvas.card_painter import status_words
from stepwire_studio.canvas.scene import Hit
from support.debugging import LOOP, Debugging
from support.graphs import NUMBER, document, question, value


def test_a_node_that_is_renamed_in_a_pause_keeps_its_marks(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.toggle_breakpoint")
    d.do()
    studio.call(studio.document.rename_node, "log", "keep")
    studio.wait(lambda: d.status("keep") == "paused", 10)
    assert studio.window.tab.marks.wire("add", "next", "keep").times == 1
    assert d.view.address(d.view.step) == "keep" and d.view.latest_step_of("keep").step == "log#1"


def mark(studio, node):
    return studio.window.tab.marks.get(node)


def hover(studio, node):
    return descriptions.of_hit(studio.canvas.graph_scene, Hit("card", studio.card(node)))


def is_in_the_open(studio, node):
    canvas = studio.canvas
    seen = canvas.mapFromScene(studio.card(node).rect).boundingRect()
    floating = [one for one in studio.window.findChildren(QFrame) if one.property("role") == "floating"]
    covers = [one for one in (*floating, canvas.minimap) if one.isVisible()]
    areas = [QRect(canvas.mapFromGlobal(one.mapToGlobal(QPoint())), one.size()) for one in covers]
    return canvas.rect().contains(seen) and not any(map(seen.intersects, areas))


def test_cards_show_the_results_of_the_moment_in_view(studio):
    d = Debugging(studio, LOOP)
    run = d.do()
    assert [mark(studio, node).result for node in ("add", "log", "done")] == ["3", "<b>3</b>", "n: 3"]
    assert mark(studio, "add").spent.endswith("s") and status_words(mark(studio, "add")) == "Done · 3 visits"
    studio.call(d.view.go_to, Moment(run.trace.by_id["log#2"], after=False))
    assert [mark(studio, node).result for node in ("add", "log", "done")] == ["2", "", ""]


def test_hovering_gives_the_whole_value_and_an_edit_takes_the_result_off_the_card(studio):
    text = "A long line of text. " * 100
    d = Debugging(studio, document("start-a-done", a=value(text)))
    d.do()
    assert len(mark(studio, "a").result) < 200 and text in hover(studio, "a")
    studio.call(studio.document.rename_node, "a", "b")
    studio.call(d.view.refresh)
    assert mark(studio, "b").result
    studio.call(studio.document.set_setting, "b", "value", "Short")
    assert not mark(studio, "b").result
    d.do()
    assert mark(studio, "b").result == "Short"


def test_a_node_that_failed_on_one_visit_says_which(studio):
    graph = document("start-add-add", {"n": NUMBER}, add=value("{{ n + 1 }}", output="n"))
    Debugging(studio, graph).do()
    assert status_words(mark(studio, "add")) == "Failed · visit 26"


def test_the_paused_node_stays_in_view_and_uncovered_and_the_canvas_keeps_its_height(studio):
    names = [f"n{number}" for number in range(12)]
    layout = {name: [300 * number, 90 * number] for number, name in enumerate(["start", *names, "done"])}
    nodes = {name: value(1) for name in names} | {"n10": question("Go on?\n" * 5)}
    chains = f"start-{'-'.join(names[:11])} n10:yes-n11-done"
    d = Debugging(studio, document(chains, top={"layout": layout}, **nodes))
    height = studio.canvas.height()
    d.on("n8", "debug.toggle_breakpoint")
    d.do()
    assert is_in_the_open(studio, "n8") and studio.canvas.height() == height
    studio.call(studio.document.rename_node, "n8", "held")
    studio.call(d.window.notify, "A long notice. " * 40, "error")
    assert is_in_the_open(studio, "held")
    studio.call(d.window.resize, 1100, 800)
    studio.wait(lambda: is_in_the_open(studio, "held"), 10)
    studio.call(d.window.dismiss, "A long notice. " * 40)
    d.do("debug.continue")
    studio.wait(lambda: is_in_the_open(studio, "n10"), 10)
