"""The built-in tasks: what a model is asked for, and the stages that only they have."""
