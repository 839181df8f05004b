"""The pages' own files, and what every response says to a browser."""

import httpx
import pytest

from stepwire.errors import UsageError
from stepwire.headless.server.access import listed_origins


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site.url, trust_env=False) as http:
        yield http


@pytest.mark.parametrize("path", ["/", "/operator", "/g/desk", "/g/nothing"])
def test_a_page_needs_no_credential_and_holds_nothing_of_a_graph(stranger, path):
    response = stranger.get(path)
    policy = response.headers["content-security-policy"]
    assert response.headers["content-type"].startswith("text/html") and "Lamp" not in response.text
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert policy.endswith("https://app.example.com" if path.startswith("/g/") else "frame-ancestors 'none'")
    assert response.headers["referrer-policy"] == "no-referrer" and "set-cookie" not in response.headers


def test_only_the_pages_own_files_are_served(stranger):
    script = stranger.get("/static/visitor.js")
    assert stranger.get("/static/visitor.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    for name in ("operator.html", "shell.py", "..%2Fshell.py"):
        assert stranger.get(f"/static/{name}").status_code in (401, 404)


def test_other_origins_are_refused_unless_listed(site, stranger):
    for origin in ("https://other.example.com", "null", "http://app.example.com", "http://127.0.0.1:1"):
        response = site.http.post("/runs", json={"graph": "order"}, headers={"Origin": origin})
        assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
    assert site.http.get("/graphs", headers={"Origin": site.url}).status_code == 200
    listed = {"Origin": "https://app.example.com"}
    asking = listed | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for response in (stranger.options("/g/desk/agent", headers=asking), site.http.get("/graphs", headers=listed)):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, listed["Origin"])


def test_an_origin_is_one_site():
    assert listed_origins(["https://A.example:443/", "http://localhost:3000"]) == [
        "https://a.example",
        "http://localhost:3000",
    ]
    for given in ("*", "example.com", "https://example.com/app", "https://a.example; script-src *"):
        with pytest.raises(UsageError, match="takes one site"):
            listed_origins([given])
