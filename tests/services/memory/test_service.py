import struct
import zlib
from asyncio import run

import pytest

from stepwire.engine.calls import Call
from stepwire.services.dispatch import Services
from stepwire.services.memory.entries import with_terms
from stepwire.services.memory.index import index_of
from stepwire.services.memory.service import space_of
from stepwire.services.models import embeddings
from stepwire.services.search.ranking import stored_vectors
from stepwire.services.search.terms import is_current

SEARCH = {"limit": 5, "by": "words", "threshold": 0.1}


def answer(op, **request):
    async def perform():
        services = Services()
        call = Call("memory", {"op": op, "scope": "shared", **(SEARCH if op == "recall" else {}), **request}, "s", None)
        services.prepare(call)
        try:
            return await services.perform(call, lambda event: None)
        finally:
            await services.aclose()

    return run(perform())


def memory(op, **request):
    given = answer(op, **request)
    assert given.error is None, given.notes
    return given.value


def found(query, **request):
    return [entry["value"] for entry in memory("recall", query=query, **request)]


def fill(store, values):
    run(store.memories.put(space_of({"scope": "shared"}), [with_terms(None, value) for value in values]))


def test_an_entry_is_kept_replaced_and_forgotten_by_key(store):
    assert memory("recall", key="home") is None and memory("forget", key="home") == 0
    assert memory("remember", key="home", value={"city": "Oslo"}) == "home"
    assert found("oslo") == found("home") == [{"city": "Oslo"}]
    memory("remember", key="home", value={"city": "Lima"})
    assert memory("recall", key="home") == {"city": "Lima"} and found("oslo") == []
    assert memory("forget", key="home") == 1
    assert memory("recall", key="home") is None and found("lima") == []


def test_equal_values_without_a_key_are_kept_once_and_the_newest_come_first(store):
    for value in ("a", "b", "a"):
        memory("remember", value=value)
    assert [entry["value"] for entry in memory("recall")] == ["a", "b"]


def test_scopes_and_collections_do_not_meet(store):
    places = [{}, {"collection": "x"}, *({"scope": "conversation", "conversation": name} for name in ("x", "y", None))]
    for number, place in enumerate(places):
        memory("remember", key="k", value=f"note {number}", **place)
    assert memory("forget", **places[1]) == 1
    assert [found("note", **place) for place in places] == [["note 0"], [], ["note 2"], ["note 3"], ["note 4"]]


def test_an_expired_entry_is_gone_for_every_operation(store, later):
    fill(store, [f"filler {number}" for number in range(30)])
    memory("remember", key="code", value="door 1234", ttl=60)
    assert found("door") == ["door 1234"]
    later(61)
    assert memory("recall", key="code") is None and found("door") == []
    assert memory("recall", limit=1)[0]["value"] == "filler 29" and memory("forget", key="code") == 0


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("猫", "我家有一只猫叫小白"),
        ("我对什么过敏？", "用户对花生过敏"),
        ("東京", "来週は東京へ出張します"),
        ("ｺｰﾋｰ", "毎朝コーヒーを飲む"),
        ("iphone", "他买了iPhone手机"),
        ("서울", "서울에서 살아요"),
        ("किताब", "मेरी किताब नीली है"),
        ("CAFE zurich", "Met at the Café in Zürich"),
        ("What are my orders?", "The order A-1042 is late"),
        ('"a-1042" OR (NEAR*', "The order A-1042 is late"),
    ],
)
def test_words_are_found_in_any_script_however_they_are_typed(store, query, wanted):
    fill(store, {wanted, "我家有一只猫叫小白", "用户对花生过敏", "来週は東京へ出張します", "What a day it is", "कुत्ता"})
    assert found(query)[0] == wanted


def test_a_rare_word_outweighs_a_common_one(store):
    fill(store, ["zebra crossing", *(f"meeting note {number}" for number in range(50))])
    assert found("meeting zebra")[0] == "zebra crossing" and found("giraffe") == found(" ") == []


def test_a_search_fills_its_limit_past_entries_that_have_gone(store):
    fill(store, [f"filler {number}" for number in range(3000)] + [f"apple {number}" for number in range(12)])
    for entry in memory("recall", query="apple", limit=8):
        memory("forget", key=entry["key"])
    memory("remember", value="apple pie")
    assert sorted(found("apple")) == ["apple 0", "apple 1", "apple 2", "apple 3", "apple pie"]


