"""A server on the Python SDK 1.9.3. Its argument is stdio, sessions or stateless. Over HTTP it prints its URL."""
import socket
import sys

import uvicorn
from mcp.server.fastmcp import FastMCP

server = FastMCP("old", instructions="Sums are exact.", stateless_http=sys.argv[1] == "stateless", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


if sys.argv[1] == "stdio":
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
