"""The built-in validation stages, one a file."""
