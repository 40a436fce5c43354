"""Following `tox` into its commands."""
