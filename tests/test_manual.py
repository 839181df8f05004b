"""The README and the pages under docs/. The pages on headless use are run by tests/headless/test_manual_examples.py."""

import json
import re
from pathlib import Path

import pytest

import stepwire
from stepwire.graph.checks import check
from stepwire.graph.program import build_program
from stepwire.settings import TINY_MODEL

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_readmes_example_answers(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("STEPWIRE_MODEL", TINY_MODEL)
    exec(blocks(PAGES[0], "python")[0], {})
    assert re.fullmatch(r"finished .*Paris.*\n", capsys.readouterr().out)


def test_the_graph_files_example_counts_to_three():
    graph = json.loads(blocks(ROOT / "docs" / "graph-file.md", "json")[0])
    assert (check(graph), stepwire.run(build_program(graph)).outputs) == ([], {"seen": [1, 2, 3]})
