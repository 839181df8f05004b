import jinja2
import pytest

VALUES = {
    "s": "a b",
    "n": 3,
    "z": None,
    "b": True,
    "words": ["é", "b"],
    "rows": [{"k": 1, "t": True}, {"k": None}],
    "o": {"k": [1, "x"], "t": False},
}
IN_A_NODE = [
    "{{ n }}",
    "{{ s }}|{{ z }}|{{ b }}|{{ words }}|{{ o }}|{{ o.k }}\r\n\n",
    "{# a comment #}{% raw %}{{ x }}{% endraw %} { {{ '{%' }}",
    "{% for item in rows -%}\n {{ loop.index }}:{{ item.k }}:{{ item.t }}{% if item.t %}!{% endif %}\n{%- endfor %}",
    "{% for key, given in o.items() if given %}{{ key }}={{ given }}{% else %}none{% endfor %}{{ s }}",
    "{% for a, (b, c) in [[1, [2, 3]]] %}{% if (b if a else none) %}{{ c }}{% endif %}{% endfor %}",
    "{{ missing }}{{ missing | default('d') }}{{ o.no is defined }}{{ words[9] }}",
    "{% if n > 3 %}a{% elif not b or s.startswith('a') %}b{% else %}c{% endif %}",
    "{{ (n + 1) * 2 ~ z ~ b }} {{ -n // 2 }} {{ 'y' if b }}{{ 'n' if not b }}",
    "{{ words | join(', ') | upper }} {{ s | int }} {{ b | string | lower }} {{ s[::-1] }} {{ s.split() | last }}",
    "{% set total = namespace(n=0) %}{% for i in range(n) %}{% set total.n = total.n + i %}{% endfor %}{{ total.n }}",
    "{% if b %}{% set x = 1 %}{% endif %}{% if not b %}{% set y = 1 %}{% endif %}{{ x }}{{ y }}",
]
IN_A_TOOL = [
    "{% set found = [] %}{% for word in words %}{% set _ = found.append(word) %}{% endfor %}{{ found }}",
    "{{ words | tojson }}",
    "{% macro twice(x) %}{{ x }}{{ x }}{% endmacro %}{{ twice(s) }}",
]


@pytest.mark.parametrize(("templates", "kind"), [(IN_A_NODE, "set"), (IN_A_TOOL, "tool")])
def test_a_template_gives_what_stock_jinja_gives(flow, templates, kind):
    made, names = flow().values(**VALUES), [f"t{number}" for number in range(len(templates))]
    for name, source in zip(names, templates, strict=True):
        made.text(name, source, **{key: f"given.{key}" for key in VALUES})
    made = made.end(**{name: f"{name}.output" for name in names}).imported()
    assert list(made.outputs().values()) == [jinja2.Template(source).render(VALUES) for source in templates]
    assert {made.nodes[name]["type"] for name in names} == {kind}


def test_a_plain_template_stays_plain(flow):
    made = flow(inputs=["name"]).text("greet", "Hello {{ arg1 }}!\n", arg1="start.name").imported()
    assert made.nodes["greet"]["value"] == "Hello {{ name }}!"
