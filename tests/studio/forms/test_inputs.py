import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from stepwire.errors import UsageError
from stepwire_studio.forms.inputs import InputsForm


def form_of(qtbot, **declared):
    qtbot.addWidget(form := InputsForm({name: key | {"input": True} for name, key in declared.items()}))
    return form


def drop(editor, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    editor.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    )


def test_a_last_value_that_is_no_longer_a_choice_gives_way_to_the_default(qtbot):
    form = form_of(
        qtbot, tone={"choices": ["warm", "cold"], "default": "warm"}, tags={"type": "array", "choices": ["a", "b"]}
    )
    form.offer({"tone": "hot", "tags": ["b"]})
    assert form.value == {"tone": "warm", "tags": ["b"]}
    form.fields["tags"].editor.focusProxy().click()
    assert form.value["tags"] == ["a", "b"] and not form.faults()


def test_the_down_key_makes_the_first_choice_where_none_is_made(qtbot):
    form = form_of(qtbot, tone={"choices": ["warm", "cold"]})
    form.offer({})
    menu = form.fields["tone"].editor.combo
    assert form.faults() and menu.count() == 2
    qtbot.keyClick(menu, Qt.Key.Key_Down)
    assert form.value == {"tone": "warm"}


def test_files_are_dropped_and_one_that_has_gone_is_named(qtbot, tmp_path):
    paths = [tmp_path / name for name in ("a.pdf", "b.pdf")]
    for path in paths:
        path.write_bytes(b"x")
    form = form_of(qtbot, scan={"type": "file"}, more={"type": "array", "items": "file", "default": []})
    assert form.faults() == {"scan": "Give a value for scan."}
    drop(form.fields["scan"].editor, paths[0])
    drop(form.fields["more"].editor, *paths, tmp_path)
    assert form.value == {"scan": str(paths[0]), "more": list(map(str, paths))}
    paths[1].unlink()
    with pytest.raises(UsageError, match=r"more is not there: .*b\.pdf"):
        form.check()
