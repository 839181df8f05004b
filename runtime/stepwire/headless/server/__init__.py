"""`stepwire serve`: graphs over HTTP.

host       starts, answers, cancels and recovers runs; live: one that is being carried; graphs: what is served
stream     a run's events from any point, read from the journal
app        puts together the front ends, which all go through the host: runs, chat, mcp_tools and debugging
web        the token, request bodies and errors; process: the socket, start-up and shutdown; command: the options
"""
