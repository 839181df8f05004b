import asyncio
import functools
import os
import sys
import threading

import pytest

from stepwire.services.tools import tool
from stepwire.services.tools.printing import MAX_PRINTED
from support.graphs import call, document, finish, value


def test_arguments_become_what_the_hints_name(shed):
    shed.write("""
        from __future__ import annotations
        import datetime, enum
        from dataclasses import dataclass
        from typing import TYPE_CHECKING
        from pydantic import BaseModel, Field
        if TYPE_CHECKING:
            from absent import Thing

        class Size(enum.Enum):
            S = "small"
        class Item(BaseModel):
            count: int
        @dataclass
        class Place:
            town: str

        def ship(n: int, /, day: datetime.date, size: Size, item: Item, to: Place, code: str, thing: Thing,
                 *, note: str = None, limit: int = Field(3, gt=0), **more):
            return [n + 1, day.weekday(), size.name, item, to, code, thing, note, limit, more]
    """)
    given = {"day": "2030-01-01", "size": "small", "item": {"count": "2"}, "to": {"town": "Hull"}, "code": 17}
    assert shed.value("kit.ship", n="4", thing=[1], note=None, extra=1, **given) == [
        *(5, 1, "S", {"count": 2}, {"town": "Hull"}, "17", [1], None, 3, {"extra": 1})
    ]


def test_bad_arguments_are_all_named_and_the_tool_does_not_run(shed):
    shed.write("def add(first: int, second: int): raise SystemExit")
    error = shed.error("kit.add", first="soon", secnd=1)
    assert error["kind"] == "arguments"
    assert all(part in error["message"] for part in ("'first' is \"soon\"", "'second' is missing", "mean 'second'"))


def test_a_description_comes_from_hints_and_the_docstring(shed):
    shed.write('''
        from os import getcwd
        from typing import Annotated, Literal
        from stepwire import idempotent

        @idempotent
        def find(title: str, shelf: Annotated[Literal["a", "b"], "Where to look."] = "a"):
            """Find a book.

            Args:
                title: Its title.
            """
        def _private(): ...
    ''')
    (found,) = shed.describe("kit.*", "kit.find").values()
    assert (found["name"], found["description"], found["idempotent"]) == ("kit.find", "Find a book.", True)
    assert found["parameters"]["required"] == ["title"]
    assert found["parameters"]["properties"] == {
        "title": {"type": "string", "description": "Its title."},
        "shelf": {"type": "string", "enum": ["a", "b"], "default": "a", "description": "Where to look."},
    }


def test_any_callable_can_be_handed_over(shed):
    async def double(x: int):
        return x * 2

    class Counter:
        async def __call__(self, up_to: int):
            return list(range(up_to))

    def numbers(count: int):
        yield from range(count)

    async def letters():
        yield "a"

    shed.functions = {
        "wrapped": functools.wraps(double)(lambda **args: double(**args)),
        "bound": functools.partial(lambda a, b: a - b, 10),
        "counter": Counter(),
        "numbers": numbers,
        "calculator": letters,
    }
    assert shed.value("wrapped", x="4") == 8
    assert shed.value("bound", b=3) == 7
    assert shed.value("counter", up_to="2") == shed.value("numbers", count=2) == [0, 1]
    assert shed.value("calculator") == ["a"]


def test_a_dicts_views_are_lists_and_a_relative_path_is_explained(shed):
    shed.write("def views(): return {'keys': {'a': 1}.keys(), 'items': {'a': 1}.items()}\ndef read(): open('no.csv')")
    assert shed.value("kit.views") == {"keys": ["a"], "items": [["a", 1]]}
    assert "Path(__file__)" in shed.error("kit.read")["message"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="hints are evaluated at once")
def test_a_hint_may_name_what_only_a_type_checker_imports(shed):
    shed.write("def add(a: int, b: Unknown) -> Unknown: return a + b")
    assert shed.value("kit.add", a="1", b=2) == 3


