"""Tools: the user's Python functions, MCP servers and those built in."""
