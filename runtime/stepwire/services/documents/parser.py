"""The process that parses files: `python -m stepwire.services.documents.parser`.

It reads `[job, arguments]` on each line of its input. It answers `["result", value]` or `["unreadable", why]`, perhaps
after some `["page", [done, total]]`.
"""

import json
import os
import signal
import sys
from collections.abc import Generator
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, TextIO

from stepwire.services.documents.limits import MAX_PARSER_BYTES, Unreadable

JOBS = {
    "pdf_text": "pdf:text",
    "pdf_pages": "pdf:page_count",
    "pdf_picture": "pdf:picture",
    "office_text": "office:text",
    "html_text": "office:html_text",
    "sheet": "office:sheet",
    "plain_sheet": "office:plain_sheet",
    "picture": "pictures:picture",
    "picture_text": "pictures:text",
}
"""A job that is a generator yields its progress."""


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides, and its end closes the input.
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_PARSER_BYTES, MAX_PARSER_BYTES))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not get among the replies.
    for line in sys.stdin.buffer:
        job, arguments = json.loads(line)
        try:
            _send(replies, "result", _result(job, arguments, replies))
        except Unreadable as error:
            _send(replies, "unreadable", str(error))
        except MemoryError:
            _send(replies, "unreadable", "needs too much memory to read.")
        except ImportError as error:
            _send(replies, "unreadable", f"needs a package that is not installed: {error.name}.")
        except Exception as error:
            cause = str(error).replace(str(arguments[0]), "it")[:200].rstrip(".")
            _send(replies, "unreadable", f"is damaged, too large, or not what its name says ({cause}).")


def _result(job: str, arguments: list[Any], replies: TextIO) -> object:
    result = resolve_name(f"{__package__}.{JOBS[job]}")(*arguments)
    while isinstance(result, Generator):
        try:
            _send(replies, "page", next(result))
        except StopIteration as stop:
            return stop.value
    return result


def _send(replies: TextIO, kind: str, content: object) -> None:
    print(json.dumps([kind, content]), file=replies, flush=True)


if __name__ == "__main__":
    main()
