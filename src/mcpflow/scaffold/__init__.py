"""Make a dataset from a FastMCP server, with no model."""
