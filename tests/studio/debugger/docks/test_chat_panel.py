import re

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPlainTextEdit, QTabBar

from stepwire.values.chat_questions import WITH_AN_OPERATOR
from support.debugging import LEFT, NO_KEYS, Debugging
from support.graphs import LIST, call, document, finish, question, reply, required, value
from support.made_documents import locked_pdf, pdf, picture
from support.model_fixtures import serve as serve
from support.scripted_server import Say


def notice(d):
    label = d.panel("chat").composer.notice
    return label.text() if label.isVisible() else ""


def test_inputs_questions_and_chat(studio):
    state = {"message": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = document(
        "start-keep-ok ok:yes-done",
        state,
        keep=value("{{ message }}", output="said"),
        ok=question("Really {{ message }}?", audience="chat"),
        done=finish(reply="said | join('+')"),
    )
    d = Debugging(studio, graph)
    studio.trigger("run.start")
    studio.dialog()
    studio.press("Run")
    assert studio.dialog().isVisible() and not d.view.run
    assert d.do(lambda: d.fill("hi", "Run")).waiting[0]["prompt"] == "Really hi?"
    assert d.do(lambda: studio.press("yes")).trace.ended.outputs == {"reply": "hi"}
    for message in ("one", "two"):
        d.panel("chat").field.setText(message)
        d.do(lambda: studio.press("Send"))
        d.panel("chat").field.setText("Something else")
        studio.press("Send")
        assert "Please answer with one of: yes, no." in notice(d) and d.panel("chat").field.text()
        d.do(lambda: d.follow("chat", "yes"))
    assert "one+two" in d.text("chat")


ECHO = document(
    "start-done",
    {"message": required("string"), "amount": required("integer")},
    done=finish(reply="message ~ ' for ' ~ amount"),
)


def send(d, message):
    d.panel("chat").field.setText(message)
    d.studio.press("Send")


def test_the_other_inputs_are_shown_and_can_be_changed(studio):
    d = Debugging(studio, ECHO)
    d.do(lambda: send(d, "pay"), then=lambda: d.fill("5", "Use"))
    chat = d.panel("chat")
    assert chat.other_inputs.isVisible() and chat.other_inputs.text() == "With amount: 5"
    assert "“message”" in chat.field.placeholderText()
    studio.press("Change")
    d.fill("7", "Use")
    d.do(lambda: send(d, "more"))
    d.wait_for("chat", "pay for 5", "more for 7")


def test_turns_outlast_the_window_and_a_rerun_takes_its_turns_place(studio):
    d = Debugging(studio, ECHO)
    d.do(lambda: send(d, "pay"), then=lambda: d.fill("5", "Use"))
    studio.call(studio.window.close_without_asking)
    d = Debugging(studio, studio.folder / "graph.json")
    d.wait_for("chat", "pay for 5")
    d.do(lambda: d.follow("chat", "Show its run"))
    studio.call(studio.document.set_setting, "done", "outputs", {"reply": "Something new"})
    d.do("debug.rerun")
    d.wait_for("chat", "Rerun", "Something new")
    assert "pay for 5" not in d.text("chat")
    d.follow("chat", "Show the original")
    d.wait_for("chat", "pay for 5")
    assert d.panel("chat").title.text() == "Conversation · 1 turn"
    d.follow("chat", "Show its rerun")
    d.do(lambda: send(d, "more"))
    d.wait_for("chat", "pay for 5", "Show its rerun", "more")


def test_a_message_never_answers_a_question_that_the_chat_does_not_show(studio):
    d = Debugging(studio, document("start-ok ok:yes-done", {"message": required("string")}, ok=question("Go?")))
    studio.trigger("run.start")
    run = d.do(lambda: d.fill("hi", "Run"))
    send(d, "yes")
    assert "waits for an answer on the canvas" in notice(d)
    assert run.status == "waiting"
    d.do("run.stop")
    d.do(lambda: send(d, "hello"))
    d.wait_for("chat", WITH_AN_OPERATOR)
    send(d, "yes")
    assert "an operator must answer first" in notice(d) and "Go?" not in d.text("chat")
    assert d.do(lambda: studio.press("yes")).status == "finished"


def test_a_question_for_the_chat_is_answered_by_a_later_message_after_its_run_has_gone(studio):
    ask = question("How many?", (), audience="chat", schema={"type": "integer"})
    state, done = {"message": required("string")}, finish(reply="(ask + 1) ~ ' it is'")
    d = Debugging(studio, document("start-hello-ask-done", state, hello=reply("Welcome."), ask=ask, done=done))
    run = d.do(lambda: send(d, "hi"))
    studio.call(run.client.close)
    studio.wait(lambda: not d.view.busy)
    studio.call(d.view.show, None)
    studio.call(d.parts.hub.runs_changed.emit)
    d.wait_for("chat", "Welcome.", "How many?")
    send(d, "few")
    assert "should be a whole number" in notice(d)
    send(d, "41")
    d.wait_for("chat", "42 it is")
    assert re.search(r"hi.*Welcome.*How many.*41.*42 it is", d.text("chat"), re.DOTALL)


def drop(d, *paths):
    assert not (d.panel("chat").sheet.viewport().acceptDrops() or d.panel("chat").field.acceptDrops())
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    d.studio.call(d.panel("chat").dropEvent, QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, NO_KEYS))


