"""The body of an HTTP request, made from a value."""

from __future__ import annotations

from typing import Any, Literal

import httpx

from stepwire.errors import Failure
from stepwire.files import Holder
from stepwire.values import Json, as_text, type_name
from stepwire.values.files import files_in, is_file

SendAs = Literal["json", "form", "multipart"]

_BY_CONTENT_TYPE: dict[str, SendAs] = {"application/x-www-form-urlencoded": "form", "multipart/form-data": "multipart"}


def fields_of(values: dict[str, Json]) -> dict[str, list[str]]:
    """For a query or a form. A list repeats its name, and null is empty."""
    listed = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return {name: ["" if one is None else as_text(one) for one in each] for name, each in listed.items()}


def body_arguments(body: Json, send_as: SendAs | None, headers: httpx.Headers, files: Holder) -> dict[str, Any]:
    """For httpx's `build_request`. Mends the Content-Type in `headers`, and reads files, so it blocks."""
    if is_file(body):
        headers.setdefault("Content-Type", body["media_type"])
        return {"content": files.read(body)}
    if body is None or (isinstance(body, str) and send_as != "json"):
        return {"content": body}
    stated = headers.get("Content-Type", "").partition(";")[0].strip().lower()
    has_files = any(files_in(body))
    match send_as or _BY_CONTENT_TYPE.get(stated) or ("multipart" if has_files and not stated else "json"):
        case "json" | "form" if has_files:
            raise Failure("arguments", 'A file can be sent as the whole body, or as a field with send_as "multipart".')
        case "json":
            return {"json": body}
        case kind if not isinstance(body, dict):
            raise Failure("arguments", f"A {kind} body should be an object of fields, not {type_name(body)}.")
        case "form":
            return {"data": fields_of(body)}
        case _:
            headers.pop("Content-Type", None)  # httpx writes it, with the boundary.
            listed = ((name, value if isinstance(value, list) else [value]) for name, value in body.items())
            return {"files": [(name, _part(one, files)) for name, each in listed for one in each]}


def _part(value: Json, files: Holder) -> tuple[str, bytes, str] | tuple[None, str]:
    if is_file(value):
        return value["name"], files.read(value), value["media_type"]
    if any(files_in(value)):
        raise Failure("arguments", "In a multipart body, a file must be a field's value or an item of its list.")
    return None, "" if value is None else as_text(value)
