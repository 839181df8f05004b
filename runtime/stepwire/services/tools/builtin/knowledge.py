"""The tool that searches the graph's folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from stepwire.errors import Failure
from stepwire.services.documents.limits import MAX_TEXT_BYTES as MAX_BYTES
from stepwire.services.search.passages import Passage, best_passages
from stepwire.services.service import Attempt
from stepwire.services.tools.builtin.files import Count
from stepwire.services.tools.builtin.folder import explained, folder_of, matching_files
from stepwire.services.tools.declare import idempotent
from stepwire.values import brief


@idempotent
def search_files(attempt: Attempt, query: str, pattern: str = "*", limit: Count = 5) -> list[Passage]:
    """Search a folder of text documents for words, and give the best passages with their paths and lines.

    Args:
        query: Words or a question.
        pattern: Only paths like this, such as *.md or reports/*.
        limit: The most passages to give.
    """
    return best_passages(query, _texts(folder_of(attempt), pattern), limit)


def _texts(root: Path, pattern: str) -> Iterator[tuple[str, str]]:
    skipped = []
    for name, file in matching_files(root, pattern):
        try:
            with explained(name), open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                if os.fstat(stream.fileno()).st_size > MAX_BYTES:
                    raise Failure("tool", f"{brief(name)} is larger than {MAX_BYTES:,} bytes.")
                text = stream.read().decode("utf-8-sig")
            yield name, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        except Failure as failure:
            skipped.append(failure.message)
    if skipped:
        print("Not searched:", *skipped, sep="\n")
