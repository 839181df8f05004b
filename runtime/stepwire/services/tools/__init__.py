"""Tools: the user's Python functions, MCP servers and those built in."""

from stepwire.services.tools.service import DescribeService, ToolService

__all__ = ["DescribeService", "ToolService"]
