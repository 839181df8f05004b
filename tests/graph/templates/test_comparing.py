import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwire.errors import Failure
from stepwire.graph.templates import MISSING, expression

STATE = {
    "prices": ["9.50", "120", "85"],
    "rows": [{"ware": "a", "price": "9.50"}, {"ware": "b", "price": "120"}, {"ware": "a", "price": "85"}],
    "sender": {"id": 4711},
    "names": {"4711": "Ada", "10": "Bo", "9.50": "Cy", "007": "Bond"},
    "one": "1",
    "two": "2",
}


def value_of(source, **more):
    return expression(source).render(lambda name: (STATE | more).get(name, MISSING))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[prices | max, prices | min]", ["120", "9.50"]),
        ("prices | sort", ["9.50", "85", "120"]),
        ("prices | sort(reverse=true)", ["120", "85", "9.50"]),
        ("(rows | max(attribute='price')).ware", "b"),
        ("rows | sort(attribute='ware,price') | map(attribute='price')", ["9.50", "85", "120"]),
        ("rows | groupby('price') | map(attribute='grouper')", ["9.50", "85", "120"]),
        ("[{'off': '10%'}, {'off': '$5'}] | groupby('off') | length", 2),
        ("{'10': 0, '9': 0} | dictsort | map('first')", ["9", "10"]),
        ("{'a': '10', 'b': '9'} | dictsort(by='value') | map('first')", ["b", "a"]),
        ("{'10': 0, '9': 0} | items | sort | map('first')", ["9", "10"]),
        ("['1', 1, 2.5, '2.50', '1.0', '01'] | unique", ["1", 2.5, "01"]),
        ("['1', '1.0', 'a', 'A'] | unique", ["1", "1.0", "a"]),
        ("rows | selectattr('price', 'gt', '100') | map(attribute='ware')", ["b"]),
        ("rows | selectattr('price', 'eq', 120) | map(attribute='ware')", ["b"]),
        ("rows | rejectattr('price', 'in', [85, 9.5]) | map(attribute='ware')", ["b"]),
        ("[sender] | selectattr('id', '!=', '4711')", []),
        ("[names[4711], names.10, names[9.5], names.get(4711), names.get(7, '-')]", ["Ada", "Bo", "Cy", "Ada", "-"]),
        ("[{1: 'low'}[one], {1: 'low'}.get(one), prices[one]]", ["low", "low", "120"]),
        ("[prices.index(85), prices.count(120), prices.count(7)]", [2, 1, 0]),
        ("['10', '9', 'b', '', 'A'] | sort", ["", "9", "10", "A", "b"]),
        ("['10', '0101', '02', '01'] | sort", ["01", "0101", "02", "10"]),
        ("['(2)', '(1)'] | sort", ["(1)", "(2)"]),
        ("['2024-10-01', '2024-09-30'] | max", "2024-10-01"),
        ("['2024', 'apple', 'Zoo'] | max", "Zoo"),
        ("['007', '12', '120'] | min", "007"),
        ("[one ~ two, one + ' ' + two, '+' + one + two, '0' + one]", ["12", "1 2", "+12", "01"]),
        ("[one | string + two, '007' + one, '1234567890123456' + one]", ["12", "0071", "12345678901234561"]),
        ("['NaN' | float(0), prices | map('float') | sum]", [0, 214.5]),
    ],
)
def test_the_right_value(source, expected):
    assert repr(value_of(source)) == repr(expected)


