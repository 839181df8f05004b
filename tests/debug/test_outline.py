import random

import pytest

from stepwire.debug.outline import Outline
from stepwire.debug.run_mirror import RunMirror
from stepwire.journal.store import default_journal
from support.mirrors import BUSY, mirror_of


def walked(outline, rows, accepts, narrowed=True):
    """What should be listed, found the slow way."""

    def holds_match(row):
        return accepts(row) or any(map(holds_match, row.children or ()))

    for row in rows:
        if not (accepts and narrowed) or holds_match(row):
            yield row
            if row.children and outline.is_open(row):
                yield from walked(outline, row.children, accepts, accepts and any(map(holds_match, row.children)))


@pytest.mark.parametrize("accepts", [None, lambda row: row.step.result == "x" or row.step.node == "each"])
@pytest.mark.parametrize("seed", range(5))
def test_the_list_is_right_however_rows_are_opened_while_a_run_comes_in(bench, accepts, seed):
    stored, chance = default_journal().open(bench.run(BUSY).run), random.Random(seed)
    run = RunMirror(stored.id, stored.bundle, stored.spec)
    tree = run.timeline.tree
    outline = Outline(tree)
    outline.filter(accepts)
    for event in stored.events:
        run.add([event])
        outline.catch_up(chance.randrange(3))
        if tree.rows and chance.random() < 0.3:
            outline.set_open(chance.choice(tree.rows), chance.random() < 0.7)
    outline.catch_up(len(tree.rows))
    assert outline.rows == list(walked(outline, tree.top, accepts))


def test_revealing_a_row_closes_what_was_opened_for_the_last_one(bench):
    run = mirror_of(bench.run(BUSY))
    tree = run.timeline.tree
    outline = Outline(tree)
    outline.catch_up(len(tree.rows))
    first, second, third = (tree.row_of(step) for step in run.timeline.steps_of("sub/x"))
    outline.reveal(first)
    outline.reveal(second)
    assert outline.nearest(first) is tree.top[1].children[0] and outline.nearest(second) is second
    outline.keep_revealed()
    outline.reveal(third)
    assert outline.place_of(second) < outline.place_of(third)
