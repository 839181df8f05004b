import stepwire
from stepwire.evaluation.capture import capture
from stepwire.journal.store import default_journal
from support.evaluations import TEXT, cells_of, evaluated, labels_of, one_node
from support.graphs import document, finish, include, question, required, value

TIMED = document(
    "start-ask ask:yes-done ask:error-late",
    TEXT,
    ask=question("Pay?", ("yes",), timeout=86_400),
    late=finish(label="error.kind"),
    done=finish(label="ask"),
)
LONGER_FOR_THE_FIRST = document(
    "start-wait-ask-done",
    {"count": required("integer")},
    wait=value(1, for_each="{{ range(count) | list }}", concurrency=1),
    ask=question("And {{ count }}?", ()),
    done=finish("ask"),
)
UNEVEN = one_node(include(LONGER_FOR_THE_FIRST, {"count": "{{ item }}"}, for_each=[*range(110, 0, -10)]))
LETTERS = list("abcdefghijk")


def test_a_list_of_answers_goes_to_the_items_in_their_order_whichever_asks_first(project):
    summary = evaluated(project, UNEVEN, [{"text": "x", "answers": {"a": LETTERS}}])
    assert [item["ask"] for item in labels_of(summary)[0]] == LETTERS
    assert capture(default_journal(), cells_of(summary)[0].runs[0]).row["answers"] == {"a/ask": LETTERS}


def test_a_case_can_let_a_question_time_out(project):
    cases = [{"text": "a", "answers.ask": "timeout"}, {"text": "b", "answers.ask": "yes"}, {"text": "c"}]
    silent, _, unanswered = cells_of(summary := evaluated(project, TIMED, cases))
    assert labels_of(summary) == ["timeout", "yes", None]
    assert "'timeout' lets its time run out" in unanswered.error["message"]
    assert capture(default_journal(), silent.runs[0]).row["answers"] == {"ask": "timeout"}
    assert not stepwire.questions()


def test_a_question_in_a_graph_tool_is_captured_by_its_own_path(project):
    project.graph(TIMED, "worker.json")
    node = {"type": "tool", "tool": "worker", "args": {"text": "x"}}
    graph = one_node(node, top={"tools": {"worker": {"graph": "worker.json"}}})
    [cell] = cells_of(evaluated(project, graph, [{"text": "a", "answers": {"a": "yes"}}]))
    assert capture(default_journal(), cell.runs[0]).row["answers"] == {"a/worker/ask": "yes"}
