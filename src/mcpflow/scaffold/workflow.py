"""Write `workflow.json` and `run_workflow.py` for a list of calls."""

import json
from collections.abc import Sequence

from mcpflow.cases.records import ListedTool
from mcpflow.scaffold.trials import TrialRun

# The official SDK's client is there for every server: FastMCP depends on it.
_RUNNER = '''\
"""Call the server's tools in turn. `mcpflow dataset init` guessed the arguments: make them realistic."""

import asyncio
import json
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

SERVER = Path(__file__).resolve().parent / "mcp_server" / "server.py"


async def workflow(call):
{calls}


async def main():
    server = StdioServerParameters(command=sys.executable, args=[str(SERVER)])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, arguments):
            result = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
            text = "\\n".join(block["text"] for block in result["content"] if "text" in block)
            if result["isError"]:
                raise RuntimeError(f"{{tool}} failed: {{text}}")
            print(ascii(f"{{tool}}: {{text[:200]}}"))
            try:
                return json.loads(text)
            except ValueError:
                return text

        await workflow(call)


if __name__ == "__main__":
    asyncio.run(main())
'''


def runner_text(steps: Sequence[TrialRun]) -> str:
    used = {reference.step for step in steps for reference in step.references.values()}
    lines = []
    for number, step in enumerate(steps):
        values = {name: repr(value) for name, value in step.arguments.items()}
        values |= {name: f"step_{one.step + 1}[{one.key!r}]" for name, one in step.references.items()}
        arguments = ", ".join(f"{name!r}: {value}" for name, value in values.items())
        result = f"step_{number + 1} = " if number in used else ""
        lines.append(f"    {result}await call({step.tool!r}, {{{arguments}}})")
    return _RUNNER.format(calls="\n".join(lines) or "    pass")


def workflow_text(name: str, steps: Sequence[TrialRun], tools: Sequence[ListedTool]) -> str:
    summaries = {tool.name: tool.description.strip().partition("\n")[0] for tool in tools}
    entries = [
        {
            "step_id": str(number),
            "name": f"Call {step.tool}",
            "description": summaries[step.tool],
            "mcp_tool": step.tool,
            "parameters": step.arguments
            | {key: f"{{{{ step_{one.step + 1}.{one.key} }}}}" for key, one in step.references.items()},
            "next_steps": [str(number + 1)] if number < len(steps) else [],
        }
        for number, step in enumerate(steps, 1)
    ]
    header = {"name": name, "description": "Call each of the server's tools once."}
    return json.dumps({"workflow": header, "workflow_steps": entries}, indent=2, ensure_ascii=False) + "\n"
