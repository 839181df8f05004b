from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QCheckBox

from stepwire.home import data_folder
from stepwire.journal.store import default_journal
from support.debugging import GREETING, Debugging
from support.graphs import document, finish, required

REMEMBERING = document(
    "start-last-keep-done",
    {"word": required("string")},
    last={"type": "memory", "op": "recall", "key": "word"},
    keep={"type": "memory", "op": "remember", "key": "word", "value": "{{ word }}"},
    done=finish("last"),
)


def say(d, word, anew=False):
    """Press Run, and give what the graph recalled."""
    d.studio.trigger("run.start")
    if anew:
        d.studio.call(d.studio.dialog().findChild(QCheckBox).click)
    return d.do(lambda: d.fill(word, "Run")).trace.ended.outputs["last"]


def reopened(studio, path):
    studio.call(studio.window.close_without_asking)
    return Debugging(studio, path)


def test_plain_runs_remember_across_a_restart_and_a_move(studio):
    d = Debugging(studio, REMEMBERING)
    assert [say(d, "one"), say(d, "two")] == [None, "one"]
    assert say(d, "three", anew=True) is None
    d = reopened(studio, studio.folder / "graph.json")
    assert say(d, "four") == "three"
    studio.call(studio.window.close_without_asking)
    d = Debugging(studio, (studio.folder / "graph.json").rename(studio.folder / "moved.json"))
    assert say(d, "five") == "four"
    d.wait_for("chat", "three", "four", "five")
    assert d.panel("chat").title.text() == "Conversation · 3 turns"


def test_a_copy_made_by_save_as_has_a_conversation_of_its_own(studio):
    d = Debugging(studio, REMEMBERING)
    say(d, "private")
    studio.trigger("file.save_as")
    studio.choose(studio.folder / "copy.json")
    studio.wait(lambda: studio.document.path.name == "copy.json")
    assert say(d, "other") is None
    assert say(reopened(studio, studio.folder / "graph.json"), "again") == "private"


def test_an_unsaved_graph_shares_nothing_with_another_and_keeps_its_memory_when_saved(studio):
    d = Debugging(studio, document("start-done"))

    def draw():
        tab = studio.call(studio.window.files.new, studio.folder)
        studio.call(tab.document.replace, "Draw", REMEMBERING)
        return tab

    first = draw()
    say(d, "one")
    studio.call(studio.window.remove_tab, first)
    draw()
    assert say(d, "two") is None
    studio.trigger("file.save")
    studio.choose(studio.folder / "named.json")
    studio.wait(lambda: studio.document.path)
    assert say(d, "three") == "two"


def test_a_turn_becomes_a_test_that_passes_and_is_no_turn_itself(studio):
    d = Debugging(studio, REMEMBERING)
    say(d, "one")
    say(d, "two")
    studio.trigger("run.save_test")
    studio.press("Run the tests")
    results = d.parts.panels["tests"]
    studio.wait(lambda: results.outcomes and not results.running)
    assert results.headline.text() == "1 passed"
    d.wait_for("chat", "one", "two")
    assert d.panel("chat").title.text() == "Conversation · 2 turns"


def test_a_graph_that_keeps_nothing_runs_in_no_conversation(studio):
    assert Debugging(studio, GREETING).do().spec.conversation is None


def test_deleting_from_chat_says_what_goes_and_leaves_nothing(studio):
    d = Debugging(studio, REMEMBERING)
    say(d, "kept")
    studio.trigger("run.new_conversation")
    say(d, "card4111")
    say(d, "card4111")
    d.wait_for("chat", "card4111")
    studio.press("Delete the conversation")
    assert "2 runs" in d.dialog_text() and "1 long-term memory" in d.dialog_text()
    studio.key(Qt.Key.Key_Return)
    assert len(default_journal().runs()) == 3
    studio.press("Delete the conversation")
    studio.press("Delete")
    studio.wait(lambda: "Deleted" in studio.messages())
    assert not d.view.run and not d.view.base and len(default_journal().runs()) == 1
    assert not [file for file in data_folder().rglob("*") if file.is_file() and b"card4111" in file.read_bytes()]
    assert say(d, "next") is None

    studio.press("Other conversations")
    studio.call(studio.wait(QApplication.activePopupWidget).actions()[0].trigger)
    studio.call(QApplication.activePopupWidget().close)
    d.wait_for("chat", "kept")
    assert say(d, "back") == "kept"


def test_history_deletes_the_conversation_of_a_headless_run(studio):
    d = Debugging(studio, REMEMBERING)
    for name in ("ann", "ann", "bob"):
        d.headless("-i", "word=hello", "--conversation", name)
    d.choose_in_history(3, 1, "Delete Its Conversation…")
    assert "“ann”" in d.dialog_text() and "2 runs" in d.dialog_text()
    studio.press("Delete")
    assert d.listed(1).summaries[0].conversation == "bob"


def test_a_node_alone_sees_the_conversation_and_is_deleted_with_it(studio):
    d = Debugging(studio, REMEMBERING)
    say(d, "one")
    assert d.do(lambda: d.on("last", "debug.run_alone")).trace.ended.outputs == {"last": "one"}
    d.do(lambda: d.on("done", "debug.run_alone"))
    assert say(d, "two") == "one"
    studio.trigger("run.delete_conversation")
    studio.press("Delete")
    studio.wait(lambda: "Deleted" in studio.messages())
    assert not default_journal().runs()
