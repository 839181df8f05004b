import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.authoring import REFUNDS, Desk


def converse(folder, flags, talk):
    """A real client and server. Nothing but the protocol may reach the client."""
    faults = []

    async def note(message):
        if isinstance(message, Exception):
            faults.append(message)

    async def main():
        words = ["-m", "stepwire", "mcp", str(folder), *flags]
        server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
        async with (
            stdio_client(server, sys.__stderr__) as streams,
            ClientSession(*streams, message_handler=note) as client,
        ):
            await talk(client, (await client.initialize()).instructions)

    asyncio.run(main())
    assert faults == []


def test_a_client_builds_and_tries_a_graph(tmp_path):
    desk = Desk(tmp_path / "work")

    async def talk(client, instructions):
        assert str(desk.folder) in instructions and "effects, network, code, secrets" in instructions
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["trace"].annotations.read_only_hint and not tools["edit"].annotations.read_only_hint

        edited, ran = await asyncio.gather(
            client.call_tool("edit", {"graph": "g.json"} | REFUNDS),
            client.call_tool("run", {"inputs": {"number": 2}, "answers": {"ask": "yes"}}),
        )
        assert not edited.is_error and '{"amount": 20}' in ran.content[0].text and "Refused" in ran.content[0].text

        for name, arguments, expected in (
            ("edit", {"edges": []}, "There is no argument 'edges'."),
            ("edit", {"wires": [{"from": "ask"}]}, "'wires.0.to' is missing"),
            ("run", {}, "The input 'number' is missing"),
            ("delete", {}, "The tools are: describe"),
        ):
            result = await client.call_tool(name, arguments)
            assert result.is_error and expected in result.content[0].text

    converse(desk.folder, [], talk)
    assert not desk.has_paid()


def test_the_user_allows_side_effects_at_the_start(tmp_path):
    desk = Desk(tmp_path / "work")
    desk.edit(graph="g.json", **REFUNDS)

    async def talk(client, instructions):
        assert "Side effects are real" in instructions
        await client.call_tool("run", {"inputs": {"number": 2}, "answers": {"ask": "yes"}})

    converse(desk.folder, ["--allow-effects"], talk)
    assert desk.has_paid()


def test_a_missing_folder_is_refused(project):
    assert "There is no folder" in project.command("mcp", "nowhere", code=2).stderr
