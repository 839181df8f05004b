from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLabel, QMenu

from support.debugging import Debugging
from support.graphs import document, required
from support.scripted_server import Say

ASK = {"type": "llm", "prompt": "About {{ topic }}"}
TOPIC = {"topic": required("string")}


def opened(studio):
    bench = studio.dialog()
    bench.activateWindow()
    studio.wait(bench.isActiveWindow)
    return bench


def shows(studio, bench, text):
    studio.wait(lambda: text in bench.messages.page.toPlainText())


def words(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def test_models_are_compared_on_typed_values_and_the_winner_is_one_undo_step(studio, inspector, serve):
    server = serve(lambda body: f"**{body['model']}** read: {body['messages'][-1]['content']}")
    d = Debugging(studio, document("start-ask-done", TOPIC, ask=ASK))
    before = studio.document.data
    inspector.select("ask")
    studio.press("Open in the workbench")
    bench = opened(studio)
    shows(studio, bench, "About ‹topic›")
    studio.press("Try")
    studio.wait(lambda: "It cannot be tried yet. Give a value for topic." in words(bench))
    inspector.fill("topic", "<b>tea</b>")
    studio.call(bench.draft.focus, "system")
    studio.type("Be brief.")
    shows(studio, bench, "Be brief.\n")
    studio.wait(lambda: "2 messages · about" in words(bench))
    studio.press("Add a model")
    studio.call(bench.cards[1].picker.pick, "openai/gpt-4.1")
    studio.press("Try")
    studio.wait(lambda: all("40 tokens in, 10 out · $0.0" in words(card) for card in bench.cards))
    answers = [card.page.toPlainText() for card in bench.cards]
    assert answers == ["gpt-4o-mini read: About <b>tea</b>", "gpt-4.1 read: About <b>tea</b>"]
    assert studio.document.data is before and d.view.run is None and len(server.requests) == 2
    studio.call(bench.draft.focus, "prompt")
    studio.type("Not tried. ")
    assert "earlier prompt" in words(bench.cards[1])
    studio.press("Keep")
    assert inspector.node("ask") == {"id": "ask"} | ASK | {"system": "Be brief.", "model": "openai/gpt-4.1"}
    studio.wait(lambda: d.parts.hub.idle_child)
    studio.trigger("edit.undo")
    assert studio.document.data == before


def test_it_opens_on_a_recorded_item_whose_values_can_then_be_varied(studio, inspector, serve):
    serve(lambda body: body["messages"][-1]["content"].upper())
    each = {"type": "llm", "prompt": "Item {{ item }}", "for_each": "{{ ['a', 'b', 'c'] }}"}
    d = Debugging(studio, document("start-ask-done", ask=each))
    run = d.do()
    assert not studio.window.action("prompt.workbench_step").isEnabled()
    studio.call(d.view.inspect, run.trace.by_id["ask#1[1]"])
    studio.trigger("prompt.workbench_step")
    bench = opened(studio)
    shows(studio, bench, "Item b")
    assert inspector.widget("Recorded answer").toPlainText() == "ITEM B"
    studio.press("The step after")
    shows(studio, bench, "Item c")
    source = bench.values.findChild(QComboBox)
    studio.call(source.setCurrentIndex, source.findText("Typed values"))
    assert inspector.widget("item").text() == "c"
    inspector.fill("item", "z")
    shows(studio, bench, "Item z")


def test_a_try_can_be_stopped_and_an_edit_is_not_lost_by_closing(studio, inspector, serve):
    server = serve(Say("Half", ending="stall"))
    Debugging(studio, document("start-ask-done", ask={"type": "llm", "prompt": "Hi"}))
    studio.click("ask", Qt.MouseButton.RightButton)
    menu = studio.window.findChild(QMenu, "canvas_menu")
    assert studio.window.action("prompt.workbench") in menu.actions()
    studio.call(menu.close)
    studio.trigger("prompt.workbench")
    bench = opened(studio)
    studio.type("{{ nobody }")
    studio.wait(lambda: bench.messages.findChildren(QLabel)[-1].isVisible() and "{{" in words(bench.messages))
    studio.call(bench.draft.take, bench.draft.settings | {"prompt": "Hello"})
    studio.press("Try")
    studio.wait(lambda: "Half" in bench.cards[0].page.toPlainText())
    studio.press("Stop")
    studio.wait(lambda: "Stopped." in bench.cards[0].page.toPlainText() and server.hung_up.is_set())
    studio.press("Close")
    studio.press("Keep It")
    assert studio.wait(lambda: inspector.node("ask")["prompt"] == "Hello")
