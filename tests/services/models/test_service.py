import asyncio
import socket
import subprocess
import sys
import time

import pytest

from stepwire.engine.events import Token
from stepwire.errors import GraphError, UsageError
from stepwire.services.models.probe import try_model
from stepwire.settings import key_entry
from support.asking import answers, asking, contents, watched
from support.graphs import document, include
from support.scripted_server import KEY, Refuse, Say


def streamed(bench, graph):
    tokens = []
    result = watched(bench, graph, lambda _, event: type(event) is Token and tokens.append(event))
    return result, tokens


def test_a_reply_streams_and_is_priced(bench, serve):
    server = serve(Say("Bonjour tout le monde", tokens=(1000, 100)))
    result, tokens = streamed(bench, asking("Greet", system="In French", temperature=0, max_tokens=50, stop=["END"]))
    assert result.outputs["ask"] == "".join(token.text for token in tokens) == "Bonjour tout le monde"
    assert len(tokens) > 1
    assert result.usage == (1000, 100, pytest.approx(1000 * 0.15e-6 + 100 * 0.6e-6), 0)
    [request] = server.requests
    assert contents(request) == ["In French", "Greet"]
    assert (request["temperature"], request["max_tokens"], request["stop"]) == (0, 50, ["END"])


@pytest.mark.parametrize("reply", [Say("Four", reasoning="2 < 3, so"), "\n<think>2 < 3, so</think>\n\nFour"])
def test_reasoning_is_kept_apart(bench, serve, reply):
    serve(reply)
    result, tokens = streamed(bench, asking())
    assert result.outputs == {"ask": "Four"}
    assert answers(result)[0].value["reasoning"] == "2 < 3, so"
    assert "".join(token.text for token in tokens if not token.reasoning) == "Four"


@pytest.mark.parametrize("text", ["Write <think>this</think> first.", "<th>Name</th>", "<", "你好，世界 🌍", "0" * 800])
def test_an_answer_arrives_as_it_was_written(bench, serve, text):
    serve(text)
    assert bench.outputs(asking()) == {"ask": text}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Say("Once upon", finish="length"), "cut off by the token limit"),
        (Say("Once", finish="content_filter"), "content policy"),
        ("<think>Hmm</think>", "empty"),
    ],
)
def test_what_is_not_a_whole_answer_is_an_error(bench, serve, reply, said):
    server = serve(reply)
    result = bench.run(asking())
    assert result.error["kind"] == "model" and said in result.error["message"]
    assert (len(server.requests), result.usage.tokens) == (1, 50)


def test_a_reply_that_the_server_gave_up_on_is_not_an_answer(bench, serve):
    serve(Say("The answer is", finish="insufficient_system_resource"), "Whole")
    assert bench.outputs(asking()) == {"ask": "Whole"}


def test_an_endpoint_that_sends_no_stream_is_named(bench, serve):
    serve(Say(ending="cut"))
    assert "endpoint" in bench.error(asking())["message"]


def test_a_cut_stream_is_begun_again_and_paid_for(bench, serve):
    serve(Say("The answer is", ending="cut"), "Whole")
    result, tokens = streamed(bench, asking())
    texts = [token.text for token in tokens]
    assert result.outputs["ask"] == "".join(texts[texts.index("") :]) == "Whole"
    assert result.usage.tokens > 50


@pytest.mark.parametrize(("status", "requests"), [(500, 3), (503, 3), (429, 3), (408, 3), (400, 1), (401, 1), (404, 1)])
def test_only_passing_faults_are_retried_and_none_shows_the_key(bench, serve, home, status, requests):
    server = serve(status)
    error = bench.error(asking())
    assert (error["kind"], len(server.requests)) == ("model", requests)
    assert "Refused" in error["message"] and "litellm" not in error["message"]
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_a_rate_limit_is_waited_out(bench, serve):
    times = []
    serve(lambda _: times.append(time.monotonic()) or (Refuse(429, retry_after=0.4) if len(times) == 1 else "Now"))
    assert bench.outputs(asking()) == {"ask": "Now"}
    assert times[1] - times[0] >= 0.4


def test_the_timeout_measures_silence(bench, serve):
    server = serve("Warm", Say("word" * 30, pause=0.08), Say("Some", ending="stall"))
    bench.run(asking())
    assert bench.outputs(asking(timeout=2, retries=0)) == {"ask": "word" * 30}
    assert bench.error(asking(timeout=1, retries=0))["kind"] == "timeout"
    assert server.hung_up.wait(10)


def test_a_stop_closes_the_stream(bench, serve):
    server = serve(Say("Some text", ending="stall"))

    async def stop_and_stay():
        run = await bench.start(asking())
        run.listen(lambda event: type(event) is Token and asyncio.get_running_loop().call_soon(run.stop))
        return (await run.execute()).status, await asyncio.to_thread(server.hung_up.wait, 10)

    assert asyncio.run(stop_and_stay()) == ("stopped", True)


