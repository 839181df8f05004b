import asyncio

import pytest

from stepwire.services.tools import fallbacks
from support.graphs import NUMBER, branch, call, document, finish, value


@pytest.fixture
def calls(shed, monkeypatch):
    """The tools that ran. Those in `shed.down` fail, and each takes `shed.seconds` on the breaker's clock."""
    ran, shed.down, shed.seconds, shed.now = [], set(), {}, 100.0
    monkeypatch.setattr(fallbacks, "monotonic", lambda: shed.now)

    def named(name):
        async def tool():
            ran.append(name)
            shed.now += shed.seconds.get(name, 0.001)
            await asyncio.sleep(60 if name == "hang" else 0)
            if name in shed.down:
                raise ValueError(f"{name} is down")
            return name

        return tool

    shed.functions = {name: named(name) for name in ("a", "b", "c", "hang")}
    return ran


def test_fallbacks_are_tried_in_order(shed, calls):
    shed.down = {"a", "b"}
    assert shed.step(call("a", fallbacks=["b", "c"])).outputs == {"step": "c"}
    assert calls == ["a", "b", "c"]
    message = shed.step(call("a", fallbacks=["b"])).error["message"]
    assert message == "Every tool failed. a: ValueError: a is down. b: ValueError: b is down."


def test_a_tool_that_keeps_failing_rests_and_comes_back(shed, calls):
    node, shed.down = call("a", fallbacks=["b"]), {"a"}
    for _ in range(5):
        shed.step(node)
    assert "".join(calls) == "abababbb"
    shed.now += fallbacks.REST_SECONDS
    shed.step(node), shed.step(node)
    assert "".join(calls[8:]) == "abb"
    shed.now += fallbacks.REST_SECONDS
    shed.down = set()
    assert [shed.step(node).outputs["step"] for _ in range(2)] == ["a", "a"]


def test_a_resting_tool_is_the_last_resort(shed, calls):
    shed.down = {"a"}
    for _ in range(3):
        shed.step(call("a", fallbacks=["b"]))
    shed.down = {"b"}
    assert shed.step(call("a", fallbacks=["b"])).outputs == {"step": "a"}


def test_the_faster_of_equals_goes_first(shed, calls):
    shed.seconds = {"a": 3, "b": 1, "c": 2}
    for _ in range(5):
        shed.step(call("a", fallbacks=["b", "c"], prefer="fastest"))
    assert "".join(calls) == "abcbb"
    assert shed.step(call("a", fallbacks=["b", "c"])).outputs == {"step": "a"}


def test_a_timeout_starts_a_fallback_only_where_that_is_safe(shed, calls):
    assert shed.step(call("hang", fallbacks=["a"], timeout=0.2)).error["kind"] == "timeout"
    assert calls == ["hang"]
    safe = call("hang", fallbacks=["a"], timeout=0.2, idempotent=True, retries=0)
    assert shed.step(safe).outputs == {"step": "a"}


@pytest.mark.parametrize("chosen", ["calculator", "kit._hidden", "kit.getcwd", "kit.*", "kit.gone", 7])
def test_a_template_chooses_only_what_is_allowed(shed, chosen):
    shed.write("from os import getcwd\ndef _hidden(): return 1\ndef shown(x): return x")

    def choosing(name):
        use = call("{{ pick.tool }}", "{{ pick.args }}", allow=["kit.*"])
        pick = value({"tool": name, "args": {"x": 2} if name == "kit.shown" else {}})
        return shed.run(document("start-pick-use-done", pick=pick, use=use, done=finish("use")))

    assert choosing("kit.shown").outputs == {"use": 2}
    assert choosing(chosen).status == "failed"


@pytest.mark.parametrize(
    ("expression", "kind"), [("1 + 1", "repeating"), ("1 / 0", "repeating"), ("0 * {{ n }}", None)]
)
def test_a_drawn_loop_that_repeats_one_call_is_stopped(shed, expression, kind):
    graph = document(
        "start-count-use-again again:yes-count(9) again:else-done use:error-again",
        {"n": NUMBER},
        count=value("{{ n + 1 }}", output="n"),
        use=call("{{ 'calculator' }}", {"expression": expression}, allow=["calculator"]),
        again=branch(yes="n < 6 and (error is not defined or error.kind != 'repeating')"),
        done=finish("n", kind="error.kind if error is defined else none"),
    )
    assert shed.run(graph).outputs == {"n": 3 if kind else 6, "kind": kind}
