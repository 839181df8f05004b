import json
import os
import subprocess
import sys

import pytest

from stepwire.graph.checks import check
from support.graphs import document, value


def code(source, **more):
    return {"type": "code", "source": source} | more


def test_the_last_expression_is_the_result(shed):
    node = code(["import re", "re.findall(r'\\d', text) + [n * 2]"], inputs={"text": "a1", "n": "{{ item }}"})
    assert shed.step(node | {"for_each": list(range(20))}).outputs == {"step": [["1", n * 2] for n in range(20)]}


def test_nothing_is_left_from_one_call_to_the_next(shed):
    assert shed.step(code("left = 1\nleft")).status == "finished"
    assert "Line 2: NameError" in shed.step(code("1\nleft")).error["message"]


def test_what_it_prints_is_recorded(shed):
    made = shed.prepared("code", {"source": "print('seen')\n1 / 0", "inputs": {}, "memory": 50})
    notes = shed.runner.run(shed.perform(made)).notes
    assert notes["printed"] == "seen\n" and "ZeroDivisionError" in notes["traceback"]


@pytest.mark.parametrize(
    ("node", "kind", "said"),
    [
        (code("while True: pass", timeout=0.2), "timeout", "0.2 seconds"),
        (code("len('a' * 10**9)"), "tool", "256 MB"),
        (code("def f(): return f()\nf()"), "tool", "RecursionError"),
        (code("import socket"), "tool", "socket"),
        (code("1 +"), "tool", "Line 1: SyntaxError"),
        (code("{'names': {'a': 1}.keys()}"), "type", "dict_keys(['a'])"),
        (code("map(str, [1])"), "type", "Make it a list"),
        (code("[range(3)]"), "type", "range(0, 3)"),
    ],
)
def test_limits_are_on_and_the_next_call_works(shed, node, kind, said):
    error = shed.step(node).error
    assert error["kind"] == kind and said in error["message"]
    assert shed.step(code("6 * 7")).outputs == {"step": 42}


def test_an_input_that_reads_like_a_python_object_stays_text(shed):
    assert shed.step(code("line", inputs={"line": "range(0, 3)"})).outputs == {"step": "range(0, 3)"}


def test_a_process_may_end_while_the_sandbox_still_wakes_its_loop(shed):
    graph = shed.write(json.dumps(document("start-step-done", step=code("1"))), "graph.json")
    script = """
import asyncio, sys, time, stepwire
class Loop(asyncio.SelectorEventLoop):
    def _write_to_self(self):
        super()._write_to_self()
        time.sleep(0.02)
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
last = Lingers()
asyncio.Runner(loop_factory=Loop).run(stepwire.arun(sys.argv[1], record=False))
"""
    assert subprocess.run([sys.executable, "-c", script, graph], check=False).returncode == 0


def test_a_forked_child_is_refused_rather_than_left_waiting(shed, monkeypatch):
    assert shed.step(code("1")).status == "finished"
    monkeypatch.setattr("stepwire.services.sandbox.first_process", os.getppid)
    assert "spawn" in shed.step(code("1")).error["message"]


def test_it_cannot_read_a_file(shed):
    path = shed.write("private", "notes.txt")
    assert "Permission" in shed.step(code("open(path).read()", inputs={"path": path.as_posix()})).error["message"]


@pytest.mark.parametrize(
    ("node", "said"),
    [
        (code("total + 1"), "Add it to them as {{ total }}"),
        (code("x = 1"), "result is null"),
        (code("1\n2 +"), "line 2"),
        (code("total + 1", inputs={"total": 1}), None),
        (code("[total for total in range(3)]"), None),
    ],
)
def test_common_slips_are_found_before_a_run(node, said):
    problems = check(document("start-total-step-done", total=value(1), step=node))
    assert [said in problem.message for problem in problems] == ([True] if said else [])
