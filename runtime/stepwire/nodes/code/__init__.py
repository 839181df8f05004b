import ast
import warnings
from collections.abc import Iterator
from typing import ClassVar

from stepwire.errors import Problem
from stepwire.graph.context import Context
from stepwire.graph.node import PYTHON_TOOL_FIX, NodeGraph, PythonTool, Requirements, WorkNode
from stepwire.graph.settings import Identifier, Text, inserting, setting
from stepwire.nodes.code.as_function import as_function
from stepwire.services.python_names import undefined_names
from stepwire.values import Json
from stepwire.values.requests import CallKind, CodeRequest


class CodeNode(WorkNode):
    """Runs a few lines of Python in a sandbox, with no files or network. The last expression is the result."""

    label = "Code"
    category = "Tools"
    icon = "mdi6.code-braces"
    card_hue = "blue"
    palette_words = "python script function javascript transform parse regex sort filter list"
    starter: ClassVar[dict[str, Json]] = {"source": "sorted(numbers)", "inputs": {"numbers": [3, 1, 2]}}

    source: Text = setting(..., "The code. It sees its inputs and nothing else of the state.", editor="code")
    inputs: dict[Identifier, Json] = setting({}, "Variables for the code.", template="value", editor="mapping")
    memory: int = setting(256, "Megabytes that the code may use.", ge=1, le=16_000, advanced=True)

    async def run(self, context: Context) -> Json:
        request: CodeRequest = {"source": self.source, "inputs": context.render(self.inputs), "memory": self.memory}
        return await context.call(CallKind.CODE, request, idempotent=True)

    def problems(self, program: NodeGraph) -> Iterator[Problem]:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.source)
        except SyntaxError as error:
            yield Problem("warning", self.id, f"source, line {error.lineno}: {error.msg}.", "source")
        except (ValueError, RecursionError, MemoryError):
            yield Problem("warning", self.id, "source cannot be read as Python.", "source")
        else:
            if not tree.body or not isinstance(tree.body[-1], ast.Expr | ast.Return | ast.Raise):
                message = "The code does not end with an expression, so its result is null. End it with the value."
                yield Problem("warning", self.id, message, "source")
            for name in sorted((undefined_names(tree) - self.inputs.keys()) & program.known_keys):
                message = f"The code reads '{name}', but sees only its inputs. Add it to them as {{{{ {name} }}}}."
                yield Problem("warning", self.id, message, "inputs")

    def slow_warnings(self) -> Iterator[Problem]:
        from stepwire.services.sandbox_gaps import gaps

        for line, what in gaps(self.source, frozenset(self.inputs)):
            message = f"source, line {line}: the sandbox cannot run {what}. Write it another way. {PYTHON_TOOL_FIX}"
            yield Problem("warning", self.id, message, "source")

    def as_python_tool(self, function: str) -> PythonTool:
        settings: dict[str, Json] = {"type": "tool", "args": self.inputs}
        if self.cache:  # Only an idempotent tool's answers are shared.
            settings["idempotent"] = True
        return PythonTool(as_function(self.source, function, self.inputs), settings, ("source", "inputs", "memory"))

    def needs_to_run(self) -> Requirements:
        return Requirements(packages=("pydantic-monty",))

    @classmethod
    def settings_to_read(cls, key: str) -> dict[str, Json]:
        return {"inputs": {"value": inserting(key)}, "source": "value"}

    def summary(self) -> str:
        """The opening comment, or else the line that gives the result."""
        lines = self.source.strip().splitlines() or [""]
        return lines[0].lstrip("# ") if lines[0].startswith("#") else lines[-1]
