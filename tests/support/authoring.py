"""A folder with a shop's tools, and a model's tools for it."""

import asyncio
import json

import pytest

from stepwire.authoring.toolbox import Toolbox
from stepwire.authoring.workspace import Permissions, Workspace
from stepwire.errors import UsageError
from stepwire.graph.file import save_document
from stepwire.services.tools.python import FunctionTool

SHOP = '''
import os
from pathlib import Path

from stepwire import idempotent


@idempotent
def order(number: int):
    """Look an order up."""
    print("looking", number)
    os.write(1, b"not JSON\\n")
    return {"amount": number * 10}


def refund(amount: float):
    """Pay money back."""
    Path(__file__).with_name("refunds.txt").write_text(str(amount))
    return "paid"
'''
WITH_SHOP = {"tools": {"shop": {"python": "shop.py"}}}
REFUNDS = {
    "settings": {"state": {"number": {"type": "integer", "input": True}}} | WITH_SHOP,
    "nodes": [
        {"id": "order", "type": "tool", "tool": "shop.order", "args": {"number": "{{ number }}"}},
        {"id": "ask", "type": "human", "prompt": "Refund {{ order.amount }}?", "choices": ["yes", "no"]},
        {"id": "pay", "type": "tool", "tool": "shop.refund", "args": {"amount": "{{ order.amount }}"}},
        {"id": "done", "type": "end", "outputs": {"paid": "{{ pay | default('no') }}"}},
    ],
    "wires": [
        {"from": "start", "to": "order"},
        {"from": "order", "to": "ask"},
        {"from": "ask", "port": "yes", "to": "pay"},
        {"from": "ask", "port": "no", "to": "done"},
        {"from": "pay", "to": "done"},
    ],
}
"""The arguments of an edit that builds a graph."""


class Desk:
    """`desk.run(inputs=...)` calls a tool, and `desk.refused("run", ...)` gives its error."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "shop.py").write_text(SHOP)
        self.restart()

    def restart(self, **permissions):
        self.workspace = Workspace(self.folder, Permissions(**permissions))

    def __getattr__(self, name):
        def call(**arguments):
            tool = Toolbox(self.workspace).tools()[name]
            return asyncio.run(tool(**FunctionTool(tool).signature.validate(json.dumps(arguments))))

        return call

    def refused(self, name, **arguments):
        with pytest.raises(UsageError) as caught:
            getattr(self, name)(**arguments)
        return str(caught.value)

    def save(self, graph, name="graph.json"):
        save_document(graph, self.folder / name)
        return self.folder / name

    def has_paid(self):
        return (self.folder / "refunds.txt").exists()
