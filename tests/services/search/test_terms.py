import numpy as np
import pytest

from stepwire.services.search.ranking import Block, Ranker
from stepwire.services.search.terms import is_current, packed, query_of


def matches(query, text):
    return Ranker().plus(Block.of([packed(text)])).scores(query_of(query).clues, None, np.ones(1, bool)).words[0] > 0


def test_the_terms_that_memory_stores_change_only_with_their_format():
    assert packed("the books").hex() == "010201000000e66d453c0100000031a3e5cb01000000922a1b4a"
    assert is_current(packed("")) and not is_current(b"") and not is_current(bytes.fromhex("017fbd4f31a3e5cb"))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *(("policies", "policy"), ("boxes", "box"), ("children", "child"), ("shipping", "ship")),
        *(("colours", "color"), ("organisation", "organization"), ("centre", "center"), ("licence", "license")),
        *(("cancelled", "canceled"), ("e-mail", "email"), ("order_id", "order"), ("ＣＡＦÉ", "cafe")),
        *(("Gebühren", "Gebühr"), ("Häuser", "Haus"), ("Müller", "Mueller"), ("Straße", "Strasse")),
        *(("canciones", "canción"), ("journaux", "journal"), ("книги", "книга"), ("ёлка", "елка")),
        *(("الطَّبِيبِ", "طبيب"), ("أحمد", "احمد"), ("مدرسة", "مدرسه"), ("किताबें", "किताब")),
    ],
)
def test_forms_and_spellings_of_a_word_match(one, other):
    assert matches(one, other) and matches(other, one)


@pytest.mark.parametrize(
    ("query", "text"),
    [("Vertrag", "Die Vertragsdauer ist ein Jahr und endet im Mai"), ("猫", "我有一只猫"), ("ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າແລ້ວ")],
)
def test_a_word_is_found_inside_a_compound_or_a_run(query, text):
    assert matches(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("退款", "这款手机有黑色的吗"),
        ("order", "the border"),
        ("car", "career goals"),
        ("corner", "the corn is ripe"),
        ("what is the moon", "the sun is what it is"),
        ("wo ist der Hund", "das ist der Garten"),
    ],
)
def test_what_only_looks_alike_is_no_match(query, text):
    assert not matches(query, text)
