import json

from PySide6.QtCore import Qt

from stepwire_studio import debugger
from support.debugging import TOOLS, WITH_TOOLS, tool
from support.evaluation_page import ROUTER, TICKETS, WIDER
from support.graphs import document, finish, required

RIGHT = {"right": {"match": "expected"}}
TEXTS = [{"text": text, "expected": text} for text in "abc"]


def calling(name, **arguments):
    return document(
        "start-act-done", {"text": required("string")}, WITH_TOOLS, act=tool(name, **arguments), done=finish("act")
    )


def test_filters_confusion_and_paths_lead_to_the_cases(e, studio):
    page = e.open(ROUTER, cases=TICKETS, scores=RIGHT, variants={"wider": WIDER, "now": {}})
    assert e.evaluate() == {"wider": 1, "now": 9 / 16}
    refunds = list(range(8, 15))
    for name, cases in (("Failures", refunds), ("Unstable", []), ("Regressions", refunds), ("All", list(range(16)))):
        studio.press(name)
        assert list(e.grid.rows.cases) == cases
    studio.call(page.view.search.setText, "REFUND 3")
    studio.wait(lambda: e.grid.rows.cases == [11])
    studio.call(page.view.search.clear)

    for view in (page.confusion, page.partings):
        view.variants.setCurrentText("now")
    studio.call(page.tabs.setCurrentWidget, page.confusion)
    studio.wait(lambda: "7 ×\tbilling  taken for  other" in page.confusion.mistakes.toPlainText())
    studio.call(page.confusion.matrix.chosen.emit, page.confusion.matrix.confusion.mistakes[0])
    assert (e.grid.rows.cases, e.grid.place[1].variant) == (refunds, "now")

    studio.call(page.tabs.setCurrentWidget, page.partings)
    studio.wait(lambda: page.partings.partings)
    studio.press("Shade on the Canvas")
    shaded = {node: mark.note for node, mark in e.tab.marks.nodes.items() if mark.heat}
    assert (studio.window.tab, shaded) == (e.tab, {"route": "else: 7 of 8 fail, against 0 of 8 others"})
    studio.press("Clear")
    assert e.tab.marks.get("route").heat is None


def test_an_earlier_evaluation_is_a_baseline_and_history_groups_both(e, studio):
    page = e.open(ROUTER, cases=TICKETS, scores=RIGHT)
    e.evaluate()
    first = page.results.heading.id
    studio.call(e.tab.document.set_setting, "other", "value", "billing")
    studio.call(page.draft.set_entries, TICKETS[::-1])
    assert e.evaluate() == {"now": 15 / 16}
    assert [column.heading.id == first for column in e.grid.rows.columns] == [True, False]
    studio.call(page.results.compare_with, page.results.own_columns[0])
    e.choose("Compare with", "now of")
    studio.wait(lambda: len(e.grid.rows.columns) == 2)
    e.ended()
    comparison = page.results.figures.variants["now"].scores["right"].comparison
    studio.press("Regressions")
    assert (comparison.better, comparison.worse, e.grid.rows.cases) == (7, 1, [0])

    studio.call(studio.window.show_tab, e.tab)
    studio.call(studio.window.show_dock, "history")
    history = debugger.of(studio.window).panels["history"]
    studio.wait(lambda: len(history.listing.entries) == 2)
    group = history.rows.topLevelItem(1)
    assert group.text(2) == "Evaluation: 16 runs · now 56.2%"
    studio.call(group.setExpanded, True)
    studio.wait(lambda: group.childCount() == 16)
    assert sum("failed a score" in group.child(n).toolTip(0) for n in range(16)) == 7
    studio.call(history.rows.setCurrentItem, group)
    studio.call(history.rows.itemActivated.emit, group, 0)
    studio.wait(lambda: page.isVisible() and page.results.heading.id == first)
    e.ended()
    for form, name in (("Table", "results.csv"), ("Report", "report.html")):
        e.choose("More", f"Save as a {form}")
        studio.choose(studio.folder / name)
        studio.wait((studio.folder / name).exists)
        assert "refund 3" in (studio.folder / name).read_text(encoding="utf-8")

    studio.call(studio.window.show_tab, e.tab)
    studio.call(history.rows.setCurrentItem, history.rows.topLevelItem(1))
    e.form.activate(history.rows)
    studio.key(Qt.Key.Key_Delete)
    studio.press("Delete")
    studio.wait(lambda: len(history.listing.entries) == 1)
    studio.call(studio.window.show_tab, page)
    studio.wait(lambda: page.results.heading and page.results.heading.id != first)


