import pytest

from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import document_text
from stepwire.graph.program import build_program
from stepwire.values.updates import EditError
from stepwire_studio.document import Document
from support.drawings import drawing, setter

pytestmark = pytest.mark.usefixtures("qapp")


def renamed(value, old="fetch", new="got"):
    data = drawing()
    data["nodes"][2]["value"] = value
    document = Document(data)
    document.rename_node(old, new)
    return document.graph.nodes["fetch2"]["value"]


def test_renaming_takes_wires_layout_and_conditions_along_and_tells_listeners():
    document, heard = Document(drawing()), []
    document.renamed.connect(lambda *names: heard.append(names))
    document.rename_node("fetch2", "摘要")
    assert "fetch2" not in document_text(document.data)
    assert document.graph.nodes["check"]["cases"][0]["when"] == "摘要 | length < 3"
    assert list(document.data["layout"]) == ["start", "fetch", "摘要", "check", "done"]
    build_program(document.data)
    document.undo_stack.undo()
    assert heard == [("fetch2", "摘要"), ("摘要", "fetch2")]


def test_renaming_follows_a_block_across_the_lines_of_a_prompt_and_a_node_named_like_a_tag():
    data = drawing()
    prompt = ["{% set x = set %}{% if x %}", "{{ set }}", "{% endif %}"]
    data["nodes"] += [setter("set", 1), {"id": "ask", "type": "llm", "prompt": prompt, "notes": "{{ set }}"}]
    document = Document(data)
    document.rename_node("set", "one")
    assert document.graph.nodes["ask"]["prompt"] == ["{% set x = one %}{% if x %}", "{{ one }}", "{% endif %}"]
    assert document.graph.nodes["ask"]["notes"] == "{{ set }}"


def test_renaming_follows_the_field_that_an_aggregator_names_after_the_node():
    data = drawing()
    data["nodes"] += [
        {"id": "all", "type": "aggregator", "mode": "object"},
        setter("use", "{{ all.fetch }}{{ all['fetch'] }}{{ all.get('fetch', 'fetch') if 'fetch' in all }}"),
    ]
    document = Document(data)
    document.rename_node("fetch", "got")
    assert (
        document.graph.nodes["use"]["value"]
        == "{{ all.got }}{{ all['got'] }}{{ all.get('got', 'fetch') if 'got' in all }}"
    )


def test_a_renamed_node_goes_on_writing_a_declared_key():
    data = drawing()
    data["state"]["fetch"] = {"type": "string"}
    document = Document(data)
    document.rename_node("fetch", "got")
    assert document.graph.result_key("got") == "fetch"
    assert document.graph.nodes["fetch2"]["value"] == "fetch it: {{ fetch }}"


@pytest.mark.parametrize("name", ["fetch2", "topic", "error", "two words", "", "not", "line"])
def test_a_rename_that_would_change_a_meaning_is_refused(name):
    with pytest.raises(EditError):
        renamed("{% for line in topic %}{{ fetch }}{% endfor %}", new=name)


def test_renaming_a_key_reaches_its_declaration_writers_readers_and_the_subgraph_node_around_it():
    data, group = collapse(GraphIndex(drawing()), ["fetch"])
    document = Document(data)
    document.enter([group])
    document.rename_key("topic", "subject")
    assert document.graph.nodes["fetch"]["value"] == "About {{ subject }}"
    assert document.node_at(group)["inputs"] == {"subject": "{{ topic }}"}
    assert document.undo_stack.count() == 1
    build_program(document.data)


def test_renaming_a_port_keeps_its_wires_and_comparisons_with_it():
    data = drawing()
    data["nodes"][3]["output"] = "verdict"
    data["nodes"][4]["outputs"]["again"] = "{{ verdict == 'again' }} again"
    document = Document(data)
    for old, new in (("again", "r"), ("r", "re"), ("re", "it's")):
        document.rename_port("check", old, new, merge=True)
    assert document.graph.edges[EdgeId("check", "it's", "fetch")]["max"] == 3
    assert document.graph.nodes["done"]["outputs"]["again"] == "{{ verdict == 'it\\'s' }} again"
    assert document.undo_stack.count() == 1
    build_program(document.data)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("fetch {{ fetch }} {{ fetch2 }} {{ prefetch }}", "fetch {{ got }} {{ fetch2 }} {{ prefetch }}"),
        ("{{ topic.fetch }} {{ 'fetch' ~ fetch.fetch }}", "{{ topic.fetch }} {{ 'fetch' ~ got.fetch }}"),
        ("{{ dict(fetch=fetch) }} {{ {'fetch': fetch} }}", "{{ dict(fetch=got) }} {{ {'fetch': got} }}"),
        ("{# fetch #}{% raw %}{{ fetch }}{% endraw %}{{fetch}}", "{# fetch #}{% raw %}{{ fetch }}{% endraw %}{{got}}"),
        ("{% for fetch in topic %}{{ fetch }}{% endfor %}", "{% for fetch in topic %}{{ fetch }}{% endfor %}"),
        (
            "a\r\n  {%- if fetch -%}\r\n{{- fetch | trim }}{% endif %}",
            "a\r\n  {%- if got -%}\r\n{{- got | trim }}{% endif %}",
        ),
        (
            "{{ error.node in ['fetch', 'b'] }} {{ topic == 'fetch' }}",
            "{{ error.node in ['got', 'b'] }} {{ topic == 'fetch' }}",
        ),
        ({"fetch": ["{{ fetch }}", 1, None]}, {"fetch": ["{{ got }}", 1, None]}),
        ("{{ fetch", "{{ fetch"),
    ],
)
def test_renaming_rewrites_true_references_only(before, after):
    assert renamed(before) == after
