"""Finding the tests that were skipped only because the guard removed a variable."""
