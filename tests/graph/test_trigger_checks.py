import pytest

from stepwire.graph.checks import check
from support.triggered import HOOK, marking

TEXT = {"inputs": {"text": "x"}}


@pytest.mark.parametrize(
    ("trigger", "severity", "message"),
    [
        ({"cron": "0 25 * * *"} | TEXT, "error", "bad hour"),
        ({"cron": "0 2 * * *", "timezone": "Europe/Pari"} | TEXT, "error", "Did you mean 'Europe/Paris'"),
        ({"cron": "0 2 * * *", "time_zone": "UTC"} | TEXT, "error", "Did you mean 'timezone'"),
        ({"cron": "0 2 * * *"}, "error", "nothing for the required input 'text'"),
        ({"cron": "0 2 * * *", "inputs": {"text": 3}}, "error", "should be of type string"),
        ({"cron": "0 2 * * *", "inputs": {"text": "{{ body.x }}"}}, "error", "gives time and date"),
        ({"cron": "0 2 * * *", "folder": "."} | TEXT, "error", "give one of webhook, cron and folder"),
        ({"cron": "0 2 * * *", "pattern": "*"} | TEXT, "error", "pattern goes with folder"),
        (HOOK | {"webhook": {"secret": "HOOK_KY"}}, "error", "not declared. Did you mean 'HOOK_KEY'"),
        (HOOK | {"inputs": {"text": "{{ body. }}"}}, "error", "In inputs.text: Bad syntax"),
        (HOOK | {"inputs": {"text": "{{ secrets.HOOK_KEY }}"}}, "error", "There is no 'secrets' here"),
        (HOOK | {"inputs": {"text": "x", "txt": "x"}}, "error", "no input 'txt'"),
        (HOOK | {"when": "text == 1"}, "error", "In when: There is no 'text' here"),
        ({"folder": ".", "inputs": {"text": "{{ file }}"}}, "error", "Make its type file"),
        ({"folder": "inbox"} | TEXT, "warning", "A server makes it"),
        ({"folder": "no/where"} | TEXT, "warning", "Make it, or name another"),
    ],
)
def test_a_faulty_trigger_is_reported(tmp_path, trigger, severity, message):
    (tmp_path / "kit.py").write_text("def hold(text): ...")
    (problem,) = check(marking(one=trigger), tmp_path / "graph.json")
    assert problem.severity == severity and message in problem.message and "triggers.one" in problem.message


def test_sound_triggers_give_no_problem(tmp_path):
    (tmp_path / "kit.py").write_text("def hold(text): ...")
    graph = marking(a=HOOK, b={"cron": "@daily", "inputs": {"text": "{{ date }}"}}, c={"folder": "."} | TEXT)
    assert check(graph, tmp_path / "graph.json") == []
