import shutil

from stepwire.evaluation.api import evaluate
from stepwire.home import shipped


def test_the_evaluation_passes_and_tells_the_thresholds_apart(tmp_path):
    desk = shutil.copytree(
        shipped("sample_graphs") / "support_desk", tmp_path / "desk", ignore=shutil.ignore_patterns("*.db")
    )
    summary = evaluate(desk / "support_desk.eval.json")
    intents = {name: variant.scores["intent"].mean for name, variant in summary.variants.items()}
    assert summary.passed and not any(variant.failed for variant in summary.variants.values())
    assert intents["now"] >= 0.7 > intents["strict"]
