"""Debugging, with no Qt. Two sides speak the `protocol`, usually from two processes.

Where the run is:  `debugger` holds its steps at `breakpoints`, `feed` reports on it, and `session` takes requests.
                   `worker` is the session in the studio's child process.
Where the user is: a `client` (`child` or `remote`) keeps a `run_mirror` of each run, and `stored_runs` fills one from
                   the journal. `timeline`, `origins`, `forks` and `explain` answer questions about a mirrored run,
                   and `turns` reads a conversation's runs as a chat.
"""
