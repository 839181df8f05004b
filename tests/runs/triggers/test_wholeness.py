import pytest

from stepwire.runs.triggers.wholeness import is_cut_off
from support.made_documents import docx, pdf, picture

JPEG = picture("JPEG")
WHOLE = {
    "a.pdf": pdf("Total 12", "Page two"),
    "a.docx": docx("Total 12"),
    "a.png": picture(),
    "a.jpg": JPEG,
    "with thumbnail.jpg": JPEG[:2] + b"\xff\xe1\x00\x08\xff\xd8\xff\xda\xff\xd9" + JPEG[2:],
    "a.gif": picture("GIF"),
    "a.webp": picture("WEBP"),
    "a.json": b'{"name": "lamp", "counts": [1, 2.5, true, null], "more": {"a": "\\u00e4"}}',
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_is_cut_off_until_its_end(name):
    content = WHOLE[name]
    assert not is_cut_off(content, name)
    for length in (0, *range(16, len(content) - 1, 1 + len(content) // 200)):
        assert is_cut_off(content[:length], name), length


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.png", "a.jpg"])
def test_a_copy_that_set_its_size_first(name):
    content = WHOLE[name]
    assert is_cut_off(content[: len(content) // 2].ljust(len(content), b"\0"), name)


def test_what_follows_an_ending_does_no_harm_unless_it_goes_on_with_the_document():
    assert not is_cut_off(JPEG + b"a phone's video", "a.jpg") and not is_cut_off(
        WHOLE["a.pdf"] + b"\r\n<html>", "a.pdf"
    )
    assert not is_cut_off(b'{"a": 1}\n{"a": 2}\n', "lines.json")
    assert is_cut_off(WHOLE["a.pdf"] + b"\n9 0 obj\n<< /Type", "a.pdf")
