"""Large values that the runs of a conversation have in common, such as its history, stored once for all of them.

A value's JSON is cut into *leaves* at places that depend on the text itself, so a history with one more message, or one
fewer at its front, has nearly the same leaves as before. Their digests are grouped into *branches* in the same way,
and so on up to one *root*. Leaves and branches are *pieces*, and are stored under their digests. A new turn therefore
adds its own text, and one branch on each level.

Invariant: a piece's `uses` is the number of runs that have it as a root, plus the number of times that stored branches
list it. It is deleted when that reaches 0. So no run depends on another, and no text outlives the last run that has it.
"""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_DIGEST_BYTES = 16
_SHORTEST_LEAF, _LONGEST_LEAF = 300, 1500
_CUTS = (b'",', b"\\n", b",")
"""Where a leaf may end, by preference: after a text, a line or any item."""
_USUAL_BRANCH, _LONGEST_BRANCH = 6, 24
_AT_ONCE = 500


class Piece(NamedTuple):
    level: int
    """0 for a leaf."""
    data: bytes
    """A stretch of JSON, or the digests of a branch's pieces."""

    def digest(self) -> bytes:
        return hashlib.sha256(bytes([self.level]) + self.data).digest()[:_DIGEST_BYTES]

    def children(self) -> list[bytes]:
        starts = range(0, len(self.data), _DIGEST_BYTES) if self.level else ()
        return [self.data[start : start + _DIGEST_BYTES] for start in starts]


class Tree:
    """One value, cut into pieces."""

    def __init__(self, data: bytes) -> None:
        self.pieces: dict[bytes, Piece] = {}
        level, digests = 0, self._added(0, _leaves(data))
        while len(digests) > 1:
            level += 1
            digests = self._added(level, _branches(digests))
        self.root = digests[0]

    def _added(self, level: int, contents: Iterable[bytes]) -> list[bytes]:
        pieces = [Piece(level, data) for data in contents]
        digests = [piece.digest() for piece in pieces]
        self.pieces.update(zip(digests, pieces, strict=True))
        return digests


def _leaves(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        end = start + _LONGEST_LEAF
        for cut in _CUTS:
            if (found := data.find(cut, start + _SHORTEST_LEAF, end)) >= 0:
                end = found + len(cut)
                break
        yield data[start:end]
        start = end


def _branches(digests: list[bytes]) -> Iterator[bytes]:
    branch: list[bytes] = []
    for digest in digests:
        branch.append(digest)
        if len(branch) == _LONGEST_BRANCH or (len(branch) > 1 and digest[0] % _USUAL_BRANCH == 0):
            yield b"".join(branch)
            branch = []
    if branch:
        yield b"".join(branch)


def store(database: sqlite3.Connection, run: int, tree: Tree) -> None:
    """For use inside a transaction, as `release` is. `run` is the run's number."""
    if not database.execute("INSERT OR IGNORE INTO roots VALUES (?, ?)", (run, tree.root)).rowcount:
        return
    pending = [tree.root]
    while pending:
        digest = pending.pop()
        if not database.execute("UPDATE pieces SET uses = uses + 1 WHERE digest = ?", (digest,)).rowcount:
            piece = tree.pieces[digest]
            database.execute("INSERT INTO pieces VALUES (?, 1, ?, ?)", (digest, *piece))
            pending += piece.children()


def release(database: sqlite3.Connection, run: int) -> None:
    """Delete the pieces that only this run uses."""
    pending = _roots(database, run)
    database.execute("DELETE FROM roots WHERE run = ?", (run,))
    while pending:
        digest = pending.pop()
        database.execute("UPDATE pieces SET uses = uses - 1 WHERE digest = ?", (digest,))
        unused = database.execute("SELECT level, data FROM pieces WHERE digest = ? AND uses = 0", (digest,)).fetchone()
        if unused:
            database.execute("DELETE FROM pieces WHERE digest = ?", (digest,))
            pending += Piece(*unused).children()


def read(database: sqlite3.Connection, root: bytes) -> bytes:
    """Raises KeyError if a piece is missing or damaged."""
    digests = [root]
    while True:
        found: dict[bytes, Piece] = {}
        for start in range(0, len(digests), _AT_ONCE):
            some = digests[start : start + _AT_ONCE]
            query = f"SELECT level, CAST(data AS BLOB) FROM pieces WHERE digest IN ({', '.join('?' * len(some))})"
            found.update((piece.digest(), piece) for piece in map(Piece._make, database.execute(query, some)))
        pieces = [found[digest] for digest in digests]
        if pieces[0].level == 0:
            return b"".join(piece.data for piece in pieces)
        digests = [child for piece in pieces for child in piece.children()]


def size_beyond(database: sqlite3.Connection, run: int, counted: set[bytes]) -> int:
    """The bytes of those of a run's pieces that are not in `counted`. Adds these pieces to `counted`."""
    size, pending = 0, _roots(database, run)
    while pending:
        if (digest := pending.pop()) not in counted:
            counted.add(digest)
            for piece in map(
                Piece._make, database.execute("SELECT level, data FROM pieces WHERE digest = ?", [digest])
            ):
                size += len(piece.data) + 2 * _DIGEST_BYTES  # The digest stands in the row and in the index.
                pending += piece.children()
    return size


def _roots(database: sqlite3.Connection, run: int) -> list[bytes]:
    return [digest for (digest,) in database.execute("SELECT digest FROM roots WHERE run = ?", (run,))]