def test_a_tool_cannot_change_the_state(shed):
    shed.write("def spoil(data): data['items'].append(2)")
    nodes = {"data": value({"items": [1]}), "spoil": call("kit.spoil", {"data": "{{ data }}"}), "done": finish("data")}
    assert shed.run(document("start-data-spoil-done", **nodes)).outputs == {"data": {"items": [1]}}


def test_an_edit_of_the_same_size_and_time_is_picked_up(shed):
    shed.write("import helper\ndef get(): return helper.VALUE")
    helper = shed.write("VALUE = 1", "helper.py")
    assert shed.value("kit.get") == 1
    for number in (2, 3, 4):
        stat = helper.stat()
        helper.write_text(f"VALUE = {number}")
        os.utime(helper, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert shed.value("kit.get") == number
    assert len([m for m in sys.modules.copy().values() if vars(m).get("__file__") == str(helper)]) == 2


def test_a_module_keeps_its_state_until_it_is_edited(shed):
    shed.write("seen = []\ndef count():\n    seen.append(1)\n    return len(seen)")
    assert [shed.value("kit.count") for _ in range(3)] == [1, 2, 3]


def test_neighbours_of_one_name_do_not_mix(shed):
    shed.top = {"tools": {side: {"python": f"{side}/my-tools.py"} for side in ("left", "right")}}
    for side in ("left", "right"):
        shed.write(f"NAME = {side!r}", f"{side}/helpers.py")
        shed.write("from helpers import NAME", f"{side}/lib/inner.py")
        code = "from . import helpers\ndef name():\n    import lib.inner\n    return [helpers.NAME, lib.inner.NAME]"
        shed.write(code, f"{side}/my-tools.py")
    assert [shed.value("left.name"), shed.value("right.name")] == [["left"] * 2, ["right"] * 2]
    assert "helpers" not in sys.modules


def test_a_file_may_share_its_name_with_a_module_that_it_imports(shed):
    shed.top = {"tools": {"days": {"python": "calendar.py"}}}
    path = shed.write("", "calendar.py")
    path.write_bytes("import calendar\r\ndef leap(year): return ['é', calendar.isleap(year)]\r\n".encode("utf-8-sig"))
    assert shed.value("days.leap", year=2028) == ["é", True]


def test_a_failed_import_is_explained_and_tried_again(shed):
    shed.write("print('loading')\nimport helper\ndef get(): return helper.VALUE")
    answer = shed.answer("kit.get")
    assert answer.error["message"].startswith("Importing kit.py failed. ModuleNotFoundError: No module named 'helper'")
    assert answer.notes["printed"] == "loading\n" and 'kit.py", line 2' in answer.notes["traceback"]
    shed.write("VALUE = 5", "helper.py")
    assert shed.value("kit.get") == 5


def test_an_import_has_its_own_time_limit(shed, monkeypatch):
    shed.write("import time\ntime.sleep(0.6)\nasync def get(): return 1")
    assert shed.answer("kit.get", timeout=0.3).value == 1
    monkeypatch.setattr(tool, "SET_UP_SECONDS", 0.1)
    shed.write("import time\ntime.sleep(5)\ndef get(): return 1")
    error = shed.answer("kit.get", timeout=0.1).error
    assert error == {"kind": "tool", "message": "Importing kit.py took more than 0.1 seconds."}


def test_printed_text_goes_to_its_own_call(shed, capsys):
    shed.write("""
        import asyncio, sys, threading
        together = threading.Barrier(2)
        def blocking(word):
            print(word); together.wait(20); sys.stderr.write(word)
        async def waiting(word):
            print(word); await asyncio.sleep(0.01); await asyncio.to_thread(print, word, end="")
        def spawning():
            thread = threading.Thread(target=lambda: print("from a thread")); thread.start(); thread.join()
    """)
    asked = [("kit.blocking", "a"), ("kit.waiting", "b"), ("kit.blocking", "c"), ("kit.waiting", "d")]
    calls = [shed.prepared("tool", {"tool": name, "args": {"word": word}}) for name, word in asked]

    async def at_once():
        return await asyncio.gather(*map(shed.perform, calls))

    assert [answer.notes["printed"] for answer in shed.runner.run(at_once())] == ["a\na", "b\nb", "c\nc", "d\nd"]
    assert shed.answer("kit.spawning").notes["printed"] == "from a thread\n"
    print("ours")
    assert capsys.readouterr() == ("ours\n", "")


def test_printed_text_is_bounded_and_holds_no_part_of_a_secret(shed):
    shed.services.secrets.conceal("key-0123456789")
    shed.write(f"def shout(): print('x' * {MAX_PRINTED - 8} + 'key-0123456789' + 'y' * 10**6)")
    printed = shed.answer("kit.shout").notes["printed"]
    assert len(printed) < MAX_PRINTED + 100 and "key-" not in printed and "more characters" in printed


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("fault", ["sys.exit(3)", "raise StopIteration", "raise asyncio.CancelledError", "1 / 0"])
def test_whatever_a_tool_raises_fails_only_its_step(shed, kind, fault):
    shed.write(f"import asyncio, sys\n{kind} stop(): {fault}")
    graph = document("start-step step:error-done", step=call("kit.stop"), done=finish(kind="error.kind"))
    assert shed.run(graph).outputs == {"kind": "tool"}


def test_a_traceback_shows_only_the_tools_code(shed):
    shed.write("def _inner(): raise KeyError('k')\ndef outer(): _inner()")
    traceback = shed.answer("kit.outer").notes["traceback"]
    assert traceback.count('File "') == traceback.count("kit.py") == 2


@pytest.mark.parametrize(
    ("raised", "attempts"),
    [
        ("RetryableError('busy')", 2),
        ("ConnectionResetError()", 2),
        ("urllib.error.URLError(ConnectionRefusedError())", 2),
        ("urllib.error.HTTPError('u', 503, 'down', None, None)", 2),
        ("urllib.error.HTTPError('u', 404, 'gone', None, None)", 1),
        ("type('Lasting', (ConnectionError,), {'retryable': False})()", 1),
        ("ValueError()", 1),
    ],
)
def test_only_passing_faults_are_retried(shed, monkeypatch, raised, attempts):
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0)
    shed.write(f"""
        import urllib.error
        from stepwire import RetryableError, idempotent as safe
        @safe
        def read(): raise {raised}
        def pay(): raise {raised}
    """)
    assert len(shed.answer("kit.read").notes.get("failed_attempts", [])) == attempts - 1
    assert "failed_attempts" not in shed.answer("kit.pay").notes


