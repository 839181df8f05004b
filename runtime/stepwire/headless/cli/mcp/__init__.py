"""`stepwire mcp`: the authoring tools as an MCP server."""
