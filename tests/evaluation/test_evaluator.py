import asyncio

import pytest

from stepwire.evaluation.evaluator import Evaluator
from stepwire.evaluation.results import Options
from stepwire.evaluation.stored import list_evaluations
from stepwire.evaluation.suite import load_suite
from support.evaluations import COLOURS, evaluated, last_word, two_calls, write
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
    assert ending == "kill" or process.returncode == 130
    assert list_evaluations(path)[0].status == "stopped"
    assert evaluated(project).variants["now"].calls_made == 3
