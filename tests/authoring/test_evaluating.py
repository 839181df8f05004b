import json

from stepwire.evaluation.stored import list_evaluations
from support.authoring import REFUNDS
from support.graphs import call, document, finish, include, required, value

DOUBLE = document("start-a-done", {"n": required("integer")}, a=value("{{ n + 2 }}"), done=finish("a"))
RIGHT = {"right": {"that": "outputs.a == case.expected"}}


def test_finds_a_failing_case_and_sees_the_fix(desk):
    desk.save(DOUBLE)
    (desk.folder / "cases.csv").write_text("n,expected\n2,4\n3,6\n")
    file = desk.folder / "g.eval.json"
    file.write_text(json.dumps({"format": 1, "graph": "graph.json", "cases": "cases.csv", "scores": RIGHT}))
    said = desk.evaluate(file="g.eval.json")
    assert said.startswith("Evaluated 2 cases: 1 of 2 runs passed.\nnow, right: 50%") and "Failed: case 2" in said
    assert 'Outputs: {"a": 5}' in desk.trace(run=said.partition("(run ")[2][:10])

    variants = {"now": {}, "twice": {"nodes": {"a": {"value": "{{ n * 2 }}"}}}}
    assert "twice, right: 100%" in desk.evaluate(file="g.eval.json", settings={"variants": variants})
    assert len(list_evaluations(file)) == 1
    assert "1 case of 2" in desk.evaluate(file="g.eval.json", limit=1)


def test_a_side_effect_needs_a_mock_though_the_node_says_otherwise(desk):
    desk.edit(graph="g.json", **REFUNDS)
    desk.edit(nodes=[{"id": "pay", "idempotent": True}])
    settings = {"cases": [{"number": 1}], "answers": {"ask": "yes"}, "scores": {"ok": {"that": "outputs.paid == 'ok'"}}}
    assert "Refused: shop.refund may change things." in desk.evaluate(settings=settings)
    assert "1 of 1 run passed" in desk.evaluate(settings=settings | {"mocks": {"pay": "ok"}})
    assert not desk.has_paid()


def test_only_the_users_own_file_can_name_a_python_score(desk):
    desk.save(DOUBLE)
    (desk.folder / "scores.py").write_text("open(__file__ + '.ran', 'w')\ndef even(outputs):\n    return True\n")
    settings = {"cases": [{"n": 2}], "scores": {"even": {"python": "scores.py:even"}}}
    (desk.folder / "g.eval.json").write_text(json.dumps({"format": 1, "graph": "graph.json"} | settings))
    desk.restart()
    assert "may change things" in desk.evaluate(settings=settings) and not (desk.folder / "scores.py.ran").exists()
    assert "1 of 1 run passed" in desk.evaluate(file="g.eval.json")


def test_nothing_outside_the_folder_is_read(desk):
    (outside := desk.folder.with_name("other")).mkdir()
    (outside / "private.csv").write_text("paper\nx\n")
    read = call("read_file", {"path": "{{ paper }}"})
    inner = include(document("start-done"))
    desk.save(document("start-a-sub-done", {"paper": required("file")}, a=read, sub=inner, done=finish("a")))
    (desk.folder / "cases.csv").write_text("paper\n../other/private.csv\n")
    ours = {"cases": [{"paper": "cases.csv"}]}
    assert "1 of 1 run passed" in desk.evaluate(settings=ours)
    for settings in (
        {"cases": "../other/private.csv"},
        {"cases": "cases.csv"},
        {"cases": [{}], "inputs": {"paper": str(outside / "private.csv")}},
        ours | {"graph": "../other/g.json"},
        ours | {"variants": {"v": {"nodes": {"sub": {"graph": "../other/private.csv"}}}}},
        ours | {"scores": {"s": {"python": "../other/s.py:f"}}},
    ):
        assert "outside the folder" in desk.refused("evaluate", settings=settings)


def test_its_settings_are_described(desk):
    said = desk.describe(names=["evaluation"])
    assert "  - judge (" in said and "- outputs:" in said
