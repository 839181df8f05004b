import json

from PySide6.QtCore import Qt

import stepwire
from stepwire_studio import debugger
from support.evaluation_page import ROUTER
from support.graphs import document, finish, question, required, value


def test_a_chat_turn_becomes_a_case_with_the_turns_before_it(e, studio):
    state = {"text": required("string"), "said": {"merge": "append", "scope": "conversation"}}
    note = value("{{ text }}", output="said")
    graph = document("start-note-done", state, note=note, done=finish(reply="said | join(' ')"))
    window = studio.open(graph)
    runs = [
        stepwire.run(stepwire.load(studio.folder / "graph.json"), {"text": text}, conversation="c") for text in "ab"
    ]
    studio.call(debugger.of(window).hub.case_wanted.emit, runs[1].run)
    studio.press("Add")
    studio.press("Show the Evaluation")
    assert e.file["cases"] == [{"turns": ["a", "b"], "expected": "a b"}]
    assert e.evaluate() == {"now": 1}


def test_a_tables_rows_are_copied_to_be_edited_and_the_table_is_left_alone(e, studio):
    (table := studio.folder / "cases.csv").write_text(text := "Message,Label\npay,billing\nhi,billing\n")
    page = e.open(ROUTER, cases="cases.csv", columns={"text": "Message"}, scores={"right": {"match": "Label"}})
    studio.wait(lambda: page.cases.all)
    studio.call(page.cases_view.table.selectRow, 1)
    studio.press("Change…")
    studio.press("Copy the Rows")
    e.form.fill("Label", "other")
    studio.press("Save")
    assert e.file["cases"] == [{"Label": "billing", "text": "pay"}, {"text": "hi", "Label": "other"}]
    assert (table.read_text(), e.evaluate()) == (text, {"now": 1})


def test_an_edit_keeps_what_another_program_wrote_and_can_be_undone(e, studio):
    page = e.open(ROUTER, cases=[{"text": "pay"}, {"text": "hi"}])
    studio.wait(lambda: page.cases.all)
    e.path.write_text(json.dumps(e.file | {"description": "From my editor"}))
    studio.call(page.cases_view.table.selectRow, 0)
    e.form.activate(page.cases_view.table)
    studio.key(Qt.Key.Key_Delete)
    studio.wait(lambda: len(e.file["cases"]) == 1)
    assert e.file["description"] == "From my editor"
    studio.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert e.file["cases"] == [{"text": "pay"}, {"text": "hi"}]


def test_variants_and_mocks_follow_a_renamed_node(e, studio):
    case = {"text": "pay", "mocks": {"other": "x", "other_2": "y"}}
    e.open(ROUTER, cases=[case], variants={"b": {"nodes": {"other": {"value": "z"}}}})
    studio.call(e.tab.document.rename_node, "other", "rest")
    assert (list(e.file["variants"]["b"]["nodes"]), list(e.file["cases"][0]["mocks"])) == (
        ["rest"],
        ["rest", "other_2"],
    )


def test_a_run_with_a_file_and_an_answer_becomes_a_case(e, studio):
    (studio.folder / "bill.txt").write_text("12 euros")
    graph = document(
        "start-review review:no-done", {"bill": required("file")}, review=question("Pay?"), done=finish("review")
    )
    window = studio.open(graph)
    run = stepwire.run(stepwire.load(studio.folder / "graph.json"), {"bill": studio.folder / "bill.txt"}).run
    studio.call(debugger.of(window).hub.case_wanted.emit, run)
    e.form.fill("expected", "no")
    e.form.choose("review", "no")
    studio.press("Add")
    studio.press("Show the Evaluation")
    (case,) = e.file["cases"]
    assert (case["answers"], (studio.folder / case["bill"]).read_text()) == ({"review": "no"}, "12 euros")
    assert e.evaluate() == {"now": 1}
