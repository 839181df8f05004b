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
