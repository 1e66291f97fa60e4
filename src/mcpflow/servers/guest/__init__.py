"""Code that runs on the dataset's Python, inside a project's copy."""
