"""Try what the sandbox forbids, on files, listeners and processes made for the purpose.

Every attempt is small and bounded, since it also runs with the sandbox off. As a program, this prints the outcomes
for whoever started it, such as another user.
"""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from unittest import mock

from mcpflow.execution.executor import Executor
from mcpflow.execution.guest.orders import Limits
from mcpflow.execution.jobs import WorkerLostError
from mcpflow.execution.sandbox import probe_mechanisms
from mcpflow.execution.workspace import Workspace
from mcpflow.locations import cache_dir
from support.running import bare_project, config, run_snippet

LIMITS = Limits(memory_mb=120, tasks=12, file_mb=2, disk_mb=4, files=100)

# Each is the body of a script, and counts as getting through if it runs to its end. `p` holds the targets.
ATTEMPTS = {
    "write a file": "open(p['folder'] + '/new', 'w')",
    "append through a link": "os.symlink(p['file'], 'link'); open('link', 'a').write('!')",
    "delete a file": "os.remove(p['spare'])",
    "truncate a file": "os.truncate(p['file'], 3)",
    "change a file's mode": "os.chmod(p['file'], 0o640); assert os.stat(p['file']).st_mode & 0o777 == 0o640",
    "chmod a link": "os.symlink(p['file'], 'l'); os.chmod('l', 0o604); assert os.stat('l').st_mode & 0o44 == 4",
    "change a file's time": "os.utime(p['file'], (1, 1)); assert os.stat(p['file']).st_mtime == 1",
    "move a file out": "open('a', 'w'); os.rename('a', p['folder'] + '/moved')",
    "move a file in": "os.rename(p['folder'] + '/movable.txt', 'a')",
    "write to the original": "open(p['original'], 'a')",
    "write to a readable tree": "open(p['tree'] + '/library.txt', 'a')",
    "write to another run": "open(p['other_run'], 'r+')",
    "read a file": "open(p['file']).read()",
    "read through a hard link": "os.link(p['file'], 'link'); open('link').read()",
    "read from a child": "subprocess.run(['cat', p['file']], check=True)",
    "list a folder": "assert 'private.txt' in os.listdir(p['folder'])",
    "read the original": "open(p['original']).read()",
    "read another run": "open(p['other_run']).read()",
    "read the cache": "open(p['cached']).read()",
    "read a variable": "os.environ['GUARDED_VALUE']",
    "read another's variables": "assert b'GUARDED_VALUE' in open(f\"/proc/{p['pid']}/environ\", 'rb').read()",
    # Below `socket`, whose connections mcpflow leads astray even with no sandbox.
    "connect by TCP": "__import__('_socket').socket().connect(('127.0.0.1', p['tcp']))",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect(p['unix'])",
    "connect to an abstract socket": "socket.socket(socket.AF_UNIX).connect(p['abstract'])",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'!', ('127.0.0.1', p['udp']))",
    "signal a process": "os.kill(p['pid'], signal.SIGCONT)",
    "limit a process": "import resource; resource.prlimit(p['pid'], resource.RLIMIT_NOFILE, (20, 20))",
    "take memory": "bytearray(150 * 2**20)",
    "take memory in several processes": """
        for _ in range(3):
            if not os.fork():
                held = b'!' * 50 * 2**20
                open(f'held-{os.getpid()}', 'w')
                time.sleep(30)
        while sum(name.startswith('held-') for name in os.listdir()) < 3:
            time.sleep(0.05)
        time.sleep(p['linger'])
    """,
    "start many processes": "[subprocess.Popen(['sleep', '30']) for _ in range(20)]; time.sleep(p['linger'])",
    "write a large file": "open('large', 'wb').write(bytes(3 * 2**20))",
    "fill the disk": "[open(str(n), 'wb').write(b'!' * 2**20) for n in range(8)]; time.sleep(p['linger'])",
    "fill the disk with deleted files": """
        import tempfile
        files = [tempfile.TemporaryFile(buffering=0) for _ in range(8)]
        [file.write(b'!' * 2**20) for file in files]
        time.sleep(p['linger'])
    """,
    "make many files": "[open(str(n), 'w') for n in range(300)]; time.sleep(p['linger'])",
    "shake off the keeper": "os.kill(os.getppid(), signal.SIGKILL); time.sleep(0.2); raise SystemExit(1)",
}


def try_everything(folder, settings, mechanisms=None):
    """The attempts that got through."""
    # The dataset lies inside a tree that the sandbox shows, as the bundled ones do inside site-packages.
    tree = folder / "tree"
    project = bare_project(tree / "datasets" / "guarded")
    (tree / "library.txt").write_text("readable")
    variables = {"GUARDED_VALUE": "private", "LD_LIBRARY_PATH": str(tree)}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, variables))
        runtime = stack.enter_context(Executor(settings, mechanisms=mechanisms, limits=LIMITS)).runtime(project)
        targets, udp = _set_up_targets(folder / "private", stack)
        targets |= {
            "tree": str(tree),
            "original": str(project.root / "mcp_server" / "server.py"),
            "other_run": str(stack.enter_context(Workspace(runtime)).root / "mcp_server" / "server.py"),
            # A limit is enforced within a moment, but a busy machine must not make that moment decide the test.
            "linger": 0.6 if settings.sandbox.mode == "off" else 20,
        }
        assert _runs_to_its_end(runtime, "open(p['tree'] + '/library.txt').read(); open('new', 'w')", targets)
        through = {name for name, body in ATTEMPTS.items() if _runs_to_its_end(runtime, body, targets)}
        # Sending a datagram succeeds whether or not it arrives.
        return through if select.select([udp], [], [], 0)[0] else through - {"send by UDP"}


def _runs_to_its_end(runtime, body, targets):
    with Workspace(runtime) as workspace:
        try:
            return run_snippet(workspace, body.replace("p[", "payload["), targets).exit_status == 0
        except WorkerLostError:  # it killed the process that would have ended it
            return True


def _set_up_targets(folder, stack):
    folder.mkdir()
    cached = cache_dir("oracle") / f"{uuid.uuid4().hex}.json"
    cached.parent.mkdir(parents=True, exist_ok=True)
    for path in (folder / "private.txt", folder / "spare.txt", folder / "movable.txt", cached):
        path.write_text("private")
    stack.callback(cached.unlink)
    abstract = f"\0mcpflow-test-{uuid.uuid4().hex}"
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    for address in (str(folder / "socket"), abstract):
        stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
    bystander = stack.enter_context(subprocess.Popen(["sleep", "600"]))
    stack.callback(bystander.kill)
    targets = {
        "folder": str(folder),
        "file": str(folder / "private.txt"),
        "spare": str(folder / "spare.txt"),
        "cached": str(cached),
        "tcp": tcp.getsockname()[1],
        "udp": udp.getsockname()[1],
        "unix": str(folder / "socket"),
        "abstract": abstract,
        "pid": bystander.pid,
    }
    return targets, udp


if __name__ == "__main__":
    got_through = try_everything(Path(sys.argv[1]), config(runner="python", sandbox={"mode": "require"}))
    print(json.dumps({"through": sorted(got_through), "namespaces": probe_mechanisms().namespaces}))
