from asyncio import run

import pytest

from stepwire.services.models.embeddings import ENGLISH, MULTILINGUAL, QUICK_ENGLISH, embed


@pytest.mark.parametrize("embedder", [ENGLISH, QUICK_ENGLISH, MULTILINGUAL], ids=["english", "quick", "multilingual"])
def test_a_vector_is_of_the_whole_text_and_of_nothing_else(embedder):
    opening = "The office has new desks and printers. " * 40
    plain, ending, topic = run(embed([opening, opening + "Bees make honey in hives. " * 30, "beekeeping"], embedder))
    assert ending @ topic > plain @ topic + 0.1
    assert run(embed(["beekeeping"], embedder))[0].tolist() == pytest.approx(topic.tolist(), abs=1e-6)
