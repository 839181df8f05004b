import asyncio
import contextvars
import sys
import threading
import time
from types import ModuleType

import pytest

from stepwire.services import timeouts
from stepwire.services.tools.stateless import is_stateless

KIT = """
import asyncio, sys, signals
queue = asyncio.Queue()
def _wait():
    signals.blocking.set()
    signals.release.wait(60)
async def block(): _wait()
async def block_in_a_task(): await asyncio.gather(block())
async def put(item): await queue.put(item)
async def take():
    signals.taking.set()
    return await queue.get()
async def double(n): return n * 2
"""


@pytest.fixture
def signals(shed, monkeypatch):
    """A module that the tools and the test share."""
    module = ModuleType("signals")
    module.blocking, module.release, module.taking = threading.Event(), threading.Event(), threading.Event()
    monkeypatch.setitem(sys.modules, "signals", module)
    shed.write(KIT)
    yield module
    module.release.set()


def started(shed, tool, args=None, **options):
    return asyncio.create_task(shed.perform(shed.prepared("tool", {"tool": tool, "args": args or {}}, **options)))


@pytest.mark.parametrize("tool", ["kit.block", "kit.block_in_a_task"])
def test_a_tool_that_blocks_times_out_while_it_still_blocks(shed, signals, tool):
    answer = shed.answer(tool, timeout=0.3, idempotent=True)
    assert answer.error["kind"] == "timeout" and "plain def" in answer.error["message"]
    assert not answer.notes


@pytest.mark.parametrize("tool", ["kit.block", "kit.block_in_a_task"])
def test_calls_that_a_blocked_tool_holds_up_do_not_time_out(shed, signals, tool):
    async def three_calls():
        begun = started(shed, "kit.take", timeout=1)
        await asyncio.to_thread(signals.taking.wait)
        assert (await started(shed, tool, timeout=0.2)).error["kind"] == "timeout"
        queued = started(shed, "kit.put", {"item": 7}, timeout=1)
        await asyncio.sleep(1.2)
        signals.release.set()
        return await begun, await queued

    assert [(answer.value, answer.error) for answer in shed.runner.run(three_calls())] == [(7, None), (None, None)]


def test_other_files_and_stateless_tools_do_not_wait_for_a_blocked_one(shed, signals):
    shed.write("seen = []\nasync def count():\n    seen.append(1)\n    return len(seen)", "other.py")
    shed.top["tools"]["other"] = {"python": "other.py"}
    assert shed.answer("kit.block", timeout=0.1).error
    assert (shed.value("kit.double", n=4), shed.value("other.count")) == (8, 1)


def test_a_file_that_is_blocked_for_good_fails_its_queue_plainly_and_is_imported_afresh(shed, signals, monkeypatch):
    monkeypatch.setattr(timeouts, "STUCK_SECONDS", 1.5)
    assert shed.answer("kit.block", timeout=0.1).error
    error = shed.answer("kit.put", {"item": "lost"}, timeout=0.1).error
    assert error["kind"] == "tool" and error["message"].startswith("Nothing was sent")
    shed.value("kit.put", item="kept")
    assert shed.value("kit.take") == "kept"


def test_files_that_share_a_neighbour_keep_one_loop_from_run_to_run(shed):
    shed.top = {"tools": {name: {"python": f"{name}.py"} for name in "ab"}}
    shed.write("import asyncio\ndef loop(): return id(asyncio.get_running_loop())", "clients.py")
    for name in "ab":
        shed.write("import clients\nasync def loop(): return clients.loop()", f"{name}.py")
    elsewhere = asyncio.run(shed.perform(shed.prepared("tool", {"tool": "a.loop", "args": {}})))
    assert elsewhere.value == shed.value("a.loop") == shed.value("b.loop")


def test_context_variables_follow_a_call_and_it_cleans_up_before_its_timeout_is_told(shed, signals):
    signals.user = contextvars.ContextVar("user")
    shed.write("""
        import asyncio, signals
        async def wait():
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.01)
                print("bye", signals.user.get())
    """)

    async def as_ada():
        signals.user.set("Ada")
        return await started(shed, "kit.wait", timeout=0.2)

    answer = shed.runner.run(as_ada())
    assert (answer.error["kind"], answer.notes["printed"]) == ("timeout", "bye Ada\n")


def test_an_async_tools_threads_never_queue_and_do_not_hold_up_the_exit(shed):
    shed.write("""
        import asyncio, threading
        def _meet(everyone):
            everyone.wait(60)
            return threading.current_thread().name, threading.current_thread().daemon
        async def meet():
            everyone = threading.Barrier(50)
            return set(await asyncio.gather(*(asyncio.to_thread(_meet, everyone) for _ in range(50))))
    """)
    assert shed.value("kit.meet") == [["stepwire-tool", True]]


def test_a_task_that_exits_does_not_end_the_loop(shed):
    shed.write("""
        import asyncio, sys
        async def _exit(): sys.exit(1)
        async def leave(): await asyncio.create_task(_exit())
        async def fine(): return 1
    """)
    assert "sys.exit" in shed.error("kit.leave")["message"]
    assert shed.value("kit.fine") == 1


def test_a_handed_tool_stays_on_the_callers_loop_and_alone_pays_for_blocking_it(shed):
    async def both():
        ready = asyncio.get_running_loop().create_future()

        async def innocent():
            return await ready

        async def block():
            time.sleep(1.2)
            ready.get_loop().call_later(0.01, ready.set_result, "fine")
            return "late"

        shed.functions = {"innocent": innocent, "block": block}
        return await asyncio.gather(started(shed, "innocent", timeout=1), started(shed, "block", timeout=0.1))

    innocent, blocker = shed.runner.run(both())
    assert (innocent.value, blocker.value, blocker.error["kind"]) == ("fine", None, "timeout")


@pytest.mark.parametrize(
    ("source", "stateless"),
    [
        ("import time\nfrom pathlib import Path\nN = 2\ndef g(): time.sleep(N)\ndef f(x=None): Path(g()), f()", True),
        ("client = None\ndef f(): return client", False),
        ("def f():\n    global made\n    made = 1", False),
        ("def f(): return made_later", False),
        ("held = {}\ndef g(): return held\ndef f(): return [g() for _ in 'a']", False),
        ("put = [].append\ndef f(): put(1)", False),
        ("def f(held=[]): return held", False),
        ("def f(): f.client = 1", False),
        ("def f():\n    import helpers", False),
    ],
)
def test_only_a_function_that_keeps_nothing_is_stateless(source, stateless):
    exec(source, names := {"__name__": "kit"})
    assert is_stateless(names["f"]) == stateless
