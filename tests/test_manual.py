"""The README and the pages under docs/. Their examples are run by tests/journeys/test_manual_examples.py."""

import json
import re
import shlex

import pytest

from stepwire.graph.checks import check
from stepwire.graph.validation import parse_node
from stepwire.headless.cli.parser import command_parser
from support.manual import PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def examples(language):
    return [(page.name, block.body) for page in PAGES for block in blocks(page) if block.language == language]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


@each_page
def test_a_wire_is_never_called_an_edge(page):
    assert not re.search(r".*\bedges?\b.*", prose(page), re.IGNORECASE)


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}


def test_the_graphs_and_nodes_that_are_shown_are_valid():
    for page, text in examples("json"):
        example = json.loads(text if text.startswith("{") else f"{{{text}}}")
        if "edges" in example:
            assert [one for one in check(example) if one.severity == "error"] == [], page
        elif "type" in example:
            assert parse_node(example).id == example["id"], page


def test_commands_that_need_a_cluster_or_a_file_of_yours_are_spelt_right():
    lines = [line for _, text in examples("sh") for line in text.splitlines() if line.startswith("stepwire ")]
    for line in lines:
        _, *words = shlex.split(line, comments=True)
        assert not command_parser(words[0]).parse_known_args(words)[1], line
