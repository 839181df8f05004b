import os
import select
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.graphs import call, document, finish, question, required

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")

HOSTILE = "\x1b]0;title\x07\x9b2J[bold]红\u2028"


@contextmanager
def on_a_terminal(project, *arguments, code=0):
    """Gives a function that waits for some text to appear, types a line, and gives all that was shown."""
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    screen, read_up_to = b"", 0

    def after(text, typed=b""):
        nonlocal screen, read_up_to
        deadline = time.monotonic() + 60
        while text not in screen[read_up_to:]:
            assert time.monotonic() < deadline, screen
            screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""
        read_up_to = screen.index(text, read_up_to) + len(text)
        os.write(ours, typed)
        return screen

    with subprocess.Popen(project.words(*arguments), env=os.environ | {"TERM": "xterm"}, **streams) as process:
        try:
            yield after
            assert process.wait(60) == code
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@posix_only
def test_a_question_is_asked_in_place_on_a_terminal(project):
    slow = call("kit.note", {"text": HOSTILE, "wait": 0.4})
    graph = project.graph(document("start-slow-ok ok:yes-done", slow=slow, ok=question("Pay?"), done=finish("ok")))
    with on_a_terminal(project, "run", graph) as after:
        after(b"[yes/no] > ", b"maybe\n")
        after(b"[yes/no] > ", b"Y\n")
        screen = after(b"finished.")
    assert b"should be one of" in screen and b"slow#1" in screen and b"\x1b]0" not in screen


@posix_only
def test_a_form_is_asked_field_by_field_and_the_rest_can_be_left_waiting(project):
    schema = {"properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}, "required": ["total"]}
    filled = {"vendor": "Acme", "total": "banana"}
    check = question("Right?", ("accept", "reject"), schema=schema, value=filled, for_each=[1, 2, 3])
    graph = project.graph(document("start-check-done", check=check, done=finish("check")))
    with on_a_terminal(project, "run", graph, code=3) as after:
        after(b"[accept/reject] > ", b"a\n")
        after(b'vendor ("Acme") > ', b"\n")
        after(b'total ("banana") > ', b"\n")
        after(b"total should be a number", b"4.4\n")
        after(b"[accept/reject] > ", b"r\n")
        after(b"[accept/reject] > ", b"\x04")
        after(b"waits for 1 answer")
    (done,) = project.lines("resume", "last", "--answer", "check=reject", "--json")
    assert done["outputs"]["check"][:2] == [
        {"vendor": "Acme", "total": 4.4, "choice": "accept"},
        {"vendor": "Acme", "choice": "reject"},
    ]


@posix_only
def test_whoever_chats_at_a_terminal_is_asked_as_the_operator(project):
    state, done = {"message": required("string")}, finish(reply="'Paid for ' ~ message")
    graph = project.graph(document("start-ok:yes-done", state, ok=question("Pay?"), done=done))
    with on_a_terminal(project, "chat", graph) as after:
        after(b"> ", b"hats\n")
        after(b"as the operator")
        after(b"[yes/no] > ", b"y\n")
        after(b"Paid for hats", b"/quit\n")


def test_without_a_terminal_a_question_waits_and_says_how_to_answer(project):
    graph = project.graph(document("start-ok ok:yes-done", ok=question("Pay?"), done=finish("ok")))
    assert "--answer 'ok#1=ANSWER'" in project.command("run", graph, code=3).stderr
    assert project.command("resume", "last", "--answer", "ok=yes").stdout == "yes\n"
