"""A real `stepwire serve` process on loopback, with a folder of graphs and a home of its own."""

import json
import os
import re
import subprocess

import httpx

from support.fleet import COMMAND, TOOLS, wait_until
from support.graphs import call, document, finish, question, required, value

TOKEN = "test-token-0123456789"

GRAPHS = {
    "echo": document(
        "start-said-done",
        {
            "text": required("string") | {"description": "What to say."},
            "times": {"type": "integer", "input": True, "default": 1},
        },
        {"name": "Echo it", "description": "Repeats a text."},
        said=call("kit.say", {"text": "{{ text * times }}"}),
        done=finish("said"),
    ),
    "gate": document(
        "start-first-held-done",
        {"text": required("string")},
        first=call("kit.hold", {"text": "first {{ text }}"}),
        held=call("kit.hold", {"text": "held {{ text }}", "until": "{{ text }}"}, idempotent=True, timeout=300),
        done=finish("held"),
    ),
    "pay": document(
        "start-paid-done",
        {"text": required("string")},
        paid=call("kit.hold", {"text": "paid {{ text }}", "until": "{{ text }}"}, timeout=300),
        done=finish("paid"),
    ),
    "ask": document("start-ok ok:yes-done ok:no-done", ok=question("Go ahead?"), done=finish("ok")),
    "both": document(
        "start-a-done start-b-done start-held-done",
        {"text": required("string")},
        a=question("First?", ()),
        b=question("Second?", ()),
        held=call("kit.hold", {"text": "{{ text }}", "until": "{{ text }}"}, timeout=300),
        done=finish("a", "b"),
    ),
    "broken": document("start-bad-done", bad=call("kit.boom", {"text": "no luck"})),
    "notes": document(
        "start-kept-found-done",
        {"text": required("string")},
        kept={"type": "memory", "op": "remember", "value": "{{ text }}"},
        found={"type": "memory", "op": "recall"},
        done=finish(notes="found | map(attribute='value') | sort"),
    ),
    "bulky": document(
        "start-noise-done",
        noise=call("kit.noise", {"size": "{{ 200000 + 2 * item }}"}, for_each=list(range(60))),
        done=finish(count="noise | length"),
    ),
    "fixed": document("start-reply-done", {"message": required("string")}, reply=value("Hi"), done=finish("reply")),
}


class Served:
    def __init__(self, folder, graphs=None, options=(), token=TOKEN, **variables):
        self.folder, self.options, self.process = folder, options, None
        self.graphs = GRAPHS if graphs is None else graphs
        inherited = {name: one for name, one in os.environ.items() if not name.startswith(("STEPWIRE_", "OPENAI_"))}
        self.environment = inherited | {"STEPWIRE_HOME": str(folder / "home"), "STEPWIRE_TOKEN": token} | variables
        (folder / "kit.py").write_text(TOOLS)
        for name, graph in self.graphs.items():
            (folder / f"{name}.json").write_text(json.dumps(graph | {"tools": {"kit": {"python": "kit.py"}}}))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, *options):
        files = [f"{name}.json" for name in self.graphs]
        self._log = self.folder / f"server-{os.urandom(4).hex()}.log"
        with self._log.open("w") as log:
            command = [*COMMAND, "serve", *files, "--port", "0", *self.options, *options]
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        wait_until(lambda: "Serving" in self.printed or self.process.poll() is not None)
        assert self.process.poll() is None, self.printed
        self.url = re.search(r"http://\S+", self.printed)[0]
        self.token = self.environment["STEPWIRE_TOKEN"] or re.search(r"Token: (\S+)", self.printed)[1]
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120, trust_env=False)
        assert self.http.get("/health").status_code == 200
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    @property
    def printed(self):
        return self._log.read_text()

    def command(self, *arguments):
        return subprocess.run(
            [*COMMAND, *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def post(self, graph, inputs=None, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return self.http.post("/runs", json={"graph": graph, "inputs": inputs or {}, **body}, headers=headers)

    def begin(self, graph, inputs=None, key=None):
        response = self.post(graph, inputs, key, background=True)
        assert response.status_code == 202, response.text
        return response.json()["run"]

    def get(self, run, wait=False):
        return self.http.get(f"/runs/{run}", params={"wait": wait}).json()

    def answer(self, run, background=False, **answers):
        return self.http.post(f"/runs/{run}/answers", json={"answers": answers, "background": background})

    def events(self, run, after=None):
        """(id, event) pairs, as they come."""
        with self.http.stream("GET", f"/runs/{run}/events", headers={"Last-Event-ID": after or ""}) as response:
            assert response.status_code == 200
            for line in response.iter_lines():
                field, _, text = line.partition(": ")
                if field == "id":
                    place = text
                elif field == "data":
                    yield place, json.loads(text)

    def calls(self, text):
        """How often `hold` was called with this text."""
        path = self.folder / "calls.txt"
        return [line.partition(" ")[2] for line in path.read_text().splitlines()].count(text) if path.exists() else 0

    def reached(self, text, times=1):
        wait_until(lambda: self.calls(text) >= times)

    def release(self, text):
        (self.folder / text).touch()
