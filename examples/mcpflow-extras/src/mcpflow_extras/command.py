"""A provider: the model's name is a command, which reads the prompt on stdin and writes the reply on stdout."""

import shlex
import subprocess

import mcpflow


class Command:
    name = "command"

    def complete(self, request: mcpflow.Request) -> mcpflow.Reply:
        command = shlex.split(request.settings.model_name or "")
        prompt = "\n\n".join(message.text for message in request.messages)
        try:
            done = subprocess.run(
                command, input=prompt, capture_output=True, encoding="utf-8", timeout=request.settings.timeout
            )
        except OSError as problem:
            raise mcpflow.ProviderError(f"{command[0]} cannot be run ({problem}). Install it.", fatal=True) from None
        except subprocess.TimeoutExpired:
            raise mcpflow.ProviderError("No reply in time. Raise llm_config.timeout.", retryable=True) from None
        if done.returncode:
            raise mcpflow.ProviderError(f"{command[0]} exited with status {done.returncode}: {done.stderr[-200:]}")
        return mcpflow.Reply(done.stdout)