def test_fallbacks_are_tried_in_order_each_with_its_own_retries(bench, serve, configure):
    first, second, third = serve(503), serve(401, default=False), serve("From the third", default=False)
    profiles = {"b": {"model": "openai/b", "api_base": second.url}, "c": {"model": "c", "api_base": third.url}}
    configure(profiles=profiles, fallbacks=["c"])
    result = bench.run(asking(fallbacks=["b"]))
    assert result.outputs == {"ask": "From the third"}
    assert [len(server.requests) for server in (first, second, third)] == [3, 1, 1]
    [answer] = answers(result)
    assert answer.value["model"] == "c"
    assert [error["model"] for error in answer.notes["fallback_from"]] == ["openai/gpt-4o-mini", "b"]
    error = bench.error(asking(model="b", fallbacks=["openai/gpt-4o"], retries=0))
    assert "Every model failed" in error["message"] and len(third.requests) == 1


def test_an_endpoint_gets_its_own_key_and_never_the_providers(bench, serve, configure, keys, monkeypatch, home):
    server = serve("Hi")
    profile = {"model": "openai/mine", "api_base": server.url}
    configure(profiles={"open": profile, "kept": profile, "named": profile | {"key_variable": "MINE"}})
    keys["stepwire", key_entry("kept")] = "key-from-the-keyring"
    assert "MINE" in bench.error(asking(model="named"))["message"]
    monkeypatch.setenv("MINE", "key-from-a-variable")
    for name in ("open", "kept", "named"):
        bench.outputs(asking(model=name))
    assert server.keys == ["no-key-needed", "key-from-the-keyring", "key-from-a-variable"]
    stored = b"".join(file.read_bytes() for file in home.glob("*") if file.is_file() and file.suffix != ".json")
    assert stored and server.url.encode() not in stored


def test_a_price_is_unknown_until_a_profile_gives_it(bench, serve, configure):
    server = serve("Hi")
    assert bench.run(asking(model="openai/homemade")).usage == (40, 10, None, 0)
    limited = {"limits": {"cost": 1}}
    for settings in ({"model": "openai/homemade"}, {"fallbacks": ["openai/homemade"]}):
        with pytest.raises(UsageError, match="price of openai/homemade is unknown"):
            bench.run(asking(top=limited, **settings))
    assert len(server.requests) == 1
    configure(profiles={"priced": {"model": "openai/homemade", "input_price": 1000, "output_price": 2000}})
    assert bench.run(asking(top=limited, model="priced")).usage.cost == pytest.approx(0.06)


def test_a_cost_limit_of_any_graph_around_a_model_needs_its_price(bench, serve):
    serve("Hi")
    limited = document("start-inner-done", top={"limits": {"cost": 1}}, inner=include(asking(model="openai/homemade")))
    with pytest.raises(UsageError, match="price of openai/homemade is unknown"):
        bench.run(document("start-middle-done", middle=include(limited)))


def test_a_rerun_asks_again_only_if_the_model_changed(bench, serve, monkeypatch):
    server = serve("One", "Two")
    first = bench.run(asking())
    assert bench.rerun(first, asking()).outputs == {"ask": "One"}
    monkeypatch.setenv("STEPWIRE_MODEL", "openai/gpt-4o")
    assert bench.rerun(first, asking()).outputs == {"ask": "Two"}
    assert [request["model"] for request in server.requests] == ["gpt-4o-mini", "gpt-4o"]


def test_a_reused_answer_needs_no_model_library(bench, serve):
    serve("Kept")
    code = """
import asyncio, sys
from stepwire import launch
async def again():
    return await (await launch.rerun(sys.argv[1])).execute()
print(asyncio.run(again()).outputs["ask"], "litellm" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, bench.run(asking()).run], text=True) == "Kept False\n"


def test_a_process_may_end_while_the_model_library_is_loading():
    code = """
import atexit, sys, threading, time
atexit.register(lambda: print(threading.active_count(), LITELLM._future.done()))
from stepwire.services.models.litellm_route import LITELLM
LITELLM.start()
while "litellm" not in sys.modules:
    time.sleep(0.001)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1 False\n", "")


def test_mistakes_in_set_up_say_what_to_do(bench, configure):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(profiles={"strong": {"model": "x", "api_base": f"http://127.0.0.1:{unused.getsockname()[1]}"}})
        assert "Did you mean 'strong'?" in bench.error(asking(model="strnog"))["message"]
        assert "Cannot reach strong" in bench.error(asking(model="strong", retries=0))["message"]
    with pytest.raises(GraphError, match="cannot hold a model's address"):
        bench.program(asking(model="huggingface/https://example.com/model"))


def test_the_probe_reports_both_outcomes(serve):
    serve("Hello", 401)
    assert asyncio.run(try_model("openai/gpt-4o")) == (True, "It answered “Hello”.")
    ok, message = asyncio.run(try_model("openai/gpt-4o"))
    assert not ok and "OPENAI_API_KEY" in message and KEY not in message
