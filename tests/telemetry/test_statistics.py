import json
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from stepwire.engine.calls import Usage
from stepwire.errors import UsageError
from stepwire.journal.store import default_journal
from stepwire.statistics import wording
from stepwire.statistics.alerts import MEASURES, alerts, parse_rule, rules_path, save_rules, saved_rules
from stepwire.statistics.facts import FactReader, real_runs
from stepwire.statistics.figures import report
from support.bench import boom, say
from support.fleet import COMMAND
from support.graphs import NUMBER, branch, call, document, question, value
from support.past_runs import past_run


def summed(since=0):
    journal = default_journal()
    return report(list(FactReader().read(journal, real_runs(journal, since))))


def messages(*rules):
    return [alert.message for alert in alerts(map(parse_rule, rules), summed().total)]


def stats(*arguments):
    return subprocess.run([*COMMAND, "stats", *arguments], capture_output=True, encoding="utf-8", timeout=120)


def test_real_runs_add_up(bench):
    loop = document(
        "start-n-each-more more:yes-n(3) more:else-done",
        {"n": NUMBER, "stop": NUMBER | {"input": True}},
        n=value("{{ n + 1 }}"),
        each=say("{{ item }}", for_each=list(range(10))),
        more=branch(yes="n < stop"),
    )
    for stop in (1, 3, 9):
        bench.run(loop, {"stop": stop})
    bench.run(document("start-bad-done", bad=boom()))
    bench.run(document("start-ok-done", ok=question("Well?", ())))
    total = summed().total
    assert total.endings == {"finished": 2, "loop_limit": 1, "tool": 1, "waiting": 1}
    assert (total.success_rate, total.rounds, total.max_rounds) == (0.5, (1 + 3 + 4 + 1) / 4, 4)
    assert [(name, one.calls, one.success_rate) for name, one in total.tools.items()] == [
        ("boom", 1, 0),
        ("say", 80, 1),
    ]
    assert total.nodes["each"].count == 8


def test_a_fallback_does_not_hide_a_failing_tool(bench):
    bench.outputs(document("start-a-done", a=call("boom", {"text": "x"}, fallbacks=["say"])))
    assert {name: one.success_rate for name, one in summed().total.tools.items()} == {"boom": 0, "say": 1}


def test_waits_reused_answers_and_tests_do_not_count(bench):
    graph = document("start-a-ok-done", a=say("x", idempotent=True), ok=question("Well?", ()))
    result = bench.resume(bench.run(graph), {"ok": "fine"})
    bench.rerun(result, graph)
    past_run(test="a.test.json")
    total = summed().total
    assert (total.runs, total.rounds, total.tools["say"].calls, total.nodes["a"].count) == (2, 1, 1, 1)
    assert "ok" not in total.nodes


def test_percentiles_and_stretches():
    for seconds in range(1, 21):
        past_run(ago=3 * 86400 * (seconds > 5), seconds=seconds, usage=Usage(7, 3, 0.5))
    made = summed()
    assert (made.total.seconds.median, made.total.nodes["work"].p95) == (10, pytest.approx(19))
    assert (made.total.tokens, made.total.cost, made.stretch_seconds) == (200, 10, 3 * 3600)
    assert (made.over_time[0].figures.runs, sum(one.figures.runs for one in made.over_time[-2:])) == (15, 5)
    assert all(one.start.hour % 3 == one.start.minute == 0 for one in made.over_time)
    assert made.over_time[3].figures.success_rate is None
    assert summed(time.time() - 86400).total.runs == 5


def test_a_damaged_run_leaves_the_others_standing(caplog):
    past_run()
    past_run()
    default_journal().rows("UPDATE chunks SET checksum = 0 WHERE key = (SELECT min(key) FROM chunks)")
    assert summed().total.runs == 1 and "left out" in caplog.text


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


def test_a_share_is_never_rounded_to_all_or_none():
    assert [wording.share(one) for one in (0, 0.00001, 0.99999, 1)] == ["0%", "0.1%", "99.9%", "100%"]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(500 if "broken" in self.path else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_the_command_sets_its_exit_code_and_calls_the_webhook():
    past_run(tool="<b>\x1b[2J", error="tool")
    past_run("Other")
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.bodies, url = [], f"http://127.0.0.1:{hook.server_port}"
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        fine = stats("Other", "--alert", "tool_success_rate < 99%", "--save", "--webhook", url, "--json")
        assert (fine.returncode, json.loads(fine.stdout)["total"]["runs"], hook.bodies) == (0, 1, [])
        crossed = stats("--webhook", url)
        refused = stats("--webhook", f"{url}/broken-secret")
        hook.shutdown()
    assert crossed.returncode == 1 and "ALERT" in crossed.stderr and "Why runs ended" in crossed.stdout
    assert "\x1b" not in crossed.stdout + crossed.stderr
    assert hook.bodies[0]["alerts"][0]["value"] == 0 and "&lt;b&gt;" in hook.bodies[0]["text"]
    assert "answered 500" in refused.stderr and "secret" not in refused.stderr
    misspelt = stats("Dsk")
    assert misspelt.returncode == 2 and "Did you mean 'Desk'" in misspelt.stderr
