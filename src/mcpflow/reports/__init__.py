"""Results as console text, HTML, Markdown and JUnit XML."""
