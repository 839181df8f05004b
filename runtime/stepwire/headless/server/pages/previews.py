"""Documents as a page shows them: drawn or read here, so that a browser never opens a stranger's file."""

from __future__ import annotations

import asyncio
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from stepwire.debug.sources import Source, Sources
from stepwire.errors import Failure
from stepwire.graph.settings import Settings
from stepwire.headless.server import files
from stepwire.headless.server.errors import HttpError
from stepwire.headless.server.web import json_response, read_body
from stepwire.journal.store import Journal
from stepwire.runs.visitors.passages import passages_at
from stepwire.services.search.citations import Citation, cited
from stepwire.values.files import FileValue

_MOST_CHARACTERS = 200_000


class Preview(TypedDict, total=False):
    pages: int
    picture: str
    """A data: URL."""
    text: str


class Cited(Settings):
    target: str = Field(max_length=4000, description="The target of a Markdown link.")


async def of_file(file: FileValue, run: str, page: int) -> Response:
    source, path = Source(file), files.path_of(file, run)
    try:
        return json_response(await asyncio.to_thread(_read, source, path, page))
    except Failure:
        raise HttpError(415, f"{source.name} cannot be shown here. Download it instead.") from None


async def citation_in(request: Request) -> Citation | None:
    return cited((await read_body(request, Cited)).target)


async def of_citation(citation: Citation | None, journal: Journal, runs: Iterable[str]) -> Response:
    """The passages that the first of these runs found there, with the picture of their page if they share one."""
    for run in runs:
        stored = journal.open(run)
        if citation and (hits := passages_at(stored, citation)):
            preview = Preview(pages=1, text="\n\n[…]\n\n".join(hit["text"] for hit in hits))
            source, pages = Sources(stored.program, stored.spec, None).find(citation), {hit.get("page") for hit in hits}
            if source and source.has_pictures and len(pages) == 1:
                with suppress(Failure):
                    preview["picture"] = await asyncio.to_thread(_drawn, source, source.path(), pages.pop() or 1)
            return json_response(preview)
        await asyncio.sleep(0)
    raise HttpError(404, "This source cannot be shown: no search in this conversation found it.")


def _read(source: Source, path: Path, page: int) -> Preview:
    from stepwire.services import documents

    if source.has_pictures:
        return {"pages": documents.page_count(path, source.name), "picture": _drawn(source, path, page)}
    text = documents.read(path, source.name).text
    return {
        "pages": 1,
        "text": text[:_MOST_CHARACTERS] + "\n\n[Download the file for the rest.]" * (len(text) > _MOST_CHARACTERS),
    }


def _drawn(source: Source, path: Path, page: int) -> str:
    from stepwire.services import documents

    picture = documents.picture(path, source.name, page)
    return f"data:{picture.media_type};base64,{b64encode(picture.data).decode()}"
