"""Tools and graphs that take and give files, and a look at what is kept."""

import hashlib

from support.graphs import call, document, finish, required

TOOLS = """
from pathlib import Path

import stepwire


def shout(doc: stepwire.File):
    return stepwire.File(doc.read().upper(), f"loud {doc.name}")


def text(doc: Path):
    return doc.read_text()


def make(text: str):
    return stepwire.File(text.encode(), "made.txt")
"""
FILE = required("file")
FILES = {"type": "array", "items": "file", "input": True}
KIT = {"tools": {"docs": {"python": "docs.py"}}}
SHOUT = document(
    "start-loud-done", {"doc": FILE}, KIT, loud=call("docs.shout", {"doc": "{{ doc }}"}), done=finish("loud")
)


def read(expression, **more):
    return call("docs.text", {"doc": "{{ " + expression + " }}"}, **more)


def file_value(data, name="a.txt"):
    """As anyone who knows the digest could type it."""
    return {"name": name, "media_type": "text/plain", "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def kept(home):
    """The content of each file in a data folder."""
    return sorted(path.read_bytes() for path in (home / "files").glob("??/*"))
