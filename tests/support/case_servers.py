"""Servers for test cases to run against, and a short way to write a case."""

import contextlib
import logging
import runpy
import socket
import sys
import threading
import time

from support.projects import REPOSITORY

FIXTURES = REPOSITORY / "tests" / "cases" / "fixtures"
SHOP = FIXTURES / "shop_server.py"
BROKEN = FIXTURES / "broken_server.py"


def plain(*flags, **env):
    """The entry of an `mcpServers` file for the server that needs no SDK."""
    return {"command": sys.executable, "args": ["-S", str(FIXTURES / "plain_server.py"), *flags], "env": env}


def config(**servers):
    return {"mcpServers": servers}


def case(tool, arguments=None, *rules, status="success", **fields):
    return {
        "toolName": tool,
        "input": arguments or {},
        "expect": {"status": status, "validation_rules": list(rules)},
    } | fields


def statuses(report):
    return [str(result.status) for result in report.cases]


def shop_app():
    shop = runpy.run_path(str(SHOP))["mcp"]
    logging.getLogger("fastmcp.server").setLevel(logging.CRITICAL)  # drawing a traceback for each refusal is slow
    return shop.http_app()


@contextlib.contextmanager
def serving(app):
    """Serve an ASGI application on loopback, from a thread. Gives its MCP URL."""
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(30)
