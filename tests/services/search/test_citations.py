import pytest

from stepwire.services.search.citations import Citation, cited


def test_a_link_names_the_file_and_the_place():
    assert Citation("care/kettle.pdf", page=3).link() == "[care/kettle.pdf, page 3](care/kettle.pdf#page=3)"
    assert Citation("a [b].md", line=12).link() == r"[a \[b\].md, line 12](a%20%5Bb%5D.md#line=12)"


@pytest.mark.parametrize(
    "citation", [Citation("Q1 (final) #2: 50%.pdf", page=2), Citation("手册.md", line=7), Citation("a")]
)
def test_any_name_comes_back_from_its_link(citation):
    assert cited(citation.link().rpartition("](")[2].removesuffix(")")) == citation


@pytest.mark.parametrize(
    "target", ["https://example.com/a.pdf#page=2", "/etc/a", "C:/a.pdf", "#top", "a.pdf#page=0", ""]
)
def test_other_links_cite_nothing(target):
    assert cited(target) is None
