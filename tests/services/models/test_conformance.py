"""What must hold with every provider, by Stepwire's own client and by LiteLLM alike."""

import json
from contextlib import ExitStack

import pytest

from stepwire.services.models.litellm_route import LITELLM
from support import strict_providers as strict
from support.asking import answers, asking, llm
from support.graphs import document, finish
from support.made_documents import pdf, picture
from support.strict_providers import CACHED, RECEIVED, SENT, SIGNATURE, THOUGHT, Error, StrictServer, Turn
from support.teams import agent, pair, team

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

ROUTES = [(kind, False) for kind in strict.PROVIDERS if kind.speaks_chat] + [(kind, True) for kind in strict.PROVIDERS]
AGENT = {"tools": ["say"], "reasoning_effort": "high", "retries": 0}
ROUND = [Turn(call={"text": "echo"}), Turn("It said echo")]


def among(wanted=lambda kind: True):
    routes = [route for route in ROUTES if wanted(route[0])]
    names = [f"{kind.__name__}-{'litellm' if translated else 'direct'}" for kind, translated in routes]
    return pytest.mark.parametrize("server", routes, ids=names, indirect=True)


@pytest.fixture
def server(request, configure, monkeypatch):
    """Is the profile `it`. Beside it, `server.other(kind)` starts the profile `other`."""
    kind, translated = request.param
    monkeypatch.setenv("THEIR_KEY", "a-key-for-the-test")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0.001)
    if translated and kind.speaks_chat:
        monkeypatch.setattr(LITELLM.start().result(), "input_callback", [lambda *_: None])
    with ExitStack() as stack:
        started = stack.enter_context(StrictServer(kind()))

        def other(other_kind):
            second = stack.enter_context(StrictServer(other_kind()))
            configure(model="it", profiles={"it": started.profile, "other": second.profile})
            return second

        started.other = other
        configure(model="it", profiles={"it": started.profile})
        yield started
        assert all(("aiohttp" in agent) != translated for agent in started.agents)


@among()
def test_an_agent_thinks_on_after_its_tool_call_and_cached_tokens_count(bench, server):
    server.script = [*ROUND]
    result = bench.run(asking(system="Be brief", seed=1, **AGENT))
    assert (result.outputs, bench.calls) == ({"ask": "It said echo"}, ["echo"]), result.error
    usage = result.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (2 * SENT, 2 * CACHED, 2 * RECEIVED)
    first, second = server.requests[-2:]
    assert first.get("thinking") == second.get("thinking")
    assert (SIGNATURE in json.dumps(second) or THOUGHT in json.dumps(second)) == server.provider.thinks


@among(lambda kind: kind.thinks)
@pytest.mark.parametrize("other_kind", [strict.DeepSeek, strict.GeminiCompatible, strict.Mistral, strict.Anthropic])
def test_reasoning_state_goes_to_no_other_provider(bench, server, other_kind):
    other = server.other(other_kind)
    other.provider.call_id = "Unrelated"
    other.provider.objection = lambda body, check=other.provider.objection: check(
        json.loads(json.dumps(body).replace("toolu_1", "toolu_9"))
    )
    server.script, other.script = [*ROUND], [Turn("Hello")]
    chat = {"history": "messages", **AGENT}
    state = {"messages": {"type": "array", "merge": "append"}}
    graph = document("start-a-b-done", state, a=llm(**chat), b=llm(model="other", **chat), done=finish("b"))
    assert bench.outputs(graph) == {"b": "Hello"}
    [sent] = map(json.dumps, other.requests)
    assert "echo" in sent and SIGNATURE not in sent and THOUGHT not in sent


OWN_ROUTES = [(kind, not kind.speaks_chat) for kind in (*strict.PROVIDERS, strict.Alternating, strict.Gateway)]
by_each_provider = pytest.mark.parametrize("server", OWN_ROUTES, ids=lambda route: route[0].__name__, indirect=True)
SAY, BILLING = ("say", {"text": "echo"}), ("billing", {})
THINKING = {"reasoning_effort": "high", "retries": 0}


@by_each_provider
def test_a_hand_off_among_other_calls_leaves_a_history_that_is_accepted(bench, server):
    desk = agent(
        "billing", "technical", tools=["say"], approve=[{"tool": "say", "when": "args.text == 'ask'"}], **THINKING
    )
    rounds = [BILLING], [SAY, BILLING], [BILLING, SAY, ("technical", {})], [BILLING, ("say", {"text": "ask"})]
    receivers = agent(prompt="Be brief."), agent(), agent("back"), agent("back", prompt="Be brief.")
    for calls, receiver in zip(rounds, receivers, strict=True):
        graph, conversation = team(desk=desk, billing=receiver | THINKING), str((calls, receiver))
        graph["edges"] = [edge for edge in graph["edges"] if receiver["handoffs"] or edge.get("port") != "back"]
        server.script = [Turn(calls=calls), Turn("Paid."), Turn("Welcome.")]
        result = bench.run(graph, {"message": "Invoice 7?"}, conversation=conversation)
        result = bench.resume(result, {"desk#1/say#1": "yes"}) if result.waiting else result
        assert result.outputs.get("reply") == "Paid.", (calls, receiver, result.error)
        sent = json.dumps(server.requests[-1])
        assert sent.count("Invoice 7?") == 1 and ("echo" in sent) == (SAY in calls)
        assert bench.outputs(graph, {"message": "Thanks"}, conversation=conversation)["reply"] == "Welcome."


