from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import BaseModel

import stepwire
from stepwire.files import Holder
from stepwire.graph.program import build_program
from support.graphs import call, document, finish
from support.with_files import FILE, file_value

DATA = b"\xff\x00 not text"


def outcome(tool, given="{{ doc }}"):
    graph = document("start-it-done", {"doc": FILE}, it=call("tool", {"doc": given}), done=finish("it"))
    return stepwire.run(build_program(graph, functions={"tool": tool}), {"doc": stepwire.File(DATA, "scan.bin")})


class Mail(BaseModel):
    body: bytes
    attached: list[Path]


def as_path(doc: Path | None = None):
    return doc.name == "scan.bin" and doc.read_bytes() == DATA


def as_str(doc: str):
    return Path(doc).read_bytes() == DATA


async def as_bytes(doc: bytes):
    return doc == DATA


def as_file(doc: stepwire.File):
    return (doc.name, doc.size, doc.read()) == ("scan.bin", len(DATA), DATA)


def as_value(doc):
    return stepwire.File(doc).read() == DATA


@pytest.mark.parametrize("tool", [as_path, as_str, as_bytes, as_file, as_value])
def test_a_file_arrives_as_the_hint_asks_and_only_if_the_run_has_it(tool):
    assert outcome(tool).outputs == {"it": True}
    elsewhere = Holder.of_run("another").keep(b"private")
    assert "was not given" in outcome(tool, elsewhere).error["message"]


def test_files_inside_a_model_arrive_too():
    def tool(doc: Mail):
        return doc.body == DATA and [path.read_bytes() for path in doc.attached] == [DATA, DATA]

    assert outcome(tool, {"body": "{{ doc }}", "attached": ["{{ doc }}", "{{ doc }}"]}).outputs == {"it": True}


def test_a_path_is_never_taken_for_a_file_argument():
    assert "should be a file" in outcome(as_file, __file__).error["message"]


def test_a_tool_changes_only_its_copy_which_is_then_removed():
    def tool(doc: Path):
        doc.write_text("changed")
        return {"copy": doc, "folder": doc.parent}

    result = outcome(tool).outputs["it"]
    assert stepwire.File(result["copy"]).read() == b"changed" and not Path(result["folder"]).exists()
    assert stepwire.File(file_value(DATA)).read() == DATA


def test_files_in_a_result_become_values():
    @dataclass
    class Report:
        title: str
        pages: list

    def tool(doc):
        return Report("May", [b"%PDF-1.7", stepwire.File(b"a,b", "../rows.csv")])

    report = outcome(tool).outputs["it"]
    assert report["title"] == "May"
    assert [(page["name"], page["media_type"]) for page in report["pages"]] == [
        ("file.pdf", "application/pdf"),
        ("rows.csv", "text/csv"),
    ]
