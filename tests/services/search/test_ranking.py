import numpy as np
import pytest

from stepwire.services.search.ranking import BLOCK_ROWS, Block, Ranker, best_first, stored_vectors
from stepwire.services.search.terms import packed, query_of

TEXTS = ["red apple", "", "red red wine", "green apple pie with cream and sugar", *(f"red {n}" for n in range(40))]


def word_scores(ranker, query, eligible=None):
    return ranker.scores(
        query_of(query).clues, None, np.ones(len(ranker), bool) if eligible is None else eligible
    ).words


def ranker_of(texts):
    return Ranker().plus(Block.of([packed(text) for text in texts]))


def test_rare_words_and_short_rows_come_first():
    scores = word_scores(ranker_of(TEXTS), "red apple")
    assert best_first(scores, scores > 0, 5).tolist() == [0, 3, 2, 4, 5] and scores.max() <= 1 and scores[1] == 0


def test_scores_depend_neither_on_blocks_nor_on_rows_that_are_not_eligible():
    grown = Ranker()
    for text in [*TEXTS, "apple apple"]:
        grown = grown.plus(Block.of([packed(text)]))
    scores = word_scores(grown, "red apple", np.arange(len(grown)) < len(TEXTS))
    assert 1 < len(grown.blocks) < 6
    assert scores.tolist() == pytest.approx([*word_scores(ranker_of(TEXTS), "red apple"), 0])


def test_a_row_means_what_its_nearest_piece_does():
    x, y, z = np.eye(3, dtype=np.float32)
    vectors = [stored_vectors(np.stack(own)) for own in ([x], [x, y], [-y], [(y + z) / 2**0.5])]
    ranker = Ranker().plus(Block.of([packed("")] * 4, vectors, 3))
    assert ranker.scores([], y[None], np.ones(4, bool)).meaning.tolist() == pytest.approx([0, 1, 0, 0.707], abs=0.01)


def test_many_blocks_keep_their_rows_in_order():
    vectors, ranker = np.random.default_rng(1).standard_normal((3 * BLOCK_ROWS, 64), np.float32), Ranker()
    for some in np.split(vectors, 3):
        ranker = ranker.plus(Block.of_single_vectors([packed("")] * BLOCK_ROWS, stored_vectors(some)))
    query = vectors[[10_000]] / np.linalg.norm(vectors[10_000])
    assert ranker.scores([], query, np.ones(len(ranker), bool)).combined().argmax() == 10_000
