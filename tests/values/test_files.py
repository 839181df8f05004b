import pytest

from stepwire.values import fits
from stepwire.values.files import described, files_in, is_file, media_type_of, plain_name
from support.with_files import file_value

A, B = file_value(b"a"), file_value(b"b" * 12_300, "b.txt")


def test_only_the_exact_shape_is_a_file():
    assert is_file(A) and fits(A, "file") and fits(A, "object")
    for other in ("a.txt", A | {"more": 1}, A | {"sha256": "../" * 21 + "a"}, A | {"size": "1"}, {"name": "a"}):
        assert not fits(other, "file")


def test_files_are_found_at_any_depth_in_their_order():
    assert list(files_in({"one": [1, {"two": A}], "three": B, "sha256": "x"})) == [A, B]
    assert described(B) == "b.txt (12.3 kB)"


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\me\\Résumé 2.pdf", "Résumé 2.pdf"),
        ('a"\r\nSet-Cookie: b.txt', "a_Set-Cookie_ b.txt"),
        ("photo\u202egpj.exe", "photogpj.exe"),
        (" . .bashrc", "bashrc"),
        ("..", "file"),
        ("nul.tar.gz", "_nul.tar.gz"),
        ("语" * 300 + ".pdf", "语" * 65 + ".pdf"),
    ],
)
def test_a_name_from_outside_stays_a_name(given, plain):
    assert plain_name(given) == plain == plain_name(plain)


def test_the_content_decides_the_type_before_the_sender_and_the_name():
    assert media_type_of("a.txt", b"%PDF-1.7", "text/plain") == "application/pdf"
    assert media_type_of("a.txt", b"a,b", "Text/CSV; charset=utf-8") == "text/csv"
    assert media_type_of("A.MD", b"#", "text/html\r\nX: y") == "text/markdown"
    assert media_type_of("a") == "application/octet-stream"
