import pytest

from stepwire.debug.sources import Source, Sources
from stepwire.engine.spec import RunSpec
from stepwire.graph.file import save_document
from stepwire.graph.program import load_program
from support.graphs import document

OWN = {"name": "own.pdf", "media_type": "application/pdf", "size": 1, "sha256": "a" * 64}


@pytest.fixture
def program(tmp_path):
    (docs := tmp_path / "docs").mkdir()
    for name in ("a b.md", ".hidden"):
        (docs / name).write_text("text")
    save_document(document("start-done", top={"access": {"folder": "docs"}}), tmp_path / "graph.json")
    (docs / "link.md").symlink_to(tmp_path / "graph.json")
    return load_program(tmp_path / "graph.json")


def test_the_folders_files_and_the_runs_own_are_found(program, tmp_path):
    sources = Sources(program, RunSpec(inputs={"papers": [OWN]}), None)
    assert sources.find_linked("a%20b.md#line=3") == Source((tmp_path / "docs" / "a b.md").resolve(), line=3)
    assert sources.find_linked("own.pdf#page=2") == Source(OWN, page=2)


@pytest.mark.parametrize(
    "address", ["../graph.json", "%2E%2E/graph.json", "link.md", ".hidden", "gone.md", "a%00", "."]
)
def test_nothing_else_is(program, address):
    assert Sources(program, RunSpec(), None).find_linked(address) is None


def test_a_run_from_elsewhere_opens_no_folder(program):
    assert Sources(program, RunSpec(labels={"imported": "a.run"}), None).find_linked("a%20b.md") is None
    assert Sources(program, RunSpec(), None, ran_here=False).find_linked("a%20b.md") is None
