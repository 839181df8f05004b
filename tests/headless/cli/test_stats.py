import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.fleet import COMMAND
from support.past_runs import past_run


def stats(*arguments):
    return subprocess.run([*COMMAND, "stats", *arguments], capture_output=True, encoding="utf-8", timeout=120)


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(500 if "broken" in self.path else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_the_command_sets_its_exit_code_and_calls_the_webhook():
    past_run(tool="<b>\x1b[2J", error="tool")
    past_run("Other")
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.bodies, url = [], f"http://127.0.0.1:{hook.server_port}"
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        fine = stats("Other", "--alert", "tool_success_rate < 99%", "--save", "--webhook", url, "--json")
        assert (fine.returncode, json.loads(fine.stdout)["total"]["runs"], hook.bodies) == (0, 1, [])
        crossed = stats("--webhook", url)
        refused = stats("--webhook", f"{url}/broken-secret")
        hook.shutdown()
    assert crossed.returncode == 1 and "ALERT" in crossed.stderr and "Why runs ended" in crossed.stdout
    assert "\x1b" not in crossed.stdout + crossed.stderr
    assert hook.bodies[0]["alerts"][0]["value"] == 0 and "&lt;b&gt;" in hook.bodies[0]["text"]
    assert "answered 500" in refused.stderr and "secret" not in refused.stderr
    misspelt = stats("Dsk")
    assert misspelt.returncode == 2 and "Did you mean 'Desk'" in misspelt.stderr
