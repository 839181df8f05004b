import asyncio

import pytest
from PIL import Image

from stepwire.debug.trials import Case, Trials, first_request, names_read, try_case
from stepwire.errors import UsageError
from support.graphs import LIST, document, include
from support.scripted_server import MODEL, Refuse, Say, use

ASK = {"id": "ask", "type": "llm", "prompt": "About {{ topic }}"}


def case(folder, settings=ASK, state=None, graph=None, address="ask"):
    graph = graph or document("start-ask-done", ask=ASK)
    return Case.of(graph, folder / "graph.json", address, settings, {"topic": "tea"} if state is None else state)


def requested(one):
    return asyncio.run(first_request(one))


def tried(one, model=None):
    return asyncio.run(try_case(one, model, lambda event: None))


def test_the_given_settings_stand_in_though_the_rest_of_the_graph_is_broken(tmp_path):
    inner = document("start-ask-missing", ask=ASK | {"prompt": "{{ unfinished"})
    draft = ASK | {"system": "Be brief.", "examples": [{"user": "About milk", "assistant": "White."}]}
    request = requested(case(tmp_path, draft, graph=document("start-sub", sub=include(inner)), address="sub/ask"))
    assert [one["content"] for one in request["messages"]] == ["Be brief.", "About milk", "White.", "About tea"]


def test_one_item_needs_no_list_and_a_history_may_start_empty(tmp_path):
    each = ASK | {"for_each": "{{ rows }}", "prompt": "{{ item }}", "history": "chat"}
    graph = document("start-ask-done", {"chat": LIST}, ask=each)
    assert names_read(each) == {"item", "chat"}
    assert requested(case(tmp_path, each, {"item": "a"}, graph))["messages"] == [{"role": "user", "content": "a"}]


def test_a_missing_value_is_named(tmp_path):
    with pytest.raises(UsageError, match="topic"):
        requested(case(tmp_path, state={}))


def test_a_tool_is_offered_but_not_called_and_nothing_is_stored(tmp_path, serve, home):
    server = serve(use("write_file", path="out.txt", text="x"))
    agent = ASK | {"tools": ["write_file"], "cache": 60}
    outcome = tried(case(tmp_path, agent, graph=document("start-ask", top={"access": {"folder": "."}}, ask=agent)))
    assert [call["name"] for call in outcome.reply["tool_calls"]] == ["write_file"] and not outcome.fault
    assert len(server.requests) == 1 and not (tmp_path / "out.txt").exists() and not list(home.glob("*"))


def test_no_fallback_answers_for_the_model_that_is_tried(tmp_path, serve):
    server = serve(Refuse(400, "No such model."), "Fine")
    outcome = tried(case(tmp_path, ASK | {"fallbacks": [MODEL]}), "openai/other")
    assert outcome.reply is None and "No such model" in outcome.fault
    assert [request["model"] for request in server.requests] == ["other"]


def test_an_answer_that_misses_the_schema_is_given_with_its_fault_and_its_cost(tmp_path, serve):
    serve('{"n": "many"}')
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    outcome = tried(case(tmp_path, ASK | {"schema": schema}))
    assert "many" in outcome.reply["text"] and "integer" in outcome.fault
    assert outcome.usage.tokens == 50 and outcome.usage.cost > 0


def test_a_trial_streams_until_it_is_stopped_and_then_hangs_up(tmp_path, serve):
    server = serve(Say("Half", ending="stall"))

    async def stop_midway():
        trials = Trials(lambda news: news.get("token", ("", ""))[1] == "Half" and trials.stop([news["trial"]]))
        return await trials.run(7, case(tmp_path), None)

    assert asyncio.run(stop_midway()).fault == "Stopped." and server.hung_up.wait(10)


def test_a_picture_in_the_folder_is_sent_and_one_outside_it_is_refused(tmp_path, serve):
    server = serve("Red")
    (folder := tmp_path / "scans").mkdir()
    for place in (folder, tmp_path):
        Image.new("RGB", (8, 8), "red").save(place / "a.png")
    graph = document("start-ask", top={"access": {"folder": "scans"}}, ask=ASK)
    assert tried(case(tmp_path, ASK | {"attach": "a.png"}, graph=graph)).reply["text"] == "Red"
    assert "data:image/png" in str(server.requests[0]["messages"])
    with pytest.raises(UsageError, match="folder"):
        requested(case(tmp_path, ASK | {"attach": "../a.png"}, graph=graph))
