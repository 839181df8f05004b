"""Turning the file values in a request into what one model takes, at the moment of sending.

| File | A model that takes PDFs | One that sees | One that does not |
|---|---|---|---|
| Picture | the picture, upright and shrunk to fit | the same | an error |
| PDF | the file | its pages, as pictures; a long one as text | its text |
| Any other document | its text | its text | its text |

A file in a tool's result never fails the call: the model is told why it cannot be shown.
"""

from __future__ import annotations

import asyncio
from base64 import b64encode
from typing import cast

from stepwire.errors import Failure, counted
from stepwire.files import files_of
from stepwire.services import documents
from stepwire.services.models.dialect import Abilities
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.service import Attempt
from stepwire.settings import VISION_MODEL
from stepwire.values import Json
from stepwire.values.files import FileValue, is_file, plain_name, size_text
from stepwire.values.messages import Message, Part, parts_of, text_of, text_part

MOST_PAGE_PICTURES = 20
MOST_PDF_PAGES = 100
MOST_PDF_BYTES = 20_000_000
"""Claude takes 100 pages, and a request of 32 MB, in which base64 makes a file a third larger."""
MOST_BYTES = 100_000_000
"""Of all that is attached to one request, as it is sent."""
_PDF = "application/pdf"


async def with_files(
    messages: list[Message], endpoint: Endpoint, abilities: Abilities, attempt: Attempt
) -> tuple[list[Message], list[str]]:
    """The messages to send, and a sentence for each file that goes in a form other than its own."""
    sender = _Sender(endpoint, abilities, attempt)
    with attempt.untimed():
        return await asyncio.to_thread(sender.messages, messages), list(dict.fromkeys(sender.notes))


class _Sender:
    def __init__(self, endpoint: Endpoint, abilities: Abilities, attempt: Attempt) -> None:
        self._model, self._abilities, self._files = endpoint.name, abilities, files_of(attempt.call)
        self._bytes = 0
        self.notes: list[str] = []

    def messages(self, messages: list[Message]) -> list[Message]:
        """Most protocols take only text from a tool, so its pictures follow the round's results, as the user's."""
        sent: list[Message] = []
        moved: list[Part] = []
        for one, following in zip(messages, [*messages[1:], None], strict=True):
            parts = [new for part in parts_of(one) for new in self._parts(part, one["role"] == "tool")]
            shown = [part for part in parts if part["type"] != "text"]
            if shown and one["role"] == "tool" and not self._abilities.pictures_in_results:
                moved += shown
                parts = [part for part in parts if part["type"] == "text"]
                parts.append(text_part("[The file follows, in the next message from the user.]"))
            sent.append(_with_parts(one, parts) if parts else one)
            if moved and (following is None or following["role"] != "tool"):
                sent.append({"role": "user", "content": [text_part("The files from the tools' results:"), *moved]})
                moved = []
        return sent

    def _parts(self, part: Part, from_tool: bool) -> list[Part]:
        if part["type"] != "attachment":
            return [part]
        if not is_file(file := part["file"]):
            raise Failure("arguments", "A message has an attachment that is not a file.")
        try:
            return self._file(file)
        except Failure as failure:
            if not from_tool:
                raise Failure("model", failure.message) from None
            self.notes.append(f"{plain_name(file['name'])} was not sent. {failure.message}")
            return [text_part(f"[{plain_name(file['name'])} cannot be shown to you.]")]

    def _file(self, file: FileValue) -> list[Part]:
        name, kind = plain_name(file["name"]), file["media_type"]
        if kind == _PDF:
            return self._pdf(file, name)
        if not kind.startswith("image/") or kind == "image/svg+xml":
            return [self._text(name, documents.read(self._files.path(file), name).text)]
        if not self._abilities.pictures:
            raise self._cannot_see(name)
        return [self._picture(file, name)]

    def _pdf(self, file: FileValue, name: str) -> list[Part]:
        path = self._files.path(file)
        pages = documents.page_count(path, name)
        if self._abilities.pdfs and pages <= MOST_PDF_PAGES and file["size"] <= MOST_PDF_BYTES:
            whole: Json = {"filename": name, "file_data": self._data_url(_PDF, self._files.read(file))}
            return [cast(Part, {"type": "file", "file": whole})]
        if self._abilities.pictures and pages <= MOST_PAGE_PICTURES:
            self.notes.append(f"{name} was sent as pictures of its {counted(pages, 'page')}.")
            return [self._picture(file, name, page) for page in range(1, pages + 1)]
        try:
            document = documents.read(path, name)
        except Failure as failure:
            if self._abilities.pictures or documents.NEEDS_OCR not in failure.message:
                raise
            raise self._cannot_see(f"{name}, which is a scan") from None
        why = "it is too long to send as pages" if self._abilities.pictures else "the model cannot see"
        self.notes.append(f"{name} was sent as its text alone: {why}.")
        if document.unread_pages:
            self.notes.append(f"{name} has {counted(len(document.unread_pages), 'scanned page')}, which went unread.")
        return [self._text(name, "\n\n".join(f"[Page {n}]\n{text}" for n, text in enumerate(document.pages, 1)))]

    def _picture(self, file: FileValue, name: str, page: int = 1) -> Part:
        picture = documents.picture(self._files.path(file), name, page)
        return {"type": "image_url", "image_url": {"url": self._data_url(picture.media_type, picture.data)}}

    def _text(self, name: str, text: str) -> Part:
        self._count(len(text))
        return text_part(f'<file name="{name}">\n{text}\n</file>')

    def _data_url(self, media_type: str, data: bytes) -> str:
        self._count(len(data))
        return f"data:{media_type};base64,{b64encode(data).decode()}"

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MOST_BYTES:
            raise Failure("model", f"The attached files come to over {size_text(MOST_BYTES)}. Send fewer at a time.")

    def _cannot_see(self, what: str) -> Failure:
        return Failure(
            "model",
            f"{self._model} cannot see pictures, so it cannot be sent {what}. Choose a model with vision, such as "
            f"the embedded {VISION_MODEL}. If this one has it, turn vision on in its profile.",
        )


def _with_parts(original: Message, parts: list[Part]) -> Message:
    """Parts that are all text go as one text, which is all that some servers take."""
    changed: Message = {**original, "content": parts}
    if parts != parts_of(original) and all(part["type"] == "text" for part in parts):
        changed["content"] = text_of(changed)
    return changed
