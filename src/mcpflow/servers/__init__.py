"""The ways to reach a server: a program, a URL, or a project's copy in the sandbox."""
