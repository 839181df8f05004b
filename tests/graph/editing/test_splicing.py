import difflib

from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import document_text
from support.drawings import drawing


def changed_lines(before, after):
    lines = difflib.ndiff(document_text(before).splitlines(), document_text(after).splitlines())
    return [line.strip() for line in lines if line[0] in "+-"]


def test_moving_a_node_changes_one_line():
    before = drawing()
    after = edits.move(GraphIndex(before), {"fetch": (300, 40)})
    assert changed_lines(before, after) == ['-     "fetch": [280, 0],', '+     "fetch": [300, 40],']


def test_editing_a_line_of_a_long_prompt_changes_that_line():
    before, lines = drawing(), [f"Rule {number}." for number in range(40)]
    before["nodes"].append({"id": "ask", "type": "llm", "prompt": lines})
    after = edits.set_setting(GraphIndex(before), "ask", "prompt", "\n".join(lines).replace("Rule 20.", "Rule twenty."))
    assert changed_lines(before, after) == ['-         "Rule 20.",', '+         "Rule twenty.",']
