"""What crosses the wire to any MCP server: calls, results and schemas."""