def test_a_reply_is_markdown_while_it_streams(studio, serve):
    serve(Say("## Plan\n1. **Rest**", ending="stall"))
    agent = {"type": "llm", "prompt": "{{ message }}"}
    d = Debugging(studio, document("start-a-done", {"message": required("string")}, a=agent, done=finish("a")))
    send(d, "**mine**")
    d.wait_for("chat", "**mine**", "Plan\n1.\tRest")
    d.do("run.stop")


def test_a_required_file_stays_and_an_optional_one_goes_with_one_message(studio):
    state = {"message": required("string"), "photo": required("file") | {"default": None}, "paper": required("file")}
    reply = "message ~ ':' ~ paper.name ~ '+' ~ (photo.name if photo else 'none')"
    d = Debugging(studio, document("start-done", state, done=finish(reply=reply)))
    (paper := studio.folder / "paper.pdf").write_bytes(pdf("One"))
    (photo := studio.folder / "photo.png").write_bytes(picture())
    drop(d, paper, photo, studio.folder / "graph.json")
    assert "takes 2 files at a time" in notice(d)
    drop(d, paper, photo)
    d.do(lambda: send(d, "a"))
    paper.unlink()
    d.do(lambda: send(d, "b"))
    d.wait_for("chat", "a:paper.pdf+photo.png", "b:paper.pdf+none", "Save")


def test_a_drop_says_so_if_the_graph_takes_no_file(studio):
    d = Debugging(studio, ECHO)
    drop(d, studio.folder / "graph.json")
    assert "takes no file" in notice(d)


def test_a_citation_opens_its_page_or_line(studio):
    (docs := studio.folder / "docs").mkdir()
    (docs / "terms.pdf").write_bytes(pdf("One", "Two", "Three"))
    (docs / "my notes.md").write_text("".join(f"😀 row {number}\n" for number in range(1, 9000)), encoding="utf-8")
    text = "[terms](terms.pdf#page=2) [notes](my%20notes.md#line=7000) [out](../graph.json)"
    top = {"access": {"folder": "docs"}}
    d = Debugging(
        studio, document("start-a-done", {"message": required("string")}, top, a=value(text), done=finish("a"))
    )
    d.do(lambda: send(d, "hi"))
    d.wait_for("chat", "terms (terms.pdf)", "out (../graph.json)")
    assert not d.panel("chat").sheet.document().find("out").charFormat().isAnchor()
    d.follow("chat", "terms")
    pager = studio.dialog().paged.pager
    studio.wait(lambda: pager.text() == "Page 2 of 3")
    studio.press("Close")
    d.follow("chat", "notes")
    viewer = studio.dialog()
    box = studio.wait(lambda: viewer.findChild(QPlainTextEdit))
    assert box.textCursor().block().text() == "😀 row 7000"


def test_a_pasted_picture_is_attached_even_to_a_graph_that_takes_no_text(studio):
    d = Debugging(studio, document("start-done", {"photo": required("file")}, done=finish(kind="photo.media_type")))
    QGuiApplication.clipboard().setImage(QImage.fromData(picture()))
    studio.call(d.panel("chat").field.setFocus)
    studio.key(Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
    QGuiApplication.clipboard().clear()
    d.do(lambda: studio.press("Send"))
    d.wait_for("chat", "pasted.png", "image/png")


def test_a_search_tells_what_it_could_not_read_and_its_results_open(studio):
    (docs := studio.folder / "docs").mkdir()
    (docs / "terms.pdf").write_bytes(pdf("Welcome", "A refund takes five days"))
    (docs / "locked.pdf").write_bytes(locked_pdf())
    find, top = call("search_files", {"query": "{{ message }}", "by": "words"}), {"access": {"folder": "docs"}}
    d = Debugging(studio, document("start-find-done", {"message": required("string")}, top, find=find))
    run = d.do(lambda: send(d, "refund"))
    d.wait_for("chat", "locked.pdf", "password")
    studio.call(d.parts.hub.show_step, d.view, run.trace.by_id["find#1"])
    d.wait_for("step", "locked.pdf", "password")
    d.follow("step", "terms.pdf, page 2")
    pager = studio.dialog().paged.pager
    studio.wait(lambda: pager.text() == "Page 2 of 2")


def test_a_click_on_its_tab_is_enough_to_type_a_message(studio):
    d = Debugging(studio, ECHO)
    bar = next(bar for bar in studio.window.findChildren(QTabBar) if "Chat" in map(bar.tabText, range(bar.count())))
    index = list(map(bar.tabText, range(bar.count()))).index("Chat")
    studio.call(QTest.mouseClick, bar, LEFT, NO_KEYS, bar.tabRect(index).center())
    studio.type("in and out")
    assert d.panel("chat").field.text() == "in and out"
