from stepwire.graph.file import save_document
from support.debugging import GREETING, WITH_TOOLS, Debugging, tool
from support.graphs import document, finish


def test_a_run_becomes_a_test_whose_failure_opens_in_the_debugger(studio):
    d = Debugging(studio, GREETING)
    d.do()
    studio.trigger("run.save_test")
    studio.wait(lambda: "Saved the test" in studio.messages())
    studio.call(studio.document.set_setting, "a", "args", {"expression": "6 * 8"})
    studio.press("Run the tests")
    results = d.parts.panels["tests"]
    studio.wait(lambda: results.outcomes and not results.running)
    assert results.headline.text() == "1 failed, 0 passed" and "6 * 8" in d.text("tests")
    d.follow("tests", "Open in the debugger")
    studio.wait(lambda: d.view.run.id == results.outcomes[0]["run"] and d.view.step.step == "a#1")
    d.follow("tests", "Record again")
    studio.press("Record")
    studio.wait(lambda: results.headline.text() == "1 passed")
    assert "6 * 8" in next(studio.folder.glob("*.test.json")).read_text()


def test_recording_again_shows_each_side_effect_and_waits_for_consent(studio):
    d = Debugging(studio, document("start-pay-done", top=WITH_TOOLS, pay=tool("note", text="$5"), done=finish("pay")))
    d.do()
    studio.trigger("run.save_test")
    studio.wait(lambda: "Saved the test" in studio.messages())
    studio.call(studio.document.set_setting, "pay", "args", {"text": "$5000"})
    studio.press("Run the tests")
    results = d.parts.panels["tests"]
    for consent, calls, headline in (("Don't call", [], "1 failed, 0 passed"), ("Allow once", ["$5000"], "1 passed")):
        studio.wait(lambda: results.outcomes and not results.running)
        d.follow("tests", "Record again")
        studio.press("Record")
        studio.wait(lambda: results.running)
        assert "$5000" in d.dialog_text() and d.calls == ["$5"]
        studio.press(consent)
        studio.wait(lambda: not results.running)
        assert d.calls[1:] == calls and results.headline.text() == headline


def test_a_file_that_changed_outside_is_not_tested_unseen(studio):
    d = Debugging(studio, GREETING)
    d.do()
    studio.trigger("run.save_test")
    studio.wait(lambda: "Saved the test" in studio.messages())
    save_document(GREETING | WITH_TOOLS, studio.folder / "graph.json")
    studio.trigger("run.tests")
    studio.wait(lambda: "then run the tests" in studio.messages())
    assert not d.parts.panels["tests"].running
