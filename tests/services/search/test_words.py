import pytest

from stepwire.services.search.words import closed_up, folded, holds_every_word, tokens


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Does its Café sell ＢＯＯＫＳ, or order_ids?", "does its cafe sell books or order ids"),
        ("Straße Øre Łódź", "strasse ore lodz"),
        ("مَوْعِدُ الطَّبِيبِ ٣", "موعد الطبيب 3"),
        ("שָׁלוֹם עוֹלָם", "שלום עולם"),
        ("मेरी किताब", "मेरी किताब"),
        ("Ver\u00adtrag, cafe\u0301", "vertrag cafe"),
        ("买了iPhone手机", "买了 iphone 手机"),
    ],
)
def test_words_are_split_and_folded(text, words):
    assert [folded(token.text) for token in tokens(text)] == words.split()


def test_a_hyphenated_word_is_also_closed_up():
    assert list(closed_up("Send an e-mail - now")) == ["email"]


def test_holding_every_word_is_strict():
    assert holds_every_word("Old addresses in Zürich", "zurich OLD")
    assert not holds_every_word("vitamin C", "c++") and not holds_every_word("running late", "run")
