from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QAbstractButton, QLabel

from support.graphs import call, document

README = """```json
{"mcpServers": {"git-hub": {"command": "npx", "args": ["-y", "server-github"], "env": {"TOKEN": "<YOUR_TOKEN>"}},}}
```"""


def connect(studio, inspector, text):
    studio.press("Add your own tools")
    inspector.menu("Connect an MCP server")
    inspector.widget("The server").setPlainText(text)
    studio.press("Connect")


def test_pasted_json_is_one_edit_that_asks_for_its_secret_and_starts_nothing(studio, inspector):
    doc = inspector.open(document("start-t", top={"tools": {"git_hub": {"python": "x.py"}}}, t=call("calculator")), "t")
    before = doc.data
    connect(studio, inspector, README[:-12])
    assert any("This is not JSON" in label.text() for label in studio.dialog().findChildren(QLabel))
    inspector.widget("The server").setPlainText(README)
    studio.press("Connect")
    studio.press("Enter It")
    assert inspector.widget("Secret name").text() == "TOKEN"
    assert doc.data["tools"]["git_hub_2"]["mcp"]["env"] == {"TOKEN": "{{ secrets.TOKEN }}"}
    assert "npx -y server-github" in str(studio.window.tab.trust.pending())
    studio.trigger("edit.undo")
    assert doc.data == before


def test_json_pasted_on_the_canvas_is_offered_as_a_server(studio, inspector):
    doc = inspector.open(document("start-done"))
    QGuiApplication.clipboard().setText(README)
    studio.trigger("edit.paste")
    studio.press("Connect")
    studio.wait(lambda: "git_hub" in doc.data.get("tools", ()))
    assert "npx -y server-github" in str(studio.window.tab.trust.pending())


class Locked(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_error(401)

    do_GET = do_POST


def test_a_server_that_wants_a_sign_in_offers_one(studio, inspector):
    inspector.open(document("start-t-done", t=call("calculator")), "t")
    with ThreadingHTTPServer(("127.0.0.1", 0), Locked) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            connect(studio, inspector, f"http://127.0.0.1:{server.server_port}/mcp")
            studio.wait(lambda: "wants you to sign in" in studio.messages())
            assert any(button.text() == "Sign In" for button in studio.window.findChildren(QAbstractButton))
        finally:
            server.shutdown()
