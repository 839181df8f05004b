"""The journal's tables for runs that wait on people. `questions` and `chat_waits` are the modules that use them."""

from stepwire.journal.run_sql import IS_READABLE, label

_REHEARSALS = ("imported", "test", "evaluation", "trial", "assistant")
"""The labels of runs whose questions no operator is meant to answer."""
IS_ANSWERABLE = f"coalesce({', '.join(map(label, _REHEARSALS))}) IS NULL"

UNREAD = ""
"""The step of a row that stands for all the questions of an earlier run, since SQL cannot read a run's events."""

TABLES = (
    """CREATE TABLE questions (
        run INTEGER NOT NULL, step TEXT NOT NULL, served TEXT, audience TEXT, asked REAL, deadline REAL, question BLOB,
        UNIQUE (run, step)
    )""",
    "CREATE INDEX questions_by_audience ON questions (audience, served)",
    "CREATE INDEX questions_by_deadline ON questions (deadline) WHERE deadline IS NOT NULL",
    f"""INSERT INTO questions (run, step) SELECT number, '{UNREAD}' FROM runs
        WHERE status = 'waiting' AND {IS_READABLE} AND {IS_ANSWERABLE}""",
    """CREATE TABLE chat_waits (
        chat TEXT NOT NULL, run INTEGER NOT NULL, step TEXT, line TEXT NOT NULL, said INTEGER NOT NULL,
        opened_by TEXT, closed_by TEXT
    )""",
    "CREATE INDEX chat_waits_by_chat ON chat_waits (chat)",
    "CREATE INDEX chat_waits_by_run ON chat_waits (run)",
    """CREATE TRIGGER questions_go_with_their_run AFTER DELETE ON runs BEGIN
        DELETE FROM questions WHERE run = old.number;
        DELETE FROM chat_waits WHERE run = old.number;
    END""",
)
