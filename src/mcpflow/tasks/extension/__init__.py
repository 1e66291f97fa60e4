"""The task `workflow_extension`."""
