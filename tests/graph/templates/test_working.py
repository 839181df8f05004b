import pytest

from stepwire.graph.templates import MISSING
from stepwire.graph.templates.working import working

STATE = {"n": 4, "tags": ["a"], "name": "Ann or Bo", "order": {"in": 2, "or": None}, "long": "x" * 500, "ok": False}


def worked(source):
    return working(source, lambda name: STATE.get(name, MISSING))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("n == 3", "4 == 3"),
        ("1<n<=3", "1 < 4 <= 3"),
        ("n == 3 or tags | length > 2", "4 == 3 or 1 > 2"),
        ("n == 3 and gone.field and ok", "4 == 3 and …"),
        ("n > 3 or gone", "4 > 3 or …"),
        ("not (ok or n % 2 == 1) and\r\n tags", 'not (false or 0 == 1) and ["a"]'),
        ("name == 'x and (y'", "\"Ann or Bo\" == 'x and (y'"),
        ("'b' not in tags", "'b' not in [\"a\"]"),
        ("n in (1, n)", "4 in [1, 4]"),
        ("order.in > 1 and order.or is none", "2 > 1 and null is none"),
        ("gone is defined and gone > 1", "gone is defined and …"),
        ("n is not in [1, 2]", "4 is not in [1, 2]"),
        ("(n + 1) * (n - 1) > 3", "15 > 3"),
        ("n if ok else 0 > 1", "false"),
        ("name.startswith('Ann')", "true"),
        ("gone > n", "gone > 4"),
        ("()", "()"),
    ],
)
def test_values_are_put_in(source, shown):
    assert worked(source).text == shown


def test_a_filters_input_is_given_and_long_values_are_whole_only_there():
    assert worked("tags | length > 2").values == {"tags": ["a"], "tags | length": 1}
    text, values = worked("long == ''")
    assert len(text) < 80 and values == {"long": STATE["long"]}
