import os
import select
import subprocess
import time

import pytest

from support.graphs import call, document, finish, question

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")

HOSTILE = "\x1b]0;title\x07\x9b2J[bold]红\u2028"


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
