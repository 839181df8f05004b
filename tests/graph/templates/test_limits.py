import jinja2
import pytest

from stepwire import values
from stepwire.errors import Failure
from stepwire.graph.templates import limits, render, template

lookup = {"n": 2}.get


@pytest.fixture
def low_limits(monkeypatch):
    for module in (values, limits):
        monkeypatch.setattr(module, "MAX_VALUE_BYTES", 100_000)
        monkeypatch.setattr(module, "MAX_ITEMS", 10_000)
    monkeypatch.setattr(limits, "MAX_BUILT_BYTES", 400_000)
    monkeypatch.setattr(limits, "MAX_ROUNDS", 10_000)


@pytest.mark.parametrize(
    ("first", "following"),
    [
        *[("'x'", step) for step in ("s.a + s.a", "s.a ~ s.a", "[s.a, s.a] | join", "s.a.join(['', '', ''])")],
        *[("'x'", step) for step in ("s.a | replace('x', 'xx')", "s.a.translate({120: 'xx'})", "s.a * 2")],
        *[("'x'", step) for step in ("'{0}{0}'.format(s.a)", "'%s%s' % (s.a, s.a)", "s.a | center(2 * s.a | length)")],
        *[("'\\\\'", step) for step in ("s.a | tojson", "s.a | pprint", "s.a.encode('unicode_escape').decode()")],
        *[("[1]", step) for step in ("s.a + s.a", "[s.a, s.a]", "(s.a, s.a)", "[s.a] * 2", "dict(a=s.a, b=s.a)")],
        ("'a\\nb'", "s.a | indent(s.a)"),
        ("'a b'", "s.a | wordwrap(1, wrapstring=s.a)"),
        ("[1]", "[s.a, s.a] | sum(start=[])"),
        ("[]", "s.a + ['x' * 9000 ~ i]"),
        ("0", "range(900) | map('center', 9000) | list | length"),
    ],
)
def test_a_value_that_keeps_growing_is_a_failure(low_limits, first, following):
    source = (
        f"{{% set s = namespace(a={first}) %}}{{% for i in range(60) %}}{{% set s.a = {following} %}}{{% endfor %}}"
    )
    with pytest.raises(Failure, match="limit"):
        render(source, lookup)


@pytest.mark.parametrize(
    "source",
    [
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        "{% for i in range(9) recursive %}{{ loop(range(9)) if loop.depth < 30 }}{% endfor %}",
        "{% set t %}{% for i in range(999) %}{{ 'x' * 9000 ~ i }}{% endfor %}{% endset %}",
        "{{ range(9000) | map(attribute='x', default=range(9000) | list) }}",
        "{{ range(9000) | tojson(indent=9000) }}",
    ],
)
def test_other_ways_to_build_without_end_are_a_failure(low_limits, source):
    with pytest.raises(Failure, match=r"limit|rounds"):
        render(source, lookup)


def test_a_template_of_too_many_expressions_is_refused_unless_it_only_inserts_values():
    with pytest.raises(Failure, match="50,000 names"):
        template("{{ n + 1 }}" * 300_000)
    assert render("{{ n }}" * 30_000, lookup) == "2" * 30_000


def test_loops_that_would_never_end_are_a_failure():
    with pytest.raises(Failure, match="rounds"):
        render("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", lookup)


@pytest.mark.parametrize("arguments", ["", "(30)", "(30, false)", "(15000, wrapstring='|')"])
def test_wordwrap_breaks_long_words_as_jinja_does(arguments):
    source, text = (
        f"{{{{ text | wordwrap{arguments} }}}}",
        f"a well-known {'x' * 60_001} end{' ' * 30_000}and\n\n{'y' * 20_200}",
    )
    assert render(source, {"text": text}.get) == jinja2.Template(source).render(text=text)


def test_wordwrap_gets_through_a_word_of_many_megabytes():
    assert render("{{ ('x' * 20000000) | wordwrap(100) | length }}", lookup) == 20_199_999
