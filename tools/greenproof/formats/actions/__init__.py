"""GitHub Actions.

The modules here read workflows as they are written; start at `model`. The packages build on each other:

- `expressions`: GitHub's expression language, on known values.
- `symbolic`: values that differ between runs, and a search for a run in which a statement holds.
- `runs`: what a workflow's jobs and steps do, in all runs at once.
"""
