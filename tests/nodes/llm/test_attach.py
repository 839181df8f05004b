import base64
import io

import pytest
from PIL import Image

import stepwire
from stepwire.files import scratch
from stepwire.graph.checks import check
from stepwire.graph.program import build_program
from stepwire.nodes.llm.observations import MOST_FILES_SHOWN
from stepwire.values.messages import files_of
from support.asking import llm
from support.graphs import LIST, document, finish, required
from support.scripted_server import OVERFLOW, use

FOLDER = {"access": {"folder": "."}}


def picture(colour):
    Image.new("RGB", (8, 8), colour).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def pictures_in(request):
    parts = (part for one in request["messages"] if isinstance(one["content"], list) for part in one["content"])
    return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]


@pytest.fixture
def seeing(tmp_path):
    (folder := tmp_path / "graph").mkdir()
    for colour in ("red", "blue"):
        (folder / f"{colour}.png").write_bytes(picture(colour))

    def program(state=None, top=None, prompt="What is it?", functions=None, **settings):
        outputs = finish("ask", *{"log"}.intersection(state or ()))
        graph = document("start-ask-done", state, top, ask=llm(prompt, **settings), done=outputs)
        return build_program(graph, folder / "graph.json", functions)

    program.folder = folder
    return program


def test_files_and_paths_are_sent_in_order_and_one_left_out_is_passed_over(seeing, serve):
    server = serve("Two squares")
    state = {"scan": required("file"), "more": {"type": "file", "input": True, "default": None}}
    program = seeing(state, FOLDER, attach=["red.png", "{{ [scan, more] }}"])
    assert stepwire.run(program, {"scan": str(seeing.folder / "blue.png")}).status == "finished"
    assert pictures_in(server.requests[0]) == [picture("red"), picture("blue")]


def test_a_changed_file_is_a_changed_request(seeing, serve):
    server = serve("Red", "Green")
    program = seeing(None, FOLDER, None, attach="red.png")
    first = stepwire.run(program)
    assert stepwire.rerun(first.run, graph=program).outputs == {"ask": "Red"}
    (seeing.folder / "red.png").write_bytes(picture("green"))
    assert stepwire.rerun(first.run, graph=program).outputs == {"ask": "Green"}
    assert [pictures_in(request) for request in server.requests] == [[picture("red")], [picture("green")]]


def test_a_conversation_keeps_a_reference_and_shows_the_picture_again(seeing, serve):
    server = serve("Red")
    state = {"log": LIST | {"scope": "conversation"}, "path": required("string")}
    program = seeing(state, FOLDER, attach="{{ path }}", history="log", message="Look")
    stepwire.run(program, {"path": "red.png"}, conversation="c")
    (seeing.folder / "red.png").unlink()
    log = stepwire.run(program, {"path": ""}, conversation="c").outputs["log"]
    assert [file["name"] for one in log for file in files_of(one)] == ["red.png"] and "base64" not in str(log)
    assert pictures_in(server.requests[1]) == [picture("red")]


@pytest.mark.parametrize(
    ("attach", "top", "said"),
    [
        ("{{ 5 }}", FOLDER, "attach should give a file"),
        ("rde.png", FOLDER, "rde.png"),
        ("../outside.png", FOLDER, "outside the"),
        ("red.png", None, "folder"),
        ("{{ ['red.png'] * 101 }}", FOLDER, "the limit is 100"),
    ],
)
def test_what_cannot_be_attached_fails_before_the_model_is_asked(seeing, serve, attach, top, said):
    server = serve("Red")
    assert said in stepwire.run(seeing(None, top, attach=attach)).error["message"] and not server.requests


def test_files_in_a_tools_result_are_shown_until_the_context_is_full(seeing, serve):
    def draw():
        return {"charts": [stepwire.File(picture((shade, 0, 0)), f"{shade}.png") for shade in range(12)]}

    def reply(body):
        return use("draw") if len(body["messages"]) == 1 else OVERFLOW if pictures_in(body) else "Reds"

    server = serve(reply)
    assert stepwire.run(seeing(tools=["draw"], functions={"draw": draw})).outputs == {"ask": "Reds"}
    assert pictures_in(server.requests[1]) == [picture((shade, 0, 0)) for shade in range(MOST_FILES_SHOWN)]
    assert "first 10 of these 12" in str(server.requests[1]) and "not shown" in str(server.requests[-1])


@pytest.mark.parametrize(
    ("node", "said"),
    [
        (llm("Sum up {{ scan }}"), "Put it in attach"),
        (llm("Sum up {{ scan.text }}"), "read_file"),
        (llm("Sum up", attach="scan.pdf"), "no folder"),
        (llm("Sum up {{ scan.name }}", attach="{{ scan }}"), None),
    ],
)
def test_checks_know_files(node, said):
    problems = check(document("start-ask-done", {"scan": required("file")}, ask=node))
    assert [said in problem.message for problem in problems] == [True] * bool(said)


def test_the_first_request_holds_a_file_at_a_path_if_it_can_be_had(seeing):
    node, file = seeing(None, FOLDER, attach="red.png").node("ask"), scratch().keep(picture("red"), "red.png")
    assert files_of(node.first_request({}.get, {"red.png": file}.get)["messages"][0]) == [file]
    assert node.first_request({}.get)["messages"] == [{"role": "user", "content": "What is it?"}]
