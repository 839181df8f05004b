"""Visitors' links, and the passes that they give out.

A *link* opens one served graph to whoever has its *secret*. Each browser exchanges that secret for a *pass*, which
names one visitor. Both are signed with the link's own key, so no visitor is stored and revoking the link ends them all:

    secret    LINK.SIGNATURE
    pass      LINK.VISITOR.SIGNATURE
"""

from __future__ import annotations

import hmac
import os
import re
import time
from typing import NamedTuple

from pydantic import Field

from stepwire import home, sqlite
from stepwire.graph.settings import Settings
from stepwire.values import digest

REVOKED = "This link does not work any more. Ask whoever gave it to you for a new one."

_FORMAT_1 = (
    """CREATE TABLE links (
        id TEXT PRIMARY KEY, graph TEXT NOT NULL, name TEXT NOT NULL, made REAL NOT NULL, key BLOB, limits TEXT NOT NULL
    )""",
    """CREATE TABLE spending (
        link TEXT, hour INTEGER, dollars REAL NOT NULL, bytes INTEGER NOT NULL, PRIMARY KEY (link, hour)
    ) WITHOUT ROWID""",
)
_CREDENTIAL = re.compile(r"(?P<link>[0-9a-f]{12})\.(?:(?P<visitor>[0-9a-f]{24})\.)?[0-9a-f]{32}")
_CONVERSATION = re.compile(r"visitor-(?P<link>[0-9a-f]{12})-[0-9a-f]{32}")
_HOUR = 3600


class LinkLimits(Settings):
    """Most are for all of a link's visitors together, since anyone who has the link can become a new visitor."""

    dollars_a_day: float = Field(
        5, ge=0, le=10**6, title="Dollars a day", description="What models may cost for all of its visitors."
    )
    messages_a_minute: int = Field(120, ge=1, le=10**6, title="Messages a minute, from all visitors")
    visitor_messages_a_minute: int = Field(20, ge=1, le=10**6, title="Messages a minute, from one visitor")
    upload_megabytes_a_day: int = Field(1000, ge=0, le=10**6, title="Megabytes of uploads a day")


class Link(NamedTuple):
    id: str
    graph: str
    """The mark of the served graph."""
    name: str
    made: float
    key: bytes | None
    """None once it is revoked."""
    limits: LinkLimits

    @property
    def secret(self) -> str:
        return self.signed(self.id)

    def new_pass(self) -> str:
        return self.signed(f"{self.id}.{os.urandom(12).hex()}")

    def signed(self, text: str) -> str:
        assert self.key is not None
        return f"{text}.{hmac.digest(self.key, text.encode(), 'sha256')[:16].hex()}"


class Visitor(NamedTuple):
    link: Link
    id: str
    """Empty for someone who has shown the link's secret, and has no pass yet."""

    def conversation(self, thread: str) -> str:
        """A visitor names their threads as they like, and no name leads to someone else's conversation."""
        return f"visitor-{self.link.id}-{digest([self.id, thread])[:32]}"


class Spent(NamedTuple):
    dollars: float
    bytes: int


def link_of(conversation: str | None) -> str | None:
    """The id of the link through which a conversation is held, if it is a visitor's."""
    return found["link"] if (found := _CONVERSATION.fullmatch(conversation or "")) else None


class Links(sqlite.Database):
    """Nothing is cached, so servers that share a data folder agree at once on what is revoked and what is spent."""

    def __init__(self) -> None:
        path = home.data_folder() / "links.sqlite"
        super().__init__(path, [_FORMAT_1], f"the links in {path}")
        # Each model call is charged, and must not wait for the disk. `_write_for_good` does.
        self.rows("PRAGMA synchronous = NORMAL")

    def make(self, graph: str, name: str, limits: LinkLimits) -> Link:
        link = Link(os.urandom(6).hex(), graph, name, time.time(), os.urandom(32), limits)
        self._write_for_good("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", *link[:-1], limits.model_dump_json())
        return link

    def set_limits(self, link: Link, limits: LinkLimits) -> Link:
        self._write_for_good("UPDATE links SET limits = ? WHERE id = ?", limits.model_dump_json(), link.id)
        return link._replace(limits=limits)

    def revoke(self, link: Link) -> None:
        """Its limits stay, for the runs that an operator still carries on."""
        self._write_for_good("UPDATE links SET key = NULL WHERE id = ?", link.id)

    def find(self, link_id: str) -> Link | None:
        return next(iter(self._links("id = ?", link_id)), None)

    def is_revoked(self, link: Link) -> bool:
        return not self.rows("SELECT 1 FROM links WHERE id = ? AND key IS NOT NULL", link.id)

    def in_use(self) -> list[Link]:
        """Newest first."""
        return self._links("key IS NOT NULL ORDER BY made DESC")

    def holder_of(self, credential: str) -> Visitor | None:
        """Whom a secret or a pass stands for. None if it is made up, or its link is revoked."""
        if not (found := _CREDENTIAL.fullmatch(credential)) or not (link := self.find(found["link"])) or not link.key:
            return None
        is_genuine = hmac.compare_digest(link.signed(credential.rpartition(".")[0]), credential)
        return Visitor(link, found["visitor"] or "") if is_genuine else None

    def charge(self, link_id: str, dollars: float = 0, uploaded_bytes: int = 0) -> None:
        added = "dollars = dollars + excluded.dollars, bytes = bytes + excluded.bytes"
        query = f"INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT (link, hour) DO UPDATE SET {added}"
        self.rows(query, link_id, time.time() // _HOUR, dollars, uploaded_bytes)

    def spent(self, link_id: str) -> Spent:
        """In this hour and the 24 before it."""
        query = "SELECT total(dollars), coalesce(sum(bytes), 0) FROM spending WHERE link = ? AND hour >= ?"
        return Spent(*self.rows(query, link_id, time.time() // _HOUR - 24)[0])

    def _links(self, where: str, *values: object) -> list[Link]:
        rows = self.rows(f"SELECT id, graph, name, made, key, limits FROM links WHERE {where}", *values)
        return [Link._make([*fields, LinkLimits.model_validate_json(limits)]) for *fields, limits in rows]

    def _write_for_good(self, query: str, *values: object) -> None:
        self.rows("PRAGMA synchronous = FULL")
        self.rows(query, *values)
        self.rows("PRAGMA synchronous = NORMAL")
