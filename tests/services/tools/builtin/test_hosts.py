import httpx
import pytest

from stepwire.services.tools.builtin import hosts as host_rules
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
        *[(entry, "https://shop.test/", False) for entry in ("", "*.", "ftp://shop.test", "shop.test:x")],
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


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "192.0.0.192",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:127.0.0.1",
        "::127.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_a_special_address_is_not_public(address):
    assert not host_rules.is_public(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800:21f::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"])
def test_an_ordinary_address_is_public(address):
    assert host_rules.is_public(address)


def test_any_public_host_keeps_to_the_default_ports_unless_told():
    refused = [host_rules.refusal(httpx.URL("https://shop.test:8443/"), [entry]) for entry in ("*", "*:8443", "*:*")]
    assert [bool(one) for one in refused] == [True, False, False]
    assert host_rules.refusal(httpx.URL("https://shop.test/"), ["*"]) is None
