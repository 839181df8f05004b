from asyncio import run

import pytest

from stepwire.engine.calls import Call
from stepwire.services.dispatch import Services
from stepwire.services.memory.entries import with_terms
from stepwire.services.memory.index import index_of
from stepwire.services.memory.service import space_of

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
    from stepwire.services.models import embeddings

    fill(store, ["I am allergic to peanuts", "My dog is called Rex", "Ticket ZX-77 is open", "Ticket ZX-78 is open"])
    assert found("Which food makes me ill?", by="both")[0] == "I am allergic to peanuts"
    assert found("ZX-77", by="both")[0] == "Ticket ZX-77 is open"
    assert found("quantum chromodynamics", by="both") == []
    memory("remember", value="I work as a nurse")
    index_of.cache_clear()
    embedded, embed = [], embeddings.embed
    monkeypatch.setattr(embeddings, "embed", lambda texts, attempt: embedded.extend(texts) or embed(texts, attempt))
    assert found("profession", by="both")[0] == "I work as a nurse"
    assert embedded == ["profession", "I work as a nurse"]


def test_the_english_model_does_not_bring_up_unrelated_text_in_other_scripts(store):
    fill(store, ["用户对花生过敏", "明天下午三点开会", "Моя кошка серая", "Поезд уходит утром"])
    assert found("кошка", by="both") == ["Моя кошка серая"]
    assert found("花生", by="both") == ["用户对花生过敏"]
