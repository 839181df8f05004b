from PySide6.QtWidgets import QLabel, QPlainTextEdit

from stepwire_studio import debugger
from support.graphs import document, finish, required


def opened(studio, inspector, kind, trigger):
    top = {"triggers": {"one": trigger}, "secrets": ["KEY"]}
    inspector.open(document("start-done", {"given": required(kind)}, top, done=finish("given")), "start")
    (trust := studio.window.tab.trust).allow(trust.pending())
    studio.press("Try it…")
    return studio.dialog()


def result(studio):
    studio.press("Run")
    view = debugger.of(studio.window).hub.view
    studio.wait(lambda: view.run and view.run.status == "finished")
    return view.run.trace.ended.outputs["given"]


def test_a_webhook_is_tried_on_a_sample_that_can_be_edited(studio, inspector):
    trigger = {"webhook": {"secret": "KEY"}, "inputs": {"given": "{{ body.order.count }}"}}
    dialog = opened(studio, inspector, "integer", trigger)
    body = dialog.findChild(QPlainTextEdit)
    assert '"count": 1' in body.toPlainText()
    studio.call(body.setPlainText, '{"order": {}}')
    studio.press("Run")
    assert any("no field 'count'" in label.text() for label in dialog.findChildren(QLabel))
    studio.call(body.setPlainText, '{"order": {"count": "7"}}')
    assert result(studio) == 7


def test_a_schedule_is_tried_on_its_next_time(studio, inspector):
    opened(
        studio, inspector, "string", {"cron": "0 2 * * *", "timezone": "Asia/Tokyo", "inputs": {"given": "{{ time }}"}}
    )
    assert result(studio).endswith("T02:00:00+09:00")


def test_a_folder_is_tried_on_a_file(studio, inspector, tmp_path):
    (tmp_path / "scan.txt").write_text("Total 12")
    dialog = opened(studio, inspector, "file", {"folder": "inbox", "inputs": {"given": "{{ file }}"}})
    studio.press("Choose…")
    studio.choose(tmp_path / "scan.txt")
    studio.wait(lambda: any(label.text() == "scan.txt" for label in dialog.findChildren(QLabel)))
    assert result(studio)["size"] == 8
