"""`stepwire serve`: graphs over HTTP. The runs themselves belong to a host, in `stepwire.runs.hosting`.

command      the options; process: the socket, start-up and shutdown; connections: slow clients
app          puts together the front ends: runs, conversations, chat_completions (with replies), mcp_tools and debugging
pages/       the web pages, for visitors and the operator
access       origins and credentials
web          reading and answering a request; bodies: their shapes; errors: their statuses
"""
