import pytest

from stepwire.errors import Failure
from stepwire.graph.templates import MISSING, expression, render, template

STATE = {"order": {"items": ["té", True], "total": "1"}, "n": 2, "text": "{{ n }}", "range": 5, "名": None}


def lookup(name):
    return STATE.get(name, MISSING)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("{{ order.items }}", ["té", True]),
        ("{{ order.items }} ", '["té", true] '),
        ("{{ n }}{{ n }}", "22"),
        ("{{ text }}", "{{ n }}"),
        ("{{ 名 }}!", "null!"),
        ({"a": ["{{ n + 1 }}", 4]}, {"a": [3, 4]}),
        ('{"a": {"b": 1}}', '{"a": {"b": 1}}'),
        ("{{ order.keys is defined }}", False),
        ("{{ order.items() | map('first') }}", ["items", "total"]),
        ("{{ range(range) | sum }}", 10),
        ("{{ order.items | join('/') }}", "té/true"),
        ("{{ order.nothing | default(none) }}", None),
        ("{{ '<é>' | tojson }}", '"<é>"'),
        ("{% for i in order.items %}{{ loop.index }}{% endfor %}\n", "12\n"),
        ("{% if n %}{{ n }}{% endif %}", "2"),
        ("{{ true }}", True),
        ("{{ 'some' if [1] | select('gt', n) else 'none' }}", "none"),
        ("{{ [[1, 2] | reverse == [2, 1], [1, 2] | map('string') | length, 'ab' | reverse] }}", [True, 2, "ba"]),
        ("{% set big = [1, 3] | select('gt', n) %}{{ big | join }}{{ big[0] }}", "33"),
        ("{{ [{'a': 1}, {}] | selectattr('a') | map(attribute='a') | first }}", 1),
        ("{{ order | truncate(14, true, leeway=0) }}", '{"items": [...'),
        ("{{ 名 | trim }} {{ order.items | replace('té', 'x') }}", 'null ["x", true]'),
        ("{{ [[1, 2], [3, 4]] | join('-', attribute=0) }}", "1-3"),
        ("{{ [1.1 | round(2, 'ceil'), 4.35 | round(2, 'floor')] }}", [1.1, 4.35]),
        ("{{ '1' * n }}{{ text[0] * n }}", "11{{"),
        ("{ {{ n }} }\n{{ order.total }}{", "{ 2 }\n1{"),
        ("{{ n }} {# {{ n }} #}\r\n", "2 {# 2 #}\r\n"),
        ("{{ [[1], [], [n]] | sum(start=[0]) }}", [0, 1, 2]),
        ("{{ [order, order] | sum('items', []) | length }} {{ [1, 2] | sum(start=n) }}", "4 5"),
        ("{{ '-'.join(['a', 'b']) + 'c' }} {{ [n] + [1] }} {{ [1] | tojson(1) }}", "a-bc [2, 1] [\n 1\n]"),
        ("{% for a, b in [(1, n)] %}{% set c, d = b, a %}{{ {'c': c, 'd': d} }}{% endfor %}", '{"c": 2, "d": 1}'),
        ("{% for i in [[[]], []] recursive %}({{ loop(i) }}){% endfor %}", "(())()"),
        ("{% set t %}{{ n }}!{% endset %}{% filter upper %}a{{ t }}{% endfilter %}", "A2!"),
        ("{{ [1.26 | round(1), range(3) | batch(2)] }}", [1.3, [[0, 1], [2]]]),
        ("{{ '%03d' % n }} {{ '{:.1f}'.format(n) }} {{ 'a'.replace('a', 'b') | replace('b', 'c') }}", "002 2.0 c"),
        ("{{ [名 is none, n is odd, n is in [2], 'upper' is filter] }}", [True, False, True, True]),
        ("{% for i in [] %}{% else %}none{% endfor %}{% for i in [1, 2] if i > 1 %}{{ i }}{% endfor %}", "none2"),
        ("item{{ 's' if n < 2 }}", "item"),
        ("{{ 'is ' ~ order.items[1] ~ n }}", "is true2"),
        ("{% set s = namespace(a=0) %}{% for i in [1, 2] %}{% set s.a = s.a + i %}{% endfor %}{{ s.a }}", "3"),
        ("{% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}{{ twice(n) }}", "22"),
    ],
)
def test_rendering(setting, expected):
    assert repr(render(setting, lookup)) == repr(expected)


