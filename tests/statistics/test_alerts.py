import re
from pathlib import Path

import pytest

from stepwire.engine.calls import Usage
from stepwire.errors import UsageError
from stepwire.statistics import wording
from stepwire.statistics.alerts import MEASURES, alerts, parse_rule, rules_path, save_rules, saved_rules
from support.past_runs import past_run, summed


def messages(*rules):
    return [alert.message for alert in alerts(map(parse_rule, rules), summed().total)]


def test_alerts_name_what_crossed():
    past_run(rounds=3, seconds=2, error="timeout")
    past_run("Other", tool="mail.send")
    assert messages("success_rate < 95%", "success_rate<0.5", "rounds >= 2", "tokens > 1,000") == [
        "Success rate of runs is 50%, below 95%.",
        "Rounds per run is 2, having reached 2.",
    ]
    assert messages("tool_success_rate < 0.9", "tool_success_rate[mail.send] < 0.9") == [
        "Success rate of shop.find is 66.7%, below 90%."
    ]
    assert messages("node_seconds[work] > 1500 ms") == ["Latency of Desk: work (p95) is 2 s, above 1.5 s."]
    assert len(messages("ending_rate[timeout] > 10%", "ending_rate[budget] > 0", "ending_rate[waiting] < 1%")) == 2
    assert messages("ending_rate[failed] > 10%") and not parse_rule("ending_rate[timout] > 1%").values(summed().total)


def test_an_unknown_price_is_not_taken_for_free():
    past_run(usage=Usage(5, 5, None))
    assert wording.cost(summed().total) == "unknown"
    assert "cannot be checked" in messages("cost > $5")[0]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("sucess_rate < 1", "Did you mean 'success_rate'"),
        ("success_rate < 95", "0% to 100%"),
        ("cost > 1,5", "not a threshold"),
        ("tokens > 5%", "not measured in %"),
        ("cost[shop] > 1", "no name"),
        ("ending_rate > 1%", "which ending"),
    ],
)
def test_a_doubtful_rule_is_refused(rule, words):
    with pytest.raises(UsageError, match=words):
        parse_rule(rule)


def test_the_manual_shows_every_measure_in_rules_that_parse():
    manual = (Path(__file__).parents[2] / "docs" / "observe.md").read_text(encoding="utf-8")
    assert len([parse_rule(rule) for rule in re.findall(r'[`"]([\w.\[\]]+ [<>] [^`"]+)[`"]', manual)]) >= 10
    assert all(f"`{measure}`" in manual for measure in MEASURES)


def test_saved_rules_carry_a_format():
    save_rules([parse_rule("cost > 2")])
    assert [rule.limit for rule in saved_rules()] == [2]
    rules_path().write_text('{"format": 2}')
    with pytest.raises(UsageError, match="format 2"):
        saved_rules()
