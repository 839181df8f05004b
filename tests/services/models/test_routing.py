import pytest

from stepwire.errors import Failure
from stepwire.services.models import embeddings

CASES = {
    "refund": "The customer wants their money back",
    "shipping": "Where is my parcel, delivery status",
    "password": "Cannot log in, reset my password",
}
NOTES = "We talked about the office move, desks, parking, printers and the cleaning rota. " * 25


def asked(shed, query, texts):
    return shed.runner.run(shed.perform(shed.prepared("embedding", {"query": query, "texts": list(texts)})))


def port(shed, query, cases=CASES):
    score, best = max(zip(asked(shed, query, cases.values()).value, cases, strict=True))
    return best if score >= 0.25 else "else"


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("Bitte erstatten Sie mir den Kaufpreis.", "refund"),
        ("Passwort vergessen", "password"),
        ("Wie wird das Wetter morgen?", "else"),
        ("Mi pedido todavía no ha llegado", "shipping"),
        ("Reembolso", "refund"),
        ("Je n'arrive pas à me connecter à mon compte", "password"),
        ("Qui a gagné le match hier ?", "else"),
        ("Где моя посылка?", "shipping"),
        ("我忘记密码了", "password"),
        (NOTES + "I want my money back.", "refund"),
        (NOTES + "I cannot log in any more. " + NOTES, "password"),
        (NOTES, "else"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_message_is_sorted_in_any_language_and_at_any_length(shed, query, wanted):
    assert port(shed, query) == wanted


def test_cases_may_be_in_another_language_than_the_message(shed):
    assert port(shed, "I want my money back", {"refund": "Rückerstattung", "address": "Adressänderung"}) == "refund"


def test_one_shared_character_is_no_match_but_a_keyword_is(shed):
    assert port(shed, "这款手机有黑色的吗", {"refund": "退款"}) == "else"
    assert asked(shed, "天气不错，顺便问下退款", ["退款"]).value == [1]


def test_english_needs_only_the_english_model_and_keeps_its_version(shed, monkeypatch):
    used, encoder_of = set(), embeddings.encoder_of
    monkeypatch.setattr(embeddings, "encoder_of", lambda one, attempt: used.add(one.model) or encoder_of(one, attempt))
    assert [port(shed, query) for query in ("refund", "parcel late", "Is it in El Paso?")][:2] == ["refund", "shipping"]
    assert used == {embeddings.ENGLISH.model}
    assert (
        shed.prepared("embedding", {"query": "Wo ist es?", "texts": ["a"]}).version == "local/Xenova/all-MiniLM-L6-v2"
    )


def test_without_the_multilingual_model_keywords_still_work_and_the_user_is_told(shed, monkeypatch):
    async def offline(embedder, attempt, encoder_of=embeddings.encoder_of):
        if embedder == embeddings.MULTILINGUAL:
            raise Failure("model", "Cannot download it.")
        return await encoder_of(embedder, attempt)

    monkeypatch.setattr(embeddings, "encoder_of", offline)
    monkeypatch.setattr(embeddings, "_unavailable", {})
    answer = asked(shed, "我想申请退款", ["退款", "搬家"])
    assert answer.value == [1, 0] and "Cannot download it." in answer.notes["warning"]
