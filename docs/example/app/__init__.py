"""Answers questions about a handbook, with a language model."""
