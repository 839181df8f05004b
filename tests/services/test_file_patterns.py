import pytest

from stepwire.services.file_patterns import names_files, picker

PATHS = ["a.pdf", "IMG_1.JPG", "Smith, Ann.txt", "old/b.pdf", "old/deep/c.png", "older.pdf"]


@pytest.mark.parametrize(
    ("pattern", "picked"),
    [
        ("", PATHS),
        ("*.pdf, *.jpg", ["a.pdf", "IMG_1.JPG", "old/b.pdf", "older.pdf"]),
        (".png; .JPG", ["IMG_1.JPG", "old/deep/c.png"]),
        ("Smith, Ann.txt", ["Smith, Ann.txt"]),
        (".\\old\\", ["old/b.pdf", "old/deep/c.png"]),
        ("!old", ["a.pdf", "IMG_1.JPG", "Smith, Ann.txt", "older.pdf"]),
        ("**/*.pdf, ! old/*, !a.pdf", ["older.pdf"]),
        ("[", []),
    ],
)
def test_what_a_pattern_picks(pattern, picked):
    assert list(filter(picker(pattern), PATHS)) == picked


def test_a_pattern_that_takes_whatever_is_there_names_no_files():
    assert [names_files(one) for one in ("*.md", "faq, !old", "*", "!old", "*.md, *")] == [True, True] + [False] * 3
