"""Files over HTTP: forms that bring them, and responses that give them back."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from stepwire.engine.spec import Result
from stepwire.errors import Failure, UsageError
from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.graph.program import Program
from stepwire.headless.server.errors import HttpError
from stepwire.headless.server.web import body_of
from stepwire.runs.text_inputs import typed
from stepwire.values import Json, brief
from stepwire.values.files import FileValue, files_in, media_type_of, plain_name

MOST_PARTS = 1000
# A browser must neither run nor show what a model or a stranger made, as if it were a page of this server.
_INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, no-store",
}


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@asynccontextmanager
async def form_inputs(request: Request, program: Program) -> AsyncIterator[dict[str, Json]]:
    """Each part is an input: a `File`, or a text that is read as `-i` reads it. The files last as long as the block."""
    form, holder = await _parsed(request), Holder.passing()
    try:
        inputs: dict[str, Json] = {}
        for name, part in form.multi_items():
            key = program.inputs.get(name)
            if isinstance(part, UploadFile) and not part.filename and not part.size:
                continue  # A browser sends this for a field in which no file was chosen.
            value = await _kept(part, holder) if isinstance(part, UploadFile) else typed(name, part, key)
            if key and key.items:
                inputs.setdefault(name, []).append(value)
            elif name in inputs:
                raise UsageError(f"{brief(name)} is given twice.")
            else:
                inputs[name] = value
        yield inputs
    finally:
        await form.close()
        await asyncio.to_thread(holder.release)


async def _kept(part: UploadFile, holder: Holder) -> File:
    try:
        return File(await asyncio.to_thread(holder.keep, part.file, part.filename or "", part.content_type))
    except Failure as failure:
        raise HttpError(413, failure.message) from None


async def _parsed(request: Request) -> FormData:
    limit, most_text = request.app.state.most_upload_bytes, request.app.state.most_bytes
    parser = MultiPartParser(
        request.headers, body_of(request, limit), max_files=MOST_PARTS, max_fields=MOST_PARTS, max_part_size=most_text
    )
    try:
        return await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise HttpError(400, f"The form cannot be read: {error}") from None


def of_result(result: Result, digest: str) -> FileValue:
    """A file among the run's outputs, or one that an open question shows."""
    return among(files_in([result.outputs, result.waiting]), result.run, digest)


def among(shown: Iterable[FileValue], run: str, digest: str) -> FileValue:
    """Only a file that is shown, and that the run really has."""
    file = next((one for one in shown if one["sha256"] == digest), None)
    if file is None or not Holder.of_run(run).has(file):
        raise HttpError(404, f"Run {run} has no file {brief(digest, 70)} among its outputs or questions.")
    return file


def path_of(file: FileValue, run: str) -> Path:
    try:
        return Holder.of_run(run).path(file)
    except Failure:
        raise HttpError(404, f"The file '{plain_name(file['name'])}' is no longer kept.") from None


def download(file: FileValue, run: str) -> Response:
    name = plain_name(file["name"])
    media_type = media_type_of(name, stated=file["media_type"])
    return FileResponse(path_of(file, run), headers=_INERT | {"Content-Type": media_type}, filename=name)
