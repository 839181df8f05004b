"""The options of `stepwire mcp`. Nothing heavy is imported until it runs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stepwire.headless import console

_PERMISSIONS = {
    "effects": "make calls that may change things",
    "network": "reach the hosts and MCP servers that a graph names, search the web, and load any local/ model",
    "code": "start any MCP command that a graph names, and run Python that is written after the start",
    "secrets": "use any of your secrets",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the folder of the graphs")
    for name, meaning in _PERMISSIONS.items():
        parser.add_argument(f"--allow-{name}", action="store_true", help=f"let the agent's runs {meaning}")


def execute(options: Namespace) -> int:
    import asyncio

    from stepwire.authoring.workspace import Permissions, Workspace

    permissions = Permissions(**{name: getattr(options, f"allow_{name}") for name in _PERMISSIONS})
    workspace = Workspace(options.folder, permissions)

    from stepwire.headless.cli.mcp.server import serve

    asyncio.run(serve(workspace))
    return console.FINISHED
