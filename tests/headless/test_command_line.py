import json
import os
import re
import select
import signal
import subprocess
import sys
import time

import jsonschema
import pytest

import stepwire
from stepwire.graph.model import StateKey
from stepwire.graph.schema import graph_schema
from stepwire.headless.cli.parser import COMMANDS, command_parser
from stepwire.home import shipped
from stepwire.runs.text_inputs import typed
from support.graphs import LIST, call, document, finish, question, required, value

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")
ECHO = document("start-done", {"text": required("string")}, done=finish("text"))
HOSTILE = "\x1b]0;title\x07\x9b2J[bold]红\u2028"


def test_every_command_has_its_code_and_its_help():
    from pkgutil import resolve_name

    for name in COMMANDS:
        assert name in command_parser(name).format_help()
        assert callable(resolve_name(f"stepwire.headless.{COMMANDS[name][0]}"))


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("string", "007", "007"),
        ("integer", " 7 ", 7),
        ("boolean", "TRUE", True),
        ("array", '["a"]', ["a"]),
        (None, "7", 7),
        (None, "seven", "seven"),
        (["string", "null"], "7", "7"),
        (["string", "null"], "null", None),
    ],
)
def test_a_typed_value_follows_the_inputs_type(kind, text, expected):
    assert typed("x", text, StateKey(type=kind)) == expected


def test_inputs_come_from_flags_files_and_standard_input(project):
    state = {"a": required("string"), "b": required("integer"), "c": required("string")}
    graph = project.graph(document("start-done", state, done=finish("a", "b", "c")))
    project.write("c.txt", "\ufefftwo\r\nlines\r\n")
    flags = "--inputs", "-", "-i", "b=2.0", "-f", "c=c.txt", "--json"
    (result,) = project.lines("run", graph, *flags, stdin='{"a": "一", "b": 1}')
    assert result["outputs"] == {"a": "一", "b": 2, "c": "two\nlines"} and type(result["outputs"]["b"]) is int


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


def test_a_secret_that_a_tools_child_prints_is_hidden(project, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "its child")
    graph = project.graph(document("start-a-done", None, {"secrets": ["KEY"]}, a=call("kit.noisy")))
    assert project.command("run", graph, "--json").stderr == "printed by [secret KEY]\n"


def test_a_closed_pipe_does_not_cost_the_run(project):
    each = call("kit.note", {"text": "{{ item }}"}, for_each=list(range(300)))
    with project.spawn("run", project.graph(document("start-each-done", each=each)), "--events") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert len(project.calls) == 300


@posix_only
@pytest.mark.parametrize(("tool", "number"), [("hog", signal.SIGINT), ("in_thread", signal.SIGTERM)])
def test_a_signal_stops_a_run_whatever_its_tool_does(project, tool, number):
    graph = project.graph(document("start-a-done", a=call(f"kit.{tool}", {"text": "begun"})))
    with project.spawn("run", graph, "--json") as process:
        project.wait_for_call("begun")
        process.send_signal(number)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["status"], err) == (130, "stopped", "")
    assert stepwire.trace("last")[-1]["status"] in ("stopped", "cancelled")


def test_a_tool_that_timed_out_does_not_hold_the_command(project):
    stuck = call("kit.in_thread", {"text": "begun"}, timeout=0.2)
    with project.spawn("run", project.graph(document("start-a-done", a=stuck))) as process:
        assert "timeout" in process.communicate(timeout=50)[1] and process.returncode == 1


@posix_only
def test_a_question_is_asked_in_place_on_a_terminal(project):
    slow = call("kit.note", {"text": HOSTILE, "wait": 0.4})
    graph = project.graph(document("start-slow-ok ok:yes-done", slow=slow, ok=question("Pay?"), done=finish("ok")))
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    screen = b""

    def expect(text, times=1):
        nonlocal screen
        deadline = time.monotonic() + 60
        while screen.count(text) < times:
            assert time.monotonic() < deadline, screen
            screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""

    with subprocess.Popen(project.words("run", graph), env=os.environ | {"TERM": "xterm"}, **streams) as process:
        try:
            expect(b"[yes/no] > ")
            os.write(ours, b"maybe\n")
            expect(b"[yes/no] > ", 2)
            os.write(ours, b"Y\n")
            expect(b"finished.")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert b"should be one of" in screen and b"slow#1" in screen and b"\x1b]0" not in screen


