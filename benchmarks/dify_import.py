"""How many Dify flows in a folder import whole, and run to their end with the outside mocked.

    python benchmarks/dify_import.py FOLDER

Shared flows name real servers. So this needs Linux: it starts itself again in a network namespace that has no way
out, and refuses to go on in any other. Models, searches, HTTP and MCP are mocked, and so are `requests` and `urllib`
for the flows' own Python. That Python does run, with your files in reach, so give this only flows that you have read.

A flow counts if nothing is missing but keys, documents and servers, and a run of it finishes. Its code may expect any
shape of answer, so three made-up shapes are tried: a text, an object of the fields that the code reads, and that
nested.
"""

import asyncio
import io
import json
import os
import re
import socket
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

from stepwire import launch, load
from stepwire.engine.calls import Answer
from stepwire.engine.spec import RunSpec
from stepwire.graph.file import read_document
from stepwire.importing import is_flow_file
from stepwire.importing.command import import_flow
from stepwire.services.dispatch import Services
from stepwire.values.requests import CallKind

TEXT = "Made up. See https://example.com/page"
SECONDS_A_RUN = 40


def isolate():
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return
    if os.environ.get("STEPWIRE_ISOLATED"):
        sys.exit("The new network namespace has a way out, so nothing was run.")
    command = ["unshare", "--net", "--map-root-user", sys.executable, *sys.argv]
    os.execvpe(command[0], command, os.environ | {"STEPWIRE_ISOLATED": "1"})


def made_up_answers(flow):
    names = sorted(set(re.findall(r"""\[\\?['"]+(\w+)\\?['"]+\]""", flow.read_text(encoding="utf-8"))))
    flat = dict.fromkeys(names, TEXT)
    return [TEXT, flat, dict.fromkeys(names, dict.fromkeys(names, [flat]))]  # noqa: RUF024


def as_text(answer):
    return answer if isinstance(answer, str) else json.dumps(answer)


def fitting(schema, answer):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: fitting(part, answer) for name, part in schema["properties"].items()}
    if schema.get("type") == "array":
        return [fitting(schema.get("items", {}), answer)] * 2
    simple = {"number": 1, "integer": 1, "boolean": True, "object": answer if isinstance(answer, dict) else {}}
    return simple.get(schema.get("type"), as_text(answer))


class MockedOutside:
    """Only the sandbox, the reading of an uploaded file and the flow's own Python are real."""

    def __init__(self, answer):
        self.answer, self.real = answer, Services()

    def is_real(self, call):
        tool = call.request["tool"] if call.kind == CallKind.TOOL else ""
        source = call.program.tools.get(tool.partition(".")[0])
        return call.kind == CallKind.CODE or tool in ("read_file", "date_time") or bool(source and source.python)

    def prepare(self, call):
        if self.is_real(call):
            self.real.prepare(call)
        call.idempotent = True

    async def perform(self, call, emit):
        if self.is_real(call):
            return await self.real.perform(call, emit)
        if call.kind == CallKind.MODEL:
            schema = call.request.get("schema")
            return Answer({"text": as_text(fitting(schema, self.answer) if schema else self.answer)})
        if call.kind == CallKind.DESCRIBE:
            offer = {"description": "Mocked.", "parameters": {"type": "object"}, "idempotent": True}
            return Answer([{"name": name.replace("*", "mocked"), **offer} for name in call.request["tools"]])
        return Answer(self.tool_result(call.request))

    def tool_result(self, request):
        arguments = request.get("args", {})
        if request["tool"] == "web_search":
            return [{"title": "A page", "url": "https://example.com/page", "text": TEXT, "date": None}] * 5
        if request["tool"] == "search_files":
            return [{"path": "notes.md", "line": 1, "text": TEXT, "score": 0.9, "citation": "[notes](notes.md)"}]
        body = as_text(self.answer) if arguments.get("read_as") else self.answer
        return {"status": 200, "url": "", "headers": {}, "body": body} if arguments.get("full") else body


def inputs_for(program, answer, folder):
    (upload := folder / "upload.txt").write_text(TEXT)
    required = {name: key for name, key in program.inputs.items() if key.required}
    return {
        name: ([upload] if key.items else upload) if key.takes_files else fitting(key.value_schema(), answer)
        for name, key in required.items()
    }


async def failure_of_run(graph, answer):
    """None if it finishes."""
    program, outside = load(graph), MockedOutside(answer)
    reply = mock.Mock(status_code=200, text=as_text(answer), json=lambda: answer)
    with (
        mock.patch("requests.Session.request", return_value=reply),
        mock.patch("urllib.request.urlopen", return_value=io.BytesIO(as_text(answer).encode())),
        mock.patch("time.sleep"),
    ):
        spec = RunSpec(inputs=inputs_for(program, answer, graph.parent))
        run = await launch.start(program, spec, record=False, outside=outside)
        result = await asyncio.wait_for(run.execute(), SECONDS_A_RUN)
    await outside.real.aclose()
    return None if result.status == "finished" else f"{result.error['node']}: {result.error['message'][:90]}"


def count_nodes(document):
    inner = (node["graph"] for node in document["nodes"] if isinstance(node.get("graph"), dict))
    return len(document["nodes"]) + sum(map(count_nodes, inner))


async def outcome_of(flow, report):
    for need, outcome in (("replacement", "has a placeholder"), ("package", "needs a Python package")):
        if gaps := [gap for gap in report.missing if gap.needs == need]:
            return outcome, gaps[0].why.partition(". ")[0]
    for answer in made_up_answers(flow):
        if (failure := await failure_of_run(report.graph, answer)) is None:
            return "runs to its end", ""
    return "fails", failure


async def main(folder):
    flows, outcomes, nodes, helpers, seconds = sorted(filter(is_flow_file, folder.iterdir())), Counter(), 0, 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"STEPWIRE_HOME": scratch, "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
        os.chdir(scratch)
        for flow in flows:
            began = time.perf_counter()
            report = import_flow(flow, Path(scratch, "graphs"), default_model=True)
            seconds += time.perf_counter() - began
            nodes, helpers = nodes + count_nodes(read_document(report.graph)), helpers + len(report.helpers)
            outcome, detail = await outcome_of(flow, report)
            outcomes[outcome] += 1
            print(f"{outcome:23} {flow.stem}  {detail}")
    print(f"\nOf {len(flows)} flows: " + "; ".join(f"{outcome}: {count}" for outcome, count in outcomes.most_common()))
    print(f"{helpers} of {nodes} nodes are helpers. Importing took {1000 * seconds / len(flows):.0f} ms a flow.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    isolate()
    asyncio.run(main(Path(sys.argv[1]).resolve()))
