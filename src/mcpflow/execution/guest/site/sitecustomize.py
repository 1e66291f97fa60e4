"""Gives a Python that a job starts the routes of that job."""

import json
import os
import runpy

if routes := os.environ.get("MCPFLOW_ROUTES"):
    routing = runpy.run_path(os.path.join(os.path.dirname(os.path.dirname(__file__)), "routing.py"))
    routing["install"](json.loads(routes))
