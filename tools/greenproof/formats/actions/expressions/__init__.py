"""GitHub's expression language: its syntax, and its values and functions when all is known."""