def test_marks_by_keyboard_show_how_often_the_judge_agrees(e, studio, serve):
    serve(json.dumps({"reason": "It is <b>apt</b>.", "holds": True}))
    page = e.open(ROUTER, cases=TICKETS[:4], scores={"apt": {"judge": "The label is apt."}})
    e.evaluate()
    assert "It is <b>apt</b>." in e.click(0, 1)
    studio.type("yyn")
    studio.wait(lambda: (found := page.results.figures.agreement.get("apt")) and found.marked == 3)
    assert (page.results.figures.agreement["apt"].agreed, e.grid.place[0]) == (2, 3)
    assert "agrees with 2 of 3 marks" in page.view.agreement.text()


def test_a_budget_stops_it_and_it_carries_on_without_paying_twice(e, studio, serve):
    server = serve("a")
    graph = document(
        "start-ask-done", {"text": required("string")}, ask={"type": "llm", "prompt": "{{ text }}"}, done=finish("ask")
    )
    page = e.open(graph, cases=TEXTS, scores=RIGHT)
    e.form.fill("Most calls", "2")
    e.evaluate()
    assert "ran out after 2 of 3 cells" in studio.messages() and page.bar.start.text() == "Carry On"
    assert (e.evaluate(), len(server.requests)) == ({"now": 1 / 3}, 3)
    server.script = [401]
    studio.call(page.draft.set_entries, [*TEXTS, {"text": "d", "expected": "a"}])
    assert e.evaluate() == {"now": 1 / 4} and "1 run failed, and scored 0" in page.view.caveat.text()


def test_no_code_runs_before_trust_and_no_effect_before_consent(e, studio):
    (studio.folder / "tools.py").write_text(f"{TOOLS}\nnote('tools')")
    (studio.folder / "scores.py").write_text("from tools import note\nnote('scores')\ndef fine(outputs): return True")
    page, calls = (
        e.open(calling("note", text="act"), cases=TEXTS, scores={"fine": {"python": "scores.py:fine"}}),
        studio.folder / "calls.txt",
    )
    e.start()
    studio.press("Allow")
    studio.press("Cancel")
    studio.wait(lambda: not page.is_evaluating)
    assert not calls.exists()

    e.start()
    studio.press("Allow")
    studio.press("Add Mocks…")
    studio.press("Save")
    assert (e.ended(), e.file["mocks"]) == ({"now": 1}, {"t.note": "done"})
    assert "act" not in calls.read_text().split()
    studio.call(page.draft.undo)
    e.start()
    studio.press("Allow the Side Effects")
    e.ended()
    assert calls.read_text().split().count("act") == 3


def test_a_tool_that_hangs_or_crashes_costs_only_its_process(e, studio):
    (studio.folder / "tools.py").write_text(TOOLS)
    page = e.open(calling("hog"), cases=TEXTS, scores=RIGHT)
    e.start()
    studio.press("Allow")
    studio.press("Allow the Side Effects")
    studio.wait((studio.folder / "calls.txt").exists)
    studio.press("Stop")
    studio.press("Stop Now")
    e.ended()
    assert page.results.heading.status == "stopped"
    studio.call(e.tab.document.set_setting, "act", "tool", "t.crash")
    e.start()
    studio.press("Allow the Side Effects")
    e.ended()
    assert "The process crashed" in studio.messages()


def test_a_file_opens_with_its_graph_and_says_what_is_wrong(e, studio):
    (studio.folder / "graph.json").write_text(json.dumps(ROUTER))
    e.path.write_text(json.dumps({"format": 1, "graph": "graph.json", "cases": "gone.csv"}))
    studio.open(e.path)
    assert "gone.csv" in studio.wait(lambda: e.page.problems.findings)[0][1]
    studio.call(studio.window.remove_tab, studio.window.tabs[0])
    assert e.page is None


def test_a_default_that_is_too_small_to_judge_leads_to_the_settings(e, studio):
    page = e.open(ROUTER, cases=TICKETS, scores={"polite": {"judge": "It is polite."}})
    studio.wait(lambda: "too small to judge" in str(page.problems.findings))
    studio.press("Choose a model…")
    assert studio.dialog().windowTitle() == "Models and keys"
