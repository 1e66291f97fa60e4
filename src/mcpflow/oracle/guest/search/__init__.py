"""Try hundreds of inputs inside the original's own process, and keep those that show something new."""
