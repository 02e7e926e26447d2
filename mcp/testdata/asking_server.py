"""A server on a current Python SDK, which seals the state of a question with a key that dies with its process."""
from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("asking")


class When(BaseModel):
    day: int


def ask_when() -> Elicit[When]:
    return Elicit("Which day?", When)


@server.tool()
def book(when: Annotated[When, Resolve(ask_when)]) -> str:
    return f"booked day {when.day}"


server.run()
