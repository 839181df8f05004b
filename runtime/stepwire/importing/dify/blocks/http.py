"""The HTTP request block."""

from __future__ import annotations

import json
import re
from base64 import b64encode

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.servers import allow_host, with_constants
from stepwire.importing.dify.fields import Fields, Unsupported
from stepwire.importing.dify.flow import REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import template_of
from stepwire.importing.dify.values import Value
from stepwire.values import Json

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_DIFY_TIMEOUT = 60
_TEXT_OR_BARE_VARIABLE = re.compile(rf'"(?:[^"\\]|\\.)*+"|{REFERENCE.pattern}', re.DOTALL)
_BARE = "\0"
"""Marks a variable that stood outside quotes in a JSON body."""
_REQUIRE_SUCCESS = """# Fails unless the status is 2xx
if not 200 <= response["status"] < 300:
    raise RuntimeError(f"Request failed with status code {response['status']}")
response"""


def http_request(site: Site) -> None:
    data = site.data
    data.ignore("variables", "ssl_verify")
    if (method := data.text("method", "get").upper()) not in _METHODS:
        raise Unsupported(f"The HTTP tools do not send {method}. Write a Python tool.")
    headers = {name: _text(site, value) for name, value in _pairs(data.text("headers"))} | _authorization(site)
    query: dict[str, list[str]] = {}
    for name, value in _pairs(data.text("params")):
        query.setdefault(name, []).append(_text(site, value))
    body = _body(site, data.part("body"), headers)
    # Dify takes any status for a result, unless the block retries or handles errors.
    is_strict = bool(data.raw.get("error_strategy") or Fields(data.raw.get("retry_config")).get("retry_enabled"))
    is_full = not is_strict or site.is_read("status_code", "headers")
    is_get = method == "GET" and not body
    arguments = {
        "method": None if is_get else method,
        "url": _text(site, data.text("url").strip()),
        "query": {name: values[0] if len(values) == 1 else values for name, values in query.items()},
        "headers": headers,
        "full": is_full,
    }
    timeouts = Fields(data.get("timeout"))
    site.add(
        "tool",
        tool="http_get" if is_get else "http_request",
        args={name: value for name, value in arguments.items() if value} | body,
        timeout=max(timeouts.number("read"), 0) or _DIFY_TIMEOUT,
    )
    allow_host(site, data.text("url").strip())
    key = site.id
    if is_strict and is_full:
        key = site.helper("ok", "code", source=_REQUIRE_SUCCESS, inputs={"response": inserting(site.id)})
    content = f"{key}.body" if is_full else key
    site.gives(body=Value(f"{content} | string", "string"))
    site.gives(files=Value(f"[{content}] if {content}.sha256 is defined else []", "array[file]"))
    site.gives(status_code=Value(f"{key}.status", "number"), headers=Value(f"{key}.headers", "object"))
    site.result.shape = lambda given: _response(given) if is_full else given.get("body", "")
    site.differs_everywhere("A JSON response may be spaced otherwise as text, and a status of 429 or 5xx always fails.")
    if data.raw.get("ssl_verify") is False:
        site.differs("The server's certificate is checked.")


def _response(outputs: dict[str, Json]) -> Json:
    return {"status": outputs.get("status_code"), "headers": outputs.get("headers"), "body": outputs.get("body", "")}


def _text(site: Site, text: str) -> str:
    return template_of(site, text, may_be_secret=True)


def _pairs(lines: str) -> list[tuple[str, str]]:
    pairs = [(name.strip(), value.strip()) for name, _, value in (line.partition(":") for line in lines.splitlines())]
    return [(_fixed_name(name), value) for name, value in pairs if name]


def _fixed_name(name: str) -> str:
    if REFERENCE.search(name):
        raise Unsupported("A variable names one of its headers or fields. Use the tool http_request.")
    return name


def _authorization(site: Site) -> dict[str, str]:
    authorization = Fields(site.data.get("authorization"))
    if authorization.text("type") != "api-key":
        return {}
    config = authorization.part("config")
    scheme, key = config.text("type", "bearer"), config.text("api_key").strip()
    if scheme == "basic" and not REFERENCE.search(login := with_constants(site, key)):
        key = b64encode(login.encode()).decode() if ":" in login else login
    elif scheme == "basic":
        site.differs("Its login is sent as it is, so give that in base64.")
    if REFERENCE.search(key):
        given = _text(site, key)
    else:
        given = inserting(f"secrets.{site.draft.keys.secret_for(f'{site.id} key', key)}")
    return {config.text("header", "Authorization"): {"bearer": "Bearer ", "basic": "Basic "}.get(scheme, "") + given}


def _body(site: Site, body: Fields, headers: dict[str, str]) -> dict[str, Json]:
    """Arguments for the tool. Adds to the headers."""
    kind, listed = body.text("type", "none"), body.get("data")
    if isinstance(listed, str):  # The block's first version.
        lines = _pairs(listed) if "form" in kind else [("", listed)]
        listed = [{"key": name, "value": value} for name, value in lines]
    entries = Fields({"data": listed}).parts("data")
    if kind == "none" or not entries:
        return {}
    if kind in ("form-data", "x-www-form-urlencoded"):
        fields = {_fixed_name(entry.text("key")): _field(site, entry) for entry in entries if entry.text("key")}
        return {"body": fields, "send_as": "multipart" if kind == "form-data" else "form"}
    if kind == "binary":
        return {"body": inserting(site.value(entries[0].selector("file")).code)}
    if kind == "json" and (value := _json_body(site, entries[0].text("value"))):
        return {"body": value, "send_as": "json"}
    if "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = "application/json" if kind == "json" else "text/plain"
    if kind == "json":
        site.differs("Its body is sent as it is written. Dify first mended it, if it was not valid JSON.")
    return {"body": _text(site, entries[0].text("value"))}


def _field(site: Site, entry: Fields) -> str:
    if entry.text("type") == "file":
        return inserting(site.value(entry.selector("file")).otherwise("[]"))
    return _text(site, entry.text("value"))


def _json_body(site: Site, text: str) -> Json:
    """The body as a value, so that a quote in a variable cannot break it. None if it must stay a text."""

    def quoted(found: re.Match[str]) -> str:
        return json.dumps(_BARE + found[1]) if found[1] else found[0]

    def filled(value: Json) -> Json:
        if isinstance(value, dict):
            return {_fixed_name(key): filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, str) or not value.startswith(_BARE):
            return _text(site, value) if isinstance(value, str) else value
        variable = site.value(tuple(value[1:].split(".")), may_be_secret=True)
        if variable.type == "string" and not variable.is_secret:
            raise ValueError  # It may hold JSON.
        return inserting(variable.otherwise("none"))

    try:
        value = json.loads(_TEXT_OR_BARE_VARIABLE.sub(quoted, text), strict=False, parse_constant=int)
        return filled(value) if isinstance(value, dict | list) else None
    except (ValueError, RecursionError):
        return None