def test_a_timeout_does_not_wait_for_a_blocked_thread(shed):
    release = threading.Event()
    shed.functions = {"hang": lambda: release.wait()}
    try:
        assert shed.answer("hang", timeout=0.05).error["kind"] == "timeout"
        assert all(thread.daemon for thread in threading.enumerate() if thread.name == "stepwire-tool")
    finally:
        release.set()


def test_a_thousand_blocking_calls_run_at_once(shed):
    everyone = threading.Barrier(1000)
    shed.functions = {"meet": lambda: everyone.wait(100)}
    result = shed.step(call("meet", for_each=list(range(1000)), concurrency=1000, timeout=120))
    assert sorted(result.outputs["step"]) == list(range(1000))


def test_calls_in_turn_share_a_thread_whether_quick_or_slow(shed):
    shed.functions = {"who": lambda wait: [threading.Event().wait(wait), threading.get_ident()][1]}
    waits = [0, 0, 0.0002, 0.0005, 0, 0.002] * 30
    result = shed.step(call("who", {"wait": "{{ item }}"}, for_each=waits, concurrency=1))
    assert len(set(result.outputs["step"])) == 1


def test_a_neighbour_that_was_missing_at_a_call_is_found_once_it_exists(shed):
    shed.write("def get():\n    import helper\n    return helper.VALUE")
    assert "No module named 'helper'" in shed.error("kit.get")["message"]
    shed.write("VALUE = 5", "helper.py")
    assert shed.value("kit.get") == 5
