"""What the original project does: its baseline, inputs, comparison and mutants."""
