"""Test cases for any MCP server."""
