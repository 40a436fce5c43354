"""Following `make` into its recipes."""