@pytest.mark.parametrize(
    "source",
    [
        "prices[0] < prices[2] < prices[1]",
        "'9.5' >= '9.50' and '9.5' <= '9.50' and '9.5' != '9.50'",
        "sender.id == '4711' and '4711' == sender.id and not sender.id != '4711' and sender.id != '4712'",
        "'0.1' == 0.1 and '120.00' == 120 and '1,200.50' == 1200.5 and '$9.50' == 9.5 and '0%' == 0",
        "sender.id in ['1', '4711'] and one in [1] and one in range(3) and 3 not in prices",
        "sender.id in names and 120 in prices and 'Ada' in names.values() and 7 not in names",
        "sender.id is eq '4711' and sender.id is in ['4711'] and '85' is lt '120'",
        "sender == {'id': '4711'} and [[1]] == [[one]] and [1] in [[one]] and ['9'] < ['10']",
        "'TRUE' == true and 'false' == false and 'false' != true and one != true",
        "'007' != 7 and '007' != '7' and 'abc' != 0 and '' != 0 and '1' in '120'",
        "'12345678901234567891' != 12345678901234567890 and '12345678901234567891' == 12345678901234567891",
        "'2024-03-01' > '2024' and '09:30' < '10:00' and 'apple' < 'pear' and '0' <= '5' <= '9' < 'a'",
        "not (2 < 1 < nothing)",
    ],
)
def test_it_holds(source):
    assert value_of(source) is True


@pytest.mark.parametrize(
    "ascending",
    [
        ["-10", "-3", "-.5", "0", "+2", " 9.50 ", "85", "1e3"],
        ["950", "1,200.50", "10,000", "1,00,000", "1,000,000"],
        ["9,50", "120", "1.200", "1.200,50"],
        ["($1,200.00)", "-$10", "$-3", "$9.50", "85", "$120"],
        ["9,50 €", "120 €", "1 200,50 €"],
        ["USD 9", "USD 10"],
        ["\u221212%", "0", "9.5%", "12 %", "100%"],
        ["9", "9999999999999999998", "9999999999999999999", "10000000000000000000"],
    ],
)
def test_numbers_as_tables_write_them_sort_by_value(ascending):
    assert value_of("column | sort", column=ascending[::-1]) == ascending
    assert value_of("[column | min, column | max]", column=ascending) == [ascending[0], ascending[-1]]
    assert value_of("column[0] < column[-1]", column=ascending)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from(["{}", "{:,}", "${:,.2f}", "{}%"]))
def test_texts_sort_as_their_numbers_do(numbers, style):
    assert value_of("column | sort", column=[*map(style.format, numbers)]) == [*map(style.format, sorted(numbers))]


@pytest.mark.parametrize(
    ("source", "cure"),
    [
        ("one + two", "| float after each; to join them, write ~"),
        ("one + '1'", "~"),
        ("one + 1", "| int"),
        ("1 + one", "| int"),
        ("two - one", "| int"),
        ("-one", "| int"),
        ("two % 2", "| int"),
        ("two is even", "| int"),
        ("two | round", "| float"),
        ("range(two)", "| int"),
        ("prices[:two]", "| int"),
        ("'{:.2f}'.format(two)", "| float"),
        ("one > 0", "| float"),
        ("5 < '$9'", "| replace('$', '') | float"),
        ("'abc' > 0", "| int"),
        ("prices | batch(two)", "| int"),
        ("[1, two] | max", "| int"),
        ("sender.id in '4711,4712'", "| string"),
        ("prices | sum", "map('float') | sum"),
        ("rows | sum(attribute='price')", "map(attribute='price') | map('float') | sum"),
        ("['$9'][0] * 2", "| replace('$', '') | float"),
        ("'12%' == 12", "| replace('%', '') | float"),
        ("['$5', '€7'] | max", "| float"),
        ("'12%' > '0.5'", "| float"),
        ("['9,50', '1.25'] | sort", "| replace(',', '.') | float"),
        ("['9', '120', 'n/a'] | max", "| float"),
        ("['9', '120', '', '', ''] | min", "| float"),
        ("'NaN' | float > 1", "stand-in"),
    ],
)
def test_what_has_no_one_right_value_fails_and_names_the_cure(source, cure):
    with pytest.raises(Failure, match=re.escape(cure)):
        value_of(source)


@pytest.mark.parametrize(
    ("text", "number"),
    [("1,200.50", 1200.5), ("-$9.50", -9.5), ("1.200,50 €", 1200.5), ("12%", 12), ("(1,200)", -1200), ("\u22123", -3)],
)
def test_the_conversion_that_an_error_names_works(text, number):
    with pytest.raises(Failure) as caught:
        value_of("cell | float", cell=text)
    assert value_of("cell " + caught.value.message.partition("Write ")[2], cell=text) == number
