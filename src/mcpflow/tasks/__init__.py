"""What a solver is asked to write, and how its reply becomes changed files."""
