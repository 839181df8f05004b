import json

import pytest

import stepwire
from stepwire.graph.program import build_program
from stepwire.settings import VISION_MODEL
from support.asking import answers, asking, llm, roles
from support.graphs import document, finish
from support.made_documents import pdf, picture
from support.scripted_server import Refuse, use

BLIND = "openai/gpt-3.5-turbo"


@pytest.fixture
def show(tmp_path):
    def run(name, data, **settings):
        (tmp_path / name).write_bytes(data)
        state = {"file": {"type": "file", "input": True}}
        graph = document("start-ask-done", state, ask=llm(attach="{{ file }}", **settings), done=finish("ask"))
        return stepwire.run(build_program(graph), {"file": str(tmp_path / name)})

    return run


def test_a_model_that_cannot_see_says_so(show, serve):
    server = serve(Refuse(400, "mine is not a multimodal model"))
    for model, requests in ((BLIND, 0), ("openai/mine", 1)):
        assert f"{model} cannot see pictures" in show("a.png", picture(), model=model).error["message"]
        assert len(server.requests) == requests


def test_a_pdf_goes_as_pages_or_as_text_where_it_cannot_go_whole(show, serve):
    server = serve("Read")
    [seen], [read] = (answers(show("a.pdf", pdf("One", "Two"), model=model)) for model in ("openai/mine", BLIND))
    pages, text = (request["messages"][0]["content"] for request in server.requests)
    assert [part["type"] for part in pages] == ["image_url", "image_url", "text"]
    assert "[Page 2]\nTwo" in text and text.endswith("Hi")
    assert "2 pages" in seen.notes["adjusted"][0] and "text alone" in read.notes["adjusted"][0]
    assert "base64" not in json.dumps(seen)


@pytest.mark.parametrize(("model", "last"), [("openai/gpt-4o", "user"), (BLIND, "tool")])
def test_a_tools_picture_follows_its_result_if_the_model_can_see(serve, model, last):
    def snap():
        return stepwire.File(picture(), "a.png")

    server = serve(use("snap"), "Seen")
    graph = build_program(asking(tools=["snap"], model=model), None, {"snap": snap})
    assert stepwire.run(graph).outputs == {"ask": "Seen"}
    assert roles(server.requests[1])[-1] == last
    assert ("data:image/png" in json.dumps(server.requests[1])) == (last == "user")


def test_the_embedded_vision_model_reads_a_picture(show):
    result = show("a.png", picture(), prompt="What is the total?", model=VISION_MODEL, temperature=0, max_tokens=60)
    assert "317.5" in result.outputs["ask"], result
