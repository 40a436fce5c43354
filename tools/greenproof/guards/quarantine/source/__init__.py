"""Tests and their marks, read from source. Nothing is imported or run."""
