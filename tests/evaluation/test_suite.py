import json

import pytest

from stepwire import UsageError
from stepwire.evaluation.suite import load_suite
from stepwire.settings import EMBEDDED_MODEL
from support.evaluations import TEXT, ask, evaluated, labels_of, one_node, two_calls, write
from support.graphs import document, finish, include, value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": 2}, "Upgrade Stepwire"),
        ({"repeats": 0}, "repeats"),
        ({"variant": {}}, "variants"),
        ({"variants": {"b": {"nodes": {"secnd": {}}}}}, "variant 'b'.*Did you mean 'second'"),
        ({"variants": {"b": {"nodes": {"second": {"promt": "x"}}}}}, "variant 'b'.*promt"),
        ({"variants": {"b": {"nodes": {"second": {"prompt": "{{ nothing }}"}}}}}, "variant 'b'.*nothing"),
        ({"mocks": {"frist": 1}}, "Did you mean 'first'"),
        ({"columns": {"txt": "Question"}}, "no input 'txt'"),
        ({"require": {"rigth": 1}, "scores": {"right": {"match": "expected"}}}, r"mean 'right'\?$"),
        ({"require": {"a": 90}, "scores": {"a": {"match": "expected"}}}, "require"),
        ({"scores": {"a": {}}}, "exactly one of"),
        ({"scores": {"a": {"match": "expcted"}}}, "Did you mean 'expected'"),
        ({"scores": {"a": {"that": "outputs.lable == 1"}}}, "Did you mean 'label'"),
        ({"scores": {"a": {"that": "outputs.label == expected"}}}, "write case.expected"),
        ({"scores": {"a": {"that": "outputs.label = 1"}}}, "write =="),
        ({"scores": {"a": {"judge": "It says {{ case.answer }}."}}}, "no column 'answer'"),
        ({"scores": {"a": {"python": "none.py:score"}}}, "no file"),
    ],
)
def test_a_slip_is_refused_before_anything_runs(project, settings, message):
    with pytest.raises(UsageError, match=message):
        load_suite(write(project, two_calls(), **settings))


def test_a_field_that_may_be_missing_is_no_slip(project):
    rule = "case.other is defined or case.get('x') or outputs.more | default(0)"
    assert load_suite(write(project, two_calls(), scores={"a": {"that": rule}})).scores["a"].that == rule


def test_a_variants_model_must_answer_somewhere(project):
    variants = {"big": {"model": "openai/gpt-4o"}}
    with pytest.raises(UsageError, match="would never answer"):
        load_suite(write(project, one_node(ask("Hi", model="openai/gpt-4o-mini")), variants=variants))
    (note,) = load_suite(write(project, two_calls(model="openai/gpt-4o-mini"), variants=variants)).notes
    assert note.endswith("keep the model that they name: first.")


def test_a_variant_reaches_into_subgraphs_and_changes_no_file(project):
    inner = one_node(value("old"), {})
    path = project.graph(one_node(include(inner), {}), "inner.json")
    graph = document("start-a-done", TEXT, a=include("inner.json"), done=finish(label="a.label.label"))
    summary = evaluated(project, graph, variants={"now": {}, "new": {"nodes": {"a/a/a": {"value": "new"}}}})
    assert (labels_of(summary)[0], labels_of(summary, "new")[0]) == ("old", "new")
    assert json.loads(path.read_text())["nodes"][1]["graph"] == inner


def test_a_small_model_judges_only_if_it_is_named_and_then_not_silently(project):
    with pytest.raises(UsageError, match=r"the score 'fair': The default model, SmolLM2-\d+M, is too small to judge"):
        load_suite(write(project, two_calls(), scores={"fair": {"judge": "It is fair."}}))
    models = {"small": EMBEDDED_MODEL, "large": "openai/gpt-4o"}
    scores = {name: {"judge": "It is fair.", "model": model} for name, model in models.items()}
    (note,) = load_suite(write(project, two_calls(), scores=scores)).notes
    assert note.startswith("The judge of 'small' is a small model")
