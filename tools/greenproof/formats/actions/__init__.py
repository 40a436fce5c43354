"""GitHub Actions: workflows as typed values, their expressions, and what a run of them does."""
