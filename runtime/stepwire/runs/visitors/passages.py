"""What a citation opens: the passages that a search found there, and nothing else of the folder.

A visitor can talk a model into writing a link to any path, so the link itself gives no right to a file.
"""

from __future__ import annotations

from collections.abc import Iterator

from stepwire.engine.events import CallEnded, CallStarted
from stepwire.journal.store import StoredRun
from stepwire.services.search.citations import Citation, Hit
from stepwire.values.requests import CallKind

_SEARCH = "search_files"


def passages_at(stored: StoredRun, citation: Citation) -> list[Hit]:
    """Those on the cited page or line. If there are none, as when a model got the number wrong, all of that file."""
    in_file = list({hit["text"]: hit for hit in _hits(stored) if hit["path"] == citation.path}.values())
    return [hit for hit in in_file if (hit.get("page"), hit.get("line")) == citation[1:]] or in_file


def _hits(stored: StoredRun) -> Iterator[Hit]:
    searches = set()
    for event in stored.events:
        if isinstance(event, CallStarted) and event.kind == CallKind.TOOL and event.request["tool"] == _SEARCH:
            searches.add((event.step, event.number))
        elif isinstance(event, CallEnded) and (event.step, event.number) in searches:
            yield from event.answer.value if isinstance(event.answer.value, list) else ()
