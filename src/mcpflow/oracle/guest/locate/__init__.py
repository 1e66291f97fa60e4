"""Find, from inside a running server, the function behind each of its tools."""
