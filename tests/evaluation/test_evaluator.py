import asyncio
import os
from contextlib import suppress
from subprocess import TimeoutExpired

import pytest

from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.results import Options
from stepwire.evaluation.stored import list_evaluations
from stepwire.evaluation.suite import load_suite
from stepwire.journal.store import default_journal
from support.evaluations import COLOURS, cells_of, evaluated, last_word, one_node, two_calls, write
from support.scripted_server import Say

MANY = [{"text": str(number)} for number in range(12)]
ONE_CALL = 40 * 0.15e-6 + 10 * 0.6e-6


@pytest.mark.parametrize("limit", [{"budget": 7.5 * ONE_CALL}, {"max_calls": 7}])
def test_a_budget_is_kept_and_the_next_evaluation_carries_on(project, serve, limit):
    server = serve(last_word)
    cut = evaluated(project, two_calls(), MANY, options=limit)
    assert (cut.evaluation.heading.status, cut.passed, len(server.requests)) == ("over_budget", False, 7)
    assert cut.variants["now"].failed == 0
    assert evaluated(project, cases=MANY).passed and len(server.requests) == 24


def test_stopping_loses_no_call(project, serve):
    server = serve(last_word)

    async def stopped():
        evaluator = await Evaluator.begin(load_suite(write(project, two_calls(), MANY)), Options(concurrency=3))
        return await evaluator.execute(lambda cell: evaluator.stop())

    evaluation = asyncio.run(stopped())
    assert evaluation.heading.status == "stopped" and 0 < len(evaluation.cells) < 12
    assert evaluated(project, cases=MANY).passed and len(server.requests) == 24


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_an_evaluation_that_was_ended_from_outside_is_carried_on(project, serve, ending):
    server = serve(last_word, last_word, last_word, Say("never", ending="stall"), last_word)
    path = write(project, two_calls(), COLOURS)
    with project.spawn("eval", path, "--concurrency", 1) as process:
        assert server.stalled.wait(100)
        assert list_evaluations(path)[0].status == "running"
        getattr(process, ending)()
        process.communicate()
    assert ending == "kill" or os.name == "nt" or process.returncode == 130
    assert list_evaluations(path)[0].status == "stopped"
    assert evaluated(project).variants["now"].calls_made == 3


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_side_effect_that_was_cut_off_is_not_had_again_until_its_run_is_deleted(project, ending):
    project.write("slow.py", "import os, kit\n\ndef pay():\n    return kit.note('pay', 60 * os.path.exists('hold'))")
    hold = project.write("hold", "")
    graph = one_node({"type": "tool", "tool": "slow.pay"}, top={"tools": {"slow": {"python": "slow.py"}}})
    path = write(project, graph, [{"text": "a"}])
    with project.spawn("eval", path, "--allow-effects") as process:
        project.wait_for_call("pay")
        for _ in range(200):  # The first signal lets the call end.
            getattr(process, ending)()
            with suppress(TimeoutExpired):
                process.communicate(timeout=0.5)
                break
    hold.unlink()
    for _ in range(2):
        [cell] = cells_of(evaluated(project, cases=[{"text": "a"}], options={"allow_effects": True}))
        assert cell.error["kind"] == "unknown_outcome" and project.calls == ["pay"]
    default_journal().delete(cell.runs[0])
    assert evaluated(project, cases=[{"text": "a"}], options={"allow_effects": True}).variants["now"].failed == 0
