"""Code that runs on the dataset's Python: the standard library only, and nothing from mcpflow."""