def test_without_a_terminal_a_question_waits_and_says_how_to_answer(project):
    graph = project.graph(document("start-ok ok:yes-done", ok=question("Pay?"), done=finish("ok")))
    assert "--answer 'ok#1=ANSWER'" in project.command("run", graph, code=3).stderr
    assert project.command("resume", "last", "--answer", "ok=yes").stdout == "yes\n"


def test_chat_keeps_one_conversation(project):
    state = {"text": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = project.graph(document("start-a-done", state, a=value("{{ text }}", output="said"), done=finish("said")))
    assert project.lines("chat", graph, stdin="one\n\n二\n/quit\nthree\n") == [["one"], ["one", "二"]]


def test_runs_are_deleted_and_pruned(project):
    graph = project.graph(ECHO)
    first, _, last = (stepwire.run(graph, {"text": text}).run for text in "abc")
    project.command("delete", last[:10])
    assert [run["run"] for run in project.lines("runs", "--json")][1:] == [first]
    assert "min" in project.command("prune", "--older-than", "6m", code=2).stderr
    assert "Deleted 2 runs" in project.command("prune", "--older-than", "1w", "--max-size", "1B").stdout


def test_a_secret_goes_into_the_keyring(project, monkeypatch):
    assert "STEPWIRE_SECRET_TOKEN" in project.command("secret", "TOKEN", stdin="hush-hush\n", code=1).stderr
    project.write(
        "ring.py",
        "import pathlib, keyring.backends.null as null\n"
        "class Ring(null.Keyring):\n"
        "    def set_password(self, service, name, value): pathlib.Path(name[7:]).write_text(value)\n"
        "    def get_password(self, service, name): return pathlib.Path(name[7:]).read_text()\n",
    )
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "ring.Ring")
    project.command("secret", "TOKEN", stdin="hush-hush\n")
    use = call("kit.note", {"text": "{{ secrets.TOKEN }}"})
    project.command("run", project.graph(document("start-use-done", top={"secrets": ["TOKEN"]}, use=use)))
    assert project.calls == ["hush-hush"]


@posix_only
def test_the_shell_completes_options(project, monkeypatch):
    for name, setting in {"_ARGCOMPLETE": "1", "COMP_LINE": "stepwire rerun --all", "COMP_POINT": "20"}.items():
        monkeypatch.setenv(name, setting)
    monkeypatch.setenv("_ARGCOMPLETE_STDOUT_FILENAME", str(project.folder / "words"))
    project.command()
    assert (project.folder / "words").read_text().strip() == "--allow-effects"


def test_a_missing_extra_is_named(project):
    script = "import sys; sys.modules['fastapi'] = None; from stepwire.headless.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, "serve", project.graph(ECHO)], capture_output=True, text=True)
    assert done.returncode == 2 and "stepwire[serve]" in done.stderr


def test_a_small_run_loads_no_heavy_library(project):
    words = [sys.executable, "-X", "importtime", "-m", "stepwire", "run", project.graph(ECHO), "-i", "text=a"]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(words, capture_output=True, text=True).stderr))
    assert "pydantic" in imported
    assert not imported & {"rich", "argcomplete", "litellm", "networkx", "numpy", "keyring", "PySide6", "fastapi"}


def test_the_schema_takes_the_samples_and_finds_a_typo():
    validator = jsonschema.Draft202012Validator(graph_schema())
    samples = [path for path in shipped("sample_graphs").rglob("*.json") if not path.name.endswith(".test.json")]
    assert samples and all(validator.is_valid(json.loads(path.read_bytes())) for path in samples)
    assert not validator.is_valid(document("start-a", a=call("calculator", timout=3)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
def test_a_log_on_a_full_disk_costs_only_the_log(project):
    done = project.command("run", project.graph(document("start-done", done=finish(a="1"))), "--log", "/dev/full")
    assert done.stdout == "1\n" and done.stderr.count("Cannot write the log") == 1


def test_a_fault_of_the_graph_points_to_rerun(project):
    project.graph(document("start-a", a=value(1)))
    assert "stepwire rerun" in project.command("run", "graph.json", code=1).stderr
