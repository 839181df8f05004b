import pytest

from stepwire import UsageError
from stepwire.journal.store import default_journal
from support.evaluations import COLOURS, LOUD, TEXT, ask, estimated, evaluated, last_word, one_node, two_calls, write
from support.graphs import call, document, finish


def test_it_counts_shared_and_reused_calls_as_the_evaluation_will(project, serve):
    server = serve(last_word)
    first = estimated(write(project, two_calls(), variants=LOUD, repeats=2))
    assert (first.cells, first.model_calls, first.may_be_more) == (12, 18, False) and 0 < first.cost < 0.01
    assert not server.requests and not default_journal().runs()
    evaluated(project, variants=LOUD, repeats=2)
    path = write(project, two_calls("Say {{ first }}"))
    assert (estimated(path).model_calls, estimated(path, fresh=True).model_calls) == (3, 6)
    judged = estimated(write(project, two_calls(), scores={"fair": {"judge": "It is fair."}}))
    assert (judged.cells_kept, judged.model_calls, judged.judge_calls) == (3, 3, 3)


def test_one_new_case_among_many_is_not_missed(project):
    cases = [{"text": str(number)} for number in range(150)]
    evaluated(project, one_node(call("calculator", {"expression": "{{ text }}"})), cases)
    expected = estimated(write(project, cases=[*cases[:7], {"text": "1+1"}, *cases[7:]]))
    assert (expected.cells_kept, expected.other_calls) == (150, 1)


def test_it_calls_no_tool_and_names_those_with_side_effects(project, serve):
    serve(last_word)
    nodes = {"look": call("kit.find", {"text": "x"}), "say": ask("{{ look[0].name }}", tools=["kit.pi*", "kit.note"])}
    graph = document("start-look-say-done", TEXT, **nodes, done=finish(label="say"))
    expected = estimated(write(project, graph, mocks={"kit.note": 1}))
    assert (expected.model_calls, expected.other_calls, expected.may_be_more) == (3, 3, True)
    assert (expected.effects, project.calls) == (["kit.picky"], [])


def test_an_unknown_price_is_not_taken_for_nothing(project, serve):
    serve(last_word)
    path = write(project, one_node(ask("{{ text }}", model="openai/unheard-of")), COLOURS)
    assert estimated(path).cost is None
    with pytest.raises(UsageError, match="price of openai/unheard-of is unknown"):
        estimated(path, budget=1)
