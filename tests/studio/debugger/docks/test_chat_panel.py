from support.debugging import Debugging
from support.graphs import LIST, document, finish, question, required, value


def test_inputs_questions_and_chat(studio):
    state = {"message": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = document(
        "start-keep-ok ok:yes-done",
        state,
        keep=value("{{ message }}", output="said"),
        ok=question("Really {{ message }}?"),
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
        studio.wait(lambda: "waits for an answer first: yes or no" in studio.messages(), 10)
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


def test_turns_outlast_the_window_and_a_rerun_is_shown_apart(studio):
    d = Debugging(studio, ECHO)
    d.do(lambda: send(d, "pay"), then=lambda: d.fill("5", "Use"))
    studio.call(studio.window.close_without_asking)
    d = Debugging(studio, studio.folder / "graph.json")
    d.wait_for("chat", "pay for 5")
    d.do(lambda: d.follow("chat", "Show its run"))
    studio.call(studio.document.set_setting, "done", "outputs", {"reply": "Something new"})
    d.do("debug.rerun")
    d.wait_for("chat", "pay for 5", "not a turn of the conversation", "Something new")
    assert d.panel("chat").title.text() == "Conversation · 1 turn"


def test_a_message_never_answers_a_question_that_the_chat_does_not_show(studio):
    d = Debugging(studio, document("start-ok ok:yes-done", {"message": required("string")}, ok=question("Go?")))
    studio.trigger("run.start")
    run = d.do(lambda: d.fill("hi", "Run"))
    send(d, "yes")
    studio.wait(lambda: "still running" in studio.messages())
    assert run.status == "waiting"
    d.do("run.stop")
    d.do(lambda: send(d, "hello"))
    assert d.do(lambda: send(d, " YES ")).trace.by_id["ok#1"].result == "yes"
