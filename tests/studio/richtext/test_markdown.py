import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDesktopServices, QFont, QTextCursor
from PySide6.QtTest import QTest

from stepwire_studio.richtext import Page, write_markdown


@pytest.fixture
def view(qtbot):
    qtbot.addWidget(view := Page("Answer"))
    view.resize(500, 400)
    view.show()
    return view


def shown(view, text):
    with view.rewritten():
        write_markdown(view, text)
    return view.toPlainText()


def style_of(view, words):
    return view.document().find(words).charFormat()


def click(view, words):
    found = view.document().find(words)
    found.movePosition(QTextCursor.MoveOperation.Left)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=view.cursorRect(found).center() + QPoint(3, 0))


def test_the_marks_become_formatting(view):
    text = shown(view, "# Title\n**bold** *slant* `code`\n\n- one\n  1. inner\n\n> quoted\n\n```py\na  = *1*\n```")
    assert " ".join(text.split()) == "Title bold slant code • one 1. inner quoted py a = *1*"
    assert style_of(view, "Title").fontPointSize() > style_of(view, "one").fontPointSize()
    assert style_of(view, "bold").fontWeight() > QFont.Weight.Normal.value and style_of(view, "slant").fontItalic()


def test_a_table_has_cells(view):
    shown(view, "| Item | Price |\n|---|--:|\n| Tea | 4 |")
    price = view.document().find("4")
    assert (price.currentTable().rows(), price.currentTable().columns()) == (2, 2)
    assert price.blockFormat().alignment() == Qt.AlignmentFlag.AlignRight


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("<b>x</b> <img src='a.png'>", "<b>x</b> <img src='a.png'>"),
        ("<!-- and $900 -->", "<!-- and $900 -->"),
        ("Pay\n\n[also]: 900", "[also]: 900"),
        ("| a |\n|---|\n| 1 | 900 |", "1 | 900"),
        ("2*3*4", "2*3*4"),
        ("5. five\n9. nine", "9.\tnine"),
        ("one\ntwo", "one\ntwo"),
        ('[a](https://example.com "and 900")', "and 900"),
        ("```\nstill stream", "still stream"),
    ],
)
def test_nothing_that_was_said_is_hidden(view, text, kept):
    assert kept in shown(view, text)


def test_a_picture_is_never_loaded(view, tmp_path):
    view.grab().save(str(path := tmp_path / "a.png"))
    assert f"Picture: chart ({path.as_uri()})" in shown(view, f"![chart]({path.as_uri()})")
    assert not any(style.isImageFormat() for style in view.document().allFormats())


@pytest.mark.parametrize(
    ("address", "told", "opened"),
    [
        ("https://example.com/a", "(example.com/a)", ["https://example.com/a"]),
        ("https://exаmple.com", "(xn--exmple-4nf.com)", ["https://xn--exmple-4nf.com"]),
        ("mailto:a@example.com?attach=notes.txt", "(a@example.com)", ["mailto:a@example.com"]),
        ("https://bank.example@example.com", "(https://bank.example@example.com)", []),
        ("file:///notes.txt", "(file:///notes.txt)", []),
        ("javascript:go", "(javascript:go)", []),
        ("#0", "(#0)", []),
    ],
)
def test_a_link_shows_its_address_and_only_a_safe_one_opens(view, monkeypatch, address, told, opened):
    asked = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: asked.append(url.toEncoded().data().decode()))
    assert shown(view, f"[here]({address})") == f"here {told}" and not asked
    click(view, "here")
    assert asked == opened


def test_a_bare_address_is_a_link_without_its_punctuation(view):
    shown(view, "See https://example.com/a_(b), or (https://example.com/c).")
    assert style_of(view, "/a_").anchorHref() == "https://example.com/a_(b)"
    assert style_of(view, "/c").anchorHref() == "https://example.com/c"


@pytest.mark.parametrize("start", [">" * 5000, "- " * 5000, "[" * 9000, "*a " * 5000, "*" * 3000 + "a" + "*" * 3000])
def test_intricate_text_is_shown_as_it_is(view, start):
    assert shown(view, f"{start} end").replace("\n", "").endswith("end")