def test_forgetting_by_query_takes_only_entries_with_all_its_words(store):
    fill(store, ["old address in Oslo", "new address in Lima", "an old car"])
    assert answer("forget", query="?!").error["kind"] == "arguments"
    assert memory("forget", query="Old address") == 1
    assert len(memory("recall")) == 2
    fill(store, ["writes C++", "takes vitamin C"])
    assert memory("forget", query="c++") == 1


def test_meaning_finds_what_shares_no_word_and_vectors_are_made_once(store, monkeypatch):
    fill(store, ["I am allergic to peanuts", "My dog is called Rex", "Ticket ZX-77 is open", "Ticket ZX-78 is open"])
    assert found("Which food makes me ill?", by="both")[0] == "I am allergic to peanuts"
    assert found("ZX-77", by="both")[0] == "Ticket ZX-77 is open"
    assert found("quantum chromodynamics", by="both") == []
    memory("remember", value="I work as a nurse")
    index_of.cache_clear()
    embedded, embed = [], embeddings.embed
    monkeypatch.setattr(embeddings, "embed", lambda texts, *rest: embedded.extend(texts) or embed(texts, *rest))
    assert found("profession", by="both")[0] == "I work as a nurse"
    assert embedded == ["profession", "I work as a nurse"]


def test_other_languages_are_recalled_by_meaning_and_unrelated_text_is_not(store):
    fill(store, ["用户对花生过敏", "明天下午三点开会", "Моя кошка серая", "Поезд уходит утром"])
    assert found("кошка", by="both") == ["Моя кошка серая"]
    assert found("花生", by="both") == ["用户对花生过敏"]
    assert found("какое у меня домашнее животное", by="both")[0] == "Моя кошка серая"


LONG = "The meeting covered desks, parking, printers and badges for the new office. " * 30 + "I am allergic to peanuts."


def test_the_end_of_a_long_entry_counts(store):
    fill(store, [LONG, "The canteen opens at noon"])
    assert found("Which allergy do I have to nuts?", by="both")[0] == LONG
    assert found("anaphylaxis", by="both") == [LONG]


@pytest.mark.parametrize(
    ("query", "gone", "kept"),
    [
        ("مُحَمَّد", "هاتف محمد", "هاتف أَحْمَد مُدَرِّس مَحْمُود"),
        ("حَسَن", "حَسَن في البيت", "حُسْن في البيت"),
        ("university", "She left the university", "She studies the universe"),
        ("orders", "The order is late", "She ordered tea"),
        ("李明", "李明的电话", "明天见李华"),
    ],
)
def test_forgetting_spares_entries_that_only_look_alike(store, query, gone, kept):
    fill(store, [gone, kept])
    assert memory("forget", query=query) == 1
    assert [entry["value"] for entry in memory("recall")] == [kept]


def test_entries_of_release_0_2_are_indexed_again_and_keep_their_vectors(store, monkeypatch):
    space, texts = space_of({"scope": "shared"}), ["Two colours of paint", "I work as a nurse", LONG]
    old_terms = [sorted({zlib.crc32(word.encode()) for word in text.lower().split()}) for text in texts]
    entries = [with_terms(None, text)[0] for text in texts]
    packed = [struct.pack(f"<{len(terms)}I", *terms) for terms in old_terms]
    run(store.memories.put(space, list(zip(entries, packed, strict=True))))
    vectors = run(embeddings.embed([text[:1000] for text in texts], embeddings.ENGLISH))
    model = "local/Xenova/all-MiniLM-L6-v2"
    run(store.memories.keep_vectors(space, model, dict(enumerate(map(stored_vectors, vectors), 1))))
    embedded, embed = [], embeddings.embed
    monkeypatch.setattr(embeddings, "embed", lambda texts, *rest: embedded.extend(texts) or embed(texts, *rest))

    assert found("color") == texts[:1]
    assert found("profession", by="both")[0] == texts[1] and not set(texts[:2]) & set(embedded)
    assert found("anaphylaxis", by="both") == [LONG]
    assert all(is_current(row.terms) for row in run(store.memories.searchable(space, 0, 9, None)))
    assert memory("forget", query="nurse") == 1
