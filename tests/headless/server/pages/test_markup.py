import pytest

from stepwire.headless.server.pages.markup import stretches


def nodes_of(text):
    [[stretch]] = stretches([text])
    return stretch["nodes"]


def inline(text):
    [[_, _, *nodes]] = nodes_of(text)
    return [node for node in nodes if node]


@pytest.mark.parametrize(
    "address",
    [
        "javascript:alert(1)",
        "data:text/html,x",
        "//example.com",
        "/operator",
        "https://bank.com@example.com",
        "file:///a",
        "mailto:a@b.c?attach=x",
    ],
)
def test_an_unsafe_link_is_text(address):
    assert "".join(node for node in inline(f"[here]({address})") if isinstance(node, str)) == f"here ({address})"


def test_html_is_text():
    assert inline("<img src=x onerror=alert(1)>") == ["<img src=x onerror=alert(1)>"]


def test_a_picture_is_a_link_that_says_where_it_leads():
    link, place = inline("![a cat](https://example.com/c.png?secret=1)")
    assert (link, place[2]) == (
        ["a", {"href": "https://example.com/c.png?secret=1"}, "Picture: ", "a cat"],
        " (example.com)",
    )


def test_a_path_is_a_citation_and_a_bare_address_a_link():
    assert inline("[p. 2](a%20b.pdf#page=2)") == [["cite", {"target": "a%20b.pdf#page=2"}, "p. 2"]]
    assert inline("See https://a.example/b.") == [
        "See ",
        ["a", {"href": "https://a.example/b"}, "https://a.example/b"],
        ".",
    ]


def test_a_cell_without_a_heading_is_kept():
    assert ["td", {}, "extra"] in nodes_of("| a |\n|---|\n| 1 | extra |")[0][3][2]


def test_stretches_add_up_to_the_text_and_an_intricate_one_stays_plain():
    text = "word " * 300 + "\n\n" + ">" * 100 + " deep"
    [[first, second]] = stretches([text])
    assert first["text"] + second["text"] == text and first["nodes"] and second["nodes"] is None
