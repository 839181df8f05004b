"""Keeps many runs going in one long-lived process, for clients that come and go. Nothing here knows of HTTP.

host      starts, answers, cancels and recovers runs
orders    what a client asks of it
carrier   keeps the live runs going, up to a limit and until a shutdown
chats     what a chat's message does: answers a question, or starts a run
deadlines times out the questions of runs at rest
uploads   the files that come with an order
graphs    what is offered
live      a run that this process is carrying
retries   tells a client's own retry from a new request
ledger    the host's own part of the journal
stream    a run's events from any point on
refusals  why a request is turned down
"""
