"""A project's test code: which files it is in, and which tests they define."""
