pytest_plugins = ["mcpflow.testing"]
