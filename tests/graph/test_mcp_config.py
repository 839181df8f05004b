import pytest

from stepwire.errors import UsageError
from stepwire.graph.mcp_config import pasted_servers

TIME = '"time": {"command": "uvx", "args": ["mcp-server-time"]}'


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {%s}}',
        '```json\n{"mcpServers": {%s, // the clock\n}}\n```',
        '"mcpServers": {%s},',
        '{"mcp": {"servers": {%s}}}',
        "%s",
    ],
)
def test_a_server_is_read_as_readmes_write_it(text):
    assert pasted_servers(text % TIME) == ({"time": {"mcp": {"command": "uvx", "args": ["mcp-server-time"]}}}, [])


def test_variables_and_placeholders_for_keys_become_secrets():
    found = pasted_servers("""{
        "git-hub": {"command": "npx -y server", "env": {"GITHUB_TOKEN": "<YOUR_TOKEN>", "PORT": 80, "DIR": "<folder>"}},
        "maps": {"url": "https://maps.test/sse", "headers": {"Authorization": "Bearer ${env:MAPS_KEY}"}}}""")
    env = {"GITHUB_TOKEN": "{{ secrets.GITHUB_TOKEN }}", "PORT": "80", "DIR": "<folder>"}
    assert found.sources == {
        "git_hub": {"mcp": {"command": "npx", "args": ["-y", "server"], "env": env}},
        "maps": {
            "mcp": {"url": "https://maps.test/sse", "headers": {"Authorization": "Bearer {{ secrets.MAPS_KEY }}"}}
        },
    }
    assert found.secrets == ["GITHUB_TOKEN", "MAPS_KEY"]


@pytest.mark.parametrize(
    ("text", "cause"), [("npx server", "not JSON"), ("[1]", "no MCP server"), ('{"a": {}}', "neither")]
)
def test_other_text_is_refused_with_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        pasted_servers(text)
