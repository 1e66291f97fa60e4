"""Every check of the project. Plain `nox` runs those that CI runs; `nox -l` lists the rest."""

import shutil
import subprocess
import sys

import nox

nox.needs_version = ">=2025.2"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.error_on_missing_interpreters = False

PROJECT = nox.project.load_toml("pyproject.toml")
THIS_PYTHON = "{}.{}".format(*sys.version_info)
OTHER_PYTHONS = [version for version in nox.project.python_versions(PROJECT) if version != THIS_PYTHON]


def install(session, *groups, extras="", more=()):
    session.env["UV_COMPILE_BYTECODE"] = "1"
    session.install("-e", f".[{extras}]" if extras else ".", *nox.project.dependency_groups(PROJECT, *groups), *more)


def is_installed(version):
    """A version manager's shim is on the PATH whether or not its Python can be run."""
    program = shutil.which(f"python{version}")
    return bool(program) and subprocess.run([program, "-V"], capture_output=True).returncode == 0


@nox.session
def lint(session):
    """Ruff on all code, and the direction of imports."""
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": "src"})


@nox.session
def types(session):
    """Strict mypy on the source."""
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, "types"))
    session.run("mypy")


@nox.session
def tests(session):
    """The test suite, with the FastMCP matrix, on this Python."""
    install(session, "test", extras="dask")
    session.run("pytest", "-n", "auto", "--dist", "loadfile", *session.posargs)


@nox.session(python=[version for version in OTHER_PYTHONS if is_installed(version)] or False)
def pythons(session):
    """The version-sensitive tests on each other Python here. `-- -m ""` and the like choose more."""
    if not session.python:
        session.skip(f"none of Python {', '.join(OTHER_PYTHONS)} is on the PATH")
    install(session, "test", extras="dask")
    session.run("pytest", "-n", "auto", "--dist", "loadfile", *(session.posargs or ["-m", "portable"]))


@nox.session(default=False)
def matrix(session):
    """Only the tests that run projects on FastMCP 2, 3 and 4 and on the official SDK."""
    install(session, "test", extras="dask")
    session.run("pytest", "-m", "matrix", *session.posargs)


@nox.session(default=False)
def extended(session):
    """The thorough, slow tests."""
    install(session, "test", extras="dask")
    session.run("pytest", "-n", "auto", "-m", "extended", "--ignore", "tests/suite", *session.posargs)


@nox.session(default=False)
def audit(session):
    """Hold the bundled suite to its audit thresholds."""
    install(session, "test")
    session.run("pytest", "-m", "extended", "tests/suite", *session.posargs)


@nox.session(default=False)
def browser(session):
    """The HTML report in Chromium, which must be on the PATH or in MCPFLOW_CHROMIUM."""
    install(session, "test", "browser")
    session.run("pytest", "-m", "browser", *session.posargs)


@nox.session(default=False)
def notebook(session):
    """Execute the example notebook."""
    install(session, "notebook")
    session.run("jupyter", "execute", "examples/explore_results.ipynb")


@nox.session(default=False, venv_backend="venv")
def live(session):
    """A real local model, through `hf` and `llama-server`, which must be on the PATH or in MCPFLOW_LLAMA_SERVER."""
    # With pip, whose configuration can point at a CPU build of torch, a tenth the size of the default one.
    install(session, "test", "live", extras="hf", more=["torch==2.13.0"])
    session.run("pytest", "-m", "live", "-s", "tests/live", *session.posargs)


@nox.session(default=False, venv_backend="venv")
def grpo(session):
    """A few steps of TRL's GRPOTrainer with `mcpflow.Reward`, on a small model."""
    install(session, "grpo", more=["torch==2.13.0"])
    session.run("python", "examples/train_grpo.py", *session.posargs)


@nox.session(default=False)
def benchmarks(session):
    """Measure the speed targets, each as a ratio within this run."""
    install(session, extras="dask")
    for script in ("run", "cases", "versions", "cluster", "reward"):
        session.run("python", f"benchmarks/{script}.py")
