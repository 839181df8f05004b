import gzip

import pytest

from stepwire.files import local_path
from support.made_documents import pdf


@pytest.mark.parametrize(
    ("kind", "text", "encoding"),
    [
        ("text/html", '<meta charset="shift_jis">本日は晴天です', "shift_jis"),
        ("text/plain; charset=windows-1251", "Привет", "cp1251"),
        ("text/plain; charset=ISO-8859-1", "Größe – 5 €", "utf-8"),
        ("text/plain; charset=utf-8", "Größe und Preis", "cp1252"),
        ("text/plain; charset=nonsense", "Größe", "utf-8"),
        ("text/csv", "Größe,Preis", "utf-16"),
    ],
)
def test_text_is_not_garbled(shed, site, kind, text, encoding):
    site.reply(text.encode(encoding), kind)
    assert shed.value("http_get", url=site.url) == text


@pytest.mark.parametrize("kind", ["application/pdf", "application/octet-stream", "text/plain"])
def test_a_binary_reply_is_a_file_with_a_harmless_name(shed, site, kind):
    site.reply(pdf("Hello"), kind, Content_Disposition='attachment; filename="../../guide.pdf"')
    file = shed.value("http_get", url=site.url)
    assert (file["name"], file["media_type"], local_path(file).read_bytes()) == (
        "guide.pdf",
        "application/pdf",
        pdf("Hello"),
    )


@pytest.mark.parametrize(
    ("kind", "body"), [("text/html", b"<script>x()</script><p>Hello"), ("application/pdf", pdf("Hello"))]
)
def test_a_page_or_a_document_can_be_read_as_text(shed, site, kind, body):
    site.reply(body, kind)
    assert shed.value("http_get", url=site.url, read_as="text") == "Hello"


def test_the_status_and_the_headers_can_be_had(shed, site):
    site.reply(b'{"why": "gone"}', "application/json", 404, X_Left="7")
    reply = shed.value("http_get", url=site.url, full=True)
    assert (reply["status"], reply["headers"]["x-left"], reply["body"]) == (404, "7", {"why": "gone"})
    assert shed.error("http_get", url=site.url)["status"] == 404


@pytest.mark.parametrize(("packing", "cause"), [("gzip", "cut short"), ("br", "compressed as br")])
def test_a_reply_that_cannot_be_unpacked_whole_is_refused(shed, site, packing, cause):
    site.reply(gzip.compress(b"many words " * 1000)[:-20], Content_Encoding=packing)
    assert cause in shed.error("http_get", url=site.url)["message"]
