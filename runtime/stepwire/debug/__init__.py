"""Debugging, with no Qt. Two sides speak the `protocol`, usually from two processes.

Where the run is:  `debugger` holds its steps at `breakpoints`, `feed` reports on it, and `session` takes requests.
                   `worker` is the session in the studio's child process, and `consent` answers for the user there.
                   `faults` makes chosen calls go wrong.
Where the user is: a `client` (`child` or `remote`) keeps a `run_mirror` of each run, and `stored_runs` fills one from
                   the journal. `timeline`, `origins`, `forks` and `explain` answer questions about a mirrored run.
                   `run_tree` groups its steps, and `outline` lists those in view. `turns` reads runs as a chat.
"""
