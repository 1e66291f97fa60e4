"""Run project code: environments, warm workers, the sandbox and call recording."""
