import json
import re

from support.graphs import call, document, finish, required

ECHO = document("start-done", {"text": required("string")}, done=finish("text"))

HOSTILE = "\x1b]0;title\x07\x9b2J[bold]红\u2028"


def test_text_cannot_drive_the_terminal_and_json_stays_exact(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    graph = project.graph(ECHO)
    assert project.command("run", graph, "-i", f"text={HOSTILE}").stdout == "\\x1b]0;title\\x07\\x9b2J[bold]红\\u2028\n"
    printed = project.command("trace", "last", "--json").stdout
    assert json.loads(printed.splitlines()[-1])["result"] == {"text": HOSTILE}
    assert not re.search("[\x1b\x07\x9b]", printed + project.command("trace", "last").stdout)


def test_standard_output_holds_only_the_events(project):
    events = project.lines("run", project.graph(document("start-a-done", a=call("kit.noisy"))), "--events")
    assert (events[0]["event"], events[-1]["event"], events[-1]["status"]) == ("run_started", "run_ended", "finished")


def test_a_closed_pipe_does_not_cost_the_run(project):
    each = call("kit.note", {"text": "{{ item }}"}, for_each=list(range(300)))
    with project.spawn("run", project.graph(document("start-each-done", each=each)), "--events") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert len(project.calls) == 300
