import asyncio
from base64 import b64decode, b64encode

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.graphs import call, document, finish, required, value
from support.served import Served
from support.with_files import FILE, FILES, file_value, kept

PNG = b"\x89PNG\r\n\x1a\n..."
PICTURE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64encode(PNG).decode()}"}}
TONE = {"input": True, "type": "string", "choices": ["dry", "warm"], "default": "dry", "description": "How to say it."}
READ = call("read_file", {"path": "{{ doc }}"})
GRAPHS = {
    "read": document("start-it-done", {"doc": FILE, "tone": TONE}, it=READ, done=finish("it", "doc", "tone")),
    "look": document(
        "start-done",
        {"message": required("string"), "docs": FILES | {"default": []}},
        done=finish(reply="docs | map(attribute='name') | join(' ')"),
    ),
    "parse": document("start-doc-done", {"given": {"input": True}}, doc=value("{{ dict(given) }}"), done=finish("doc")),
}


def upload(data, name="a.txt"):
    return {"name": name, "data": b64encode(data).decode()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(
        tmp_path_factory.mktemp("served"), GRAPHS, ["--max-body", "100000", "--max-upload", "300000"]
    ) as served:
        yield served
        assert "Traceback" not in served.printed, served.printed


def download(server, result):
    return server.http.get(f"/runs/{result['run']}/files/{result['outputs']['doc']['sha256']}")


def test_an_upload_comes_back_as_an_inert_download(server):
    result = server.post("read", {"doc": upload(b"<p>Hi</p>", '../"é\r\nX: y.html')}).json()
    got = download(server, result)
    assert (result["outputs"]["it"].strip(), got.content) == ("Hi", b"<p>Hi</p>")
    assert got.headers["content-disposition"] == "attachment; filename*=utf-8''_%C3%A9X_%20y.html"
    assert got.headers["x-content-type-options"] == "nosniff" and "sandbox" in got.headers["content-security-policy"]
    assert server.http.get(got.url, headers={"Authorization": ""}).status_code == 401


def test_a_form_takes_larger_files_and_is_known_again_by_its_key(server):
    def post(data, key):
        form = {"files": {"doc": ("big.txt", data)}, "data": {"tone": "warm"}, "headers": {"Idempotency-Key": key}}
        return server.http.post("/runs?graph=read", **form)

    first, again = (post(b"word " * 40_000, "a").json() for _ in range(2))
    assert first["run"] == again["run"] and (first["outputs"]["tone"], len(download(server, first).content)) == (
        "warm",
        200_000,
    )
    assert [post(data, "a").status_code for data in (b"another", b"x" * 300_001)] == [422, 413]
    assert b"another" not in kept(server.folder / "home")
    broken = server.http.post("/runs?graph=read", content=b"--x", headers={"Content-Type": "multipart/form-data"})
    assert broken.status_code == 400


def test_a_client_can_name_neither_a_path_nor_a_kept_file(server):
    theirs = server.post("read", {"doc": upload(b"private")}).json()["outputs"]["doc"]
    path = str(server.folder / "kit.py")
    for graph, inputs in (
        ("read", {"doc": path}),
        ("read", {"doc": [path]}),
        ("read", {"doc": theirs}),
        ("read", {"doc": {"data": path + "!"}}),
        ("look", {"message": "", "docs": [path]}),
        ("look", {"message": "", "docs": path}),
        ("parse", {"given": {"deep": [theirs]}}),
    ):
        assert server.post(graph, inputs).status_code == 422
    assert server.http.post("/runs?graph=read", files={"doc": (None, path)}).status_code == 422
    built = server.post("parse", {"given": list(theirs.items())}).json()
    assert built["outputs"]["doc"] == file_value(b"private") and download(server, built).status_code == 404


def test_a_chat_message_brings_pictures_and_files(server):
    def say(graph, *parts):
        earlier = [{"role": "user", "content": [PICTURE]}, {"role": "assistant", "content": "Seen."}]
        messages = [*earlier, {"role": "user", "content": [{"type": "text", "text": "Look"}, *parts]}]
        return server.http.post("/v1/chat/completions", json={"model": graph, "messages": messages}).json()

    attached = {"type": "file", "file": {"filename": "b.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}}
    assert say("look", PICTURE, attached)["choices"][0]["message"]["content"] == "file.png b.pdf"
    by_address = {"type": "image_url", "image_url": {"url": f"{server.url}/health"}}
    assert "No address is fetched" in say("look", by_address)["error"]["message"]
    assert "no one input for a message's files" in say("parse", PICTURE)["error"]["message"]


def test_mcp_takes_and_gives_files_and_shows_choices(server):
    async def use():
        async with (
            httpx2.AsyncClient(headers=server.headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            return (await client.list_tools()).tools[0], await client.call_tool("read", {"doc": upload(b"by MCP")})

    tool, result = asyncio.run(use())
    assert b64decode(result.content[1].resource.blob) == b"by MCP"
    tone = {"type": "string", "enum": ["dry", "warm"], "default": "dry", "description": "How to say it."}
    assert tool.input_schema["properties"]["tone"] == tone
    forms = server.http.get("/openapi.json").json()["paths"]["/runs"]["post"]["requestBody"]["content"]
    inputs = forms["multipart/form-data"]["schema"]["oneOf"][0]["properties"]
    assert inputs == {"doc": {"type": "string", "format": "binary"}, "tone": tone}
