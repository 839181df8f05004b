from stepwire.evaluation.confusion import confusion_of
from support.cells import cell, evaluation_of


def counted(pairs, *more):
    cells = [cell(number, got == expected, expected=expected, got=got) for number, (expected, got) in enumerate(pairs)]
    found = confusion_of(evaluation_of([*cells, *more]), "now", "right")
    return found and {(found.labels[one.expected], found.labels[one.got]): one.cases for one in found.squares}


def test_a_label_is_one_however_it_is_written():
    pairs = [("cat", "cat"), ("Cat ", "dog"), ("cat", "Dog."), ("dog", "dog")]
    assert counted(pairs) == {("Cat", "Cat"): [0], ("Cat", "dog"): [1, 2], ("dog", "dog"): [3]}


def test_every_cell_is_counted_failures_and_strays_too():
    failed = cell(8, False, expected="cat", error={"node": "ask", "kind": "model", "message": ""})
    squares = counted(
        [("cat", f"stray {n}") for n in range(8)], failed, cell(0, variant="other", expected="x", got="x")
    )
    assert (squares["cat", "(something else)"], squares["cat", "(failed)"]) == ([5, 6, 7], [8])
    assert sum(map(len, squares.values())) == 9


def test_answers_that_never_recur_are_not_labels():
    assert counted([("12", "12"), ("76", "75")]) is None
