import pytest

from stepwire.services.memory.entries import packed
from stepwire.services.search.passages import best_passages
from stepwire.services.search.words import words


def test_the_words_that_memory_stores_stay_as_they_are():
    text = "Does its Café sell ＢＯＯＫＳ, glass or order_ids? This was हिंदी 花生"
    assert words(text) == {
        *("does", "its", "cafe", "sell", "book", "glass", "or", "order", "ids", "this", "was"),
        *("हिंदी", "花", "生", "花生"),
    }
    assert packed({"book", "cafe"}).hex() == "107fbd4f31a3e5cb"


@pytest.mark.parametrize(
    ("query", "fitting", "other"),
    [
        ("order id", "the order_id column", "the border"),
        ("order_id", "the order id", "the border"),
        ("किताब", "मेरी किताब", "कुत्ता बाग"),
        ("ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າແລ້ວ", "ຝົນຕກ"),
        ("ＣＡＦÉ", "the cafe", "the cave"),
    ],
)
def test_memory_and_files_agree_on_what_a_word_is(query, fitting, other):
    assert words(query) <= words(fitting) and not words(query) <= words(other)
    assert [passage["path"] for passage in best_passages(query, [("other", other), ("fitting", fitting)], 5)] == [
        "fitting"
    ]
