"""Compose files: which there are, and the services that they resolve to."""
