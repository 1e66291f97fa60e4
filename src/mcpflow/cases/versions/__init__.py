"""Record what one version of a server does, and hold another version against that."""
