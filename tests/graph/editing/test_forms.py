from stepwire.graph.editing import edits, guesses
from stepwire.graph.editing.forms import schema_of, with_forms_following
from stepwire.graph.editing.index import GraphIndex
from stepwire.values.forms import fields_of
from support.graphs import document, question


def fields(*names):
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": list(names)}


def reviewed(**form):
    read = {"type": "llm", "prompt": "Read it", "attach": "scan.pdf", "schema": fields("seller", "total", "doubt")}
    return GraphIndex(document("start-read-check:yes-done", read=read, check=question("Right?") | form))


def with_schema(graph, node, schema):
    return GraphIndex(with_forms_following(graph, GraphIndex(edits.set_setting(graph, node, "schema", schema)), node))


def test_a_form_gains_loses_and_renames_the_fields_that_fill_it_and_leaves_out_what_it_did():
    graph = reviewed(schema=fields("seller", "total"), value="{{ read }}")
    for answer, form in [
        ("seller total doubt tax", "seller total tax"),
        ("total doubt tax", "total tax"),
        ("sum doubt tax", "sum tax"),
        ("sum worry tax", "sum tax"),
        ("worry", ""),
        ("worry patient", "patient"),
    ]:
        graph = with_schema(graph, "read", fields(*answer.split()))
        assert schema_of(graph, "check") == fields(*form.split())


def test_a_form_with_a_field_of_its_own_or_another_filling_is_left_alone():
    for form in ({"schema": fields("total", "note"), "value": "{{ read }}"}, {"schema": fields("total")}):
        assert schema_of(with_schema(reviewed(**form), "read", fields("sum")), "check") == form["schema"]


def test_a_new_form_checks_the_fields_before_it_beside_their_document_and_passes_its_own_on():
    graph = with_schema(reviewed(), "check", fields("field"))
    check = graph.nodes["check"]
    assert list(fields_of(check["schema"])) == ["seller", "total", "doubt"]
    assert (check["value"], check["attach"], check["prompt"]) == ("{{ read }}", "scan.pdf", "Right?")
    assert guesses.working_value(graph, "done").expression == "check"
