import pytest

from stepwire.encoding import decoded
from stepwire.errors import UsageError

WESTERN = [
    "naïve",
    "José Peña",
    "Besançon\nCrète",
    "São Paulo,não",
    "Åse,Søren",
    "Il caffè è già pronto in città",
    "Pâté;3\nTête;4",
    "25°C",
    "Grüße äöüß",
]


@pytest.mark.parametrize(
    "text", [*WESTERN, "It’s 5 € – net", "plain\n" * 100_000 + "Müller"], ids=lambda text: text[:9]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_western_text_is_read_however_it_was_saved(text, encoding):
    assert decoded(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("姓名,城市\n张三,北京", "gbk"), ("a,b\n退款,1", "gbk"), ("こんにちは世界", "cp932")],
)
def test_other_code_pages_of_windows_are_read(text, encoding):
    assert decoded(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("имя,город\nИван,Москва\nОльга,Казань", "cp1251"),
        ("Καλημέρα, η παραγγελία μου δεν έφτασε.", "cp1253"),
        ("שלום, ההזמנה שלי לא הגיעה", "cp1255"),
        ("مرحبا، لم يصل طلبي بعد، أريد استرداد المبلغ", "cp1256"),
        ("안녕하세요 주문이 도착하지 않았습니다", "cp949"),
    ],
    ids=["Russian", "Greek", "Hebrew", "Arabic", "Korean"],
)
def test_text_in_another_script_is_not_taken_for_western(text, encoding):
    assert decoded(text.encode(encoding), "a.txt") == text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(UsageError, match=r"^a\.bin is not text"):
        decoded(bytes(range(256)), "a.bin")
