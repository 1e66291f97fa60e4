"""The task `workflow_ordering`."""
