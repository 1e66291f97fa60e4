"""The task `server_generation`."""
