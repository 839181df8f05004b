import pytest

import stepwire
from stepwire.graph.checks import check
from stepwire.graph.file import save_document
from support.graphs import call, document, value


def over_a_table(text, **settings):
    rows = call("read_csv", {"path": "prices.csv"})
    return document("start-rows-a-done", top={"access": {"folder": "."}}, rows=rows, a=value(text, **settings))


def status_of(graph, folder):
    (folder / "prices.csv").write_text("ware,price\na,9.50\nb,120\nc,85\n")
    save_document(graph, folder / "graph.json")
    return stepwire.run(stepwire.load(folder / "graph.json"), record=False).status


@pytest.mark.parametrize(
    ("graph", "cure"),
    [
        (over_a_table("{{ rows[0].price + rows[1]['price'] }}"), "write | float after each; to join them, write ~"),
        (over_a_table("{{ rows[0].price > 100 }}"), "rows[0].price | float"),
        (over_a_table("{{ (rows | max(attribute='price')).price - 1 }}"), "| float"),
        (over_a_table("{{ rows | map(attribute='price') | max > 100 }}"), "| float"),
        (over_a_table("{{ rows[1:] | sum(attribute='price') }}"), "map(attribute='price') | map('float') | sum"),
        (over_a_table("{{ rows | map(attribute='price') | sum }}"), "map('float') | sum"),
        (over_a_table("{{ rows | selectattr('price', 'gt', 100) }}"), "100 | string"),
        (over_a_table("{% for row in rows | reverse %}{{ row.price * 2 }}{% endfor %}"), "row.price | float"),
        (over_a_table("{% set first = rows[0] %}{{ first.price | round }}"), "| float"),
        (over_a_table("{{ item.price + 1 }}", for_each="{{ rows }}"), "item.price | float"),
    ],
)
def test_a_cell_that_is_taken_for_a_number_is_found_before_the_run_fails(graph, cure, tmp_path):
    (problem,) = check(graph)
    assert (problem.severity, problem.node, cure in problem.message) == ("warning", "a", True)
    assert status_of(graph, tmp_path) == "failed"


@pytest.mark.parametrize(
    "text",
    [
        "{{ rows | map(attribute='price') | sort }} {{ rows[0].price > rows[1].price }}",
        "{{ rows | map(attribute='price') | map('float') | sum }} {{ rows[0].price | float * 2 }}",
        "{{ rows | selectattr('price', 'gt', 100 | string) }} {{ rows | selectattr('price', 'eq', 120) }}",
        "{{ rows[0].ware + ' ' + rows[0].price }} {{ rows[0].ware ~ rows[0].price }} {{ '-' * 9 }} {{ '%d' % 1 }}",
        "{% for row in rows %}{% for row in [1] %}{{ row + 1 }}{% endfor %}{% endfor %}",
        "## Prices {#prices} ${#rows} {% raw %}{# kept #}{% endraw %}",
    ],
)
def test_what_works_on_cells_gets_no_warning(text, tmp_path):
    assert check(over_a_table(text)) == []
    assert status_of(over_a_table(text), tmp_path) == "finished"


def test_equality_of_a_cell_and_a_number_is_pointed_out():
    (problem,) = check(over_a_table("{{ rows[1].price == 120 }}"))
    assert "only if the text spells that number" in problem.message


def test_what_looks_like_a_jinja_comment_is_pointed_out():
    (problem,) = check(over_a_table("Be brief. {# Ask Ada\nabout this #}"))
    assert "stays in the text" in problem.message
