"""An MCP server on loopback, over HTTP or SSE: web_server.py TRANSPORT SOCKET_DESCRIPTOR"""

import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations

server = MCPServer("notes")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def whoami(context: Context) -> str:
    return f"you are {context.request_context.request.headers['x-user']}"


app = server.sse_app(sse_path="/mcp") if sys.argv[1] == "sse" else server.streamable_http_app()
uvicorn.run(app, fd=int(sys.argv[2]), log_level="error")
