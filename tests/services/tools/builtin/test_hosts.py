import httpx
import pytest

from stepwire.services.tools.builtin.hosts import refusal

ESCAPES = ["..", "%2e%2e", ".%2E", "%252e%252e", "..;x", "a%2f..%2f..", "a\\..\\..", "a%5c..%5c..", "..%20", "..%00"]


@pytest.mark.parametrize(
    ("entry", "url", "allowed"),
    [
        ("API.shop.test", "https://api.shop.test./x", True),
        ("shop.test", "https://api.shop.test/", False),
        ("shop.test", "https://shop.test.other.test/", False),
        ("*.shop.test", "https://a.b.shop.test/", True),
        ("*.shop.test", "https://myshop.test/", False),
        ("bücher.test", "https://xn--bcher-kva.test/", True),
        *[(entry, "https://shop.test/", False) for entry in ("", "*", "*.", "ftp://shop.test", "shop.test:x")],
        ("shop.test", "http://shop.test:80/", True),
        ("shop.test", "https://shop.test:443/a%2f..%2fb", True),
        ("shop.test", "https://shop.test:8443/", False),
        ("shop.test", "http://shop.test:443/", False),
        ("*.shop.test", "http://a.shop.test:6379/", False),
        ("shop.test:443", "https://shop.test/", True),
        ("shop.test:443", "http://shop.test/", False),
        ("shop.test:*", "http://shop.test:6379/", True),
        ("[::1]:*", "http://[::1]:8000/", True),
        ("[::1]", "http://[::1]:8000/", False),
        ("https://shop.test", "https://shop.test/any", True),
        ("HTTPS://shop.test/", "http://shop.test/", False),
        ("https://shop.test:*/v1", "https://shop.test:8443/v1", True),
        ("https://*.shop.test/v1", "https://a.shop.test/v1", True),
        ("https://shop.test/v1?key=1#top", "https://shop.test/v1?next=/../a", True),
        ("https://shop.test/v1/", "https://shop.test/v1/group%2Fproject/a..b", True),
        ("https://shop.test/é", "https://shop.test/%C3%A9/a", True),
        ("https://shop.test/v1", "https://shop.test:8443/v1", False),
        ("https://shop.test/v1", "https://shop.test/v1-admin", False),
        ("https://shop.test/v1", "https://shop.test/v1%2fa", False),
        ("https://shop.test/v1", "https://shop.test//v1", False),
        ("shop.test/v1", "http://shop.test/v1/a", True),
        ("shop.test/v1", "http://shop.test/", False),
        *[("https://shop.test/v1", f"https://shop.test/v1/{escape}/admin", False) for escape in ESCAPES],
    ],
)
def test_what_an_entry_allows(entry, url, allowed):
    assert (refusal(httpx.URL(url), [entry]) is None) == allowed


@pytest.mark.parametrize(
    ("hosts", "url", "entry"),
    [
        ([], "https://shop.test/a?key=1", "shop.test"),
        (["shop.test"], "http://shop.test:8000/a", "shop.test:8000"),
        (["https://shop.test/v1"], "https://me:word@shop.test/v2/a?key=1", "https://shop.test/v2/a"),
    ],
)
def test_a_refusal_names_an_entry_that_would_allow_the_address(hosts, url, entry):
    assert f'Add "{entry}"' in refusal(httpx.URL(url), hosts)
    assert refusal(httpx.URL(url), [entry]) is None
