"""JSON values, and the links between calls. Standard library only, since guest code uses them too."""
