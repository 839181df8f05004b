from support.editor import unfold
from support.graphs import document, required


def test_an_input_gets_choices_of_its_type_and_loses_them_as_a_file(studio, inspector):
    doc = inspector.open(document("start-done", {"size": required("integer")}))
    studio.press("Input 1 settings")
    inspector.fill("Description", "How many")
    studio.press("Add choice")
    inspector.fill("Choice 1", "12")
    assert doc.data["state"]["size"] == required("integer") | {"description": "How many", "choices": [12]}
    inspector.choose("Input 1 type", "Files")
    assert "Choices" not in inspector.text()
    studio.press("Optional")
    assert doc.data["state"]["size"] == required("array") | {"description": "How many", "items": "file", "default": []}
    assert not [problem for problem in inspector.problems() if problem.severity == "error"]


def test_only_an_input_is_offered_an_alias(studio, inspector):
    doc = inspector.open(document("start-done", {"size": required("integer"), "total": {"type": "integer"}}))
    for _ in range(2):
        unfold(studio, inspector.page)
    assert inspector.text().count("Alias") == 1
    inspector.fill("Alias", "index")
    assert doc.data["state"]["size"]["alias"] == "index"
