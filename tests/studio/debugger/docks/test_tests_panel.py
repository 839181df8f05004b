from support.debugging import GREETING, Debugging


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
