import json

from stepwire.evaluation.powers import added_powers
from support.graphs import document, include

INNER = document("start-done")


def test_scores_and_variants_add_their_own_powers(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "mid.json").write_text(json.dumps(document("start-leaf-done", leaf=include(INNER))))
    graph = document("start-a-b-done", a=include("parts/mid.json"), b=include("parts/mid.json"))
    with_tools = INNER | {"tools": {"t": {"python": "kit.py"}}}
    evaluation = {
        "scores": {"valid": {"python": "scores.py:is_valid"}, "right": {"match": "expected"}},
        "variants": {"now": {}, "other": {"nodes": {"b/leaf": {"graph": with_tools}}}},
    }
    found = added_powers(evaluation, tmp_path / "checks", graph, tmp_path)
    assert [power.code for power in found] == [tmp_path / "checks" / "scores.py", tmp_path / "parts" / "kit.py"]
