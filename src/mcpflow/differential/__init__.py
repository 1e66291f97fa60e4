"""Make the same calls on two servers, and compare what they do. Nothing here needs a project or its source."""
