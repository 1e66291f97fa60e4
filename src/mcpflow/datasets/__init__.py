"""Find workflow projects, and read them."""
