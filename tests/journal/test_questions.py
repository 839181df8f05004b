import asyncio
import json
import shutil
from pathlib import Path

import stepwire
from stepwire.engine.labels import Labels
from stepwire.journal.questions import Among, count_questions
from stepwire.journal.store import default_journal
from support.bench import boom, say
from support.graph_tests import outcome_of
from support.graphs import document, finish, question

FIXTURES = Path(__file__).parents[1] / "fixtures"
BOTH = document("start-a:yes-done start-b-done", a=question("A?"), b=question("B?", (), audience="chat"))


def listed(**among):
    return [(one["run"], one["step"]) for one in stepwire.questions(**among)]


def test_the_list_follows_every_run(bench):
    first, second = bench.run(BOTH), bench.run(BOTH, conversation="c")
    bench.run(BOTH, labels=Labels(test="a.test.json"))
    assert listed() == [(run.run, step) for run in (first, second) for step in ("a#1", "b#1")]
    assert listed(audience="chat", limit=1) == [(first.run, "b#1")]
    assert count_questions(default_journal(), Among(conversation="c")) == 2
    asked = stepwire.questions()[0]["asked"]
    bench.resume(first, {"b": "this"})
    default_journal().delete(second.run)
    assert listed() == [(first.run, "a#1")] and stepwire.questions()[0]["asked"] == asked


def test_a_question_is_listed_while_its_run_goes_on_and_not_once_it_has_failed(bench):
    async def look():
        run = await bench.start(document("start-a:yes-done start-slow-done", a=question("A?"), slow=say("slow", 60)))
        asked = asyncio.Event()
        run.listen(lambda event: isinstance(event, stepwire.events.Waiting) and asked.set())
        going = asyncio.create_task(run.execute())
        await asked.wait()
        seen = listed()
        run.stop()
        return seen == [((await going).run, "a#1")]

    assert asyncio.run(look())
    bench.error(document("start-a:yes-done start-bad", a=question("A?"), bad=boom(wait=0.01)))
    assert listed() == []


def test_of_two_processes_that_answer_at_once_one_wins(project):
    graph = project.graph(document("start-ok ok:yes-done ok:no-done", ok=question("Pay?"), done=finish("ok")))
    run = stepwire.run(graph).run
    assert "ok#1  Pay?" in project.command("questions").stdout
    assert project.lines("questions", "--json") == stepwire.questions()
    racers = {answer: project.spawn("resume", run, "--answer", f"ok={answer}") for answer in ("yes", "no")}
    codes = {answer: racer.communicate(timeout=100) and racer.returncode for answer, racer in racers.items()}
    assert sorted(codes.values()) == [0, 2] and codes[stepwire.resume(run).outputs["ok"]] == 0


def test_approvals_that_release_0_2_recorded_still_hold(home, tmp_path, serve):
    folder = shutil.copytree(FIXTURES / "approvals", tmp_path / "old")
    home.mkdir(exist_ok=True)
    shutil.copy(folder / "runs.sqlite", home)
    model = serve("It is 42.")
    waiting, finished = default_journal().runs()
    (asked,) = stepwire.questions()
    assert (asked["run"], asked["call"]) == (waiting.run, {"tool": "calculator", "args": {"expression": "6 * 7"}})
    assert stepwire.rerun(finished.run, graph=folder / "graph.json").outputs == {"agent": "It is 42."}
    assert outcome_of(folder / "graph.1.test.json").passed and not model.requests
    assert stepwire.resume(waiting.run, {asked["step"]: "yes"}).outputs == {"agent": "It is 42."}
    assert listed() == []


def test_a_stored_journal_keeps_its_forms_and_approvals(home, serve):
    home.mkdir(exist_ok=True)
    shutil.copy(FIXTURES / "questions.sqlite", home / "runs.sqlite")
    model = serve("It is 2.")
    approval, form = stepwire.questions()
    assert (form["audience"], form["value"], form["documents"]) == ("chat", {"total": "banana"}, ["Total 4.40"])
    assert stepwire.resume(form["run"], {"check": "4.4"}).outputs == {"check": {"total": 4.4}}
    assert stepwire.resume(approval["run"], {approval["step"]: "yes: expression=1 + 1"}).status == "finished"
    assert "1 + 1" in json.dumps(model.requests[0])
