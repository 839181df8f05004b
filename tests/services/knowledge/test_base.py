import shutil

import pytest

from stepwire.errors import Failure
from stepwire.services.knowledge import base
from stepwire.services.models import embeddings
from support.made_documents import pdf


def test_a_hit_has_its_place_its_score_and_a_link(shed, docs):
    first, second = shed.value("search_files", query="Which bee is laying an egg?")
    assert 1 >= first.pop("score") > second["score"] > 0
    assert first == {
        "path": "bees.md",
        "line": 5,
        "text": "The queen lays eggs.\nWorkers feed her.",
        "citation": "[bees.md, line 5](bees.md#line=5)",
    }
    (docs / "my kettle.pdf").write_bytes(pdf("Fill it with water.", "Descale it with vinegar."))
    [hit] = shed.value("search_files", query="vinegar", limit=1)
    assert (hit["page"], hit["citation"]) == (
        2,
        "[my kettle.pdf, page 2](my%20kettle.pdf#page=2)",
    ) and "line" not in hit


def test_meaning_finds_what_shares_no_word_and_nothing_else_is_found(paths):
    assert paths("refund deadline") == ["shop/returns.txt"]
    assert paths("refund deadline", by="words") == paths("what is the moon") == paths(" ") == paths("?") == []


def test_other_languages_are_searched_by_meaning(shed, paths):
    assert paths("Wie lange kann ich die Ware zurückgeben?")[0] == "shop/returns.txt"
    shed.write("潮汐由月球的引力引起。\n\n火车早上八点出发。", "docs/zh/notes.txt")
    assert [hit["line"] for hit in shed.value("search_files", query="铁路时刻表", pattern="zh")] == [3]


def test_a_foreign_query_does_not_have_a_large_english_folder_embedded_again(shed, docs, monkeypatch):
    monkeypatch.setattr(embeddings, "_MOST_FOR_ONE_QUERY", 2)
    answer = shed.answer("search_files", {"query": "Wo ist die queen?"})
    assert answer.value[0]["line"] == 5 and "by words alone" in answer.notes["warning"]


def test_a_result_depends_on_the_files_alone(shed, docs, paths):
    assert paths("honey", pattern="shop") == [] and paths("honey")
    shed.write("Honey is sweet.", "docs/b.txt")
    paths("honey")
    shutil.copy(docs / "b.txt", docs / "a.txt")
    shed.write("Bees make wax and honey.", "docs/bees.md")
    hits = shed.value("search_files", query="honey")
    assert [hit["path"] for hit in hits] == ["a.txt", "b.txt", "bees.md"] and paths("honey", pattern="shop") == []
    base._kept.cache_clear()
    assert shed.value("search_files", query="honey") == hits


def test_files_that_cannot_be_read_are_told_on_every_search_until_they_can(shed, docs):
    (docs / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    (docs / "program.bin").write_bytes(bytes(range(256)))
    (docs / "~$returns.docx").write_bytes(bytes(162))
    for _ in range(2):
        answer = shed.answer("search_files", {"query": "honey"})
        assert answer.value[0]["path"] == "bees.md"
        assert answer.notes["warning"] == "2 files could not be searched, or only in part: broken.pdf, program.bin."
        assert [one["path"] in one["why"] for one in answer.notes["unread"]] == [True, True]
        base._kept.cache_clear()
    (docs / "broken.pdf").write_bytes(pdf("Mended."))
    (docs / "program.bin").unlink()
    assert not {"warning", "unread"} & shed.answer("search_files", {"query": "honey"}).notes.keys()


def test_with_no_model_to_be_had_words_do_and_the_user_is_told(shed, docs, monkeypatch):
    async def offline(embedder, attempt):
        raise Failure("model", "Cannot download it.")

    monkeypatch.setattr(embeddings, "encoder_of", offline)
    monkeypatch.setattr(embeddings, "_unavailable", {})
    answer = shed.answer("search_files", {"query": "honey"})
    assert answer.value[0]["path"] == "bees.md"
    assert answer.notes["warning"] == "Searched by words alone. Cannot download it."


def test_the_model_in_the_settings_is_used(paths, serve, configure):
    server = serve([[0, 1]], [[1, 0], [1, 0], [0, 2]], default=False)
    configure(embedding_model="far", profiles={"far": {"model": "openai/vectors", "api_base": server.url}})
    assert paths("anything") == ["shop/returns.txt"]


@pytest.mark.parametrize("text", ["", "\n\n---\n"])
def test_a_folder_with_no_text_has_no_hits(shed, text):
    shed.top = {"access": {"folder": "docs"}}
    shed.write(text, "docs/empty.md")
    assert shed.value("search_files", query="anything") == []
