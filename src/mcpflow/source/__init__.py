"""Work on Python text: hide a tool's body, extract a reply's code, and splice that in."""
