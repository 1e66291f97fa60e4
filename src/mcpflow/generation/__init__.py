"""Ask a model for code: prompts, retries, the reply cache and code extraction."""
