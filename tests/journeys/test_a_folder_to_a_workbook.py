"""The Folder to table pattern: by hand on a whole folder, and by itself on new files."""

import asyncio
import base64
import json
import re

import pytest
from python_calamine import CalamineWorkbook

from stepwire.graph.checks import check
from stepwire.graph.editing import edits
from stepwire.graph.editing.document_pattern import DOCUMENTS_TO_WORKBOOK
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.placing import place
from stepwire.graph.editing.triggers import add_trigger
from stepwire.headless.export import export_graph
from support.graphs import document
from support.made_documents import locked_pdf, pdf, picture
from support.triggered import at_rest, hosted

FIELDS = {"seller": "Birch", "number": "007", "date": "2026-11-03", "total": 317.5, "currency": "EUR"}


def reading(body):
    """A photo is doubtful, and a PDF gives the total that is in it."""
    part = body["messages"][-1]["content"]
    if not (pdfs := [one["file"]["file_data"] for one in part if one["type"] == "file"]):
        assert any(one["type"] == "image_url" for one in part)
        return json.dumps(FIELDS | {"problem": "It is blurred."})
    total = re.search(rb"Total ([\d.]+)", base64.b64decode(pdfs[0].partition(",")[2]))[1]
    return json.dumps(FIELDS | {"total": float(total), "problem": ""})


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


@pytest.fixture
def graph(inbox):
    placed = place(GraphIndex(edits.new_graph()), DOCUMENTS_TO_WORKBOOK, (260, 0))
    return placed.data | {"access": {"folder": str(inbox), "data": []}}


def totals(path):
    header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    return {row[0]: row[header.index("total")] for row in rows}


def test_one_damaged_file_loses_nothing_and_its_replacement_costs_one_call_and_no_question(bench, serve, inbox, graph):
    server, workbook = serve(reading), inbox / "results" / "documents.xlsx"
    files = {"b.pdf": pdf("Total 5.25"), "c.JPG": picture("JPEG"), "d.png": picture(), "z.pdf": pdf("Total 9")[:200]}
    for name, content in (files | {"Thumbs.db": b"\0", "~$notes.docx": b"\0"}).items():
        (inbox / name).write_bytes(content)
    assert check(graph) == []

    first = bench.run(graph)
    jpeg, png = sorted(first.waiting, key=lambda question: question["prompt"])
    assert (jpeg["prompt"], jpeg["documents"][0]["name"]) == ("c.JPG: It is blurred.", "c.JPG")
    bench.resume(first, {png["step"]: "reject"})
    done = bench.resume(first, {jpeg["step"]: FIELDS | {"total": 4.4, "choice": "accept"}})
    assert totals(workbook) == {"b.pdf": 5.25, "c.JPG": 4.4, "d.png": "", "z.pdf": ""}
    assert done.outputs["workbook"]["name"] == "documents.xlsx" and len(server.requests) == 3
    assert [(one["file"], "damaged" in one["problem"]) for one in done.outputs["unread"]] == [("z.pdf", True)]

    (inbox / "z.pdf").unlink()
    (inbox / "a.pdf").write_bytes(pdf("Total 9"))  # Every other file moves one place down the list.
    second = bench.rerun(first, graph, allow_effects=True)
    assert (second.status, second.outputs["unread"], len(server.requests)) == ("finished", [], 4)
    assert totals(workbook) == {"a.pdf": 9, "b.pdf": 5.25, "c.JPG": 4.4, "d.png": ""}

    (inbox / "c.JPG").write_bytes(picture("JPEG", text="Another"))
    assert [question["prompt"] for question in bench.rerun(second, graph).waiting] == ["c.JPG: It is blurred."]


def test_new_files_are_added_to_one_workbook_across_a_restart(serve, tmp_path, inbox, graph):
    serve(reading)
    watching = add_trigger(GraphIndex(graph), "folder")
    watching["triggers"]["new_file"] |= {"quiet": 0.001, "concurrency": 4}

    async def serving(**files):
        async with hosted(tmp_path, watching) as triggers:
            for name, content in files.items():
                (inbox / f"{name}.pdf").write_bytes(content)
            for _ in range(3):
                await asyncio.sleep(0.002)
                await triggers.folders[0].look()
                await at_rest(triggers.folders[0].source)
            return {run.labels["trigger_file"] for run in triggers.folders[0].source.host.ledger.runs(10, None, None)}

    asyncio.run(serving(a=pdf("Total 1"), b=pdf("Total 2"), c=locked_pdf()))
    (inbox / "d.pdf").write_bytes(pdf("Total 4"))
    assert asyncio.run(serving()) == {"a.pdf", "b.pdf", "c.pdf", "d.pdf"}
    assert totals(inbox / "results" / "arrivals.xlsx") == {"a.pdf": 1, "b.pdf": 2, "c.pdf": "", "d.pdf": 4}


def test_an_export_takes_no_invoice_and_says_where_they_go(tmp_path, inbox, graph):
    (inbox / "private.pdf").write_bytes(pdf("Total 1"))
    (path := tmp_path / "mine" / "g.json").parent.mkdir()
    path.write_text(json.dumps(add_trigger(GraphIndex(graph), "folder")))
    exported = export_graph(path, tmp_path / "out")
    readme = (exported.folder / "README.md").read_text()
    assert (exported.files, exported.command) == (["graph/g.json"], "serve")
    assert "each new file in `external/1`" in readme and "writes files in `external/1`" in readme
    assert readme.count('-v "$PWD/external/1:/app/external/1"') == 1


def test_in_a_wire_the_pattern_brings_no_second_end():
    data = document("start-done", top={"access": {"folder": "."}})
    placed = place(GraphIndex(data), DOCUMENTS_TO_WORKBOOK, (260, 0), EdgeId("start", "next", "done")).data
    assert GraphIndex(placed).with_role("end") == ["done"] and check(placed) == []
