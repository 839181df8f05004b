import pytest

from stepwire.errors import UsageError
from stepwire.tables import Table, as_csv


def rows(text):
    table = Table(text, "t.csv")
    named = [place for place, name in enumerate(table.header) if name]
    return [
        [cells[place].strip(" ") for place in named]
        for cells in (table.header, *(row.cells for row in table.rows("", "")))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "```csv\na,b\n1,2\n```\n",
        "Here is the table:\n\n```\na,b\n1,2\n```\n\nAnything else?",
        "~~~\na;b\n1;2",
        "a,b\n1,2\n```",
        "a | b\n:-: | :-:\n1 | 2\n",
        "a,b\n--,--\n1,2\n",
        "┌───┬───┐\n│ a │ b │\n├───┼───┤\n│ 1 │ 2 │\n└───┴───┘\n",
        "| a | b |\n|:--|---:|\n| 1 | 2 |\n",
        "+---+---+\n| a | b |\n+---+---+\n| 1 | 2 |\n+---+---+\n",
    ],
)
def test_a_pasted_table_loses_its_fence_and_its_rules(text):
    assert rows(text) == [["a", "b"], ["1", "2"]]


def test_a_markdown_table_has_escaped_bars_and_plain_quotes():
    assert rows('| a | b |\n|-|-|\n| x \\| y | "Hi" she said |\n') == [["a", "b"], ["x | y", '"Hi" she said']]


def test_a_row_of_dashes_for_missing_values_is_no_ruled_line():
    assert rows("a,b,c\n-,-,-\n") == [["a", "b", "c"], ["-", "-", "-"]]
    assert rows("| a | b |\n|---|---|\n| - | - |\n") == [["a", "b"], ["-", "-"]]


def test_a_fence_in_a_quoted_cell_is_text_and_one_between_rows_is_refused():
    assert rows('code\n"```\nx\n```"\n') == [["code"], ["```\nx\n```"]]
    with pytest.raises(UsageError, match="line 3 is a Markdown fence"):
        rows("q\none\n```\ntwo\n")


@pytest.mark.parametrize("note", ["(2 rows)", "# end", "Page 1 of 2", "\nExported on Monday", ",\nSource: our shop,"])
def test_a_note_among_the_rows_is_refused_by_its_line(note):
    with pytest.raises(UsageError, match=r"line [45] looks like a note"):
        rows(f"a,b\n1,2\n3,4\n{note}\n")


def test_a_row_may_leave_out_its_last_cells_and_a_dash_is_a_value():
    assert [row.cells for row in Table("a,b\n1,2\njust one\n-,-\n", "t").rows("", "")] == [
        ["1", "2"],
        ["just one"],
        ["-", "-"],
    ]


def test_a_text_that_looks_like_a_formula_is_written_as_text_and_read_back():
    written = [["a", "b"], ["=1+1", "'=quoted"], ["-5", "@you"], ["it's", "'x"]]
    text = as_csv(written).decode("utf-8-sig")
    assert "'=1+1,''=quoted\r\n-5,'@you" in text
    assert rows(text) == written
