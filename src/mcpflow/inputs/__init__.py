"""Make arguments for a tool. A guess here can only cost coverage: it decides no verdict."""
