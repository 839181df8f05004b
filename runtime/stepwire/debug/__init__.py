"""Debugging, with no Qt: `debugger` holds a run, `session` speaks for it, and `client` and `course` show it."""

PROTOCOL = 1
