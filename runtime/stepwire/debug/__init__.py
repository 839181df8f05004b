"""Debugging, with no Qt: `debugger` holds a run, `session` speaks for it, and `client` and `timeline` show it."""

PROTOCOL = 1
