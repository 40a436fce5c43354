"""Findings, settings, the repository, evidence and the cache."""
