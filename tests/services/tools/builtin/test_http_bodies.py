from email import message_from_bytes

import pytest

from support.graphs import call, document
from support.made_documents import picture

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_a_query_is_added_to_the_address_as_it_was_written(shed, site):
    shed.value("http_get", url=f"{site.url}/?sig=a%2Cb+c&tag=a&bare", query={"tag": ["b", "c & ü"], "on": True})
    assert site.seen[0].path == "/?sig=a%2Cb+c&tag=a&bare&tag=b&tag=c%20%26%20%C3%BC&on=true"


@pytest.mark.parametrize("how", [{"headers": FORM}, {"send_as": "form"}])
def test_fields_go_as_a_form(shed, site, how):
    shed.value("http_request", method="POST", url=site.url, body={"scope": "a b", "n": [1, 2]}, **how)
    assert (site.seen[0].headers["Content-Type"], site.seen[0].body) == (FORM["Content-Type"], b"scope=a+b&n=1&n=2")


def uploaded(shed, site, body, **more):
    shed.top["access"]["folder"] = "."
    (shed.folder / "a.png").write_bytes(picture())
    send = call("http_request", {"method": "POST", "url": site.url, "body": body, **more})
    return shed.run(document("start-f-send-done", f=call("get_file", {"path": "a.png"}), send=send))


@pytest.mark.parametrize("how", [{}, {"headers": {"Content-Type": "multipart/form-data"}}])
def test_fields_with_a_file_go_as_multipart(shed, site, how):
    uploaded(shed, site, {"title": "Scan", "scan": "{{ f }}"}, **how)
    head = f"Content-Type: {site.seen[0].headers['Content-Type']}\n\n".encode()
    parts = message_from_bytes(head + site.seen[0].body).get_payload()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in parts] == [
        (None, b"Scan"),
        ("a.png", picture()),
    ]


def test_a_file_can_be_the_whole_body_but_not_part_of_json(shed, site):
    uploaded(shed, site, "{{ f }}")
    assert (site.seen[0].headers["Content-Type"], site.seen[0].body) == ("image/png", picture())
    assert uploaded(shed, site, {"scan": "{{ f }}"}, send_as="json").error["kind"] == "arguments"