@by_each_provider
def test_a_thinking_model_takes_over_from_another_providers(bench, server):
    other = server.other(strict.Groq)
    other.provider.call_id = "Unrelated"
    other.script, server.script = [Turn(calls=[SAY, BILLING])], [Turn(call={"text": "again"}), Turn("Paid.")]
    graph = pair({"model": "other", "tools": ["say"]}, {"tools": ["say"], **THINKING})
    assert bench.outputs(graph, {"message": "Invoice 7?"})["reply"] == "Paid."


@among()
def test_a_reply_that_ended_badly_is_no_answer(bench, server):
    for ending in server.provider.bad_endings:
        server.script = [Turn("Half a", ending=ending)]
        result = bench.run(asking(retries=0))
        assert result.error and ending in result.error["message"], result
        assert answers(result)[0].notes["partial"] == {"text": "Half a"}
    server.script = [Turn("Half a", ending=server.provider.too_long)]
    assert bench.error(asking())["truncated"]


@among(lambda kind: kind in (strict.OpenAI, strict.Anthropic))
def test_a_refusal_is_reported_and_not_asked_again(bench, server):
    server.script = [Turn(refusal="I cannot help with that.")]
    message = bench.error(asking(schema={"type": "object"}))["message"]
    assert "refused to answer" in message and ("cannot help" in message) == server.provider.speaks_chat
    assert len(server.requests) == 1


@among(lambda kind: kind in (strict.OpenRouter, strict.Anthropic))
def test_keep_alives_are_not_silence(bench, server):
    server.script = [Turn("Warm"), Turn("At last", quiet_seconds=2.5)]
    bench.run(asking())
    assert bench.outputs(asking(timeout=1.5, retries=0)) == {"ask": "At last"}


@among(lambda kind: kind in (strict.OpenAI, strict.Azure, strict.Anthropic))
def test_a_refused_parameter_gives_way_and_the_step_says_so(bench, server):
    server.script = [Turn("One END two" if server.provider.speaks_chat else "One")]
    result = bench.run(asking(temperature=0, stop=["END"], max_tokens=4000, reasoning_effort="high", retries=0))
    assert result.outputs == {"ask": "One"}, result.error
    notes = " ".join(answers(result)[0].notes["adjusted"])
    assert "temperature was left out" in notes
    assert ("stop was left out" if server.provider.speaks_chat else "budget was lowered to 2,000") in notes
    assert 4000 in server.requests[-1].values()


@among(lambda kind: kind in (strict.OpenAI, strict.Anthropic, strict.Gemini))
def test_a_long_reply_arrives_as_it_was_written(bench, server):
    text = " ".join(f'"{number}" \\n 你好 data: "}}\n' for number in range(150)).strip()
    server.script = [Turn(text)]
    assert bench.outputs(asking()) == {"ask": text}


@among(lambda kind: kind in (strict.GeminiCompatible, strict.Gemini))
def test_a_limit_for_the_minute_is_waited_out_and_one_for_the_day_is_not(bench, server):
    def exhausted(quota):
        details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]
        message = "You exceeded your current quota, please check your plan and billing details."
        return Error(429, {"error": {"message": message, "status": "RESOURCE_EXHAUSTED", "details": details}})

    server.script = [exhausted("GenerateRequestsPerMinutePerProjectPerModel"), Turn("Now")]
    assert bench.outputs(asking()) == {"ask": "Now"}
    server.script = [exhausted("GenerateRequestsPerDayPerProjectPerModel")]
    assert bench.error(asking())["status"] == 429
    assert len(server.requests) == 3


@among(lambda kind: kind in (strict.Anthropic, strict.Bedrock))
def test_claude_is_asked_to_cache_what_it_will_be_sent_again(bench, server):
    server.script = [Turn("Hi"), *ROUND]
    bench.outputs(asking(system="Be brief"))
    bench.outputs(asking(system="Be brief", **AGENT))
    marks = [json.dumps(body).count("cache_control") + json.dumps(body).count("cachePoint") for body in server.requests]
    assert marks == [1, 2, 2]


@among(lambda kind: kind is strict.Anthropic)
def test_claude_is_not_held_to_a_schema_that_would_empty_a_map(bench, server):
    server.script = [Turn('{"prices": {"tea": 3}}')]
    prices = {"type": "object", "additionalProperties": {"type": "number"}}
    schema = {"type": "object", "properties": {"prices": prices}}
    assert bench.outputs(asking(schema=schema)) == {"ask": {"prices": {"tea": 3}}}
    [body] = server.requests
    assert "additionalProperties" in str(body["system"]) and not body.keys() & {
        "output_format",
        "output_config",
        "tools",
    }


@among(lambda kind: kind in (strict.OpenAI, strict.Anthropic, strict.Gemini, strict.Bedrock))
def test_a_picture_and_a_pdf_go_as_they_are(bench, server, tmp_path):
    (tmp_path / "a.png").write_bytes(picture())
    (tmp_path / "b.pdf").write_bytes(pdf("Total 12"))
    server.script = [Turn("Seen")]
    state = {"files": {"type": "array", "items": "file", "input": True}}
    graph = document("start-ask-done", state, ask=llm(attach="{{ files }}"), done=finish("ask"))
    assert bench.outputs(graph, {"files": [str(tmp_path / "a.png"), str(tmp_path / "b.pdf")]}) == {"ask": "Seen"}
    sent = json.dumps(server.requests)
    assert sent.count("iVBORw0KGgo") == sent.count("JVBERi") == 1 and "sha256" not in sent
