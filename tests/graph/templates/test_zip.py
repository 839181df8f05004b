import pytest

from stepwire.errors import Failure
from stepwire.graph.templates import render


def test_lists_are_paired_only_if_they_are_of_one_length():
    state = {"names": ["a", "b"], "values": [1, 2]}
    assert render("{{ dict(names | zip(values)) }}", state.get) == {"a": 1, "b": 2}
    with pytest.raises(Failure, match="has 1 and 2 items"):
        render("{{ names | zip(values[1:]) }}", state.get)
