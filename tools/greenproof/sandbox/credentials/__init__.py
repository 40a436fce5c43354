"""Keeping credentials from tests: variables, HOME and `.env` files."""
