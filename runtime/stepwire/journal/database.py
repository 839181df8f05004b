"""The journal's SQLite file and its tables."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from stepwire import sqlite
from stepwire.journal import batches, evaluations, question_tables
from stepwire.journal.run_sql import GROUP, IS_READABLE, PARENT, field, label

CHUNK_BITS = 32
"""A chunk's key is its run's number and then its own, so that one index-free table keeps each run in order."""

_FORMAT_1 = (
    "CREATE TABLE graphs (digest TEXT PRIMARY KEY, bundle BLOB NOT NULL)",
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, graph TEXT NOT NULL, started REAL NOT NULL,
        status TEXT NOT NULL, owner TEXT, about BLOB NOT NULL, outcome BLOB
    )""",
    "CREATE TABLE chunks (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, records BLOB NOT NULL)",
)


# Imported runs, and those with a one-off conversation, stored nothing that a later run could read.
_STORED_BY_NAME = f"""{IS_READABLE} AND {label("imported")} IS NULL
    AND coalesce({field("conversation")}, '') NOT GLOB 'one-off:*'"""
_FORMAT_2 = (
    "ALTER TABLE runs ADD conversation TEXT",
    "ALTER TABLE runs ADD graph_id TEXT",
    "ALTER TABLE runs ADD old_graph INTEGER",
    "CREATE INDEX runs_by_conversation ON runs (conversation, graph_id) WHERE conversation IS NOT NULL",
    f"CREATE INDEX runs_by_parent ON runs ({PARENT}) WHERE {PARENT} IS NOT NULL",
    # See `pieces`.
    "CREATE TABLE pieces (digest BLOB PRIMARY KEY, uses INTEGER NOT NULL, level INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE roots (run INTEGER, digest BLOB, PRIMARY KEY (run, digest)) WITHOUT ROWID",
    # See `old_conversations`. An old graph is numbered as its latest run, from which `max` also takes the bundle.
    "CREATE TABLE old_graphs (number INTEGER PRIMARY KEY, name TEXT, path TEXT, bundle BLOB, graph_id TEXT)",
    "CREATE TABLE old_conversations (conversation TEXT, old_graph INTEGER, UNIQUE (conversation, old_graph))",
    f"""INSERT INTO old_graphs SELECT latest, name, path, bundle, NULL FROM graphs JOIN (
        SELECT max(number) AS latest, {field("name")} AS name, {field("path")} AS path, graph
        FROM runs WHERE {_STORED_BY_NAME} GROUP BY name, path
    ) ON digest = graph""",
    "CREATE INDEX old_graphs_by_name ON old_graphs (name, path)",
    f"""UPDATE runs SET conversation = {field("conversation")}, old_graph = (
        SELECT number FROM old_graphs WHERE name = {field("name")} AND path IS {field("path")}
    ) WHERE {_STORED_BY_NAME}""",
    "INSERT INTO old_conversations SELECT DISTINCT conversation, old_graph FROM runs WHERE old_graph IS NOT NULL",
    *batches.TABLES,
)
_FORMAT_4 = (f"CREATE INDEX runs_by_group ON runs ({GROUP}) WHERE {GROUP} IS NOT NULL", *evaluations.TABLES)
FORMATS = (_FORMAT_1, _FORMAT_2, question_tables.TABLES, _FORMAT_4)


def explained(path: Path) -> AbstractContextManager[None]:
    return sqlite.explained(f"the journal {path}")


def connect(path: Path) -> sqlite3.Connection:
    with explained(path):
        return sqlite.connect(path, FORMATS)
