import pytest

import stepwire
from stepwire import UsageError
from stepwire.evaluation.cases import table_header, unmatched_inputs
from stepwire.evaluation.suite import load_suite
from stepwire.journal.store import default_journal
from stepwire.services.documents import as_workbook
from support.evaluations import TEXT, ask, cells_of, echo, evaluated, labels_of, means_of, one_node, write
from support.graphs import LIST, call, document, finish, question, required
from support.scripted_server import use

RIGHT = {"that": {"that": "outputs.label == case.expected"}, "match": {"match": "expected"}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,expected\nred,red\n8,8\n"),
        ("a.csv", "\ufeffMy cases;\r\n\r\nText;Expected \r\nred; red \r\n8;8\r\n;\r\n".encode()),
        ("a.txt", "text\texpected\nred\tred\n8\t8\n".encode("utf-16")),
        ("a.jsonl", '{"text": "red", "expected": "red"}\n{"text": "8", "expected": 8}\n'),
        ("a.xlsx", as_workbook([["text", "expected"], ["red", "red"], [8, 8]])),
    ],
    ids=["plain", "excel", "utf-16", "lines", "workbook"],
)
def test_a_table_is_read_however_it_was_saved(project, name, content):
    project.write(name, content)
    summary = evaluated(project, echo(), name, scores=RIGHT)
    assert (labels_of(summary), means_of(summary)) == (["red", "8"], {"that": 1, "match": 1})


@pytest.mark.parametrize(("cell", "output"), [("8", 8), ("8.50", 8.5), ("TRUE", True), ('"[1, 2]"', [1, 2])])
def test_a_cell_equals_the_value_that_it_spells(project, cell, output):
    project.write("a.csv", f"text,expected\nx,{cell}\n")
    summary = evaluated(project, one_node({"type": "set", "value": output}), "a.csv", scores=RIGHT)
    assert means_of(summary) == {"that": 1, "match": 1}


def test_tables_and_rows_mix_and_a_column_may_have_another_name(project):
    table = project.write("a.csv", "ID,Question\nq1,red\n")
    path = write(project, echo(), ["a.csv", {"text": "blue"}], columns={"text": "Question"})
    suite = load_suite(path)
    assert [(case.name, case.row["Question"], case.turns) for case in suite.cases] == [
        ("q1", "red", [{"text": "red"}]),
        ("2", "blue", [{"text": "blue"}]),
    ]
    assert unmatched_inputs(table_header(table, suite.program), suite.program) == ["text"]


def test_a_case_keeps_its_key_wherever_it_stands_and_whatever_it_expects(project):
    before = load_suite(write(project, echo(), [{"text": "a"}, {"text": "b"}])).cases
    after = load_suite(write(project, cases=[{"text": "b", "expected": "x"}, {"text": "a"}])).cases
    assert [case.key for case in before] == [case.key for case in reversed(after)]


def test_a_cell_names_a_file_beside_its_table(project):
    project.write("set/a.csv", "paper\none.txt\n")
    graph = one_node(call("read_file", {"path": "{{ paper }}"}), {"paper": required("file")})
    for text in ("first", "second"):
        project.write("set/one.txt", text)
        assert labels_of(evaluated(project, graph, "set/a.csv")) == [text]


def test_the_turns_of_a_chat_share_a_conversation_that_is_not_the_users(project, serve):
    server = serve(lambda request: " ".join(one["content"] for one in request["messages"] if one["role"] == "user"))
    graph = one_node(ask("{{ text }}", history="said"), TEXT | {"said": LIST | {"scope": "conversation"}})
    project.write("a.csv", 'turns\n"one\ntwo\nthree"\n"[""four"", ""five""]"\n')
    earlier = [{"role": "user", "content": "six"}, {"role": "assistant", "content": "ok"}]
    cases = ["a.csv", {"remembered": {"said": earlier}, "turns": ["seven", {"text": "eight"}]}]
    scores = {"opens": {"that": "turns[0].outputs.label == 'one'"}}
    for _ in range(2):
        summary = evaluated(project, graph, cases, scores=scores)
        assert labels_of(summary) == ["one two three", "four five", "six seven eight"]
    assert [len(cell.runs) for cell in cells_of(summary)] == [3, 2, 2]
    assert (len(server.requests), means_of(summary), stepwire.list_conversations()) == (7, {"opens": 1 / 3}, [])


def test_people_answer_as_the_case_says_and_no_question_is_left_open(project):
    graph = document("start-a a:no-a(3) a:yes-done", TEXT, a=question("{{ text }}?"), done=finish(label="a"))
    project.write("a.csv", 'text,answers.a\n1,Yes\n2,"[""no"", ""yes""]"\n3,\n4,maybe\n5,"[""no""]"\n')
    cells = cells_of(evaluated(project, graph, "a.csv"))
    assert [cell.error and cell.error["kind"] for cell in cells] == [None, None, *["unanswered"] * 3]
    assert "answers.a" in cells[2].error["message"] and "yes, no" in cells[3].error["message"]
    assert not default_journal().runs(status="waiting")


def test_an_agents_approval_goes_by_the_agents_name(project, serve):
    serve(lambda request: use("kit.note", text="x") if len(request["messages"]) == 1 else "Done")
    graph = one_node(ask("{{ text }}", tools=["kit.note"], approve=["kit.note"]))
    cases = [{"text": "a"}, {"text": "b", "answers": {"a": "no"}}]
    scores = {"paid": {"that": "tool_calls and tool_calls[0].args.text == 'x' and tools == ['kit.note']"}}
    summary = evaluated(project, graph, cases, answers={"a": "yes"}, mocks={"kit.note": 1}, scores=scores)
    assert ([cell.scores["paid"].value for cell in cells_of(summary)], project.calls) == ([1, 0], [])


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([], "has no cases"),
        ("none.csv", "Cannot read"),
        ([{"text": "a"}, {"text": 5}], "case 2: The input 'text'"),
        ([{"txet": "a"}], "case 1.*text"),
        ([{"turns": 5}], "list of messages"),
    ],
)
def test_a_bad_case_is_refused_with_its_place(project, cases, message):
    with pytest.raises(UsageError, match=message):
        load_suite(write(project, echo(), cases))
