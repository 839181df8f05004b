import asyncio
import socket
import subprocess
import sys
import time

import httpx
import pytest

from stepwire.services.tools.mcp_sign_in import sign_in, sign_out

SERVER = """
    import secrets, sys, time
    from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
    from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
    from mcp.server.mcpserver import MCPServer
    from mcp.shared.auth import OAuthToken
    transport, path, port = sys.argv[1:]
    clients, codes, tokens, site = {}, {}, {}, f"http://127.0.0.1:{port}"

    class AgreesAtOnce:
        async def get_client(self, name):
            return clients.get(name)
        async def register_client(self, client):
            clients[client.client_id] = client
        async def authorize(self, client, params):
            fields = params.model_dump(exclude={"state", "scopes"})
            code = AuthorizationCode(
                code=secrets.token_hex(), scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **fields
            )
            codes[code.code] = code
            return construct_redirect_uri(str(params.redirect_uri), code=code.code, state=params.state, iss=site)
        async def load_authorization_code(self, client, code):
            return codes.pop(code, None)
        async def exchange_authorization_code(self, client, code):
            token = AccessToken(token=code.code[::-1], client_id=client.client_id, scopes=[], resource=code.resource)
            tokens[token.token] = token
            return OAuthToken(access_token=token.token)
        async def load_access_token(self, token):
            return tokens.get(token)

    registration = ClientRegistrationOptions(enabled=True)
    auth = AuthSettings(issuer_url=site, resource_server_url=site + path, client_registration_options=registration)
    server = MCPServer("own", auth_server_provider=AgreesAtOnce(), auth=auth)

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    server.run(transport, host="127.0.0.1", port=int(port))
"""


async def browse(url):
    async def follow():
        async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
            await browser.get(url)

    browse.task = asyncio.create_task(follow())


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "/mcp"), ("sse", "/sse")])
def test_a_server_on_either_transport_is_used_after_signing_in(shed, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}{path}"
    shed.top = {"tools": {"own": {"mcp": {"url": url}}}}
    command = [sys.executable, shed.write(SERVER, "server.py"), transport, path, str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while "stepwire sign-in GRAPH own" not in (message := shed.error("own.add", a=1, b=2)["message"]):
                assert process.poll() is None and "HTTP" not in message, message
                time.sleep(0.2)
            shed.runner.run(sign_in(url, browse))
            assert shed.value("own.add", a=1, b=2) == 3
            shed.runner.run(sign_out(url))
            assert "stepwire sign-in" in shed.error("own.add", a=1, b=2)["message"]
        finally:
            process.kill()
