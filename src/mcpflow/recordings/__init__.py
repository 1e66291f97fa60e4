"""Record a workflow's HTTP once, and answer from the recording ever after."""
