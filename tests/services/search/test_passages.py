import pytest

from stepwire.services.search.passages import PASSAGE_LENGTH, passages, pieces


def test_a_passage_is_a_paragraph_and_knows_its_line_and_heading():
    text = "# Bees\n\nBees make honey.\n\nThe queen lays eggs.\nWorkers feed her.\n\n## Wasps\n"
    assert list(passages(text)) == [
        (1, "# Bees\n\nBees make honey.", ""),
        (5, "The queen lays eggs.\nWorkers feed her.", "Bees"),
        (8, "## Wasps", ""),
    ]


@pytest.mark.parametrize("unit", ["A sentence ends here. ", "一句话到此为止。", "word ", "x", "# a\n", "line\n"])
def test_a_long_text_is_cut_without_loss(unit):
    text = unit * 3000
    cut = [passage.text for passage in passages(text)]
    assert "".join("".join(cut).split()) == "".join(text.split())
    assert all(PASSAGE_LENGTH / 4 < len(part) <= PASSAGE_LENGTH for part in cut)
    assert unit == "x" or all(part.endswith(unit.strip()) for part in cut)


def test_a_long_text_is_in_few_pieces_and_its_end_is_one():
    assert pieces("Short. Text.") == ["Short. Text."]
    filler = "".join(f"This is sentence number {number} of a very long text. " for number in range(20))
    assert pieces(filler + "Refund me.")[-1] == "Refund me."
    many = pieces("".join(f"Sentence {number}. " for number in range(50_000)))
    assert len(many) <= 258 and many[-1].endswith("Sentence 49999.")
