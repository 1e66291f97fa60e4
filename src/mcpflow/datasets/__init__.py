"""Read a project, find its tools' source, hide bodies and splice code in."""
