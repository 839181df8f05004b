import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QApplication, QDockWidget, QLabel

from stepwire.graph.editing import edits
from stepwire.graph.file import read_document, save_document
from stepwire_studio import widgets
from stepwire_studio.canvas import descriptions
from stepwire_studio.canvas.scene import Hit
from stepwire_studio.shell import samples
from support.drawings import drawing
from support.editor import edit, is_trusted, save
from support.graphs import document


def test_text_that_looks_like_html_stays_text(studio, path):
    markup = "<img src='file:///nowhere.png'><h1>big</h1>"
    window = studio.open(path)
    edit(studio, markup)
    studio.call(window.notify, markup, "error")
    labels = [label for label in window.findChildren(QLabel) if "<img" in label.text()]
    assert labels and all(label.textFormat() == Qt.TextFormat.PlainText for label in labels)
    tip = QTextDocument()
    tip.setHtml(widgets.tooltip(descriptions.of_hit(studio.canvas.graph_scene, Hit("card", studio.card("fetch")))))
    assert markup in tip.toPlainText()


def test_the_first_launch_opens_a_copy_of_the_tour_and_later_ones_what_was_open(studio, home):
    window = studio.open()
    assert studio.document.path.is_relative_to(home) and is_trusted(window.tab)
    assert studio.document.data == read_document(samples.tour())
    studio.trigger("view.palette")
    studio.call(window.close)
    window = studio.open()
    assert [tab.document.title for tab in window.tabs] == ["tour"]
    assert window.findChild(QDockWidget, "dock.palette").isHidden()


def test_the_welcome_page_opens_samples_as_copies_and_recent_files(studio, path):
    window, sample = studio.open(path), samples.all_samples()[-1]
    studio.trigger("file.close")
    studio.press(sample.name)
    first = studio.document.path
    studio.call(studio.document.set_graph_setting, "name", "Mine now")
    assert save(studio) and read_document(sample.path)["name"] == sample.name
    studio.trigger("help.welcome")
    studio.press(sample.name)
    assert studio.document.path not in (first, sample.path) and is_trusted(window.tab)
    studio.trigger("help.welcome")
    studio.press("graph")
    assert studio.document.path == path


def test_studios_that_start_together_share_one_whole_copy_of_the_sample():
    with ThreadPoolExecutor(8) as studios:
        [copy] = {copy for copy, _ in studios.map(samples.copy_of, [samples.tour()] * 8)}
    assert {path.name for path in copy.parent.iterdir()} == {path.name for path in samples.tour().parent.glob("tour.*")}


def test_a_closed_tab_is_freed(studio):
    window = studio.open(edits.new_graph())
    save_document(drawing(), other := studio.folder / "other.json")
    scene = weakref.ref(studio.call(window.open, other).canvas.graph_scene)
    studio.drag("done", "start")
    studio.trigger("file.close")
    studio.press("Don't Save")
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    studio.wait(lambda: gc.collect() >= 0 and scene() is None, 10)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there can a display be missing.")
def test_without_a_display_it_points_to_the_command_line():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-c", "import sys; from stepwire_studio.app import main; sys.exit(main())"]
    for extra in ({}, {"QT_QPA_PLATFORM": "absent"}):
        ended = subprocess.run(command, env=environment | extra, capture_output=True, text=True)
        assert ended.returncode == 2 and "stepwire run" in ended.stderr


def test_the_open_tabs_are_on_record_before_the_window_closes(studio, inspector):
    doc = inspector.open(document("start-done"))
    assert studio.window.memory.value("open", [], list) == [str(doc.path)]
    studio.run(studio.window.files.close(studio.window.tab))
    assert not studio.window.memory.value("open", [], list)


def test_good_news_does_not_pile_up_or_follow_to_another_graph(studio):
    window = studio.open(document("start-done"))
    for text, level in (("Saved.", "success"), ("Disk full.", "error"), ("Exported.", "success")):
        studio.call(window.notify, text, level, {"Show": print})
    assert studio.messages() == "Disk full.\nExported."
    studio.trigger("file.new")
    assert studio.messages() == "Disk full."
