"""A small MCP server for a lending library. Stepwire starts it, and talks to it over standard input and output."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("library")

BOOKS = {
    "Frankenstein": "is on shelf B2, and 2 copies are available",
    "Moby-Dick": "is on loan until 14 March",
    "Pride and Prejudice": "is on shelf A4, and 1 copy is available",
    "The Time Machine": "is on shelf C1, and 3 copies are available",
    "Dracula": "is on loan until 2 April",
}
HOURS = {
    **dict.fromkeys(("Monday", "Tuesday", "Wednesday", "Friday"), "open from 9:00 to 17:00"),
    "Thursday": "open from 9:00 to 20:00",
    "Saturday": "open from 10:00 to 14:00",
    "Sunday": "closed",
}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@server.tool()
def find_book(title: str) -> str:
    """Tell whether the library has a book, and on which shelf."""
    found = [f"{name} {news}." for name, news in BOOKS.items() if _letters(title) in _letters(name)]
    return " ".join(found) or f"The library does not have {title}."


@server.tool()
def opening_hours(day: str) -> str:
    """Tell when the library is open on a day of the week."""
    days = [name for name in HOURS if name.casefold() in day.casefold()] or HOURS
    return " ".join(f"On {name} the library is {HOURS[name]}." for name in days)


if __name__ == "__main__":
    server.run()
