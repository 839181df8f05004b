import json

import pytest

from stepwire import UsageError
from stepwire.graph.program import build_program
from stepwire.runs.batch.rows import read_rows
from support.graphs import document, required

STATE = {
    "full_name": required("string"),
    "amount": required("number"),
    "urgent": required("boolean") | {"default": False},
}

ROWS = [{"full_name": "Zoë, Jr.", "amount": 1.5, "urgent": True}, {"full_name": "007", "amount": 2}]


def rows_of(project, content, name="rows.csv"):
    return [
        row.inputs
        for row in read_rows(str(project.write(name, content)), build_program(document("start-done", STATE)), {}, print)
    ]


@pytest.mark.parametrize(
    "content",
    [
        'full_name,amount,urgent\n"Zoë, Jr.",1.5,true\n007,2,',
        "\ufeffFull Name;AMOUNT;Urgent;\r\nZoë, Jr.;1.5;TRUE;\r\n;;;\r\n007;2;;\r\n",
        "Orders of May\n\nid\tfull_name\tamount\turgent\n1\tZoë, Jr.\t1.5\ttrue\n2\t007\t2\n",
        "full_name;amount;urgent\nZoë, Jr.;1.5;true\nfull_name;amount;urgent\n007;2;\nTotal;3.5;\n",
        'sep=,\rfull_name, amount, urgent\r"Zoë, Jr.", 1.5, true\r007, 2,\r',
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
        'full_name,amount,urgent\r\n"Zoë, Jr.",1.5,true\r\n007,2,'.encode("cp1252"),
        "full_name\tamount\turgent\r\nZoë, Jr.\t1.5\ttrue\r\n007\t2".encode("utf-16"),
        "Here it is:\n```csv\nfull_name;amount;urgent\nZoë, Jr.;1.5;true\n007;2;\n```\n",
        "| full_name | amount | urgent |\n|---|--:|---|\n| Zoë, Jr. | 1.5 | true |\n| 007 | 2 | |\n",
        "```json\n" + "\n".join(map(json.dumps, ROWS)) + "\n```\n",
        json.dumps([{"urgent": None} | row for row in ROWS], indent=2),
    ],
)
def test_rows_as_people_save_them(project, content):
    assert rows_of(project, content) == ROWS


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("full_name;amount\na;1\nb;1,5", "line 3.*amount.*1,5"),
        ("full_name;amount\na;1.234", "line 2.*two things"),
        ("full_name,amount\nSmith, Jo,1", "line 2.*more cells"),
        ('full_name,amount\n"open,1\nb,2', "quote"),
        ("full_name,amount,urgnet\na,1,true", "urgnet.*urgent"),
        ("name,amount\na,1", "column for full_name"),
        ('{"full_name": "a", "amount": 1}\n```\nHope this helps', "line 2"),
        ('{"full_name": "a", "amount": 1}\n{"full_name": "a"}', "line 2.*amount"),
        ('[\n{"full_name": "NaN",\n"amount": NaN}]', "line 3: NaN is not a number"),
        ("full_name,amount\n", "no rows"),
        ("full_name,amount\na,1\nb,2\nTotal,4\n", "line 4.*sum"),
    ],
)
def test_a_doubtful_row_is_refused_by_its_line(project, content, named):
    with pytest.raises(UsageError, match=named):
        rows_of(project, content)


@pytest.mark.parametrize(("head", "row"), [("full_name,amount\n", "a,wrong\n"), ("", "{}\n")])
def test_too_many_rows_are_refused_before_any_is_checked(project, head, row):
    with pytest.raises(UsageError, match="limit of 1,000,000 rows"):
        rows_of(project, head + row * 1_000_001)


@pytest.mark.parametrize("content", ["full_name,amount,a\n" + "a,1,\n" * 40, '{"a": [[], [], []]}\n' * 40])
def test_too_many_cells_are_refused(project, monkeypatch, content):
    monkeypatch.setattr("stepwire.runs.batch.rows.MAX_CELLS", 50)
    with pytest.raises(UsageError, match="limit of 50 "):
        rows_of(project, content)


def test_cells_for_an_input_with_no_type_keep_their_codes(project):
    program = build_program(document("start-done", {"x": {"input": True}}))
    file = project.write("rows.csv", "x;y\n120;\n9.50;\n007;\n12345678901234567890;\n1.234;\n")
    rows = read_rows(str(file), program, {}, print)
    assert [row.inputs["x"] for row in rows] == [120, 9.5, "007", "12345678901234567890", "1.234"]
