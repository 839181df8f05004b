from PySide6.QtWidgets import QApplication

from support.graphs import document, finish, required

GRAPH = document("start-done", {"note": required("string")}, done=finish("note"))


def add(studio, inspector, kind):
    document = inspector.open(GRAPH, "start")
    studio.press("Add trigger")
    inspector.menu(kind)
    return document


def test_a_webhook_comes_with_its_secret_its_address_and_a_command(studio, inspector):
    document = add(studio, inspector, "Webhook")
    inspector.fill("Trigger name", "order", enter=True)
    inspector.fill("Input “note”", "Order")
    assert document.data["triggers"] == {"order": {"webhook": {"secret": "HOOK_KEY"}, "inputs": {"note": "Order"}}}
    assert inspector.problems() == [] and "/hooks/graph/order" in inspector.text()
    studio.press("Copy a sample command")
    assert QApplication.clipboard().text().startswith("curl http://127.0.0.1:8000/hooks/graph/order -H ")


def test_a_schedule_is_told_in_words_and_its_faults_stand_on_its_card(studio, inspector):
    add(studio, inspector, "Schedule")
    inspector.fill("Input “note”", "Report")
    inspector.fill("When", "30 8 * * SAT")
    assert inspector.problems() == [] and inspector.text().count("Saturday") == 4
    inspector.fill("When", "30 25 * * SAT")
    assert inspector.problems() and "bad hour" in inspector.text() and "Saturday" not in inspector.text()


def test_a_folder_gets_a_file_input_and_can_be_made(studio, inspector):
    document = add(studio, inspector, "New files")
    inspector.fill("Input “note”", "Scan")
    assert document.data["state"]["document"]["type"] == "file" and inspector.problems()
    studio.press("Make the folder")
    studio.wait(lambda: not any("no folder" in problem.message for problem in inspector.panels.checker.problems))
    assert (studio.folder / "inbox").is_dir()


def test_a_trigger_of_any_shape_is_shown_and_kept(studio, inspector):
    odd = {"a": 3, "b": {}, "c": {"webhook": "KEY"}, "d": {"cron": None, "inputs": []}, "e": {"folder": ["x"]}}
    document = inspector.open(GRAPH | {"triggers": odd}, "start")
    assert inspector.problems() and document.data["triggers"] == odd