@pytest.mark.parametrize(
    "source",
    [
        "missing",
        "order.totl",
        "order.values",
        "order.total.title",
        "{'a': [order.totl]}",
        "order.items[5]",
        "order[missing]",
        "order.total > 3",
        "order.total * n",
        "order.items.append(1)",
        "order.update(a=1)",
        "text.__class__()",
        "n ** (10 ** 9)",
        "'x' * 10 ** 9",
        "text | center(10 ** 10)",
        "text.zfill(10 ** 9)",
        "'%1000000000d' % n",
        "'{:1000000000}'.format(n)",
        "('x' * 40000).replace('x', 'y' * 40000)",
        "n | round(-(10 ** 9))",
        "[1] | slice(10 ** 10)",
        "[1] | batch(10 ** 10, 0)",
        "range(100000) | join('x' * 100000)",
        "order.totl is not none",
        "[order] | rejectattr('totl', 'string')",
        "order.totl | items",
        "1e308 * 10",
        "n / 0",
    ],
)
def test_a_doubtful_expression_is_a_failure(source):
    with pytest.raises(Failure) as caught:
        expression(source).render(lookup)
    assert caught.value.kind == "template"
    assert STATE["order"] == {"items": ["té", True], "total": "1"}


@pytest.mark.parametrize(
    "source",
    [
        "{{ n",
        "{{ n | nothing }}",
        "{{ order.items | random }}",
        "{% include 'x' %}",
        "{{ " + "(" * 5000,
        "{{ " + "1" * 5000 + " }}",
    ],
)
def test_bad_syntax_is_found_without_rendering(source):
    with pytest.raises(Failure):
        template(source)


def test_names_leave_out_a_templates_own_variables():
    assert template("{% for x in xs %}{% set y = x %}{{ y + z }}{% endfor %}{{ range(n) }}").names == {"xs", "z", "n"}


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("{% if a %}{% set t = 1 %}{% elif b %}{% set t = 2 %}{% else %}{% set t = 3 %}{% endif %}{{ t }}", "ab"),
        ("{% if a %}{% set t %}{{ b }}{% endset %}{{ t }}{% endif %}", "ab"),
        ("{% if a %}{% set t = t + 1 %}{% endif %}{{ t }}", "at"),
        ("{{ a.b }} and {{ c }}", "ac"),
    ],
)
def test_a_variable_set_under_an_if_is_the_templates_own(source, names):
    assert template(source).names == set(names)


@pytest.mark.parametrize("name", ["int", "float"])
def test_what_is_no_number_does_not_pass_as_zero(name):
    assert render([f"{{{{ ' 12.0 ' | {name} }}}}", f"{{{{ 'n/a' | {name}(-1) }}}}"], lookup) == [12, -1]
    for source in ("'1,200'", "''", "名", "order"):
        with pytest.raises(Failure, match="is not a number"):
            expression(f"{source} | {name} > 100").render(lookup)


@pytest.mark.parametrize(
    "text",
    [
        "## Setup {#setup}\nSteps\n## Use {#use#}",
        "@media print {#nav {color: red}} a {color:#fff;#}",
        "{#if user}Hi{/if} ${#items[@]} {#",
        "{# a note #} and {#- another -#} ",
        "To: a\r\nFrom: b\r\n\r\nold Mac\rend \u2000\u2028\x0c\n\n",
    ],
)
@pytest.mark.parametrize("value", ["", "{{ n }}", "{{ n + 0 }}", "{% if n %}2{% endif %}"])
def test_the_text_around_values_is_kept_as_it_is(text, value):
    assert render(text + value + text, lookup) == text + ("2" if value else "") + text


def test_carriage_returns_count_as_space_in_tags_and_as_themselves_in_quotes():
    assert render("a\r\n{%- if\r\nn -%}\r\n{{ 'b\r\n' }}{% endif %}", lookup) == "ab\r\n"


def test_joining_never_escapes_the_other_side():
    assert render("{{ '<b>' + ('&' | e) + '</b>' }}", lookup) == "<b>&amp;</b>"


@pytest.mark.parametrize("name", ["self", "\u00b5", "\uff58"])
def test_a_key_is_read_whatever_jinja_or_python_would_make_of_its_name(name):
    source = f"{{% set sum = {name} + x + \u03bc %}}{{{{ sum }}}}"
    assert template(source).names == {name, "x", "\u03bc"}
    assert render([source, f"{{{{ {name} + 1 }}}}"], {name: 1, "x": 20, "\u03bc": 300}.get) == ["321", 2]
    with pytest.raises(Failure, match=f"'{name}' has no value"):
        expression(f"{name} + 1").render(lookup)
