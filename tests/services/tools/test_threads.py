import threading

from support.graphs import call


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
